"""Problems like those met in the field: other dynamics, faulty sensors, counts and few rows."""

from collections.abc import Callable
from functools import partial
from typing import Any, NamedTuple

import numpy as np

from mechsparse.data import faults, systems
from mechsparse.data.catalogue import named_problem
from mechsparse.data.problem import Problem, Sample
from mechsparse.data.screens import Screen
from mechsparse.data.systems import System
from mechsparse.theory import Graph


class Recording(NamedTuple):
    """How to draw a problem from a seed, how many sequences or rows there are, and their faults."""

    problem: Callable[..., Any]
    size: int
    faults: tuple[Callable[..., np.ndarray], ...] = ()

    def draw(self, seed: int, held_out_frames: int = 20_000) -> tuple[Graph, Sample, Sample]:
        """The true graph, a training sample and a held-out one, with the same faults."""
        problem, rng = self.problem(seed=seed), np.random.default_rng([seed, 3])
        held_out = held_out_frames // getattr(problem, "frames", 1)
        samples = [problem.sample(self.size, seed=0), problem.sample(held_out, seed=1)]
        for fault in self.faults:
            samples = [sample._replace(x=fault(sample.x, rng)) for sample in samples]
        return problem.graph, samples[0], samples[1]


def _random_graph(d_z: int, edges: int, seed: int) -> Graph:
    """Self-loops, and other edges at random up to this many in all."""
    order = (np.random.default_rng(seed).random((d_z, d_z)) - np.eye(d_z)).argsort(None).argsort()
    return Graph(order.reshape(d_z, d_z) < edges)


def _smooth(d_z: int, edges: int, seed: int, **changes: Any) -> Problem:
    graph = _random_graph(d_z, edges, seed)
    return Problem(graph, mechanism="bumps", mixing="smooth", d_x=20, seed=seed, **changes)


_plant = partial(System, systems.plant, 6, 2, step=0.5, d_x=24, noise=0.2, observation_noise=0.05)
_lorenz96 = partial(System, systems.lorenz96, 8, 0, step=0.01, start=(2.3, 3.6))
_faint = partial(systems.oscillators, link=0.35)
_genes = partial(System, systems.genes, 5, 1, step=0.1, start=(1.3, 0.6))
_tanks = partial(System, systems.tanks, 6, 2, step=0.1, start=(1.5, 0.6), frames=50)
_FAULTS = faults.glitches, faults.missing, faults.uneven, faults.noise_columns, faults.duplicate

#: The problems on which the defaults were tuned, with seeds from 100 up.
TUNED = {
    "plant": Recording(_plant, 300),
    **{f"plant_{fault.__name__}": Recording(_plant, 300, (fault,)) for fault in _FAULTS},
    "lorenz96": Recording(_lorenz96, 400),
    "pendulums": Recording(partial(System, systems.pendulums, 6, 2, step=0.05, frames=40), 1000),
    "oscillators": Recording(partial(System, systems.oscillators, 8, 0, step=0.05), 400),
    "oscillators_faint": Recording(partial(System, _faint, 8, 0, step=0.05), 400),
    "smooth_pairs": Recording(partial(_smooth, 7, 15), 50_000),
    "actions_smooth": Recording(partial(named_problem, "actions_smooth"), 200_000),
    "full_graph": Recording(partial(_smooth, 4, 16), 50_000),
    "no_graph": Recording(partial(named_problem, "no_dependence"), 50_000),
    "correlated": Recording(partial(_smooth, 7, 15, correlation=0.8), 50_000),
    "triangular": Recording(partial(named_problem, "triangular"), 200_000),
    "screen": Recording(Screen, 25_000),
    "screen_uneven": Recording(partial(Screen, 15, 100, 200, 5.0, 8000.0, 0.5, 0.1), 25_000),
    **{f"rows_{n}": Recording(partial(_plant, frames=n), 1) for n in (200, 1000, 3000)},
    "drifting": Recording(partial(named_problem, "temporal", frames=50), 8000),
}

#: The problems that were kept out of all tuning.
UNSEEN = {
    "tanks_whole_numbers": Recording(_tanks, 800, (faults.whole_numbers,)),
    "food_chain": Recording(partial(System, systems.food_chain, 5, 0, 0.05, (0, 0.5)), 400),
    "genes_every_fault": Recording(_genes, 400, (*_FAULTS[2:], *_FAULTS[:2], faults.sentinels)),
    "screen_shallow": Recording(partial(Screen, 8, 40, 150, 3.0, 500.0, 0.4, 0.3), 15_000),
}

FIELD = TUNED | UNSEEN
