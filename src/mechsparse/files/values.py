"""Turning a column of text into numbers, times or labels.

A column is a Series whose name is the column's and whose index holds the file's row numbers.
Empty cells become missing values, and the estimator says where those are allowed.
"""

import unicodedata
import warnings
from collections.abc import Iterable

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc
from pandas.tseries.api import guess_datetime_format

NUMBER = r"[-+]?(\d+\.?\d*|\.\d+)([eE][-+]?\d+)?"
_WHOLE = r"0|-?[1-9]\d{0,18}"  # an integer as a program writes it, so not 007
FRACTION = r"[-+]?\d*[.,]\d+([eE][-+]?\d+)?"
_GROUPED = r"[-+]?[1-9]\d{0,2}[.,]\d{3}"  # 1.234 and 1,234 are each a thousand to someone
_LIKE_A_NUMBER = r"[-+−–(<>~$€£ ]*[.,]?\d"
_MISSING = pa.array(["", "NA", "N/A", "n/a", "#N/A", "NULL", "null"])


def complaint(column: pd.Series, wrong: pd.Series, problem: str) -> ValueError:
    """Describe the first wrong cell."""
    row = wrong.idxmax()
    return ValueError(f"row {row}, column {column.name!r}: {str(column[row])[:60]!r} {problem}")


def decimal_mark(columns: Iterable[pd.Series], separator: str | None) -> str:
    """Return the mark of the first fraction that cannot be a number with grouped thousands."""
    doubt = None
    for column in columns:
        fractions = column[column.str.fullmatch(FRACTION)]
        if len(sure := fractions[~fractions.str.fullmatch(_GROUPED)]):
            return "," if "," in sure.iloc[0] else "."
        # Where a point groups thousands, the comma marks fractions, and so separates no cells.
        unsure = fractions.str.contains("," if separator == "," else "[.,]")
        if doubt is None and unsure.any():
            doubt = complaint(
                column,
                unsure,
                "may be a fraction or thousands; remove the thousands separators, or name the "
                "decimal mark with --decimal point or --decimal comma",
            )
    if doubt:
        raise doubt
    return "."


def resembles_numbers(column: pd.Series) -> bool:
    """Say whether any cell starts like a number, as ``5 mg`` and ``1,200.5`` do."""
    return bool(column.drop_duplicates().str.match(_LIKE_A_NUMBER).any())


def is_amount(column: pd.Series) -> bool:
    """Say whether an action is meant as a number: one cell is bare digits, or all start so."""
    cells = column.drop_duplicates()
    cells = cells[~cells.isin(_MISSING.to_pylist())]
    like = cells.str.match(_LIKE_A_NUMBER)
    bare = cells[like].str.fullmatch(rf"(?:{NUMBER}|[^A-Za-z]*)")
    return bool(bare.any() or (like.any() and like.all()))


def numbers(column: pd.Series, decimal: str, advice: str = "") -> pd.Series:
    """Read numbers. ``advice`` ends the message about a cell that is not one."""
    text = pa.array(column.array)
    text = pc.if_else(pc.is_in(text, _MISSING), None, text)
    if decimal == ",":  # a point is then no part of a number
        text = pc.replace_substring(pc.replace_substring(text, ".", "_"), ",", ".")
    try:
        return pd.Series(np.asarray(text.cast(pa.float64())), column.index, name=column.name)
    except pa.ArrowInvalid:
        right = pc.match_substring_regex(text, f"^({NUMBER}|(?i:[-+]?(nan|inf|infinity)))$")
    wrong = pd.Series(~np.asarray(right.fill_null(True)), column.index)
    problem = f"is not a plain number such as -1234{decimal}5; correct the cell{advice}"
    raise complaint(column, wrong, problem)


def times(column: pd.Series, decimal: str) -> pd.Series:
    """Read numbers, dates or clock times, whichever most of the first cells are."""
    filled, top = column.mask(column == ""), column[column != ""].iloc[:100]
    if (whole := _whole_numbers(column)) is not None:
        return whole  # exactly, for clocks that count nanoseconds
    if top.str.replace(",", ".").str.fullmatch(NUMBER).mean() >= 0.5:
        return numbers(column, decimal)
    if filled.str.fullmatch(r"\d+:[0-5]\d:[0-5]\d(\.\d+)?").fillna(True).all():
        return pd.to_timedelta(filled).dt.total_seconds()

    def read(form: str) -> pd.Series:
        return pd.to_datetime(filled, format=form, utc=True, errors="coerce").dt.tz_localize(None)

    first, forms = top.iloc[0], {"ISO8601"}
    if not first[:4].isdigit():
        with warnings.catch_warnings(action="ignore"):  # pandas warns if only one order fits
            forms = {guess_datetime_format(first, order) or "ISO8601" for order in (True, False)}
    readings = sorted(map(read, sorted(forms)), key=pd.Series.count, reverse=True)
    fix = "write dates with the year first, as in 2024-01-31 or 2024-01-31 14:05:00"
    if (wrong := readings[0].isna() & filled.notna()).any():
        raise complaint(column, wrong, f"is neither a number nor a date like the others; {fix}")
    differ = (readings[0] != readings[-1]) & filled.notna()
    if readings[0].count() == readings[-1].count() and differ.any():
        raise complaint(column, differ, f"may have the day or the month first; {fix}")
    return readings[0]


def labels(column: pd.Series) -> pd.Series:
    """Keep text as it is, so that ``007`` is not ``7`` and ``NA`` is not missing."""
    if (whole := _whole_numbers(column)) is not None:
        return whole
    spellings = {text: unicodedata.normalize("NFC", text) or None for text in column.unique()}
    return column.map(spellings).astype(column.dtype)


def refuse_lookalikes(column: pd.Series) -> None:
    """Refuse labels that are probably one label, typed in two ways."""
    seen: dict[str, str] = {}
    for text in column.dropna().unique():
        other = seen.setdefault(unicodedata.normalize("NFKC", text).casefold().rstrip(".\0"), text)
        if other != text:
            raise complaint(
                column,
                (column == text).fillna(False),
                f"is nearly {other!r}; spell them alike or, if they are two categories, name the "
                "column in --categorical",
            )


def _whole_numbers(column: pd.Series) -> pd.Series | None:
    filled = column.mask(column == "")
    if not filled.str.fullmatch(f"(?:{_WHOLE})").fillna(True).all():
        return None
    try:
        whole = pc.cast(pa.array(filled), pa.int64())
    except pa.ArrowInvalid:  # too large
        return None
    values = pd.array(whole.to_pylist(), "Int64") if whole.null_count else np.asarray(whole)
    return pd.Series(values, column.index, name=column.name)
