"""Suiting a configuration's networks and batches to the data."""

from dataclasses import replace
from math import ceil, prod
from typing import Any

from torch import Tensor

from mechsparse.model import Parents
from mechsparse.training import Config

ENOUGH_FRAMES, LEAST_SHARE = 2000, 1 / 6  # for the networks' full width; and the least of it
FEW_LATENTS, FEW_INPUTS, FEW_COLUMNS = 16, 128, 150  # up to these, a configuration stays as it is


def narrowed(config: Config, actions: Tensor, temporal: bool) -> Config:
    """Few frames get narrow networks. A shift is linear, so it needs no hidden units."""
    sizes = config.architecture
    if config.early_stopping:
        share = min(max(len(actions) / ENOUGH_FRAMES, LEAST_SHARE), 1)
        names = "width", "mechanism_width", "dense_width"
        widths: dict[str, Any] = {n: max(round(share * getattr(sizes, n)), 1) for n in names}
        sizes = replace(sizes, **widths)
    if not temporal and _one_at_a_time(actions):
        sizes = replace(sizes, mechanism_width=1, dense_width=1)
    return replace(config, architecture=sizes)


def lightened(config: Config, parents: Parents, columns: int) -> Config:
    """Many latents make each frame and each basis costly, so they get fewer at a time.

    Wide layers, such as an encoder's that reads many ``columns``, diverge at the usual rate.
    Mechanisms widen with their inputs, but only so far: their cost would grow as the square.
    """
    if not config.early_stopping:
        return config
    share, sizes = min(FEW_LATENTS / parents.d_z, 1), config.architecture
    width = ceil(min(FEW_INPUTS / prod(parents.shape), 1) * sizes.mechanism_width)
    width_ratio = max(1 / share, columns / FEW_COLUMNS)
    return replace(
        config,
        architecture=replace(sizes, mechanism_width=width),
        batch_frames=ceil(share * config.batch_frames),
        learning_rate=config.learning_rate / width_ratio**0.5,
        warmup_steps=ceil(config.warmup_steps / share),
        search=replace(config.search, restarts=ceil(share * config.search.restarts)),
    )


def _one_at_a_time(actions: Tensor) -> bool:
    """Whether the actions are the values of one category, and so can only shift the latents."""
    on = actions > actions.amin(0)
    return bool(on.sum(1).max() <= 1 and (on == (actions == actions.amax(0))).all())
