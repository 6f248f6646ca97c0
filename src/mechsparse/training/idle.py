"""The basis search for independent rows, where there may be more latents than the actions drive.

That search weighs each latent's edges against one another. It would rather make a spare latent a
copy of a driven one, with one clear edge, than leave it with many faint ones. The copy then takes
a true edge's place in the budget. So the directions that nothing drives are set aside first.
"""

from collections.abc import Sequence

import torch
from jaxtyping import Float
from torch import Tensor

from mechsparse.training.basis import sparsest_basis
from mechsparse.training.sparsity import level_effects

#: A direction is idle if the actions' squared effect on it is below both of these multiples: of
#: its own noise variance, and of the mean direction's effect, in the same units.
OF_NOISE, OF_MEAN = 2.0, 0.05


def split_idle(
    effects: Float[Tensor, "n d_z d_a"], noise: Float[Tensor, "d_z d_z"]
) -> tuple[Float[Tensor, "driven d_z"], Float[Tensor, "idle d_z"]]:
    """The directions that actions drive, and those that they do not. All have independent noise."""
    whiten = torch.linalg.cholesky(noise).inverse()
    moves = whiten @ effects
    energy, directions = torch.linalg.eigh((moves @ moves.mT).mean(0))
    idle = (energy < OF_NOISE) & (energy < OF_MEAN * energy.mean())
    return directions.T[~idle] @ whiten, directions.T[idle] @ whiten


def sparsest_driven_basis(
    effects: Float[Tensor, "n d_z d_a"],
    covariance: Float[Tensor, "d_z d_z"],
    noise: Float[Tensor, "d_z d_z"],
    categories: Sequence[slice] = (),
    level: bool = False,
) -> Float[Tensor, "d_z d_z"]:
    """`sparsest_basis` among the driven directions, and then the idle ones, all of variance 1.

    With ``level``, the search sees the effects through `level_effects`.
    """
    driven, idle = split_idle(effects, noise)
    if not len(idle):  # the present latents remain the search's first guess
        driven = torch.eye(len(noise), device=noise.device)
    idle = idle / (idle @ covariance * idle).sum(1, keepdim=True).sqrt()
    effects, covariance, noise = (
        driven @ effects,
        driven @ covariance @ driven.T,
        driven @ noise @ driven.T,
    )
    if level and not categories:  # their effects are compared, so must keep their sizes
        effects = level_effects(effects, noise)
    no_past = effects[..., :0]
    turn = sparsest_basis(no_past, effects, covariance, noise, categories=categories)
    return torch.cat([turn @ driven, idle])
