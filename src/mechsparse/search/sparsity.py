"""Smooth measures of how sparse a transition is, for the latents ``basis @ z``."""

from collections.abc import Sequence

import torch
import torch.nn.functional as F
from jaxtyping import Float
from torch import Tensor

from mechsparse.training import Search


def edge_energy(
    basis: Float[Tensor, "... d_z d_z"],
    jacobians: Float[Tensor, "n d_z past"],
    effects: Float[Tensor, "n d_z d_a"],
    categories: Sequence[slice] = (),
) -> Float[Tensor, "... d_z past+d_a"]:
    """The mean squared strength of each edge.

    Jacobians ``J`` of the transition's mean turn into ``B J B^-1``, and the effects ``D`` of
    actions into ``B D``. Without time, or without actions, that argument has no columns.
    Each of ``categories`` is the columns of one categorical action. None of them is known to
    mean "no action", so each latent's median stands for that.
    """
    over_time, by_action = (
        torch.einsum("...ik,nkj->...inj", basis, m) for m in (jacobians, effects)
    )
    if jacobians.shape[-1]:
        over_time = (over_time.flatten(-3, -2) @ basis.inverse()).view_as(over_time)
    usual = torch.zeros_like(by_action)
    for columns in categories:
        usual[..., columns] = by_action[..., columns].median(-1, keepdim=True).values
    return torch.cat([(m * m).mean(-2) for m in (over_time, by_action - usual)], dim=-1)


def count_edges(
    energy: Float[Tensor, "... d_z parents"], floor: float, ceiling: float = Search.ceiling
) -> Float[Tensor, "..."]:
    """The number of energies well above the floor, up to a scale and a constant."""
    return ((energy + floor) / (energy + ceiling * floor)).log().sum((-2, -1))


def count_directions(
    basis: Float[Tensor, "... d_z d_z"],
    jacobians: Float[Tensor, "n d_z d_z"],
    floor: float,
    ceiling: float = Search.ceiling,
) -> Float[Tensor, "..."]:
    """The number of directions in which each past latent moves the next ones, summed.

    Under sufficient variability, a parent moves as many directions as it has children. If two
    children respond almost alike, their difference looks like a latent without that parent,
    which fools `count_edges`. It cannot fool a count that ignores the children's basis.
    """
    parents = F.normalize(basis.inverse(), dim=-2)
    moves = torch.einsum("nik,...kj->...jni", jacobians, parents)
    moves = moves.mT if len(jacobians) < basis.shape[-1] else moves  # the same eigenvalues, sooner
    spread = moves.mT @ moves / len(jacobians)
    floors = floor * torch.eye(spread.shape[-1], device=basis.device)
    return ((spread + floors).slogdet()[1] - (spread + ceiling * floors).slogdet()[1]).sum(-1)


def dependence(
    basis: Float[Tensor, "... d_z d_z"], covariance: Float[Tensor, "d_z d_z"]
) -> Float[Tensor, "..."]:
    """The nats that the ELBO loses by treating the latents as independent, up to a constant.

    It grows without bound as two rows approach, and so keeps the basis invertible.
    """
    variances = (basis @ covariance * basis).sum(-1)
    return 0.5 * variances.log().sum(-1) - torch.linalg.slogdet(basis).logabsdet
