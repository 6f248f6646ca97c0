"""The half of a VAE that looks at one frame at a time: the emission and the posterior."""

from typing import NamedTuple

import torch
from jaxtyping import Float
from torch import Tensor, nn

from mechsparse.model.architecture import Architecture
from mechsparse.model.emission import EMISSIONS, Emission
from mechsparse.model.gaussian import Gaussian
from mechsparse.model.networks import MLP, OwnEncoder
from mechsparse.model.posterior import Posterior, pull

USUAL, WILD = 4.0, 10.0  # standard deviations that a cell seldom passes, and hardly ever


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
        emission: Emission | str = "gaussian",
    ) -> None:
        super().__init__()
        self.d_z, self.architecture, arch = d_z, architecture, architecture
        layers = round(max(d_z / 20, 1) * arch.width), arch.depth, arch.activation, arch.skips
        self.basis = nn.Parameter(torch.eye(d_z))
        if isinstance(emission, str):
            decoder = MLP(d_z, d_x, *layers) if decoder is None else decoder
            emission = EMISSIONS[emission](decoder, d_x)
        self.emission = emission
        guesser = MLP(d_x, d_z, *layers) if encoder is None else OwnEncoder(encoder, d_z)
        self.posterior = Posterior(guesser, arch.corrections, arch.full_covariance)

    @torch.no_grad()
    def fill(self, x: Float[Tensor, "n d_x"], times: int) -> Float[Tensor, "n d_x"]:
        """Replace missing cells and glitches by what the frame's other cells imply."""
        if not (self.emission.finds_glitches or x.isnan().any()):
            return x
        emission = self.emission
        doubtful = emission.mend(x, emission(self._wary_guess(x))) != x
        if not (rows := doubtful.any(-1)).any():
            return x
        given, filled = x[rows], x[rows].masked_fill(doubtful[rows], 0)
        for _ in range(times):
            filled = emission.mend(given, emission(self._guess(filled, WILD)))
        return x.index_put((rows,), filled)

    def _wary_guess(self, x: Float[Tensor, "n d_x"]) -> Float[Tensor, "n d_z"]:
        """An unusual cell is a glitch or a true extreme. Of the two guesses, take the likelier."""
        frames = x.nan_to_num()
        u = self._guess(frames, USUAL)
        if (rows := (self.emission.prepare(frames).abs() > USUAL).any(-1)).any():
            both = u[rows], self._guess(frames[rows], WILD)
            wary, trusting = (self.emission.log_prob(x[rows], v).nansum(-1, True) for v in both)
            u[rows] = torch.where(wary > trusting, *both)
        return u

    def _guess(self, frames: Float[Tensor, "n d_x"], limit: float) -> Float[Tensor, "n d_z"]:
        """The encoder's guess, if it reads no cell as beyond the limit. One would spoil it."""
        return self.posterior.encoder(self.emission.prepare(frames).clamp(-limit, limit))

    def infer(self, frames: Float[Tensor, "n d_x"]) -> tuple[Gaussian, Float[Tensor, "n d_z"]]:
        """The posterior of ``u`` for whole frames, and the encoder's uncorrected guess."""
        emission = self.emission
        return self.posterior(emission.prepare(frames), self._expected, emission.log_noise())

    def _expected(self, u: Float[Tensor, "n d_z"]) -> Float[Tensor, "n d_x"]:
        return self.emission.prepare(self.emission(u))

    def encode(self, x: Float[Tensor, "... d_x"]) -> Float[Tensor, "... d_z"]:
        """The posterior mean of the latents, filled and corrected more than training can afford."""
        frames = self.fill(x.reshape(-1, x.shape[-1]), 4 * self.architecture.fills)
        guess = self.posterior.encoder(self.emission.prepare(frames))
        u = self.posterior.correct(guess, self._expected, 2 * self.posterior.corrections)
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
        q_u, guess = self.infer(frames)
        u = q_u.sample()

        draws = [u, 2 * q_u.mean - u] if self.architecture.antithetic else [u]
        scored = given if complete else frames.where(given.isnan(), given)
        cells = self.emission.log_prob(scored.repeat(len(draws), 1), torch.cat(draws))
        cells = cells.view(len(draws), *x.shape)
        reconstruction = (cells if complete else cells.masked_fill(x.isnan(), 0)).sum(-1).mean(0)

        z = (u @ self.basis.T).view(*shape, -1)
        q = Gaussian(*(part.unflatten(0, shape) for part in q_u.transformed(self.basis)))
        return Draw(q, z, reconstruction, pull(q_u, guess).view(shape))
