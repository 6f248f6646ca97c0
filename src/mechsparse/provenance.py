"""What made a result: the version of the numerics, the commit and the data."""

import hashlib
import json
import subprocess
from contextlib import suppress
from functools import cache
from importlib.metadata import distribution
from pathlib import Path
from typing import Any

#: Raised whenever a seed stops giving the same numbers, which is what ``make same`` tells.
NUMERICS = 8


@cache
def commit() -> str | None:
    """The commit of this checkout or installation, if known. ``-dirty`` marks later edits."""
    if (root := Path(__file__).resolve().parents[2]).joinpath(".git").exists():
        with suppress(OSError, subprocess.CalledProcessError):
            describe = ["git", "describe", "--always", "--dirty", "--abbrev=12", "--exclude=*"]
            return subprocess.check_output(describe, cwd=root, text=True).strip()
    origin = json.loads(distribution("mechsparse").read_text("direct_url.json") or "{}")
    return origin.get("vcs_info", {}).get("commit_id")


def digest(*arrays: Any) -> str:
    """Twelve hexadecimal digits that depend on these arrays' shapes and values. None is skipped."""
    import numpy as np

    sha = hashlib.sha256()
    for array in (np.ascontiguousarray(array) for array in arrays if array is not None):
        sha.update(f"{array.dtype} {array.shape}".encode())
        sha.update(array.data)
    return sha.hexdigest()[:12]
