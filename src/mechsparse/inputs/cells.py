"""An AnnData object as a table, with a row for each cell."""

from typing import Any

import pandas as pd
from scipy.sparse import issparse

from mechsparse.inputs.names import require


def as_table(x: Any, named: list[str], layer: str | None = None) -> Any:
    """Put the ``named`` columns of ``obs`` before the genes. Anything but AnnData stays as it is.

    A sparse matrix gives sparse columns, so that only those that are used are ever made dense.
    """
    if not hasattr(type(x), "var_names"):
        return x
    from anndata.utils import make_index_unique

    genes = make_index_unique(x.var_names)
    require(named, [*x.obs, *genes])
    x = x.to_memory() if x.isbacked else x
    layer = chosen_layer(x, layer)
    values = x.X if layer == "X" else x.layers[layer]
    if issparse(values):
        values, column = values.tocsc(), pd.arrays.SparseArray.from_spmatrix
        values = {gene: column(values[:, j : j + 1]) for j, gene in enumerate(genes)}
    table = pd.DataFrame(values, x.obs_names, genes, copy=False)
    return pd.concat([x.obs.loc[:, x.obs.columns.isin(named)], table], axis=1)


def chosen_layer(cells: Any, layer: str | None) -> str:
    """The matrix to read: ``layer``, or else the counts, beside which ``X`` is often scaled."""
    layer = layer or ("counts" if "counts" in cells.layers else "X")
    require([layer], matrices(cells), "matrix")
    return layer


def matrices(cells: Any) -> list[str]:
    """The names of the matrices of cells by genes."""
    return ["X"] * (cells.X is not None) + [name for name in cells.layers if name]  # None names X
