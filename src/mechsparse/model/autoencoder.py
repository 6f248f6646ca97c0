"""The half of a VAE that looks at one frame at a time: the emission and the posterior."""

from typing import NamedTuple

import torch
from jaxtyping import Float
from torch import Tensor, nn

from mechsparse.model.architecture import Architecture
from mechsparse.model.emission import Emission, GaussianEmission
from mechsparse.model.gaussian import Gaussian
from mechsparse.model.networks import MLP, OwnEncoder
from mechsparse.model.posterior import Posterior, pull


class Draw(NamedTuple):
    """Each frame's posterior, a draw from it, and the frame's share of two fields of `Elbo`."""

    q: Gaussian
    z: Float[Tensor, "batch time d_z"]
    reconstruction: Float[Tensor, "batch time"]
    correction: Float[Tensor, "batch time"]


class Autoencoder(nn.Module):
    """An emission and a posterior. With a prior for the latents, they make a VAE.

    Both work in coordinates ``u`` of their own, and the latents are ``z = basis @ u``. Turning the
    latents then takes one matrix, and not two networks. `SequenceVAE` describes the arguments.
    """

    def __init__(
        self,
        d_x: int,
        d_z: int,
        architecture: Architecture,
        encoder: nn.Module | None = None,
        decoder: nn.Module | None = None,
        emission: Emission | None = None,
    ) -> None:
        super().__init__()
        self.d_z, self.architecture, arch = d_z, architecture, architecture
        layers = round(max(d_z / 20, 1) * arch.width), arch.depth, arch.activation, arch.skips
        self.basis = nn.Parameter(torch.eye(d_z))
        self.emission = emission or GaussianEmission(
            MLP(d_z, d_x, *layers) if decoder is None else decoder
        )
        guesser = MLP(d_x, d_z, *layers) if encoder is None else OwnEncoder(encoder, d_z)
        self.posterior = Posterior(guesser, arch.corrections, arch.full_covariance)

    @torch.no_grad()
    def fill(self, x: Float[Tensor, "n d_x"], times: int) -> Float[Tensor, "n d_x"]:
        """Replace each NaN by what the frame's other cells imply. The encoder needs them all."""
        if not (rows := x.isnan().any(-1)).any():
            return x
        seen, filled = ~x[rows].isnan(), x[rows].nan_to_num()
        for _ in range(times):
            filled = filled.where(seen, self.emission(self.posterior.encoder(filled)))
        return x.index_put((rows,), filled)

    def encode(self, x: Float[Tensor, "... d_x"]) -> Float[Tensor, "... d_z"]:
        """The posterior mean of the latents, filled and corrected more than training can afford."""
        frames = self.fill(x.reshape(-1, x.shape[-1]), 4 * self.architecture.fills)
        guess = self.posterior.encoder(frames)
        u = self.posterior.correct(guess, self.emission, 2 * self.posterior.corrections)
        return (u @ self.basis.T).view(*x.shape[:-1], self.d_z)

    def decode(self, z: Float[Tensor, "... d_z"]) -> Float[Tensor, "... d_x"]:
        """The mean observation, ``f(z)``."""
        x = self.emission(z.reshape(-1, self.d_z) @ torch.linalg.inv(self.basis).T)
        return x.view(*z.shape[:-1], x.shape[-1])

    def draw(self, x: Float[Tensor, "batch time d_x"], complete: bool = False) -> Draw:
        """Encode every frame, draw its latents, and score the frame's cells under them.

        A cell that is NaN is missing, and is not scored. ``complete`` promises that none is.
        """
        shape, given = x.shape[:2], x.flatten(0, 1)
        frames = given if complete else self.fill(given, self.architecture.fills)
        q_u, guess = self.posterior(frames, self.emission, self.emission.log_noise())
        u = q_u.sample()

        draws = [u, 2 * q_u.mean - u] if self.architecture.antithetic else [u]
        cells = self.emission.log_prob(frames.repeat(len(draws), 1), torch.cat(draws))
        cells = cells.view(len(draws), *x.shape)
        reconstruction = (cells if complete else cells.masked_fill(x.isnan(), 0)).sum(-1).mean(0)

        z = (u @ self.basis.T).view(*shape, -1)
        q = Gaussian(*(part.unflatten(0, shape) for part in q_u.transformed(self.basis)))
        return Draw(q, z, reconstruction, pull(q_u, guess).view(shape))
