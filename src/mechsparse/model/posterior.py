"""The approximate posterior of one frame."""

from collections.abc import Callable

import torch
from jaxtyping import Float
from torch import Tensor, nn

from mechsparse.model.gaussian import Gaussian, squared_distance
from mechsparse.model.networks import MLP, OwnEncoder

FAR = 100.0  # standard deviations


class Posterior(nn.Module):
    """A Gaussian ``q(z | x)`` whose mean is an encoder's guess, corrected with the decoder."""

    below: Tensor
    identity: Tensor

    def __init__(self, encoder: MLP | OwnEncoder, corrections: int, full_covariance: bool) -> None:
        super().__init__()
        d_z = encoder.out.out_features
        self.encoder, self.corrections, self.full_covariance = encoder, corrections, full_covariance
        n_features = encoder.last_width
        self.head = nn.Linear(n_features, d_z * d_z if full_covariance else d_z)
        nn.init.zeros_(self.head.weight)
        nn.init.zeros_(self.head.bias)
        self.register_buffer("below", torch.ones(d_z, d_z).tril(-1), persistent=False)
        self.register_buffer("identity", torch.eye(d_z), persistent=False)

    def correct(
        self,
        guess: Float[Tensor, "n d_z"],
        decoder: Callable[[Tensor], Tensor],
        times: int | None = None,
    ) -> Float[Tensor, "n d_z"]:
        """Improve the guess ``e(x)`` by repeating ``m <- m + e(x) - e(f(m))``.

        If ``f(m) = x``, then ``m`` stays where it is, however poor an inverse ``e`` may be.
        """
        mean = guess
        for _ in range(self.corrections if times is None else times):
            mean = mean + guess - self.encoder(decoder(mean))
        return mean

    def forward(
        self, x: Float[Tensor, "n d_x"], decoder: Callable[[Tensor], Tensor], log_noise: Tensor
    ) -> tuple[Gaussian, Float[Tensor, "n d_z"]]:
        """Return ``q`` and the uncorrected guess.

        The spread of ``q`` is relative to the observation noise, whose log standard deviation
        is ``log_noise``: as the decoder sharpens, the posterior narrows with it.
        """
        features = self.encoder.features(x)
        guess = self.encoder.out(features)
        raw = self.head(features[:, -self.head.in_features :])  # it reads the last hidden layer
        raw = raw.view(-1, *self.below.shape) if self.full_covariance else raw.diag_embed()
        log_scale = raw.diagonal(dim1=-2, dim2=-1).clamp(max=10) + log_noise  # outliers overflow
        unit_triangle = torch.addcmul(self.identity, raw, self.below)
        factor = unit_triangle * log_scale.exp()[:, None, :]
        return Gaussian(self.correct(guess, decoder), factor, log_scale.sum(-1)), guess


def pull(q: Gaussian, guess: Float[Tensor, "n d_z"]) -> Float[Tensor, " n"]:
    """The squared distance from the guess to the mean of ``q``, in units of its spread.

    On an outlier the spread can be nearly singular, and that distance can overflow. So a guess
    that is `FAR` off is measured plainly. Only the guess gets a gradient.
    """
    mean, factor = q.mean.detach(), q.factor.detach()
    near = squared_distance(guess.detach(), mean, factor) < FAR**2
    plain = torch.eye(mean.shape[1], device=mean.device)
    return squared_distance(guess, mean, factor.where(near[:, None, None], plain))
