"""A ground-truth model, and samples from it."""

from typing import NamedTuple

import numpy as np
from scipy.linalg import toeplitz

from mechsparse.data.mechanisms import MECHANISMS
from mechsparse.data.mixing import MIXINGS, random_mixing
from mechsparse.theory import Graph

_CHUNK = 4096  # sequences drawn at a time, so that memory holds little more than the result


class Sample(NamedTuple):
    """Observations, actions (or None) and the true latents, which are for scoring only.

    Sequences have the shapes ``(n, T, d_x)``, ``(n, T - 1, d_a)`` and ``(n, T, d_z)``.
    Independent rows have no time axis.
    """

    x: np.ndarray
    actions: np.ndarray | None
    z: np.ndarray


class Problem:
    """A true model: a graph, its mechanisms and a mixing.

    Parameters
    ----------
    graph
        Which past latents and which actions drive each latent.
    mechanism
        ``"sine"`` (the poster's), ``"plain_sine"``, ``"bumps"`` or ``"linear"``.
    mixing
        ``"leaky"`` (the poster's), ``"smooth"`` or ``"linear"``.
    d_x
        The size of an observation; by default twice the number of latents.
    frames
        The length ``T`` of a sequence; 1 gives independent rows. By default 2 if the graph has
        edges over time, and 1 otherwise.
    actions
        ``"uniform"`` on ``(-2, 2)``, or ``"one_hot"``: at most one intervention at a time, which
        shifts the drive of each of its children by 1 to 2, up or down.
    noise, observation_noise
        Standard deviations of the transition and of the observation.
    noise_range
        Above 1, a latent's parents also set its variance: its standard deviation lies between
        ``noise / noise_range`` and ``noise * noise_range``; see `spread`.
    correlation
        The correlation between neighbouring latents in the first frame.
    seed
        Draws the mechanisms and the mixing. Samples have seeds of their own.
    """

    def __init__(
        self,
        graph: Graph,
        *,
        mechanism: str = "sine",
        mixing: str = "leaky",
        d_x: int | None = None,
        frames: int | None = None,
        actions: str = "uniform",
        noise: float = 0.01,
        observation_noise: float = 0.01,
        noise_range: float = 1.0,
        correlation: float = 0.0,
        seed: int = 0,
    ) -> None:
        self.correlation = correlation
        self.graph, self.actions, self.seed = graph, actions, seed
        self.noise, self.observation_noise, self.noise_range = noise, observation_noise, noise_range
        self.d_x = 2 * graph.d_z if d_x is None else d_x
        shortest = 2 if graph.g_z.any() else 1
        self.frames = shortest if frames is None else frames
        for name, value, known in [
            ("mechanism", mechanism, list(MECHANISMS)),
            ("mixing", mixing, list(MIXINGS)),
            ("actions", actions, ["uniform", "one_hot"]),
        ]:
            if value not in known:
                raise ValueError(f"{name} must be one of {', '.join(known)}; got {value!r}")
        if self.d_x < graph.d_z:
            raise ValueError(f"d_x is {self.d_x}, too small to hold {graph.d_z} latents")
        if not noise_range >= 1:
            raise ValueError(f"noise_range must be at least 1; got {noise_range}")
        if not abs(correlation) < 1:
            raise ValueError(f"correlation must lie between -1 and 1; got {correlation}")
        if self.frames < shortest:
            raise ValueError(f"this graph needs frames >= {shortest}; got {self.frames}")

        rng = np.random.default_rng([seed, 0])
        self._drive = MECHANISMS[mechanism](graph.adjacency, rng)
        self._mix = random_mixing(mixing, graph.d_z, self.d_x, rng)
        size, shifts = graph.g_a.shape, np.random.default_rng([seed, 2])
        self._shifts = graph.g_a * shifts.choice([-1, 1], size) * shifts.uniform(1, 2, size)
        reference = self._mix(self._roll_out(20_000 // self.frames + 1, rng)[0])
        self._centre, self._scale = reference.mean((0, 1)), reference.std((0, 1))

    def mean(self, z: np.ndarray, a: np.ndarray | None = None) -> np.ndarray:
        """The mean of the next latents, given latents ``(..., d_z)`` and actions ``(..., d_a)``.

        A latent with a self-loop moves by half its drive; any other latent equals its drive.
        """
        drive = self._driven(z, a)
        return np.where(self.graph.g_z.diagonal(), z + 0.5 * drive, drive)

    def spread(self, z: np.ndarray, a: np.ndarray | None = None) -> np.ndarray | float:
        """The standard deviation of the next latents: ``noise * noise_range ** tanh(drive)``."""
        if self.noise_range == 1:
            return self.noise
        return self.noise * self.noise_range ** np.tanh(self._driven(z, a))

    def mix(self, z: np.ndarray) -> np.ndarray:
        """The noiseless observation ``f(z)``, standardised once for all samples."""
        return (self._mix(z) - self._centre) / self._scale

    def sample(self, n: int, seed: int = 0) -> Sample:
        """Draw ``n`` sequences or rows. Different seeds give independent samples."""
        if n < 1:
            raise ValueError(f"n must be at least 1; got {n}")
        rng = np.random.default_rng([self.seed, 1, seed])
        x = np.empty((n, self.frames, self.d_x), np.float32)
        z = np.empty((n, self.frames, self.graph.d_z), np.float32)
        a = np.empty((n, max(self.frames - 1, 1), self.graph.d_a), np.float32)
        for start in range(0, n, _CHUNK):
            rows = slice(start, start + _CHUNK)
            z[rows], a[rows] = self._roll_out(len(z[rows]), rng)
            x[rows] = rng.normal(self.mix(z[rows]), self.observation_noise)
        if self.frames == 1:
            return Sample(x[:, 0], a[:, 0] if self.graph.d_a else None, z[:, 0])
        return Sample(x, a if self.graph.d_a else None, z)

    def _driven(self, z: np.ndarray, a: np.ndarray | None) -> np.ndarray:
        a = np.zeros((*z.shape[:-1], 0)) if a is None else a
        if self.actions == "one_hot":
            return self._drive(np.concatenate([z, 0 * a], axis=-1)) + a @ self._shifts.T
        return self._drive(np.concatenate([z, a], axis=-1))

    def _roll_out(self, n: int, rng: np.random.Generator) -> tuple[np.ndarray, np.ndarray]:
        """Latents ``(n, frames, d_z)``, and the actions that led to them."""
        steps, d_a = max(self.frames - 1, 1), self.graph.d_a
        if self.actions == "one_hot":
            a = np.eye(d_a + 1)[rng.integers(d_a + 1, size=(n, steps))][..., 1:]
        else:
            a = rng.uniform(-2, 2, (n, steps, d_a))
        first = np.linalg.cholesky(toeplitz(self.correlation ** np.arange(self.graph.d_z)))
        z = [rng.normal(size=(n, self.graph.d_z)) @ first.T]
        for t in range(steps):
            z.append(rng.normal(self.mean(z[-1], a[:, t]), self.spread(z[-1], a[:, t])))
        return np.stack(z[-self.frames :], axis=1), a
