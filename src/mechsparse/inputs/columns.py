"""One column of a table, read as numbers, categories or times. Errors name the row's label."""

from collections.abc import Sequence
from difflib import get_close_matches
from typing import Any

import numpy as np
import pandas as pd
from pandas.api.types import infer_dtype

from mechsparse.inputs.checks import MOST_CATEGORIES, check_size

_LAST_FIELD = {6: "M", 8: "D", 10: "h", 12: "m", 14: "s"}  # by the digits of YYYYMMDDHHMMSS


def with_columns(table: pd.DataFrame, names: Sequence[str]) -> pd.DataFrame:
    """Return the table with its column names as text, having checked that it has these, once."""
    table = table.set_axis([str(label) for label in table.columns], axis=1)
    repeated = set(table.columns[table.columns.duplicated()])
    for name in names:
        if name in repeated:
            raise ValueError(f"the table has more than one column named {name!r}")
        if name not in table.columns:
            close = get_close_matches(name, list(table.columns), n=1)
            hint = f"; did you mean {close[0]!r}?" if close else ""
            raise ValueError(f"the table has no column {name!r}{hint}")
    return table


def refuse(column: pd.Series, bad: Any, rule: str) -> None:
    """Name the first cell that is ``bad``, if there is one, and the rule that it breaks."""
    if np.any(bad):
        at = int(np.argmax(bad))
        found = "is missing (empty or NaN)"
        if not column.isna().iloc[at]:
            found = f"holds {str(column.iloc[at])[:40]!r}"
        raise ValueError(f"column {column.name!r}, row {column.index[at]}, {found}; {rule}")


def numbers(column: pd.Series) -> np.ndarray:
    """Read finite numbers."""
    values = _parsed(column)
    refuse(column, ~np.isfinite(values), "every value must be a finite number")
    return values


def matrix(table: pd.DataFrame, rows: np.ndarray | slice = slice(None)) -> np.ndarray:
    """Read every column as numbers, with the rows in this order."""
    x = np.empty(table.shape[::-1])
    for values, name in zip(x, table, strict=True):
        values[:] = numbers(table[name])[rows]
    return x.T


def is_categorical(column: pd.Series) -> bool:
    """Whether the column's type says that it holds categories. Text among numbers is an error."""
    kind = infer_dtype(column, skipna=True)
    if kind in ("boolean", "categorical"):
        return True
    if kind not in ("string", "mixed", "mixed-integer"):
        return False
    text = np.isnan(_parsed(column)) & column.notna().to_numpy()
    if text.sum() < column.count():
        refuse(column, text, "others are numbers: mend it, or name the column as categorical")
    return True


def categories(column: pd.Series) -> list[str]:
    """The names of the values that occur, in sorted order."""
    names = list(dict.fromkeys(_coded(column)[1]))
    check_size(f"categories in column {column.name!r}", len(names), MOST_CATEGORIES)
    return names


def one_hot(column: pd.Series, known: list[str]) -> np.ndarray:
    """Give each of the ``known`` categories a column, which is True in the rows that have it."""
    codes, names = _coded(column)
    codes = pd.Index(known).get_indexer(names)[codes]
    refuse(column, codes < 0, "the model was fitted without this category")
    return codes[:, None] == np.arange(len(known))


def times(column: pd.Series) -> np.ndarray:
    """Read numbers, dates or durations, as the time since the earliest; in seconds, for dates."""
    refuse(column, column.isna(), "every row needs a time")
    read = column.dt.to_timestamp() if isinstance(column.dtype, pd.PeriodDtype) else column
    if read.dtype.kind not in "iufmM":
        read = pd.to_numeric(column.astype(object), errors="coerce")
        if 2 * read.count() < len(read):
            read = pd.to_datetime(column.astype(str), errors="coerce", format="ISO8601", utc=True)
        refuse(column, read.isna(), "times must be all numbers, or all like 2024-01-31 12:00:00")
    if read.dtype.kind in "mM":
        return (read - read.min()).dt.total_seconds().to_numpy()
    values = numbers(read)
    if (counts := _calendar_counts(values)) is not None:
        return (counts - counts.min()).astype(float)
    # Counts of nanoseconds have more digits than a float, so whole numbers are subtracted first.
    return values - values.min() if read.dtype.kind == "f" else numbers(read - read.min())


def _calendar_counts(values: np.ndarray) -> np.ndarray | None:
    """Read numbers such as 20240131 in the unit of their last field, if every one is a date.

    A counter soon reaches a month 13 or a day 32, and until then both readings count alike.
    """
    digits = len(f"{values.max():.0f}")
    years = values // 10.0 ** (digits - 4)
    if digits not in _LAST_FIELD or (values % 1).any() or years.min() < 1700 or years.max() > 2200:
        return None
    text, form = values.astype(np.int64).astype(str), "%Y%m%d%H%M%S"[: digits - 2]
    dates = pd.to_datetime(text, format=form, errors="coerce")
    return None if dates.hasnans else dates.to_numpy().astype(f"datetime64[{_LAST_FIELD[digits]}]")


def _parsed(column: pd.Series) -> np.ndarray:
    """The column in floating point, with NaN for whatever is not a real number."""
    if column.dtype.kind in "cmM":
        return np.full(len(column), np.nan)
    if column.dtype.kind not in "biuf":
        column = pd.to_numeric(column.astype(object), errors="coerce")
    return column.to_numpy(float, na_value=np.nan)


def _coded(column: pd.Series) -> tuple[np.ndarray, list[str]]:
    """Each row's code, and each code's name. One empty cell turns 1 into 1.0: both are "1"."""
    refuse(column, column.isna(), "every action that acts needs a value")
    codes, values = pd.factorize(column, sort=True)
    whole = (isinstance(value, float | np.floating) and value.is_integer() for value in values)
    return codes, [str(int(v) if w else v) for v, w in zip(values, whole, strict=True)]
