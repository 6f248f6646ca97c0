"""The arguments of a rollout."""

import math
from typing import Any

import numpy as np
from jaxtyping import Float

from mechsparse.inputs.checks import check_count, check_size
from mechsparse.inputs.layout import Layout
from mechsparse.inputs.names import as_latents
from mechsparse.model import Parents

MOST_STEPS = 1_000_000


def as_plan(
    z0: Any, actions: Any, steps: Any, parents: Parents, layout: Layout
) -> tuple[Float[np.ndarray, "n lags d_z"], Float[np.ndarray, "n moves d_a"], tuple[int, ...]]:
    """Return the first frames and the actions of each rollout, and their shared leading shape."""
    start, lags = as_latents(z0, parents.d_z, "z0"), parents.shape[0]
    start = start[..., None, :] if lags == 1 else start
    if start.shape[-2:] != (lags, parents.d_z):
        raise ValueError(
            f"with {lags=}, z0 must be (..., {lags}, {parents.d_z}); got {start.shape}"
        )

    if actions is None:
        if layout.actions:
            raise ValueError("the model was fitted with actions, so a rollout needs them")
        check_count("steps", steps, 0, MOST_STEPS, "the limit")
        a = np.empty((lags - 1 + steps, 0))
    else:
        a = layout.moves(actions)
        least = lags - 1  # those between the first frames
        if a.ndim < 2 or a.shape[-2] < least or steps not in (None, a.shape[-2] - least):
            rows = f"steps + {least}" if least else "steps"
            raise ValueError(f"actions must be (..., {rows}, d_a); got {a.shape} and {steps=}")

    try:
        leading = np.broadcast_shapes(start.shape[:-2], a.shape[:-2])
    except ValueError:
        raise ValueError(
            f"z0 and actions must have the same leading shape; got {start.shape[:-2]} "
            f"and {a.shape[:-2]}"
        ) from None
    n = math.prod(leading)
    check_size("values in the rollout", n * a.shape[-2] * (parents.d_z + a.shape[-1]))
    start, a = (
        np.broadcast_to(v, leading + v.shape[-2:]).reshape(n, *v.shape[-2:]) for v in (start, a)
    )
    return start, a, leading
