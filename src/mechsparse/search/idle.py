"""The basis search for independent rows, where there may be more latents than the actions drive.

That search weighs each latent's edges against one another. It would rather make a spare latent a
copy of a driven one, with one clear edge, than leave it with many faint ones. The copy then takes
a true edge's place in the budget. So the directions that nothing drives are set aside first.
"""

from collections.abc import Sequence

import torch
from jaxtyping import Float
from torch import Tensor

from mechsparse.search.basis import sparsest_basis
from mechsparse.training import Search


def split_idle(
    effects: Float[Tensor, "n d_z d_a"], noise: Float[Tensor, "d_z d_z"], search: Search = Search()
) -> tuple[Float[Tensor, "driven d_z"], Float[Tensor, "idle d_z"]]:
    """The directions that actions drive, and those that they do not. All have independent noise."""
    whiten = torch.linalg.cholesky(noise).inverse()
    moves = whiten @ effects
    energy, directions = torch.linalg.eigh((moves @ moves.mT).mean(0))
    idle = (energy < search.idle_noise) & (energy < search.idle_share * energy.mean())
    return directions.T[~idle] @ whiten, directions.T[idle] @ whiten


def sparsest_driven_basis(
    effects: Float[Tensor, "n d_z d_a"],
    covariance: Float[Tensor, "d_z d_z"],
    noise: Float[Tensor, "d_z d_z"],
    categories: Sequence[slice] = (),
    search: Search = Search(),
) -> Float[Tensor, "d_z d_z"]:
    """`sparsest_basis` among the driven directions, and then the idle ones, all of variance 1."""
    driven, idle = split_idle(effects, noise, search)
    if not len(idle):  # the present latents remain the search's first guess
        driven = torch.eye(len(noise), device=noise.device)
    idle = idle / (idle @ covariance * idle).sum(1, keepdim=True).sqrt()
    effects, covariance, noise = (
        driven @ effects,
        driven @ covariance @ driven.T,
        driven @ noise @ driven.T,
    )
    no_past = effects[..., :0]
    turn = sparsest_basis(no_past, effects, covariance, noise, categories, search)
    return torch.cat([turn @ driven, idle])
