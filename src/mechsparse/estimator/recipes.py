"""From a configuration to the phases of a fit. Even a fit of one step passes through them all."""

from functools import partial
from itertools import pairwise
from math import prod

import numpy as np

from mechsparse.model import DenseTransition, SequenceVAE
from mechsparse.search import events
from mechsparse.search.start import start_networks
from mechsparse.training import Config, Constraint, Descent, Phase
from mechsparse.training.phases import Event


def recipe(
    model: SequenceVAE, config: Config, constraint: Constraint | None, automatic: bool = False
) -> list[Phase]:
    """A dense transition; the mechanisms with every edge; then each descent, and a fixed graph.

    With no ``constraint`` there are no descents. If ``automatic``, each chooses its budget,
    and the last graph later loses its weak edges. With early stopping, the searches end once the
    graph has settled.
    """
    descents, search = _descents(config), config.basis_search and constraint is not None
    hand_over = min(int(config.dense_until * config.steps), descents[0][0].start)
    masked = partial(
        Phase, mechanisms=model.transition.mechanisms, learn_basis=config.architecture.learn_basis
    )
    phases: list[Phase] = []
    start: list[Event] = [start_networks]
    if config.dense_until > 0:
        phases = [dense_phase(model, config, hand_over)]
        dense = phases[0].mechanisms
        start = [partial(events.turn_latents, dense=dense)] * search + [events.fit_mechanisms]
    if constraint is None:
        return [*phases, masked("every edge", range(hand_over, config.steps), start)]

    stops = [steps.start for steps, _ in descents] + [config.steps]
    phases.append(masked("every edge", range(hand_over, stops[0]), start))
    for number, (steps, descent) in enumerate(descents):
        start, last = [], number == len(descents) - 1
        if number:
            afresh = [events.fit_mechanisms, events.turn_latents] * search
            start += [events.offer_every_edge, *(afresh or [events.restart_mechanisms])]
            start += [events.fit_mechanisms]
        if automatic:
            start += [partial(events.set_budget, strict=not last)]
        start += [events.favour_useful_edges] * search
        skip = events.settled if config.early_stopping and search else None
        if config.masks:
            phases.append(masked("masks", steps, start, [events.freeze_graph], descent, skip=skip))
        else:
            phases.append(masked("cut", steps, [*start, events.freeze_graph], skip=skip))
        rest = range(steps.stop, stops[number + 1])
        phases.append(masked("fixed graph", rest, skip=None if last else skip))
    if automatic:
        half = len(rest) // 2
        phases[-1] = masked("fixed graph", rest[:half])
        phases.append(masked("pruned graph", rest[half:], [events.drop_weak_edges]))
    return phases


def dense_phase(model: SequenceVAE, config: Config, steps: int) -> Phase:
    """The first steps, from a linear start, with one transition for all latents."""
    width = round(max(model.d_z / 10, 1) * config.architecture.dense_width)
    dense = DenseTransition(model.d_z, prod(model.parents.shape), width).to(model.basis.device)
    return Phase("dense", range(steps), [start_networks, events.start_dense], mechanisms=dense)


def _descents(config: Config) -> list[tuple[range, Descent]]:
    """The steps at which masks are drawn, once or more, and how their bound falls."""
    first = min(int(config.masks_from * config.steps), config.steps - 1)
    freeze = max(int(config.freeze_at * config.steps), first + 1)
    second, again = first, config.second_descent_from
    if again is not None and again < config.freeze_at and config.penalty is None:
        second = min(max(int(again * config.steps), first), freeze - 1)
    last = range(second, freeze), Descent(config.budget_by * config.steps - second)
    if second == first:
        return [last]
    if config.basis_search:  # the same descent, earlier
        starts = np.unique(np.linspace(first, second, max(config.searches, 2), dtype=int)).tolist()
        early = (range(at, min(at + freeze - second, then)) for at, then in pairwise(starts))
        return [*((steps, last[1]) for steps in early), last]
    # With no search, a long squeeze has to turn the latents.
    return [(range(first, second), Descent(7 / 8 * (second - first), config.squeeze)), last]
