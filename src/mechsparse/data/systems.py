"""Physical systems, stepped in time and seen through sensors.

A system is a function from its state and its drives to the state's rate of change. One step adds
a small multiple of that rate, so every variable is its own parent.
"""

from collections.abc import Callable

import numpy as np

from mechsparse.data.mixing import random_mixing
from mechsparse.data.problem import Sample
from mechsparse.theory import Graph

Rate = Callable[[np.ndarray, np.ndarray], np.ndarray]


def plant(z: np.ndarray, a: np.ndarray) -> np.ndarray:
    """Six leaky stages in a chain, each saturating the next. The first and fourth are driven."""
    feed = 1.5 * np.tanh(2 * z - [0.5, -0.3, 0.2, 0, -0.6, 0]) @ np.diag([1, -1, 1, -1, 1], k=1)
    return feed + 2 * np.tanh(a) @ np.eye(6)[[0, 3]] - z + 0.4 * np.cos(2 * z)


def lorenz96(z: np.ndarray, a: np.ndarray) -> np.ndarray:
    """Lorenz's ring of variables, with a forcing of 8, at which it is chaotic."""
    return (np.roll(z, -1, -1) - np.roll(z, 2, -1)) * np.roll(z, 1, -1) - z + 8


def pendulums(z: np.ndarray, a: np.ndarray) -> np.ndarray:
    """Three damped pendulums. A spring joins the first two, and the outer ones are driven."""
    angle, speed = np.split(z, 2, -1)
    spring = 1.5 * np.sin(angle[..., :1] - angle[..., 1:2]) * [-1, 1, 0]
    torque = 2 * a @ [[1, 0, 0], [0, 0, 1]]
    return np.concatenate([speed, spring + torque - [4, 6, 9] * np.sin(angle) - 0.2 * speed], -1)


def oscillators(z: np.ndarray, a: np.ndarray, link: float = 0.8) -> np.ndarray:
    """Four van der Pol oscillators in a chain. Their own stiffness is 2 to 5."""
    place, speed = np.split(z, 2, -1)
    links = place @ (np.eye(4, k=1) + np.eye(4, k=-1))
    force = (1 - place**2) * speed - [2, 3, 4, 5] * place + link * links
    return np.concatenate([speed, force], -1)


def genes(z: np.ndarray, a: np.ndarray) -> np.ndarray:
    """A ring of five genes, each of which represses the next. A drug raises the first."""
    drug = np.exp(0.4 * a * [1, 0, 0, 0, 0])
    return 3 * drug / (1 + np.roll(z, 1, -1).clip(min=0) ** 3) - z


def tanks(z: np.ndarray, a: np.ndarray) -> np.ndarray:
    """Two cascades of three tanks, each fed by a pump. A tank drains as its level's square root."""
    outflow = [1.0, 0.8, 1.2, 0.9, 1.1, 0.7] * np.sqrt(z.clip(min=0))
    pumped = (1 + a / 2) @ np.eye(6)[[0, 3]]
    return pumped + outflow @ np.diag([1, 1, 0, 1, 1], k=1) - outflow


def food_chain(z: np.ndarray, a: np.ndarray) -> np.ndarray:
    """Lotka-Volterra for five species, each eating the one before, in logarithms of their sizes."""
    excess = np.exp(z) - 1
    return excess @ (np.eye(5, k=1) - np.eye(5, k=-1) - 0.05 * np.eye(5))


class System:
    """A system with its time ``step``. It has a `graph`, and gives samples as a `Problem` does.

    Parameters
    ----------
    rate, d_z, d_a
        The system, and the numbers of its variables and of its drives, which are uniform on
        ``(-2, 2)`` and drawn anew at each step.
    start
        The mean and the standard deviation of the variables as an episode begins.
    noise, observation_noise
        Standard deviations: of one step, as a share of the start's; and of a sensor, as a share
        of its signal's.
    seed
        Draws the smooth mixing into ``d_x`` sensors.
    """

    def __init__(
        self,
        rate: Rate,
        d_z: int,
        d_a: int,
        step: float,
        start: tuple[float, float] = (0, 1),
        frames: int = 100,
        d_x: int = 20,
        noise: float = 0.01,
        observation_noise: float = 0.02,
        seed: int = 0,
    ) -> None:
        self.rate, self.step, self.start, self.frames, self.seed = rate, step, start, frames, seed
        self.noise, self.observation_noise = noise * start[1], observation_noise
        rng = np.random.default_rng([seed, 0])
        self._mix = random_mixing("smooth", d_z, d_x, rng)

        inputs = np.hstack([rng.normal(*start, (50, d_z)), rng.uniform(-2, 2, (50, d_a))])
        nudged = inputs + 0.1 * np.eye(d_z + d_a + 1, d_z + d_a)[:, None]  # the last is not
        means = self.mean(nudged[..., :d_z], nudged[..., d_z:])
        edges = (np.abs(means[:-1] - means[-1]).max(1) > 1e-9).T
        self.graph = Graph(edges[:, :d_z], edges[:, d_z:])

        z = self._roll_out(200, rng)[0].reshape(-1, d_z)
        self._centre, self._scale = z.mean(0), z.std(0)
        self._signal = self._mix((z - self._centre) / self._scale).std(0)

    def mean(self, z: np.ndarray, a: np.ndarray) -> np.ndarray:
        """The mean of the next state, by Euler's method."""
        return z + self.step * self.rate(z, a)

    def sample(self, n: int, seed: int = 0) -> Sample:
        """Draw ``n`` episodes. Different seeds give independent samples."""
        rng = np.random.default_rng([self.seed, 1, seed])
        z, a = self._roll_out(n, rng)
        signal = self._mix((z - self._centre) / self._scale) / self._signal
        return Sample(rng.normal(signal, self.observation_noise), a if a.size else None, z)

    def _roll_out(self, n: int, rng: np.random.Generator) -> tuple[np.ndarray, np.ndarray]:
        a = rng.uniform(-2, 2, (n, self.frames - 1, self.graph.d_a))
        z = [rng.normal(*self.start, (n, self.graph.d_z))]
        for t in range(self.frames - 1):
            z.append(rng.normal(self.mean(z[-1], a[:, t]), self.noise))
        return np.stack(z, axis=1), a
