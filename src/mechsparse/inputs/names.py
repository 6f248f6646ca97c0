"""Finding columns by name in tables and rows, alone or at any depth of lists."""

from collections.abc import Callable, Iterator
from typing import Any

import numpy as np
import pandas as pd

from mechsparse.inputs import columns
from mechsparse.inputs.checks import as_numbers, check_width


def names_in(values: Any, what: str) -> list[str]:
    """The names that all the tables share, in the order of the first. Arrays have none."""
    headers = [[*map(str, table.axes[-1])] for table in _tables(values)]
    for header in headers:
        if odd := set(header) ^ set(headers[0]):
            raise ValueError(
                f"only some tables of {what} have the column {min(odd)!r}; add it or drop it"
            )
    return headers[0] if headers else []


def matched(
    values: Any, what: str, names: list[str], required: bool, read: Callable = columns.matrix
) -> Any:
    """Replace each table by what ``read`` makes of its columns of these names. Arrays stay.

    Unless the names are ``required``, tables that lack them are read in the order of the first.
    """
    if next(_tables(values), None) is None:
        return values
    if not required and not set(names) <= set(own := names_in(values, what)):
        names = own
    if isinstance(values, pd.Series):
        return matched(values.to_frame().T, what, names, True, read)[0]
    if not isinstance(values, pd.DataFrame):
        return [matched(item, f"{what}[{i}]", names, True, read) for i, item in enumerate(values)]
    try:
        return read(columns.with_columns(values, names)[names])
    except ValueError as error:
        raise ValueError(f"{what}: {error}" if "[" in what else str(error)) from None


def as_latents(z: Any, d_z: int, what: str) -> np.ndarray:
    """Read latents: by name from a table that has ``z0``, ``z1``, ..., and else by position."""
    z = matched(z, what, [f"z{i}" for i in range(d_z)], required=False)
    return check_width(as_numbers(z, what), d_z, "latents")


def _tables(values: Any) -> Iterator[pd.DataFrame | pd.Series]:
    if isinstance(values, pd.DataFrame | pd.Series):
        yield values
    elif isinstance(values, list | tuple):
        for item in values:
            yield from _tables(item)
