"""The emission ``p(x | z)``: how a frame's latents give its observations."""

import math
from abc import ABC, abstractmethod
from collections.abc import Callable

import torch
import torch.nn.functional as F
from jaxtyping import Float
from torch import Tensor, nn

from mechsparse.model.gaussian import log_densities

FREEDOM = 8  # degrees of freedom of Student's t
GLITCH = 6.0  # a cell is one if its error is this many times both its noise and its frame's median,
MISFIT = 1.0  # and above this many of its column's standard deviations, which the networks may miss


class Emission(nn.Module, ABC):
    """A decoder with its law of noise. For another law, subclass this and write three methods."""

    finds_glitches = False  #: Whether `mend` may replace a cell that is not missing.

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

    def prepare(self, x: Float[Tensor, "n d_x"]) -> Float[Tensor, "n d_x"]:
        """What the encoder reads of a whole frame."""
        return x

    def mend(self, x: Float[Tensor, "n d_x"], mean: Float[Tensor, "n d_x"]) -> Tensor:
        """The frame, with the ``mean`` in each cell that tells the encoder nothing."""
        return mean.where(x.isnan(), x)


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


class StudentEmission(Emission):
    """Student's t noise, with a scale for each column. A wild cell costs little under it.

    Near its peak it resembles a Gaussian of variance ``exp(log_variance)``, the scale's square.
    """

    finds_glitches = True

    def __init__(self, decoder: nn.Module, d_x: int) -> None:
        super().__init__()
        self.decoder, self.log_variance = decoder, nn.Parameter(torch.full((d_x,), -3.0))

    def forward(self, z: Tensor) -> Tensor:
        return self.decoder(z)

    def log_prob(self, x: Tensor, z: Tensor) -> Tensor:
        power = (FREEDOM + 1) / 2
        peak = math.lgamma(power) - math.lgamma(FREEDOM / 2) - math.log(FREEDOM * math.pi) / 2
        squares = (x - self(z)).square() * ((-self.log_variance).exp() / FREEDOM)
        return (peak - self.log_variance / 2) - power * squares.log1p()

    def log_noise(self) -> Tensor:
        return self.log_variance.mean() / 2

    def mend(self, x: Tensor, mean: Tensor) -> Tensor:
        errors, scales = (x - mean).abs(), (self.log_variance / 2).exp()
        usual = scales * (errors / scales).nanmedian(-1, keepdim=True).values.clamp(min=1)
        return mean.where(x.isnan() | (errors > (GLITCH * usual).clamp(min=MISFIT)), x)


class CountEmission(Emission):
    """Negative binomial counts. The latents set each column's share of the frame's total.

    That total, the library size, is taken as given, so no latent is spent on it. A count of mean
    ``m`` has the variance ``m + dispersion * m**2``, with a dispersion for each column.
    """

    library: Tensor
    centre: Tensor
    spread: Tensor

    def __init__(self, decoder: nn.Module, d_x: int) -> None:
        super().__init__()
        self.decoder, self.log_dispersion = decoder, nn.Parameter(torch.full((d_x,), -2.0))
        self.log_share = nn.Parameter(torch.zeros(d_x))
        self.log_blur = nn.Parameter(torch.tensor(-1.5))  # it only sets the posterior's spread
        for name, shape in {"library": (), "centre": (d_x,), "spread": (d_x,)}.items():
            self.register_buffer(name, torch.ones(shape))

    @torch.no_grad()
    def measure(self, x: Float[Tensor, "n d_x"]) -> None:
        """Take the typical total from these frames, and the units in which `prepare` works."""
        self.library.copy_(x.sum(1).median().clamp(min=1))
        self.log_share.copy_((x.sum(0) + 0.5).log())
        self.centre.copy_(self._logs(x).mean(0))
        self.spread.copy_(self._logs(x).std(0).clamp(min=0.1))

    def forward(self, z: Tensor) -> Tensor:
        """The mean counts of a frame with the typical total."""
        return self.library * (self.decoder(z) + self.log_share).softmax(-1)

    def log_prob(self, x: Tensor, z: Tensor) -> Tensor:
        log_mean = (self.decoder(z) + self.log_share).log_softmax(-1) + _total(x).log()
        log_dispersion = self.log_dispersion.clamp(min=-9)  # below, lgamma loses all precision
        size, logit = (-log_dispersion).exp(), log_mean + log_dispersion
        ways = (x + size).lgamma() - size.lgamma() - (x + 1).lgamma()
        return ways + x * logit - (x + size) * F.softplus(logit)

    def log_noise(self) -> Tensor:
        return self.log_blur

    def prepare(self, x: Tensor) -> Tensor:
        return (self._logs(x) - self.centre) / self.spread

    def mend(self, x: Tensor, mean: Tensor) -> Tensor:
        return super().mend(x, mean * _total(x) / _total(mean.masked_fill(x.isnan(), 0)))

    def _logs(self, x: Tensor) -> Tensor:
        return (x * (self.library / _total(x))).log1p()


def _total(x: Tensor) -> Float[Tensor, "n 1"]:
    return x.nansum(-1, keepdim=True).clamp(min=1e-3)


#: Each takes a decoder and the number of columns.
EMISSIONS: dict[str, Callable[[nn.Module, int], Emission]] = {
    "gaussian": lambda decoder, d_x: GaussianEmission(decoder),
    "student": StudentEmission,
    "counts": CountEmission,
}
