"""What a trained transition responds to."""

from collections.abc import Sequence
from typing import Any

import torch
from jaxtyping import Float
from torch import Tensor, nn

from mechsparse.model import Parents, SequenceVAE

AT_ONCE = 12  # latents differentiated together; each holds a copy of every hidden unit


@torch.no_grad()
def jacobians(
    transition: nn.Module, parents: Parents, inputs: Float[Tensor, "n inputs"]
) -> Float[Tensor, "n*lags d_z past"]:
    """The derivatives of the transition's mean in the past latents, a matrix for each lag."""
    # Rows are independent, so the Jacobian of their sum holds each row's own.
    whole = torch.func.jacrev(lambda rows: transition(rows).sum(0), chunk_size=AT_ONCE)(inputs)
    by_lag = whole.unflatten(-1, parents.shape).permute(1, 2, 0, 3).flatten(0, 1)
    return by_lag[..., : parents.past]


@torch.no_grad()
def effects(
    transition: nn.Module,
    parents: Parents,
    inputs: Float[Tensor, "n inputs"],
    groups: Sequence[slice] = (),
) -> Float[Tensor, "n d_z d_a"]:
    """How the transition's mean changes when each action is set to its median.

    This is a difference, and no derivative, since an action may be discrete. A category, which
    is a column in one of the ``groups``, is switched on instead, and its rivals off.
    """
    past, by_lag = parents.past, inputs.unflatten(1, parents.shape)
    actions, before = by_lag[..., past:].flatten(0, 1), transition(inputs)
    changes = before.new_zeros(*before.shape, parents.d_a)
    for k in range(parents.d_a):
        changed, value = by_lag.clone(), actions[:, k].median()
        for group in groups:
            if group.start <= k < group.stop:
                changed[..., past:][..., group] = actions[:, group].amin(0)
                value = actions[:, k].amax()
        changed[..., past + k] = value
        changes[..., k] = before - transition(changed.flatten(1))
    return changes


def categories(actions: Float[Tensor, "n d_a"]) -> list[slice]:
    """Find the runs of two-valued columns of which exactly one is on in every row."""
    on = actions > actions.amin(0)
    two_valued = (~on | (actions == actions.amax(0))).all(0)
    groups, start = [], 0
    for stop in range(1, actions.shape[1] + 1):
        while start < stop and (
            not two_valued[start:stop].all() or on[:, start:stop].sum(1).max() > 1
        ):
            start += 1
        if on[:, start:stop].any(1).all():
            groups.append(slice(start, stop))
            start = stop
    return groups


@torch.no_grad()
def busiest_directions(
    model: SequenceVAE, dense: Any, turn: Float[Tensor, "d_z d_z"]
) -> Float[Tensor, "d_z inputs k"]:
    """For each of the latents ``turn @ z``, the transition's hidden units that serve it most.

    Each comes twice, at slightly different frequencies, since one unit may have stood for two.
    Their weights on actions are dropped: actions already lie along the axes.
    """
    own: Any = model.transition.mechanisms
    stacked, width = own.weights[0], own.weights[0].shape[-1]
    if dense is None:
        weight = stacked.mT.flatten(0, 1)
        outer = torch.block_diag(*own.out[:, :width].mT)
    else:
        weight = next(dense.hidden.parameters())
        outer = dense.out.weight[:, -len(weight) :]
    by_lag = weight.unflatten(1, (model.parents.lags, -1))
    inner = torch.zeros_like(by_lag)
    inner[..., : model.d_z] = by_lag[..., : model.d_z] @ turn.inverse()
    inner = inner.flatten(1)
    use = (turn @ outer).abs() * inner.norm(dim=1).clamp(max=1)
    busiest = inner[use.topk(min(width // 4, len(inner))).indices].mT
    return torch.cat([0.95 * busiest, 1.05 * busiest], dim=-1)
