"""What records say of their origin, and the comparison behind ``make same``."""

import runpy
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest

from mechsparse import provenance

ROOT = Path(__file__).resolve().parents[1]
sys.path.append(str(ROOT / "tools"))
SAME = runpy.run_path(str(ROOT / "tools" / "same.py"))


def test_a_digest_follows_values_shapes_and_order_but_not_memory_layout():
    x, a = np.arange(12.0).reshape(3, 4), np.ones(3)
    assert provenance.digest(np.asfortranarray(x), None, a) == provenance.digest(x, a)
    others = [(x, a), (a, x), (x.reshape(4, 3), a), (x + 1e-12, a), (x,)]
    assert len({provenance.digest(*arrays) for arrays in others}) == len(others)


@pytest.mark.skipif(not (ROOT / ".git").exists(), reason="this is no checkout")
def test_the_commit_is_that_of_the_checkout():
    head = subprocess.check_output(["git", "rev-parse", "HEAD"], cwd=ROOT, text=True)
    assert provenance.commit().removesuffix("-dirty") == head[:12]


def test_same_sees_the_last_bit_and_a_missing_result():
    base = {"equal": np.array([1.0, np.nan]), "bit": np.ones(1), "gone": np.ones(1)}
    new = {"equal": np.array([1.0, np.nan]), "bit": np.nextafter(np.ones(1), 2)}
    assert SAME["differences"](base, new) == ["bit", "gone"]


def test_same_reads_the_version_of_the_numerics():
    assert SAME["numerics"](ROOT) == provenance.NUMERICS
