"""The cells of CSV, TSV and Parquet files, and the arrays of ``.npz`` files."""

import csv
import io
import re
import zipfile
import zlib
from collections.abc import Iterator
from contextlib import contextmanager
from functools import reduce
from itertools import islice
from pathlib import Path

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.csv
import pyarrow.parquet

MAX_BYTES = 4 * 10**9  # of a file, and of what it unpacks to
MAX_COLUMNS = 25_000
BLOCK = 2**24  # bytes of text that are parsed at a time; a row must fit in one block
TEXT = pd.StringDtype("pyarrow")


class Delimited:
    """A CSV or TSV file. Its rows are numbered as a spreadsheet shows them."""

    def __init__(self, path: Path) -> None:
        _check_size(path.stat().st_size, "it has")
        try:
            text = path.read_bytes().decode("utf-8-sig")
        except UnicodeDecodeError as error:
            line = error.object.count(b"\n", 0, error.start) + 1
            raise ValueError(
                f'line {line} is not UTF-8 text; save the file as "CSV UTF-8"'
            ) from None
        head = text[:BLOCK]
        self.path, self.separator, self.has_quotes = path, _separator(head), '"' in text
        reader = csv.reader(
            io.StringIO(head, newline=None), delimiter=self.separator, skipinitialspace=True
        )
        filled = (
            (row, cells)
            for row, cells in enumerate(reader, 1)
            if "".join(cells).strip() and not cells[0].startswith("sep=")
        )
        try:
            top = list(islice(filled, 2))
        except csv.Error:
            raise ValueError(
                "a cell in its first rows does not end; is a quotation mark left open?"
            ) from None
        if len(top) < 2:
            raise ValueError("it has no rows of data" if top else "it is empty")
        (self.header_row, names), (_, first) = top
        # Some programs end only the header, or only the data, with a separator.
        if not "".join(names[len(first) :] + first[len(names) :]).strip():
            names = (names + [""] * len(first))[: len(first)]
        _check_width(len(names))
        self.names = names
        self.advice = (
            f"; row {self.header_row} must hold the names, separated by commas, semicolons or "
            "tabs, so delete any title above them"
        )

    def cells(self) -> pd.DataFrame:
        """Return the rows below the names that are not empty, as text without outer spaces."""
        uneven: list[pa.csv.InvalidRow] = []

        def skip_if_blank(row: pa.csv.InvalidRow) -> str:
            uneven.append(row)
            blank = not row.text.replace(self.separator, "").strip()
            return "skip" if blank or row.number <= self.header_row else "error"

        labels = [str(column) for column in range(len(self.names))]
        try:
            table = pa.csv.read_csv(
                self.path,
                pa.csv.ReadOptions(column_names=labels, use_threads=False, block_size=BLOCK),
                pa.csv.ParseOptions(
                    delimiter=self.separator,
                    newlines_in_values=True,
                    ignore_empty_lines=False,
                    invalid_row_handler=skip_if_blank,
                ),
                pa.csv.ConvertOptions(column_types=dict.fromkeys(labels, pa.large_string())),
            )
        except pa.ArrowInvalid as error:
            if "straddl" in str(error) or not uneven:
                raise ValueError("a row does not end; is a quotation mark left open?") from None
            row = uneven[-1]
            raise ValueError(
                f"row {row.number} has {row.actual_columns} cells where {len(labels)} are named; "
                "complete or delete the row, or put a cell that holds the separator in quotes"
            ) from None
        rows = np.arange(1, len(table) + len(uneven) + 1)
        rows = np.delete(rows, [row.number - 1 for row in uneven])
        table = pa.table([self._trimmed(column) for column in table.columns], labels)
        filled = reduce(pc.or_, (pc.not_equal(column, "") for column in table.columns))
        kept = np.asarray(filled) & (rows > self.header_row)
        table = table.filter(kept)
        cells = table.to_pandas(types_mapper=lambda _: TEXT).set_axis(rows[kept])
        if self.has_quotes:
            self._refuse_swallowed_rows(cells)
        return cells

    def _trimmed(self, column: pa.ChunkedArray) -> pa.ChunkedArray:
        if self.has_quotes and pc.any(pc.starts_with(column, " ")).as_py():
            # The parser takes a quotation mark after a space for part of the text.
            column = pc.replace_substring_regex(column, r'^ +"([^"]*)" *$', r"\1")
        return pc.utf8_trim_whitespace(column)

    def _refuse_swallowed_rows(self, cells: pd.DataFrame) -> None:
        """A stray quotation mark makes one cell of the rows after it, and no parser objects."""
        cell, count = rf"[^\r\n{self.separator}]*", min(cells.shape[1] - 1, 100)
        whole_row = rf"[\r\n](?:{cell}{self.separator}){{{count}}}"
        for _, column in cells.items():
            if (found := column.str.contains(whole_row)).any():
                raise ValueError(
                    f"row {found.idxmax()} has a cell that runs on over the next rows; "
                    "delete or close its quotation mark"
                )


class Parquet:
    """A Parquet file. Its rows are numbered from 1, and a named index counts as a column."""

    separator, advice = None, ""

    def __init__(self, path: Path) -> None:
        with path.open("rb") as file, _damaged("Parquet"):
            size = pa.parquet.read_metadata(file)
        _check_width(size.num_columns)
        _check_size(8 * size.num_rows * size.num_columns, "its cells would take")
        with _damaged("Parquet"):
            self.table = pa.parquet.ParquetFile(path).read().to_pandas()
        if named := [n for n in self.table.index.names if n is not None and n not in self.table]:
            self.table = self.table.reset_index(named)
        self.table = self.table.reset_index(drop=True)
        self.names = [str(name) for name in self.table]

    def cells(self) -> pd.DataFrame:
        """Return the rows in their stored types, and text without outer spaces."""
        cells = {}
        for i, (_, column) in enumerate(self.table.items()):
            if (kind := pd.api.types.infer_dtype(column)) == "string":
                column = column.astype(TEXT).fillna("").str.strip()
            cells[i] = column.astype(float) if kind == "decimal" else column
        return pd.DataFrame(cells).set_axis(np.arange(1, len(self.table) + 1))


def open_table(path: Path) -> Delimited | Parquet:
    """Open a file far enough to know the names of its columns."""
    if path.suffix.lower() in (".csv", ".tsv", ".txt"):
        return Delimited(path)
    if path.suffix.lower() in (".parquet", ".pq"):
        return Parquet(path)
    raise ValueError("the name must end in .csv, .tsv, .parquet or .npz; save it as one of those")


def read_npz(path: Path) -> tuple[np.ndarray, np.ndarray | None, list[str]]:
    """Return ``x``, ``actions`` or None, and the names of other arrays. Nothing is unpickled."""
    with path.open("rb") as file, _damaged(".npz"), zipfile.ZipFile(file) as archive:
        sizes = {item.filename.removesuffix(".npy"): item.file_size for item in archive.infolist()}
    if "x" not in sizes:
        raise ValueError(
            f"it has no array 'x', only {list(sizes)[:10]}; "
            "write it with numpy.savez(file, x=x, actions=a)"
        )
    others = [name for name in sizes if name not in ("x", "actions")]
    for name in others:
        if "actions" not in sizes and name.lower() in ("a", "action", "actions"):
            raise ValueError(f"array {name!r} would not be used; name it 'actions' or leave it out")
    _check_size(sizes["x"] + sizes.get("actions", 0), "its arrays would take")
    with _damaged(".npz"), np.load(path, allow_pickle=False) as arrays:
        return np.asarray(arrays["x"]), arrays.get("actions"), others


def _separator(head: str) -> str:
    """Take the first of tab and semicolon that both top lines hold, outside quotes, or a comma."""
    lines = (line[0] for line in re.finditer(r"[^\r\n]+", re.sub(r'"[^"]*"', "_", head)))
    top = list(islice((line for line in lines if line.strip(",;\t ")), 2))
    return next((mark for mark in "\t;" if all(mark in line for line in top)), ",")


@contextmanager
def _damaged(kind: str) -> Iterator[None]:
    try:
        yield
    except (ValueError, EOFError, zipfile.BadZipFile, zlib.error, pa.ArrowException) as error:
        if "allow_pickle" in str(error):
            raise ValueError(
                "it holds Python objects, which are never unpickled; save rectangular arrays of "
                "numbers, or a table if the episodes differ in length"
            ) from None
        raise ValueError(f"it is damaged, or is not a {kind} file ({error})") from None


def _check_size(size: int, subject: str) -> None:
    if size > MAX_BYTES:
        raise ValueError(
            f"{subject} {size / 1e9:.1f} GB, and the limit is {MAX_BYTES / 1e9:g} GB; use a part"
        )


def _check_width(columns: int) -> None:
    if columns > MAX_COLUMNS:
        raise ValueError(f"it has {columns:,} columns, and the limit is {MAX_COLUMNS:,}")
