"""One column of a table, read as numbers, categories or times. Errors name the row's label."""

import re
import warnings
from contextlib import suppress
from typing import Any

import numpy as np
import pandas as pd
from pandas.api.types import infer_dtype
from pandas.tseries.api import guess_datetime_format

from mechsparse.inputs.checks import MOST_ACTIONS, check_size, precision

TEXT = pd.StringDtype("pyarrow")
NUMBER = r"[-+]?(\d+\.?\d*|\.\d+)([eE][-+]?\d+)?"
MISSING = r"(?i)(#?n/?a|null|[-+]?nan)"
_LAST_FIELD = {6: "M", 8: "D", 10: "h", 12: "m", 14: "s"}  # by the digits of YYYYMMDDHHMMSS


def refuse(column: pd.Series, bad: Any, problem: str) -> None:
    """Name the first cell that is ``bad``, if there is one, and its problem."""
    if np.any(bad):
        at = int(np.argmax(bad))
        cell = "a missing value" if column.isna().iloc[at] else repr(str(column.iloc[at])[:60])
        raise ValueError(f"row {column.index[at]}, column {column.name!r}: {cell} {problem}")


def parsed(column: pd.Series, decimal: str = ".") -> np.ndarray:
    """The column in floating point, exactly, with NaN for whatever is not a real number."""
    if (typed := column.infer_objects()).dtype.kind in "biuf":
        return typed.to_numpy(float, na_value=np.nan)
    if isinstance(column.dtype, pd.CategoricalDtype):
        return parsed(column.astype(object), decimal)
    text = column.astype(TEXT)
    if decimal == ",":  # a point is then no part of a number
        text = text.str.replace(".", "_").str.replace(",", ".")
    with suppress(ValueError):  # most columns need no more, and the rest is slow
        return parsed(text.astype("float64[pyarrow]"))
    text = text.str.strip().str.lower().str.replace("−", "-").replace({"true": "1", "false": "0"})
    return parsed(text.where(text.str.fullmatch(NUMBER)).astype("float64[pyarrow]"))


def integers(text: pd.Series) -> pd.Series:
    """Read text that is all integers as a program writes them, so not ``007``. Other text stays."""
    if text.str.fullmatch(r"(0|-?[1-9]\d*)").all():
        with suppress(ValueError):  # too large
            return text.astype("int64[pyarrow]").astype("Int64")
    return text


def numbers(column: pd.Series, decimal: str = ".", advice: str = "") -> pd.Series:
    """Read numbers, which may be missing. ``advice`` ends the message about any other cell."""
    values = pd.Series(parsed(column, decimal), column.index, name=column.name)
    if values.hasnans:
        rest = column[values.isna()].dropna().astype(TEXT)
        problem = f"is not a plain number such as -1234{decimal}5; correct the cell{advice}"
        refuse(rest, ~rest.str.fullmatch(MISSING), problem)
    return values


def finite(column: pd.Series) -> np.ndarray:
    """Read numbers that are all there."""
    values = parsed(column)
    refuse(column, ~np.isfinite(values), "is not a finite number")
    return values


def matrix(table: pd.DataFrame, rows: np.ndarray | slice = slice(None)) -> np.ndarray:
    """Read every column as numbers, which may be missing, with the rows in this order."""
    check_size("values in the table", table.size)
    single = all(precision(np.asarray(column)) is np.float32 for _, column in table.items())
    x = np.empty(table.shape[::-1], np.float32 if single else np.float64)
    for values, name in zip(x, table, strict=True):
        read = numbers(table[name]).to_numpy()
        refuse(table[name], np.isinf(read), "is not a finite number")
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


def times(column: pd.Series, decimal: str = ".") -> pd.Series:
    """Read text as numbers, clock times in seconds, or dates. Other types stay as they are."""
    if column.dtype.kind in "iufmM":
        return column
    text = integers(column.astype(TEXT).str.strip())  # exactly, for clocks of nanoseconds
    if text.dtype != TEXT:
        return text
    if np.isfinite(parsed(text.dropna()[:100], decimal)).mean() >= 0.5:
        return numbers(text, decimal)
    for clock, seconds in [(r"\d+:[0-5]\d", ":00"), (r"\d+:[0-5]\d:[0-5]\d(\.\d+)?", "")]:
        if text.str.fullmatch(clock).all():
            return pd.to_timedelta(text + seconds).dt.total_seconds()
    return _dates(text)


def _dates(text: pd.Series) -> pd.Series:
    """Read dates in the one format that fits them all."""
    forms = _formats(text.dropna().iloc[0])
    readings = {
        form: pd.to_datetime(text, format=form, utc=True, errors="coerce") for form in forms
    }
    form = max(forms, key=lambda form: readings[form].count())
    dates, filled = readings.pop(form), text.notna()
    fix = "write dates with the year first, as in 2024-01-31 or 2024-01-31 14:05:00"
    refuse(text, filled & dates.isna(), f"is neither a number nor a date like the others; {fix}")
    for other in readings.values():
        if other.count() == dates.count():
            refuse(text, filled & (other != dates), f"may have the day or the month first; {fix}")
    if "%y" in form and dates.dt.year.nunique() > dates.dt.day.nunique():
        refuse(text, filled, f"may have the day or the year first; {fix}")
    return dates.dt.tz_localize(None)


def _formats(date: str) -> list[str]:
    """The formats that a date may be in. pandas guesses them, if its year has four digits."""
    if date[:4].isdigit():
        return ["ISO8601"]
    date, short_year = re.subn(r"^(\d\d?[-/. ]\w+[-/. ])(?=\d\d(?![\d:]))", r"\g<1>20", date)
    with warnings.catch_warnings(action="ignore"):  # pandas warns if only one order fits
        forms = {guess_datetime_format(date, dayfirst) or "%m/%Y" for dayfirst in (True, False)}
    forms |= {form.replace("%B", "%b") for form in forms}  # May is both a name and its short form
    return sorted(form.replace("%Y", "%y") if short_year else form for form in forms)


def elapsed(column: pd.Series) -> np.ndarray:
    """Read times as the time since the earliest; in seconds, for dates and durations."""
    refuse(column, column.isna(), "is no time; every row needs one")
    read = times(column.dt.to_timestamp() if isinstance(column.dtype, pd.PeriodDtype) else column)
    if read.dtype.kind in "mM":
        return (read - read.min()).dt.total_seconds().to_numpy()
    values = finite(read)
    if (counts := _calendar_counts(values)) is not None:
        return (counts - counts.min()).astype(float)
    # Counts of nanoseconds have more digits than a float, so whole numbers are subtracted first.
    return values - values.min() if read.dtype.kind == "f" else finite(read - read.min())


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
