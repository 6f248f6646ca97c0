"""Simulated perturbation screens: counts of genes in cells, each given one perturbation or none."""

import numpy as np
from scipy.special import softmax

from mechsparse.data.mixing import MIXINGS
from mechsparse.data.problem import Sample
from mechsparse.theory import Graph

_CHUNK = 2**23  # counts drawn at a time, so that memory holds little more than the result


class Screen:
    """A screen that, by default, follows the simulation of sVAE+ (Lopez et al., 2023).

    Latents have unit noise, and a perturbation shifts one to three of them by about ``shift``, up
    or down. A random network turns them into each gene's share of the cell's counts.

    Parameters
    ----------
    library, library_spread
        The counts expected of a typical cell, and the standard deviation of their logarithm.
    dispersion
        A count of mean ``m`` has the variance ``m + dispersion * m**2``.
    seed
        Draws the graph, the shifts and the network.
    """

    def __init__(
        self,
        d_z: int = 15,
        perturbations: int = 100,
        genes: int = 100,
        shift: float = 5.0,
        library: float = 4000.0,
        library_spread: float = 0.0,
        dispersion: float = 0.0,
        seed: int = 0,
    ) -> None:
        self.library, self.library_spread = library, library_spread
        self.dispersion, self.seed = dispersion, seed
        rng, size = np.random.default_rng([seed, 0]), (perturbations, d_z)
        targets = rng.random(size).argsort(1) < rng.integers(1, 4, (perturbations, 1))
        self.graph = Graph(g_a=targets.T)
        self._shifts = targets * rng.choice([-1, 1], size) * rng.normal(shift, shift / 10, size)
        shapes = (40, d_z), (40, 40), (40, 40), (max(genes, 40), 40)
        self._weights = [np.linalg.qr(rng.normal(size=shape))[0] for shape in shapes]
        self._weights[-1] = self._weights[-1][:genes]
        logits = self._logits(self._latents(min(10_000, 4 * _CHUNK // genes), rng)[0])
        self._centre, self._scale = logits.mean(0), logits.std(0)

    def sample(self, n: int, seed: int = 0) -> Sample:
        """Draw ``n`` cells. The actions are one-hot, and all zero for a control."""
        rng = np.random.default_rng([self.seed, 1, seed])
        z, a = self._latents(n, rng)
        totals = self.library * rng.lognormal(0, self.library_spread, (n, 1))
        x = np.empty((n, len(self._centre)), np.float32)
        size = max(_CHUNK // x.shape[1], 1)
        for rows in (slice(start, start + size) for start in range(0, n, size)):
            shares = softmax((self._logits(z[rows]) - self._centre) / self._scale, axis=1)
            means = shares * totals[rows]
            if self.dispersion:
                means = rng.gamma(1 / self.dispersion, means * self.dispersion)
            x[rows] = rng.poisson(means)
        return Sample(x, a, z)

    def _latents(self, n: int, rng: np.random.Generator) -> tuple[np.ndarray, np.ndarray]:
        d_a = self.graph.d_a
        a = np.eye(d_a + 1, d_a, dtype=np.float32)[rng.integers(d_a + 1, size=n)]
        return a @ self._shifts + rng.normal(size=(n, self.graph.d_z)), a

    def _logits(self, h: np.ndarray) -> np.ndarray:
        for weights in self._weights[:-1]:
            h = MIXINGS["leaky"](h @ weights.T)
        return h @ self._weights[-1].T
