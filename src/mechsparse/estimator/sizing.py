"""Suiting a configuration's networks, length and device to the data."""

from dataclasses import replace
from typing import Any

import numpy as np
from torch import Tensor

from mechsparse.estimator.modules import Modules
from mechsparse.training import Config

ENOUGH_FRAMES, LEAST_SHARE = 2000, 1 / 6  # for the networks' full width; and the least of it
SHORT_WARMUP = 30  # steps
WIDE = 500  # columns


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


def shortened(config: Config, steps: int) -> Config:
    """The same schedule in at most as many steps."""
    if steps >= config.steps:
        return config
    return replace(config, steps=steps, warmup_steps=min(config.warmup_steps, SHORT_WARMUP))


def gains_from_gpu(own: Modules, x: np.ndarray) -> bool:
    """Small networks wait on their kernels' launches, unless the step can be replayed."""
    return x.shape[1] >= WIDE or not (own or np.isnan(x).any())


def _one_at_a_time(actions: Tensor) -> bool:
    """Whether the actions are the values of one category, and so can only shift the latents."""
    on = actions > actions.amin(0)
    return bool(on.sum(1).max() <= 1 and (on == (actions == actions.amax(0))).all())
