"""The latents and the graph as CSV, in which no spreadsheet takes a user's text for a formula."""

import re
from collections.abc import Sequence

import numpy as np
import pandas as pd

from mechsparse.inputs.columns import NUMBER
from mechsparse.theory import Graph

_FORMULA = re.compile(r"\s*[=+\-@]|[\t\r]")


def latents_csv(z: np.ndarray, keys: pd.DataFrame | None = None) -> bytes:
    """Give each row its keys, and then ``z0``, ``z1`` and so on.

    The keys of sequences ``(n, T, d_z)`` are their positions on the first two axes.
    """
    if z.ndim == 3:
        episode, time = np.indices(z.shape[:2]).reshape(2, -1)
        keys = pd.DataFrame({"episode": episode, "time": time})
    table = pd.DataFrame(z.reshape(-1, z.shape[-1]), columns=_latents(z.shape[-1]))
    return _csv(table if keys is None else pd.concat([keys.reset_index(drop=True), table], axis=1))


def graph_csv(graph: Graph, actions: Sequence[str], temporal: bool) -> bytes:
    """Give each possible edge a row: its parent, the parent's kind, its child, and 1 or 0."""
    latents = _latents(graph.d_z)
    parts = [("latent", latents, graph.g_z)] * temporal + [("action", list(actions), graph.g_a)]
    rows = [
        (parent, kind, child, matrix[i, j])
        for kind, parents, matrix in parts
        for j, parent in enumerate(parents)
        for i, child in enumerate(latents)
    ]
    return _csv(pd.DataFrame(rows, columns=["parent", "kind", "child", "edge"]))


def _latents(count: int) -> list[str]:
    return [f"z{i}" for i in range(count)]


def _csv(table: pd.DataFrame) -> bytes:
    for i, (_, column) in enumerate(table.items()):
        if column.dtype.kind == "O":
            table.isetitem(i, column.map(_as_text))
    # The writer quotes only the line breaks that its own line end holds, so it is given both.
    text = table.rename(columns=_as_text).to_csv(index=False, lineterminator="\r\n")
    return re.sub(r'("[^"]*")|\r', r"\1", text).encode()


def _as_text(cell: object) -> object:
    """Put an apostrophe before what would run as a formula. A signed number stays a number."""
    if isinstance(cell, str) and _FORMULA.match(cell):
        return cell if re.fullmatch(NUMBER, cell.replace(",", ".")) else f"'{cell}"
    return cell
