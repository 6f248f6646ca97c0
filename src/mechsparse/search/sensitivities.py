"""What a trained transition responds to."""

from collections.abc import Sequence

import torch
import torch.nn.functional as F
from jaxtyping import Float
from torch import Tensor, nn

from mechsparse.model import Parents


@torch.enable_grad()
def jacobians(
    transition: nn.Module, parents: Parents, inputs: Float[Tensor, "n inputs"]
) -> Float[Tensor, "n lags d_z past"]:
    """The derivatives of the transition's mean in the past latents, a matrix for each lag."""
    inputs = inputs.detach().requires_grad_()
    # Rows are independent, so the gradient of their sum holds each row's own.
    means = transition(inputs).sum(0)
    rows = [torch.autograd.grad(mean, inputs, retain_graph=True)[0] for mean in means]
    return torch.stack(rows, 1).unflatten(-1, parents.shape)[..., : parents.past].transpose(1, 2)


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


def bends(jacobians: Float[Tensor, "n lags d_z past"], d_a: int) -> Float[Tensor, "d_z inputs n"]:
    """For each latent, ``n`` directions among its inputs along which its mean is not linear."""
    changes = F.pad(jacobians - jacobians.mean(0), (0, d_a))
    return F.normalize(changes.permute(2, 1, 3, 0).flatten(1, 2), dim=1)
