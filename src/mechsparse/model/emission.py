"""The emission ``p(x | z)``: how a frame's latents give its observations."""

from abc import ABC, abstractmethod

import torch
from jaxtyping import Float
from torch import Tensor, nn

from mechsparse.model.gaussian import log_densities


class Emission(nn.Module, ABC):
    """A decoder with its law of noise. For another law, subclass this and write three methods."""

    @abstractmethod
    def forward(self, z: Float[Tensor, "n d_z"]) -> Float[Tensor, "n d_x"]:
        """The mean observation, ``f(z)``."""

    @abstractmethod
    def log_prob(
        self, x: Float[Tensor, "n d_x"], z: Float[Tensor, "n d_z"]
    ) -> Float[Tensor, "n d_x"]:
        """The log-density of each cell of ``x``."""

    @abstractmethod
    def log_noise(self) -> Float[Tensor, ""]:
        """The logarithm of the noise's typical size. The posterior narrows as this falls."""


class GaussianEmission(Emission):
    """The poster's: ``x = decoder(z) + noise``, with one variance for all columns."""

    def __init__(self, decoder: nn.Module) -> None:
        super().__init__()
        self.decoder, self.log_variance = decoder, nn.Parameter(torch.tensor(-3.0))

    def forward(self, z: Tensor) -> Tensor:
        return self.decoder(z)

    def log_prob(self, x: Tensor, z: Tensor) -> Tensor:
        return log_densities(x, self(z), self.log_variance)

    def log_noise(self) -> Tensor:
        return self.log_variance / 2
