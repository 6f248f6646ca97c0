"""Suiting a configuration's networks and length to the data."""

from dataclasses import replace
from typing import Any

from torch import Tensor

from mechsparse.training import Config

ENOUGH_FRAMES, LEAST_SHARE = 2000, 1 / 6  # for the networks' full width; and the least of it
SHORT_WARMUP = 30  # steps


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


def _one_at_a_time(actions: Tensor) -> bool:
    """Whether the actions are the values of one category, and so can only shift the latents."""
    on = actions > actions.amin(0)
    return bool(on.sum(1).max() <= 1 and (on == (actions == actions.amax(0))).all())
