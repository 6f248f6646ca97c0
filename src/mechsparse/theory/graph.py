"""The causal graph, and what it says about how far latents can be told apart."""

from collections.abc import Sequence
from typing import Any

import numpy as np
from jaxtyping import Bool, Int
from numpy.typing import ArrayLike

from mechsparse.theory.supports import as_binary, s_consistency_mask


class Graph:
    """Which latents and actions act on which latents at the next step.

    Rows are children and columns are parents: ``g_z[i, j] = 1`` means that latent ``j``
    acts on latent ``i``. A graph cannot be changed; to edit one, copy its arrays.

    Parameters
    ----------
    g_z : array of 0 and 1, shape (d_z, d_z), optional
        Edges between latents, self-loops included. All zeros if omitted.
    g_a : array of 0 and 1, shape (d_z, d_a), optional
        Edges from actions to latents. Of shape ``(d_z, 0)`` if omitted.

    Examples
    --------
    >>> graph = Graph(g_a=[[1, 0], [1, 1]])
    >>> graph.consistency_mask().astype(int).tolist()
    [[1, 1], [0, 1]]
    >>> graph.satisfies_criterion()
    False
    """

    def __init__(self, g_z: ArrayLike | None = None, g_a: ArrayLike | None = None) -> None:
        if g_z is None:
            if g_a is None:
                raise ValueError("A graph needs g_z, g_a or both.")
            g_z = np.zeros((len(as_binary(g_a, "g_a")),) * 2)
        self._g_z = as_binary(g_z, "g_z")
        self._g_a = as_binary(np.zeros((self.d_z, 0)) if g_a is None else g_a, "g_a")
        if self.g_z.shape != (self.d_z, self.d_z):
            raise ValueError(f"g_z must be square, but has shape {self.g_z.shape}.")
        if self.d_z == 0:
            raise ValueError("A graph needs at least one latent.")
        if len(self.g_a) != self.d_z:
            raise ValueError(
                f"g_a needs one row for each of the {self.d_z} latents, but has shape "
                f"{self.g_a.shape}. Rows are latents and columns are actions."
            )

    @classmethod
    def from_adjacency(cls, adjacency: ArrayLike) -> "Graph":
        """Split a matrix ``[g_z g_a]`` of shape ``(d_z, d_z + d_a)`` into a graph."""
        matrix = as_binary(adjacency, "adjacency")
        d_z, n_parents = matrix.shape
        if n_parents < d_z:
            raise ValueError(f"adjacency must have shape (d_z, d_z + d_a), not {matrix.shape}.")
        return cls(matrix[:, :d_z], matrix[:, d_z:])

    @property
    def g_z(self) -> Int[np.ndarray, "d_z d_z"]:
        """Edges from latents (columns) to next latents (rows)."""
        return self._g_z

    @property
    def g_a(self) -> Int[np.ndarray, "d_z d_a"]:
        """Edges from actions (columns) to next latents (rows)."""
        return self._g_a

    @property
    def d_z(self) -> int:
        """The number of latents."""
        return len(self.g_z)

    @property
    def d_a(self) -> int:
        """The number of actions."""
        return self.g_a.shape[1]

    @property
    def adjacency(self) -> Int[np.ndarray, "d_z d_z+d_a"]:
        """Both graphs side by side, ``[g_z g_a]``, as a new array."""
        return np.hstack([self.g_z, self.g_a])

    @property
    def n_edges(self) -> int:
        """The number of edges in both graphs together."""
        return int(self.adjacency.sum())

    def consistency_mask(self) -> Bool[np.ndarray, "d_z d_z"]:
        """Return the entries of ``C`` that the theorem allows to be nonzero.

        Entry ``(i, j)`` is true when every parent, child and action of latent ``i`` is
        also one of latent ``j``. True latent ``i`` may then depend on learned latent ``j``.
        """
        parents = s_consistency_mask(self.g_z)
        children = s_consistency_mask(self.g_z.T)
        actions = s_consistency_mask(self.g_a)
        return parents & children & actions

    def twin_mask(self) -> Bool[np.ndarray, "d_z d_z"]:
        """Return which pairs of latents have the same parents, children and actions.

        Only these entries of ``C`` can be nonzero when both models are Gaussian with
        constant, diagonal covariance.
        """
        mask = self.consistency_mask()
        return mask & mask.T

    def twins(self) -> list[tuple[int, ...]]:
        """Return each class of two or more twins, in order. Empty if no latent has a twin."""
        classes = {tuple(np.flatnonzero(row).tolist()) for row in self.twin_mask()}
        return sorted(members for members in classes if len(members) > 1)

    def criterion_set(self, i: int) -> set[int]:
        """Return the intersection that the graphical criterion forms for latent ``i``."""
        if not 0 <= i < self.d_z:
            raise ValueError(f"There is no latent {i}: latents run from 0 to {self.d_z - 1}.")
        members = np.ones(self.d_z, dtype=np.int64)  # an empty intersection is the full set
        for child in np.flatnonzero(self.g_z[:, i]):
            members &= self.g_z[child, :]  # the parents of that child
        for parent in np.flatnonzero(self.g_z[i, :]):
            members &= self.g_z[:, parent]  # the children of that parent
        for action in np.flatnonzero(self.g_a[i, :]):
            members &= self.g_a[:, action]  # the children of that action
        return set(np.flatnonzero(members).tolist())

    def satisfies_criterion(self) -> bool:
        """Say whether the graphical criterion for complete disentanglement holds."""
        return all(self.criterion_set(i) == {i} for i in range(self.d_z))

    def permuted(self, order: ArrayLike) -> "Graph":
        """Relabel the latents: new latent ``i`` is old latent ``order[i]``."""
        index = np.asarray(order)
        if index.dtype.kind not in "iu" or index.ndim != 1 or sorted(index) != [*range(self.d_z)]:
            raise ValueError(
                f"order must list each of the latents 0 to {self.d_z - 1} once, "
                f"but is {index.tolist()}."
            )
        return Graph(self.g_z[np.ix_(index, index)], self.g_a[index])

    def to_networkx(self, action_names: Sequence[str] | None = None) -> Any:
        """Return a ``networkx.DiGraph`` whose arrows run from parent to child.

        Its nodes are ``z0``, ``z1``, ... and the actions, by default ``a0``, ``a1``, ... Each has
        a ``kind``: ``"latent"`` or ``"action"``.

        Examples
        --------
        >>> list(Graph([[0, 0], [1, 0]], [[1], [0]]).to_networkx(["push"]).edges)
        [('z0', 'z1'), ('push', 'z0')]
        """
        import networkx

        latents = [f"z{i}" for i in range(self.d_z)]
        actions = [f"a{k}" for k in range(self.d_a)] if action_names is None else [*action_names]
        names, graph = latents + actions, networkx.DiGraph()
        if len(actions) != self.d_a or len(set(names)) < len(names):
            raise ValueError(f"action_names must be {self.d_a} names that no other node has.")
        graph.add_nodes_from(latents, kind="latent")
        graph.add_nodes_from(actions, kind="action")
        graph.add_edges_from((names[j], names[i]) for i, j in np.argwhere(self.adjacency))
        return graph

    def __eq__(self, other: object) -> bool:
        """Compare edges, with the latents in the order given."""
        if not isinstance(other, Graph):
            return NotImplemented
        return np.array_equal(self.adjacency, other.adjacency)

    def __hash__(self) -> int:
        """Hash the edges, so that graphs can be keys and members of sets."""
        return hash((self.d_z, self.adjacency.tobytes()))

    def __repr__(self) -> str:
        """Show the sizes; ``g_z`` and ``g_a`` hold the edges."""
        return f"Graph(d_z={self.d_z}, d_a={self.d_a}, n_edges={self.n_edges})"
