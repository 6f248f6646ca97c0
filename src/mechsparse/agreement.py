"""How well fits from different seeds agree: a check that needs no truth.

Consistency is an equivalence relation. Fits that are each consistent with the truth are therefore
consistent with one another, and fits that disagree cannot all be right. The converse fails: fits
can share a mistake.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from itertools import permutations
from typing import Any

import numpy as np
from jaxtyping import Float, Int
from numpy.typing import ArrayLike

from mechsparse.metrics import Correlations, evaluate
from mechsparse.theory import Graph


@dataclass(frozen=True, eq=False)
class Agreement:
    """Several fits of the same data, each scored as though another were the truth.

    Attributes
    ----------
    r_con : ndarray
        Entry ``(i, j)`` is the R_con of fit ``j`` against the latents and the graph of fit ``i``.
    shd : ndarray
        The same for the number of edges that differ.
    reference : int
        The fit that the others reproduce best.
    edge_frequency : ndarray
        The share of fits that have each edge of ``[g_z g_a]``, with the latents in the order of
        the reference.
    freedom : float
        The share of pairs of latents that the fits' graphs let mix. At 1, as with a full or an
        empty graph, any linear map counts as agreement, and a high score says little.

    Examples
    --------
    >>> z = np.random.default_rng(0).normal(size=(1000, 2))
    >>> graph = Graph([[1, 0], [1, 1]])
    >>> found = Agreement.of([z, -z[:, ::-1]], [graph, graph.permuted([1, 0])])
    >>> round(found.score, 3), found.edge_frequency.tolist()
    (1.0, [[1.0, 0.0], [1.0, 1.0]])
    """

    r_con: Float[np.ndarray, "fits fits"]
    shd: Int[np.ndarray, "fits fits"]
    reference: int
    edge_frequency: Float[np.ndarray, "d_z d_z+d_a"]
    freedom: float

    @property
    def score(self) -> float:
        """The mean R_con between fits, which is 1 if they differ only as the theorem allows."""
        return _mean_off_diagonal(self.r_con)

    @property
    def mean_shd(self) -> float:
        """The mean number of edges by which two fits differ."""
        return _mean_off_diagonal(self.shd)

    @classmethod
    def of(cls, latents: Sequence[ArrayLike], graphs: Sequence[Graph]) -> "Agreement":
        """Compare two or more fits.

        Parameters
        ----------
        latents
            Each fit's encoding of the same observations, with latents on the last axis.
        graphs
            Each fit's graph.
        """
        arrays = [np.asarray(z) for z in latents]
        _check(arrays, graphs)
        n, d_z = len(graphs), graphs[0].d_z
        r_con, shd = np.ones((n, n)), np.zeros((n, n), dtype=int)
        matches = np.tile(np.arange(d_z), (n, n, 1))
        for i, j in permutations(range(n), 2):
            scores = evaluate(arrays[i], arrays[j], graphs[i], graphs[j], matching="sound")
            r_con[i, j], shd[i, j], matches[i, j] = scores.r_con, scores.shd, scores.match

        reference = int(r_con.sum(axis=1).argmax())
        aligned = [g.permuted(m).adjacency for g, m in zip(graphs, matches[reference], strict=True)]
        freedom = np.mean([_mean_off_diagonal(g.consistency_mask()) for g in graphs])
        return cls(r_con, shd, reference, np.mean(aligned, axis=0), float(freedom))

    @classmethod
    def of_models(cls, models: Sequence[Any], x: Any) -> "Agreement":
        """Compare fitted `MechanismSparsity` models on ``x``, preferably held-out data."""
        latents = [model.transform(x) for model in models]
        if latents and isinstance(latents[0], list):  # one array for each episode
            latents = [np.concatenate(episodes) for episodes in latents]
        return cls.of(latents, [model.graph_ for model in models])


def recurrence(z: ArrayLike, others: Sequence[ArrayLike]) -> Int[np.ndarray, " d_z"]:
    """For each latent of ``z``, how many other fits have one that correlates with it above 0.9."""
    found = [abs(Correlations.of(z, other).cross).max(1) > 0.9 for other in others]
    return np.zeros(np.shape(z)[-1], int) + np.sum(found, axis=0, dtype=int)


def _mean_off_diagonal(matrix: np.ndarray) -> float:
    entries = matrix[~np.eye(len(matrix), dtype=bool)]
    return float(entries.mean()) if entries.size else 0.0


def _check(latents: Sequence[np.ndarray], graphs: Sequence[Graph]) -> None:
    if len(latents) != len(graphs) or len(graphs) < 2:
        raise ValueError(
            "agreement needs the latents and the graph of at least two fits; "
            f"got latents of {len(latents)} and graphs of {len(graphs)}"
        )
    for k, (z, graph) in enumerate(zip(latents, graphs, strict=True)):
        if z.ndim < 2 or z.shape[-1] != graph.d_z:
            raise ValueError(f"fit {k} has latents of shape {z.shape}, which do not suit {graph}")
        if z.shape != latents[0].shape or graph.d_a != graphs[0].d_a:
            raise ValueError(
                f"fits must have the same rows, latents and actions, but fit 0 has shape "
                f"{latents[0].shape} and {graphs[0]}, and fit {k} has {z.shape} and {graph}"
            )
        spread = np.ptp(z.reshape(-1, graph.d_z), axis=0)
        if faulty := np.flatnonzero(~np.isfinite(spread) | (spread == 0)).tolist():
            raise ValueError(f"latents {faulty} of fit {k} are constant or not finite")
