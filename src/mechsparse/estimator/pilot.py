"""A short trial fit with no sparsity, which settles the number of latents and of steps."""

import math
from collections.abc import Callable
from dataclasses import replace

import torch

from mechsparse.estimator import history
from mechsparse.estimator.recipes import dense_phase
from mechsparse.inputs.checks import MOST_LATENTS
from mechsparse.model import Architecture, SequenceVAE
from mechsparse.search import dimension, start
from mechsparse.training import Config, Trainer, Windows

MANY_PASSES = 50  # over the data; a fit that would make more is stopped early if it overfits
STRETCH = 1.5  # a whole fit's rate falls, so it overfits this much later than the trial does

#: Builds a model with so many latents, and suits the configuration to it.
Build = Callable[[int, Config], tuple[SequenceVAE, Config]]


def plan(
    build: Build, d_z: int | None, data: Windows, config: Config, progress: bool
) -> tuple[int, int]:
    """Return the number of latents, which is counted if ``d_z`` is None, and that of steps."""
    small = config.early_stopping and config.steps * config.batch_frames > MANY_PASSES * len(data.x)
    if d_z is None:  # always with the default networks, for which the rule is made
        networks = Architecture(dense_width=config.architecture.dense_width)
        steps = min(config.search.pilot_steps, config.steps)
        trial = Config(networks, steps, batch_frames=256, learning_rate=7e-3, search=config.search)
        model, trial = build(_generous(build(1, trial)[0], data, trial), trial)
        _train(model, data, trial, "count" if progress else "", watch=small)
        ratios = dimension.signal_to_noise(model, data.x[torch.randperm(len(data.x))[:4096]])
        d_z = dimension.count_latents(ratios, every_column=model.d_z == _most(data))
    if not small:
        return d_z, config.steps
    model, trial = build(d_z, replace(config, steps=max(config.steps // 2, 1)))
    best = _train(model, data, trial, "trial" if progress else "", watch=True)
    return d_z, min(math.ceil(STRETCH * best), config.steps) if best else config.steps


def _train(model: SequenceVAE, data: Windows, config: Config, name: str, watch: bool) -> int | None:
    """Train. If the held-out fit is watched, and clearly passes its best, return that step."""
    config = replace(config, decay=0.4)
    data, held_out = data.split(config.held_out)
    trainer = Trainer(model, data, config, [dense_phase(model, config, config.steps)])
    best, best_step = -math.inf, 10
    for _ in history.steps(trainer, name, progress=bool(name)):
        if watch and trainer.done % 10 == 0:
            if (elbo := history.measure(trainer, held_out)) > best:
                best, best_step = elbo, trainer.done
            if trainer.done > 1.5 * best_step + 100:
                return best_step
    return None


def _generous(model: SequenceVAE, data: Windows, config: Config) -> int:
    frames = start.measured_frames(model.emission, data, config.search)
    values, _, _ = start.components(model.emission, frames)
    return min(dimension.generous_count(values, min(len(frames), len(data.x))), _most(data))


def _most(data: Windows) -> int:
    """The most latents that so many columns and windows allow."""
    return max(min(data.x.shape[1], len(data.starts) // 2, MOST_LATENTS), 1)
