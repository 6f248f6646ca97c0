"""The examples of the README, the manual and the docstrings run as written, with fits cut short."""

import doctest
import re
import shlex
from dataclasses import replace
from importlib import import_module
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from quick import SHORT

from mechsparse import MechanismSparsity, commands
from mechsparse.studies.records import PACKAGE

pytestmark = pytest.mark.filterwarnings("ignore:the model overfits")

ROOT = Path(__file__).resolve().parents[1]
PAGES = [ROOT / "README.md", *sorted(ROOT.glob("book/*.md")), *sorted(ROOT.glob("book/ref*/*.md"))]
WITH_DOCTESTS = [path for path in sorted(PACKAGE.rglob("*.py")) if ">>>" in path.read_text("utf-8")]


def blocks(page, language):
    return re.findall(rf"^```{language}\n(.*?)^```", page.read_text("utf-8"), re.DOTALL | re.M)


def shell_lines(page):
    text = "".join(blocks(page, "bash")).replace("\\\n", "")
    return re.findall("^mechsparse (.*)", text, re.M)


@pytest.fixture(autouse=True)
def short_fits_in_an_empty_folder(monkeypatch, tmp_path):
    config = MechanismSparsity._config
    short = {"steps": 3, "search": SHORT}
    monkeypatch.setattr(MechanismSparsity, "_config", lambda self: replace(config(self), **short))
    monkeypatch.chdir(tmp_path)


@pytest.mark.parametrize("page", [p for p in PAGES if blocks(p, "python")], ids=lambda p: p.name)
def test_python(page):
    """A page is one program. An example that needs a Slurm cluster is only compiled."""
    names = {}
    for block in blocks(page, "python"):
        code = compile(block, page.name, "exec")
        if "SLURMCluster" not in block:
            exec(code, names)


@pytest.mark.parametrize("page", [p for p in PAGES if shell_lines(p)], ids=lambda p: p.name)
def test_commands(page):
    """Chapters and studies train in other processes, for minutes, so those are only parsed."""
    rng = np.random.default_rng(0)
    table = pd.DataFrame(rng.normal(size=(200, 4)), columns=["dose", "temp", "load", "flow"])
    table = table.assign(run=table.index // 20, t=table.index % 20, drug=["none", "aspirin"] * 100)
    for line in shell_lines(page):
        words = shlex.split(line, comments=True)
        if words[0] not in ("fit", "encode"):
            commands.build_parser().parse_args(words)
            continue
        for name in ("plant.csv", "later.csv"):
            table.assign(**{"note": "valve checked"} if "note" in words else {}).to_csv(name)
        if "screen.h5ad" in words:
            guides = pd.DataFrame({"guide": ["none", "ko"] * 100}, table.index.astype(str))
            cells = pytest.importorskip("anndata").AnnData(rng.poisson(3, (200, 6)), guides)
            cells.write_h5ad("screen.h5ad")
        assert commands.main(words) == 0, line


@pytest.mark.parametrize("path", WITH_DOCTESTS, ids=lambda path: path.name)
def test_docstrings(path):
    name = ".".join(path.relative_to(PACKAGE.parent).with_suffix("").parts)
    failed, attempted = doctest.testmod(import_module(name.removesuffix(".__init__")))
    assert attempted and not failed
