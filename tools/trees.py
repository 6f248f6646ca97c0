"""Running one script on the library of the working tree, and on that of another commit."""

import os
import subprocess
import sys
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from mechsparse.studies.sweep import ONE_THREAD

ROOT = Path(__file__).resolve().parents[1]


@contextmanager
def exported(commit: str) -> Iterator[Path]:
    """A temporary tree that holds the commit's ``src``."""
    with tempfile.TemporaryDirectory() as folder:
        archive = subprocess.check_output(["git", "archive", commit, "src"], cwd=ROOT)
        subprocess.run(["tar", "-x"], input=archive, cwd=folder, check=True)
        yield Path(folder)


def start(tree: Path, *arguments: object) -> subprocess.Popen:
    """Start Python on one thread, with this tree's library and its output piped."""
    environment = os.environ | ONE_THREAD | {"PYTHONPATH": str(tree / "src")}
    command = [sys.executable, *map(str, arguments)]
    return subprocess.Popen(command, env=environment, stdout=subprocess.PIPE)
