"""One column of a table, read as times."""

import re
import warnings
from zoneinfo import ZoneInfo, available_timezones

import numpy as np
import pandas as pd
from pandas.tseries.api import guess_datetime_format

from mechsparse.inputs.columns import TEXT, finite, integers, numbers, parsed, refuse

_LAST_FIELD = {6: "M", 8: "D", 10: "h", 12: "m", 14: "s"}  # by the digits of YYYYMMDDHHMMSS
_ZERO, _HOUR = pd.Timedelta(0), pd.Timedelta(hours=1)
_UNGUESSED = ["%m/%Y", "%m-%Y", "%m.%Y", "%B %Y", "%I:%M %p", "%I:%M:%S %p"]  # these have no day


def times(column: pd.Series, decimal: str = ".") -> pd.Series:
    """Read text as numbers, clock times in seconds, or dates. Other types stay as they are."""
    if column.dtype.kind in "iufmM":
        return column
    text = integers(column.astype(TEXT).str.strip())  # exactly, for clocks of nanoseconds
    if text.dtype != TEXT:
        return text
    months = text.str.fullmatch(r"[01]\d\.(19|20)\d\d").all()
    if np.isfinite(parsed(text.dropna()[:100], decimal)).mean() >= 0.5 and not months:
        return pd.Series(numbers(text, decimal), text.index, name=text.name)
    text = text.str.replace(r"(:\d\d),(\d)", r"\1.\2", regex=True)  # a fraction of a second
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
    """The formats that a date may be in. pandas guesses them, given a long year and a morning."""
    date = re.sub(r"(?i)\d+(:[\d:.]+ ?)[ap]m", r"10\1AM", date)
    date, short_year = re.subn(r"^(\d\d?[-/. ]\w+[-/. ])(?=\d\d(?![\d:]))", r"\g<1>20", date)
    orders, others = ([False], ["ISO8601"]) if date[:4].isdigit() else ([False, True], [])
    with warnings.catch_warnings(action="ignore"):  # pandas warns if only one order fits
        forms = [*filter(None, (guess_datetime_format(date, first) for first in orders)), *others]
    forms = [form.replace("%Y", "%y") if short_year else form for form in forms or _UNGUESSED]
    return sorted({*forms, *(form.replace("%B", "%b") for form in forms)})  # May is long and short


def elapsed(column: pd.Series, episodes: np.ndarray, notes: list[str]) -> np.ndarray:
    """Read times as the time since the earliest; in seconds, for dates and durations."""
    refuse(column, column.isna(), "is no time; every row needs one")
    read = times(column.dt.to_timestamp() if isinstance(column.dtype, pd.PeriodDtype) else column)
    if read.dtype.kind == "M" and (zoned := _with_summer_time(read, episodes)) is not None:
        notes.append(f"the times in {column.name!r} are read as local, with clocks that go back")
        read = zoned
    if read.dtype.kind in "mM":
        return (read - read.min()).dt.total_seconds().to_numpy()
    values = finite(read)
    if (counts := _calendar_counts(values)) is not None:
        return (counts - counts.min()).astype(float)
    # Counts of nanoseconds have more digits than a float, so whole numbers are subtracted first.
    return values - values.min() if read.dtype.kind == "f" else finite(read - read.min())


def _with_summer_time(dates: pd.Series, episodes: np.ndarray) -> pd.Series | None:
    """If an hour comes twice, the dates in a time zone that puts each episode's rows in order."""
    dates = pd.Series(pd.DatetimeIndex(dates))
    if dates.dt.tz:
        return None
    if dates.groupby(episodes).diff().median() < _ZERO:  # the newest come first
        dates, episodes = dates[::-1], episodes[::-1]
    waits = dates.groupby(episodes).diff()
    if not -_HOUR <= waits.min() <= _ZERO:
        return None
    again = dates - dates.where(waits <= _ZERO).groupby(episodes).ffill() < _HOUR
    first = dates[again].iloc[0].to_pydatetime(warn=False)
    for zone in map(ZoneInfo, sorted(available_timezones())):
        if zone.utcoffset(first) != zone.utcoffset(first.replace(fold=1)):
            zoned = dates.dt.tz_localize(zone, ambiguous=~again.to_numpy(), nonexistent="NaT")
            if (zoned.groupby(episodes).diff() > _ZERO).sum() == waits.count():
                return zoned.sort_index()
    return None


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
