"""From a file to a DataFrame in which every column has the type that its role calls for."""

from collections.abc import Sequence
from pathlib import Path
from typing import NamedTuple

import numpy as np
import pandas as pd

from mechsparse.files import names, values
from mechsparse.files.formats import TEXT, Delimited, Parquet, open_table

_SUMMARY = r"(?i)(grand )?(totals?|sum|mean|average):?"


class Roles(NamedTuple):
    """The columns that are not observations, under the names of the command's options."""

    actions: Sequence[str] = ()
    categorical: Sequence[str] = ()
    episode: str | None = None
    time: str | None = None
    ignore: Sequence[str] = ()


class Table(NamedTuple):
    """What was read.

    Attributes
    ----------
    frame
        The typed columns, without the ignored ones. Its index holds the file's row numbers.
    keys
        The episode and time of each row, as the file writes them.
    roles
        The roles, in the file's spelling.
    notes
        What the user should know about how the file was read.
    """

    frame: pd.DataFrame
    keys: pd.DataFrame
    roles: Roles
    notes: list[str]


def read_table(path: Path, roles: Roles, decimal: str | None = None) -> Table:
    """Read a file to fit on. Every column that has no role is an observation.

    ``decimal`` is the decimal mark; by default the numbers must show it. A file that cannot be
    read in one sure way raises a ValueError that names the row, the column and the remedy.
    """
    source = open_table(path)
    header = names.of_header(source.names)
    roles = _in_header(roles, header, source.advice)
    keys = [name for name in (roles.episode, roles.time) if name is not None]
    names.refuse_repeats([name for name in header if name not in roles.ignore], header)
    cells, notes = _cells(source, header).drop(columns=list(roles.ignore)), []

    given = {*keys, *roles.actions}
    for name in [name for name in cells if names.is_unnamed(name) and name not in given]:
        if not _is_empty(column := cells.pop(name)):
            _refuse_unless_row_labels(column)
            notes.append(
                f"left out the column of row labels, which has no name; if it is the time, "
                f"pass --time {name!r}"
            )
    advice = ", or name the column in --ignore if it is no measurement"
    _refuse_empty(cells, advice)
    for name in given:
        first = cells[name].dropna().iloc[:1]
        if not all(map(pd.api.types.is_scalar, first)):  # Parquet allows lists
            raise ValueError(f"column {name!r} holds several values in a cell; give each a column")
    text = [name for name in cells if cells[name].dtype == TEXT]
    labels = {roles.episode, *roles.categorical}
    decimal = decimal or values.decimal_mark(
        (cells[name] for name in text if name not in labels), source.separator
    )
    typed = dict(cells.items())
    for name in text:
        column = typed[name]
        if name in labels:
            typed[name] = values.labels(column)
        elif name == roles.time:
            typed[name] = values.times(column, decimal)
        elif name not in roles.actions:
            typed[name] = _measurements(column, decimal, advice)
        elif values.is_amount(column):
            typed[name] = values.numbers(column, decimal, ", or name the column in --categorical")
        else:
            typed[name] = values.labels(column)
            values.refuse_lookalikes(typed[name])

    episodes = None if roles.episode is None else typed[roles.episode]
    notes += [
        f"column {name!r} only counts rows, yet it is fitted as a measurement; "
        "you probably want it in --ignore or --time"
        for name, column in typed.items()
        if name not in given and _counts_rows(column, episodes)
    ]
    return Table(pd.DataFrame(typed), cells[keys], roles._replace(ignore=()), notes)


def read_observations(
    path: Path, observed: Sequence[str], keys: Sequence[str], decimal: str | None = None
) -> tuple[pd.DataFrame, pd.DataFrame]:
    """Return the observed columns as numbers, and those of the keys that the file has."""
    source = open_table(path)
    header = names.of_header(source.names)
    present = {name.casefold() for name in header}
    keys = [key for key in keys if names.tidy(key).casefold() in present]
    found = names.match([*observed, *keys], header, source.advice)
    names.refuse_repeats(list(found.values()), header)
    cells = _cells(source, header)[list(found.values())].set_axis(list(found), axis=1)
    _refuse_empty(cells[list(observed)])
    text = [name for name in observed if cells[name].dtype == TEXT]
    decimal = decimal or values.decimal_mark((cells[name] for name in text), source.separator)
    typed = {name: cells[name] for name in observed}
    typed |= {name: values.numbers(typed[name], decimal) for name in text}
    return pd.DataFrame(typed), cells[keys]


def _in_header(roles: Roles, header: list[str], advice: str) -> Roles:
    """Spell the roles as the file does, and give each column one role at most."""
    asked = {
        option: [given] if isinstance(given, str) else list(given or ())
        for option, given in roles._asdict().items()
    }
    found = names.match(sum(asked.values(), []), header, advice)
    taken: dict[str, str] = {}
    for option, given in asked.items():
        role = "actions" if option == "categorical" else option
        for name in given:
            if taken.setdefault(found[name], role) != role:
                raise ValueError(f"column {name!r} is in both --{taken[found[name]]} and --{role}")
    having = {option: [name for name in taken if taken[name] == option] for option in asked}
    return Roles(
        actions=having["actions"],
        categorical=list({found[name]: None for name in roles.categorical}),
        episode=next(iter(having["episode"]), None),
        time=next(iter(having["time"]), None),
        ignore=having["ignore"],
    )


def _cells(source: Delimited | Parquet, header: list[str]) -> pd.DataFrame:
    cells = source.cells().set_axis(header, axis=1)
    if cells.empty:
        raise ValueError("it has no rows of data")
    if isinstance(source, Delimited):
        _refuse_units_and_totals(cells)
    return cells


def _refuse_units_and_totals(cells: pd.DataFrame) -> None:
    first, last = cells.iloc[0], cells.iloc[-1]
    if not values.resembles_numbers(first) and values.resembles_numbers(last):
        raise ValueError(
            f"row {first.name} has no numbers; if it holds units or more names, delete it"
        )
    for i in np.flatnonzero(last.str.fullmatch(_SUMMARY)):
        column = cells.iloc[:, i]
        if (found := column == column.iloc[-1]).sum() == 1:
            raise values.complaint(column, found, "marks a summary, not data; delete the row")


def _measurements(column: pd.Series, decimal: str, advice: str) -> pd.Series:
    try:
        return values.numbers(column, decimal, advice)
    except ValueError:
        if values.resembles_numbers(filled := column[column != ""]):
            raise
    raise ValueError(
        f"column {column.name!r} holds text, such as {filled.iloc[0][:60]!r} in row "
        f"{filled.index[0]}; name it in --ignore, --actions, --episode or --time"
    )


def _is_empty(column: pd.Series) -> bool:
    return bool((column.array == "" if column.dtype == TEXT else column.isna()).all())


def _refuse_empty(cells: pd.DataFrame, advice: str = "") -> None:
    for name, column in cells.items():
        if _is_empty(column):
            raise ValueError(f"column {name!r} is empty; fill it{advice}")


def _refuse_unless_row_labels(column: pd.Series) -> None:
    """pandas and R write row labels first, with no name. Anything else may be a measurement."""
    text = column.astype(TEXT)
    first = str(column.name).partition(".")[0] == "Unnamed: 0"
    labels = first and not text.str.fullmatch(values.FRACTION).any()
    if not (labels or _counts_rows(pd.to_numeric(text, errors="coerce").astype(float), None)):
        problem = f"is in a column with no name; name it, or pass --ignore {column.name!r}"
        raise values.complaint(column, text != "", problem)


def _counts_rows(column: pd.Series, episodes: pd.Series | None) -> bool:
    """Say whether a column numbers the rows of the file, in any order, or of each episode."""
    if column.dtype.kind not in "fiu" or len(column) < 4:
        return False
    if (np.modf(column.to_numpy(float, na_value=np.nan))[0] != 0).any():
        return False
    if (column.sort_values().diff().iloc[1:] == 1).all():
        return True
    steps = column.groupby(episodes).diff().dropna() if episodes is not None else column[:0]
    return len(steps) > 0 and bool((steps == 1).all())
