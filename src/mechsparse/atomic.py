"""Files and folders that appear whole or not at all: write beside the target, then rename."""

import os
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path


def write(path: str | Path, data: bytes) -> None:
    """Create or replace a file, and any folders above it."""
    path = Path(path).resolve()
    with _beside(path) as scratch:
        new = scratch / "new"
        new.write_bytes(data)
        _flush(new)
        new.replace(path)


@contextmanager
def folder(path: str | Path) -> Iterator[Path]:
    """Yield an empty folder, which takes the place of ``path`` if the block ends without error.

    Whatever was at ``path`` is then deleted, so check first that it may be.
    """
    path = Path(path).resolve()
    with _beside(path) as scratch:
        new, old = scratch / "new", scratch / "old"
        new.mkdir()
        yield new
        for file in filter(Path.is_file, new.rglob("*")):
            _flush(file)
        try:
            if path.exists():
                path.rename(old)
            new.rename(path)
        finally:
            if old.exists() and not path.exists():
                old.rename(path)


@contextmanager
def _beside(path: Path) -> Iterator[Path]:
    """Yield a scratch folder on the same file system, as a rename needs. Errors name ``path``."""
    try:
        path.parent.mkdir(parents=True, exist_ok=True)
        with tempfile.TemporaryDirectory(
            dir=path.parent, prefix=f".{path.name}.", ignore_cleanup_errors=True
        ) as scratch:
            yield Path(scratch)
    except OSError as error:
        raise OSError(error.errno, error.strerror or str(error), str(path)) from error


def _flush(file: Path) -> None:
    with file.open("rb+") as handle:
        os.fsync(handle.fileno())
