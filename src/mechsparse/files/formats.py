"""The cells of text files, workbooks and Parquet files, and what ``.npz`` and ``.h5ad`` hold."""

import csv
import gzip
import io
import re
import unicodedata
import warnings
import zipfile
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from itertools import islice
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute
import pyarrow.csv
import pyarrow.parquet
from bs4 import UnicodeDammit

from mechsparse.inputs.checks import check_size
from mechsparse.inputs.columns import TEXT, refuse, stacked

MAX_BYTES = 4 * 10**9  # of a file, and of what it unpacks to
MAX_COLUMNS = 25_000
BLOCK = 2**24  # bytes of text that are parsed at a time; a row must fit in one block
_BLANK = '\t;, "\xa0'  # all that an empty row may hold
_EMPTY, _NULL = pa.scalar("", pa.large_string()), pa.scalar(None, pa.large_string())


def tidy(name: str) -> str:
    """Drop surrounding spaces, and write each accented letter in one way."""
    return unicodedata.normalize("NFC", name.strip())


def folded(name: str) -> str:
    """What two spellings of a name share. NumPy writes a ``#`` before the first."""
    return tidy(name.removeprefix("# ")).casefold()


def read_cells(path: Path, wanted: list[str], notes: list[str]) -> tuple[pd.DataFrame, str | None]:
    """Return a table that should have the ``wanted`` names, and its separator if it has one.

    Empty cells are missing values. What is skipped or assumed is added to ``notes``.
    """
    name = path.name.lower()
    if name.removesuffix(".gz").endswith((".csv", ".tsv", ".txt", ".dat")):
        return _delimited(_text(path, notes).encode(), wanted, notes)
    if name.endswith(".xlsx"):
        return _delimited(_workbook(path, notes).encode(), wanted, notes)
    if name.endswith((".parquet", ".pq")):
        return _parquet(path), None
    raise ValueError("the name must end in .csv, .tsv, .txt, .dat, .xlsx, .parquet, .h5ad or .npz")


def _text(path: Path, notes: list[str]) -> str:
    with gzip.open(path) if path.suffix.lower() == ".gz" else path.open("rb") as file:
        with _damaged("gzip"):
            size = file.seek(0, io.SEEK_END)
        check_size("bytes of text", size, MAX_BYTES)
        file.seek(0)
        text = UnicodeDammit(file.read(), user_encodings=["utf-8", "windows-1252"])
    if "utf" not in (text.original_encoding or "utf"):
        notes.append(f"the text is not UTF-8, and was read as {text.original_encoding}")
    return text.unicode_markup or ""


def _workbook(path: Path, notes: list[str]) -> str:
    check_size("bytes in the workbook", sum(_members(path, ".xlsx").values()), MAX_BYTES)
    with _damaged(".xlsx"), pd.ExcelFile(path, engine="openpyxl") as book:
        notes += [f"the sheet {other!r} was not read" for other in book.sheet_names[1:]]
        cells = pd.read_excel(book, header=None, dtype=str, na_filter=False)
    return cells.to_csv(header=False, index=False)


def _delimited(data: bytes, wanted: list[str], notes: list[str]) -> tuple[pd.DataFrame, str]:
    """Rows are numbered as a spreadsheet shows them. One of another width is never guessed at."""
    separator, header, names = _header(data, wanted, notes)
    if separator == " ":  # those that only align the columns go
        data = re.sub(rb'("[^"]*")|(?<![^ \r\n]) +| +(?![^\r\n])', rb"\1", data)
    uneven: dict[int, pa.csv.InvalidRow] = {}
    labels = [str(i) for i in range(len(names))]
    layout = pa.csv.ReadOptions(column_names=labels, use_threads=False, block_size=BLOCK)
    syntax = pa.csv.ParseOptions(
        delimiter=separator,
        newlines_in_values=True,
        ignore_empty_lines=False,
        invalid_row_handler=lambda row: uneven.setdefault(row.number, row) and "skip",
    )
    types = pa.csv.ConvertOptions(column_types=dict.fromkeys(labels, pa.large_string()))
    try:
        table = pa.csv.read_csv(pa.py_buffer(data), layout, syntax, types)
    except pa.ArrowInvalid:
        raise ValueError("a row does not end; is a quotation mark left open?") from None

    strays = [row for n, row in uneven.items() if n > header and row.text.strip(_BLANK)]
    if row := next((row for row in strays if not re.match(r"#(?!\d|N/A)", row.text)), None):
        raise ValueError(
            f"row {row.number} has {row.actual_columns} cells where {len(names)} are named; "
            "complete or delete the row, or put a cell that holds the separator in quotes"
        )
    if strays:
        notes.append(f"skipped the comments that start with #, {len(strays):,} in all")
    rows = pd.RangeIndex(1, len(table) + len(uneven) + 1).difference(list(uneven))
    arrays = table.columns
    if b' "' in data:  # the parser keeps quotation marks that follow a space
        arrays = [pa.compute.replace_substring_regex(a, '^ +"([^"]*)" *$', r"\1") for a in arrays]
    arrays = [*map(_trimmed, arrays)]
    kept = (rows > header) & np.any([array.is_valid() for array in arrays], axis=0)
    cells = pa.table(arrays, names).filter(kept).to_pandas(types_mapper=lambda _: TEXT)
    cells.index = rows[kept]
    if b'"' in data:
        swallowed = rf"[\r\n](?:[^\r\n{separator}]*[{separator}]){{{min(len(names) - 1, 100)}}}"
        problem = "runs on over the next rows; close its quotation mark"
        refuse(cells, stacked(cells).str.contains(swallowed, na=False), problem)
    return cells, separator


def _header(data: bytes, wanted: list[str], notes: list[str]) -> tuple[str, int, list[str]]:
    """The separator, number and cells of the first row that has the most of the wanted names."""
    asked, top = {*map(folded, wanted)}, []
    lines = io.TextIOWrapper(io.BytesIO(data), "utf-8").readlines(2**18)
    for mark in "\t;,| ":
        rows = enumerate(csv.reader(lines, delimiter=mark, skipinitialspace=True), 1)
        filled = ((n, row) for n, row in rows if "".join(row).strip(_BLANK) not in ("", "sep="))
        with suppress(csv.Error):  # under the wrong separator, a cell may be too long
            for n, row in islice(filled, 100):
                splits = len(row) > 1 and mark != " "  # spaces also split titles and comments
                comment = row[0].startswith("#" if mark == " " else "# ")
                top.append(((len(asked & {*map(folded, row)}), splits, -comment, -n), mark, n, row))
    if not top:
        raise ValueError("it is empty")
    _, separator, header, names = max(top, key=lambda candidate: candidate[0])
    if any(n < header for _, _, n, _ in top):
        notes.append(f"took row {header} for the names, and skipped the rows above it")
    # Some programs end only the header, or only the data, with a separator.
    below = [row for _, mark, n, row in top if mark == separator and n >= header]
    usual = below[len(below) // 2]
    if not "".join(names[len(usual) :] + usual[len(names) :]).strip():
        names = (names + [""] * len(usual))[: len(usual)]
    if separator == " ":
        marked = names[0] == "#" and len(names) > len(usual)
        names = [*filter(None, names[1:] if marked else names)]
    check_size("columns", len(names), MAX_COLUMNS)
    return separator, header, names


def _trimmed(cells: pa.ChunkedArray) -> pa.ChunkedArray:
    text = pa.compute.utf8_trim_whitespace(cells)
    return pa.compute.if_else(pa.compute.equal(text, _EMPTY), _NULL, text)


def _parquet(path: Path) -> pd.DataFrame:
    """Rows are numbered from 1, and a named index counts as a column."""
    with path.open("rb") as file, _damaged("Parquet"):
        size = pa.parquet.read_metadata(file)
    check_size("columns", size.num_columns, MAX_COLUMNS)
    check_size("bytes in its cells", 8 * size.num_rows * size.num_columns, MAX_BYTES)
    with _damaged("Parquet"):
        table = pa.parquet.ParquetFile(path).read().to_pandas()
    table = table.reset_index([n for n in table.index.names if n is not None and n not in table])
    for i, (_, column) in enumerate(table.items()):
        if (kind := pd.api.types.infer_dtype(column)) == "string":
            table.isetitem(i, pd.array(_trimmed(pa.array(column.astype(TEXT))), TEXT))
        elif kind == "decimal":
            table.isetitem(i, column.astype(float))
    return table.set_axis(pd.RangeIndex(1, len(table) + 1))


def read_npz(path: Path) -> tuple[np.ndarray, np.ndarray | None, list[str]]:
    """Return ``x``, ``actions`` or None, and the names of other arrays. Nothing is unpickled."""
    sizes = _members(path, ".npz")
    if "x" not in sizes:
        raise ValueError(
            f"it has no array 'x', only {list(sizes)[:10]}; "
            "write it with numpy.savez(file, x=x, actions=a)"
        )
    others = [name for name in sizes if name not in ("x", "actions")]
    for name in others:
        if "actions" not in sizes and name.lower() in ("a", "action", "actions"):
            raise ValueError(f"array {name!r} would not be used; name it 'actions' or leave it out")
    check_size("bytes in its arrays", sizes["x"] + sizes.get("actions", 0), MAX_BYTES)
    with _damaged(".npz"), np.load(path, allow_pickle=False) as arrays:
        return np.asarray(arrays["x"]), arrays.get("actions"), others


def read_anndata(path: Path) -> Any:
    """Return the AnnData object of an ``.h5ad`` file. This needs the ``h5ad`` extra."""
    import anndata

    check_size("bytes in the file", path.stat().st_size, MAX_BYTES)
    with _damaged(".h5ad"), warnings.catch_warnings(action="ignore"):  # of repeated names
        return anndata.read_h5ad(path)


def _members(path: Path, kind: str) -> dict[str, int]:
    """The bytes that each member of a zip archive unpacks to."""
    with path.open("rb") as file, _damaged(kind), zipfile.ZipFile(file) as archive:
        return {item.filename.removesuffix(".npy"): item.file_size for item in archive.infolist()}


@contextmanager
def _damaged(kind: str) -> Iterator[None]:
    try:
        yield
    except MemoryError:
        raise
    except Exception as error:  # each library has errors of its own
        if "allow_pickle" in str(error):
            raise ValueError(
                "it holds Python objects, which are never unpickled; save rectangular arrays of "
                "numbers, or a table if the episodes differ in length"
            ) from None
        raise ValueError(f"it is damaged, or is not a {kind} file ({error})") from None
