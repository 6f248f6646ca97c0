"""The Gaussian arithmetic of the ELBO."""

import math
from typing import NamedTuple

import torch
from jaxtyping import Float
from torch import Tensor


class Gaussian(NamedTuple):
    """The law of ``mean + noise @ factor`` for standard normal noise, over any leading shape.

    Its covariance is ``factor.mT @ factor``, and ``log_det`` is ``log |det factor|``.
    """

    mean: Float[Tensor, "... d"]
    factor: Float[Tensor, "... d d"]
    log_det: Float[Tensor, "..."]

    def sample(self) -> Float[Tensor, "... d"]:
        """Draw once, so that gradients reach the mean and the factor."""
        noise = torch.randn_like(self.mean)
        return self.mean + (noise[..., None] * self.factor).sum(-2)

    def transformed(self, matrix: Float[Tensor, "d d"]) -> "Gaussian":
        """The law of ``matrix @ z``."""
        log_det = self.log_det + torch.linalg.slogdet(matrix).logabsdet
        return Gaussian(self.mean @ matrix.T, self.factor @ matrix.T, log_det)

    def kl(self, mean: Tensor, log_variance: Tensor) -> Float[Tensor, "..."]:
        """The KL divergence from this law to one with independent coordinates."""
        squared_error = (self.mean - mean).square() + (self.factor * self.factor).sum(-2)
        terms = squared_error * torch.exp(-log_variance) + (log_variance - 1)
        return 0.5 * terms.sum(-1) - self.log_det


def log_density(
    x: Float[Tensor, "... d"], mean: Float[Tensor, "... d"], log_variance: Tensor
) -> Float[Tensor, "..."]:
    """The log-density at ``x`` of a Gaussian with independent coordinates."""
    return log_densities(x, mean, log_variance).sum(-1)


def log_densities(x: Tensor, mean: Tensor, log_variance: Tensor) -> Tensor:
    """The Gaussian log-density of each entry of ``x``."""
    terms = (x - mean).square() * torch.exp(-log_variance) + (log_variance + math.log(2 * math.pi))
    return -0.5 * terms


def squared_distance(
    x: Float[Tensor, "... d"], mean: Float[Tensor, "... d"], factor: Float[Tensor, "... d d"]
) -> Float[Tensor, "..."]:
    """The squared length of the noise for which ``x = mean + noise @ factor``, a lower triangle."""
    noise = torch.linalg.solve_triangular(factor, (x - mean)[..., None, :], upper=False, left=False)
    return noise.square().sum((-2, -1))
