"""One column of a table, read as numbers or categories. Errors name the row's label."""

from contextlib import suppress
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa
from pandas.api.types import infer_dtype

from mechsparse.inputs.checks import MOST_ACTIONS, check_size, precision

TEXT = pd.StringDtype("pyarrow")
NUMBER = r"[-+]?(\d+\.?\d*|\.\d+)([eE][-+]?\d+)?"
MISSING = r"(?i)(#?n/?a|null|[-+]?nan)"
_GROUP_MARK = "[,'’ \xa0\u202f]"
_THOUSANDS = rf"[-+]?[1-9]\d{{0,2}}({_GROUP_MARK}\d{{3}})+(\.\d+)?"


def refuse(cells: pd.Series | pd.DataFrame, bad: Any, problem: str) -> None:
    """Name the first cell that is ``bad``, counting column by column, and its problem."""
    if np.any(bad):
        across, at = divmod(int(np.argmax(bad)), len(cells))
        column = cells if isinstance(cells, pd.Series) else cells.iloc[:, across]
        cell = "a missing value" if column.isna().iloc[at] else repr(str(column.iloc[at])[:60])
        raise ValueError(f"row {column.index[at]}, column {column.name!r}: {cell} {problem}")


def stacked(table: pd.DataFrame) -> pd.Series:
    """Text columns laid end to end, so that a wide table takes no longer than a long one."""
    chunks = [chunk for _, c in table.items() for chunk in c.array.__arrow_array__().chunks]
    return pd.Series(pa.chunked_array(chunks, pa.large_string()), dtype=TEXT)


def parsed(column: pd.Series, decimal: str = ".") -> np.ndarray:
    """The column in floating point, exactly, with NaN for whatever is not a real number."""
    if (typed := column.infer_objects()).dtype.kind in "biuf":
        return typed.to_numpy(float, na_value=np.nan)
    if isinstance(column.dtype, pd.CategoricalDtype):
        return parsed(column.astype(object), decimal)
    text = column.astype(TEXT)
    if decimal == ",":  # a point can then only group thousands
        text = text.str.replace(".", "'").str.replace(",", ".")
    with suppress(ValueError):  # most columns need no more, and the rest is slow
        return parsed(text.astype("float64[pyarrow]"))
    text = text.str.strip().str.lower().str.replace("−", "-").replace({"true": "1", "false": "0"})
    grouped = text.str.fullmatch(_THOUSANDS)
    if not text[grouped].str.fullmatch(r"[-+]?\d+[,']\d+").all():  # those may be fractions
        text = text.mask(grouped, text.str.replace(_GROUP_MARK, "", regex=True))
    return parsed(text.where(text.str.fullmatch(NUMBER)).astype("float64[pyarrow]"))


def integers(text: pd.Series) -> pd.Series:
    """Read text that is all integers as a program writes them, so not ``007``. Other text stays."""
    if text.str.fullmatch(r"(0|-?[1-9]\d*)").all():
        with suppress(ValueError):  # too large
            return text.astype("int64[pyarrow]").astype("Int64")
    return text


def numbers(cells: pd.Series | pd.DataFrame, decimal: str = ".", advice: str = "") -> np.ndarray:
    """Read numbers, which may be missing, from a column or a table of text.

    ``advice`` ends the message about any other cell.
    """
    column = cells if isinstance(cells, pd.Series) else stacked(cells)
    values = parsed(column, decimal)
    if (bad := np.isnan(values)).any():
        bad[bad] = ~column[bad].astype(TEXT).str.fullmatch(MISSING, na=True).to_numpy(bool)
        problem = f"is not a plain number such as -1234{decimal}5; correct the cell{advice}"
        refuse(cells, bad, problem)
    return values.reshape(cells.shape, order="F")


def finite(column: pd.Series) -> np.ndarray:
    """Read numbers that are all there."""
    values = parsed(column)
    refuse(column, ~np.isfinite(values), "is not a finite number")
    return values


def matrix(table: pd.DataFrame, rows: np.ndarray | slice = slice(None)) -> np.ndarray:
    """Read every column as numbers, which may be missing, with the rows in this order."""
    check_size("values in the table", table.size)
    single = all(precision(np.asarray(column)) is np.float32 for _, column in table.items())
    x = np.empty((table.shape[1], len(table.index[rows])), np.float32 if single else np.float64)
    for values, (_, column) in zip(x, table.items(), strict=True):
        read = numbers(column)
        refuse(column, np.isinf(read), "is not a finite number")
        values[:] = read[rows]
    return x.T


def is_categorical(column: pd.Series) -> bool:
    """Whether the column's type says that it holds categories. Text among numbers is an error."""
    kind = infer_dtype(column, skipna=True)
    if kind not in ("string", "mixed", "mixed-integer"):
        return kind in ("boolean", "categorical")
    text = ~column.astype(TEXT).str.strip().str.fullmatch(NUMBER).fillna(True)
    if text.sum() < column.count():
        refuse(column, text, "is among numbers; mend it, or name the column as categorical")
    return True


def categories(column: pd.Series) -> list[str]:
    """The names of the values that occur, in sorted order."""
    names = list(dict.fromkeys(_coded(column)[1]))
    check_size(f"categories in column {column.name!r}", len(names), MOST_ACTIONS)
    return names


def one_hot(column: pd.Series, known: list[str], control: str | None = None) -> np.ndarray:
    """Give each ``known`` category a column, True in its rows. The ``control``'s is all False."""
    codes, names = _coded(column)
    codes = pd.Index(known).get_indexer(names)[codes]
    refuse(column, codes < 0, "is a category that the model was fitted without")
    return codes[:, None] == [-1 if name == control else k for k, name in enumerate(known)]


def _coded(column: pd.Series) -> tuple[np.ndarray, list[str]]:
    """Each row's code, and each code's name."""
    refuse(column, column.isna(), "cannot act; only an episode's last actions may be empty")
    codes, values = pd.factorize(column, sort=True)
    return codes, [*map(label, values)]


def label(value: Any) -> str:
    """A category's name. One empty cell in a column turns 1 into 1.0, so both are "1"."""
    whole = isinstance(value, float | np.floating) and float(value).is_integer()
    return str(int(value) if whole else value)
