"""Checks of the command line that the subcommands share."""

import argparse
import csv
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from importlib.util import find_spec
from pathlib import Path
from typing import NoReturn


class CommandError(Exception):
    """A refusal, which the user sees as one line."""


class Failure(Exception):
    """Work that was begun and could not be finished, which the user also sees as one line."""


class Parser(argparse.ArgumentParser):
    """An argument parser whose errors are one line, and which guesses at no abbreviation."""

    def __init__(self, **options) -> None:
        super().__init__(allow_abbrev=False, **options)

    def error(self, message: str) -> NoReturn:
        raise CommandError(message)


def seed(text: str) -> int:
    """Parse a seed that NumPy, torch and scikit-learn all accept."""
    if not text.isdecimal() or int(text) >= 2**32:
        raise argparse.ArgumentTypeError(f"expected an integer from 0 to 2^32 - 1, got {text!r}")
    return int(text)


def positive(text: str) -> int:
    """Parse a count of steps, jobs or the like."""
    if not text.isdecimal() or int(text) == 0:
        raise argparse.ArgumentTypeError(f"expected a positive integer, got {text!r}")
    return int(text)


def columns(text: str) -> list[str]:
    """Parse names separated by commas. A name that holds a comma goes in double quotes."""
    cells = next(csv.reader([text.replace("\n", " ")], skipinitialspace=True))
    return [name for name in cells if name.strip()]


def decimal_mark(text: str) -> str:
    """Parse ``point`` or ``comma``."""
    if text not in ("point", "comma"):
        raise argparse.ArgumentTypeError(f"expected point or comma, got {text!r}")
    return "." if text == "point" else ","


def add_input(parser: argparse.ArgumentParser) -> None:
    """Add the arguments that say which file to read, and how."""
    parser.add_argument(
        "file", type=Path, metavar="FILE", help=".csv, .xlsx, .parquet, .h5ad or .npz"
    )
    parser.add_argument("--layer", help="the matrix of an .h5ad file; default: counts, or else X")
    parser.add_argument(
        "--decimal",
        type=decimal_mark,
        metavar="point|comma",
        help="the decimal mark, if the numbers in the file leave it open",
    )


@contextmanager
def about(file: Path) -> Iterator[None]:
    """Turn the library's complaints about data into one line that starts with the file's name."""
    if not file.is_file():
        raise CommandError(f"{file}: {'it is not a file' if file.exists() else 'no such file'}")
    if file.suffix.lower() == ".h5ad":
        require_extra("h5ad", "anndata")
    try:
        yield
    except ValueError as error:
        raise CommandError(f"{file}: {' '.join(str(error).splitlines())}") from None
    except MemoryError:
        raise CommandError(f"{file}: it does not fit in memory; use a part of it") from None


def require_writable(path: Path) -> None:
    """Refuse an output that could not be written, before the work instead of after it."""
    above = next(folder for folder in path.resolve().parents if folder.exists())
    try:
        with suppress(FileNotFoundError):
            path.stat()  # fails on a loop of links, or a name that is too long
        tempfile.TemporaryFile(dir=above).close()
    except OSError as error:
        raise CommandError(f"cannot write {path} in {above}: {error.strerror}") from None


def require_device(name: str) -> None:
    """Refuse a device that this machine does not have."""
    if name in ("cpu", "auto"):  # always there, so do not wait for torch
        return
    from mechsparse.runtime import pick_device

    try:
        pick_device(name)
    except ValueError as error:
        raise CommandError(error) from None


def require_extra(extra: str, *modules: str) -> None:
    """Refuse to go on unless the modules that an optional extra brings are installed."""
    if missing := [module for module in modules if find_spec(module) is None]:
        raise CommandError(
            f"this needs the {extra!r} extra ({', '.join(missing)} not installed); "
            f'in a clone of the repository, run: pip install ".[{extra}]"'
        )
