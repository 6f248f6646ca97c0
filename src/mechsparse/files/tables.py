"""From a file to a DataFrame in which every column has the type that its role calls for."""

import re
from collections.abc import Sequence
from itertools import count
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from mechsparse.files.formats import folded, read_anndata, read_cells, tidy
from mechsparse.inputs import columns
from mechsparse.inputs.cells import as_table, chosen_layer, matrices
from mechsparse.inputs.columns import MISSING, NUMBER, TEXT, refuse, stacked
from mechsparse.inputs.names import Roles, as_names, assign, select
from mechsparse.inputs.times import times

_FRACTION = r"[-+−]?(\d*|\d+([^\d:/-]\d{3})+)[.,]\d+([eE][-+−]?\d+)?"
_GROUPED = r"[-+−]?[1-9]\d{0,2}[.,]\d{3}"  # 1.234 and 1,234 are each a thousand to someone
_LIKE_A_NUMBER = r"[-+−–(<>~$€£ ]*[.,]?\d"
_UNNAMED = r"Unnamed: \d+(\.\d+)*"
_SUMMARY = r"(?i)(grand )?(totals?|sum|mean|average):?"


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
    wanted = [name for role in roles for name in as_names(role)]
    notes: list[str] = []
    cells, separator = _open(path, wanted, notes)
    found = _spellings(wanted, cells.columns)
    spelled: list[Any] = [[found[name] for name in as_names(role)] for role in roles]
    roles, cells = assign(cells, Roles(*spelled))
    keys = as_names(roles.episode) + as_names(roles.time)
    given, labels = [*keys, *roles.actions], [*as_names(roles.episode), *roles.categorical]
    for name in cells.columns[cells.columns.str.fullmatch(_UNNAMED)].difference(given):
        notes += _leave_out(cells.pop(name))
    for name, column in cells.loc[:, cells.dtypes == "O"].items():  # Parquet allows lists
        if not column.dropna()[:1].map(pd.api.types.is_scalar).all():
            raise ValueError(f"column {name!r} holds several values in a cell; give each a column")
    decimal = decimal or _decimal_mark(cells.drop(columns=labels), separator)

    advice = ", or name the column in --ignore if it is no measurement"
    frame = _measured(cells.drop(columns=given), decimal, advice)
    for name in frame.columns[frame.isna().all()]:
        notes.append(f"left out the column {name!r}, which is empty")
        del frame[name]
    notes += [
        f"column {name!r} only counts rows, yet it is fitted as a measurement; "
        "you probably want it in --ignore or --time"
        for name in _counting(frame, cells.get(roles.episode))
    ]
    typed = dict(cells[given].items())
    for name, column in typed.items():
        if column.count() == 0:
            raise ValueError(f"column {name!r} is empty; fill it, or name it in --ignore")
        if column.dtype == TEXT:
            read = times if name == roles.time else _action
            typed[name] = _labels(column) if name in labels else read(column, decimal)
    if roles.episode and (alike := _alike(typed[roles.episode])):
        notes.append(f"took {alike[0]!r} and {alike[1]!r} for two episodes")
    return Table(pd.concat([pd.DataFrame(typed), frame], axis=1), cells[keys], roles, notes)


def read_observations(
    path: Path, observed: Sequence[str], keys: Sequence[str], decimal: str | None = None
) -> tuple[pd.DataFrame, pd.DataFrame]:
    """Return the observed columns as numbers, and those of the keys that the file has.

    What was skipped or assumed is in ``attrs["notes"]`` of the first.
    """
    notes: list[str] = []
    cells, separator = _open(path, [*observed, *keys], notes)
    found = _spellings([*observed, *keys], cells.columns)
    keys = [key for key in keys if found[key] in cells]
    names = [*observed, *keys]
    cells = select(cells, [found[name] for name in names]).set_axis(names, axis=1)
    table = cells[list(observed)]
    table = _measured(table, decimal or _decimal_mark(table, separator))
    table.attrs["notes"] = notes
    return table, cells[keys]


def read_h5ad(path: Path, roles: Roles, keys: Sequence[str], layer: str | None = None) -> Table:
    """Read the genes, and the columns of ``obs`` that have roles.

    The keys are the cells' names, and those of ``keys`` that ``obs`` has.
    """
    cells = read_anndata(path)
    layer = chosen_layer(cells, layer)
    notes = [f"read the matrix {layer!r}"]
    if others := [name for name in matrices(cells) if name != layer]:
        notes[0] += f"; --layer can name another: {', '.join(others)}"
    if cells.raw is not None:
        notes.append(".raw was not read; to use it, save adata.raw.to_adata()")
    if repeats := cells.var_names.duplicated().sum():
        notes.append(f"repeated gene names got the endings -1, -2, ...; {repeats:,} in all")
    named = [name for role in roles for name in as_names(role)]
    roles, frame = assign(as_table(cells, named, layer), roles)
    return Table(frame, cells.obs.filter(keys).reset_index(names="obs_names"), roles, notes)


def _open(path: Path, wanted: list[str], notes: list[str]) -> tuple[pd.DataFrame, str | None]:
    """Return the rows of data, with a name for every column, and the separator."""
    cells, separator = read_cells(path, wanted, notes)
    if cells.empty:
        raise ValueError("it has no rows of data")
    header = [tidy(name) for name in as_names(cells.columns)]
    for i in (i for i, name in enumerate(header) if not name):
        stand_ins = (f"Unnamed: {i}" + ".1" * repeat for repeat in count())  # as in pandas
        header[i] = next(name for name in stand_ins if name not in header)
    cells = cells.set_axis(header, axis=1)
    if separator is None:
        return cells, None

    while _is_summary(last := cells.iloc[-1], cells):
        notes.append(f"skipped row {last.name}, which is marked as a summary")
        cells = cells.iloc[:-1]
    first = cells.iloc[0]
    value = f"(?i)({_LIKE_A_NUMBER}|true$|false$)"
    units = last.str.match(value).any() and not first.str.match(value).any()
    if units and not first.str.casefold().isin([name.casefold() for name in wanted]).any():
        notes.append(f"skipped row {first.name}, which has no numbers and may hold units")
        return cells.iloc[1:], separator
    return cells, separator


def _is_summary(row: pd.Series, cells: pd.DataFrame) -> bool:
    """Whether the row has a word such as Total, which no other row has in that column."""
    marked = np.flatnonzero(row.str.fullmatch(_SUMMARY, na=False)).tolist()
    return len(cells) > 1 and any((cells.iloc[:, i] == row.iloc[i]).sum() == 1 for i in marked)


def _spellings(wanted: list[str], header: pd.Index) -> dict[str, str]:
    """Spell each name as the file does: in another letter case, if just one spare column fits."""
    found = {name: tidy(name) for name in wanted}
    spare: dict[str, list[str]] = {}
    for name in header.difference([*found.values()]):
        spare.setdefault(folded(name), []).append(name)
    for name in found:
        if found[name] not in header and len(spare.get(folded(name), [])) == 1:
            found[name] = spare[folded(name)].pop()
    return found


def _leave_out(column: pd.Series) -> list[str]:
    """pandas and R write row labels first, with no name. Anything else may be a measurement."""
    if column.count() == 0:
        return []
    first = re.match(r"Unnamed: 0\b", str(column.name))
    labels = first and not column.astype(TEXT).str.fullmatch(_FRACTION).any()
    if not (labels or _counting(pd.DataFrame(columns.parsed(column)), None)):
        problem = f"is in a column with no name; name it, or pass --ignore {column.name!r}"
        refuse(column, column.notna(), problem)
    note = "left out the column of row labels, which has no name; if it is the time, pass --time"
    return [f"{note} {column.name!r}"]


def _measured(cells: pd.DataFrame, decimal: str, advice: str = "") -> pd.DataFrame:
    """Read the columns of text as numbers, all at once."""
    text = cells.loc[:, cells.dtypes == TEXT]
    values = columns.numbers(text, decimal, advice)
    read = pd.DataFrame(values, text.index, text.columns, copy=False)
    return pd.concat([read, cells.drop(columns=text.columns)], axis=1)[cells.columns]


def _counting(table: pd.DataFrame, episodes: pd.Series | None) -> list[str]:
    """The columns that number the rows of the file, in any order, or of each episode."""
    table = table.select_dtypes("number")
    table = table.loc[:, (table[:100] % 1 == 0).all() & (len(table) > 3)].astype(float)
    counts = (np.diff(np.sort(table, axis=0), axis=0) == 1).all(0)
    if episodes is not None:
        steps = table.groupby(episodes).diff()
        counts |= (steps.min() == 1) & (steps.max() == 1)
    return [*table.columns[counts]]


def _decimal_mark(cells: pd.DataFrame, separator: str | None) -> str:
    """Return the mark of the first fraction that cannot be a number with grouped thousands."""
    text = stacked(cells := cells.loc[:, cells.dtypes == TEXT])
    for part in (text[:: len(text) // 1000 + 1], text):  # a few cells are usually enough
        fractions = part.str.fullmatch(_FRACTION, na=False)
        if len(sure := part[fractions][~part[fractions].str.fullmatch(_GROUPED)]):
            *others, last = re.findall("[.,]", sure.iloc[0])
            return ".,".replace(last, "") if last in others else last  # as in 1,234,567
    # Where a point groups thousands, the comma marks fractions, and so separates no cells.
    refuse(
        cells,
        fractions & text.str.contains("," if separator == "," else "[.,]", na=False),
        "may be a fraction or thousands; remove the thousands separators, or name the "
        "decimal mark with --decimal point or --decimal comma",
    )
    return "."


def _action(column: pd.Series, decimal: str) -> pd.Series:
    """Read amounts, if one cell is bare digits or all start like ``5 mg``, and else categories."""
    known = column[~column.str.fullmatch(MISSING, na=True)].drop_duplicates()
    bare = known.str.fullmatch(f"({NUMBER}|{_LIKE_A_NUMBER}[^A-Za-z]*)")
    if bare.any() or set(known.str.match(_LIKE_A_NUMBER)) == {True}:
        amounts = columns.numbers(column, decimal, ", or name the column in --categorical")
        return pd.Series(amounts, column.index)
    if alike := _alike(labels := _labels(column)):
        fix = "spell them alike or, if they are two categories, name the column in --categorical"
        refuse(labels, labels.isin(alike[1:]), f"is nearly {alike[0]!r}; {fix}")
    return labels


def _alike(labels: pd.Series) -> list[str]:
    """The first two labels that differ only as a slip in typing would make them, if any do."""
    kinds = labels.drop_duplicates().dropna().astype(TEXT)
    plain = kinds.str.normalize("NFKC").str.casefold().str.rstrip(".\0")
    return [*kinds[plain.isin(plain[plain.duplicated()][:1])][:2]]


def _labels(column: pd.Series) -> pd.Series:
    """Keep text as it is, so that ``007`` is not ``7`` and ``NA`` is not missing."""
    spellings = {text: tidy(text) for text in column.dropna().unique()}
    return columns.integers(column.map(spellings).astype(TEXT))
