"""The generative model, its posterior and the evidence lower bound."""

from typing import NamedTuple

import torch
from jaxtyping import Float
from torch import Tensor, nn

from mechsparse.model.architecture import Architecture
from mechsparse.model.gaussian import Gaussian, log_density
from mechsparse.model.masks import EdgeMask
from mechsparse.model.mechanisms import DenseTransition, Mechanisms
from mechsparse.model.networks import MLP, OwnEncoder
from mechsparse.model.posterior import Posterior, pull


class Elbo(NamedTuple):
    """The bound's three terms, in nats for each sequence.

    ``correction`` is no part of the bound. It is the squared distance by which the encoder's
    guesses had to be corrected, in units of the posterior's own spread.
    """

    reconstruction: Float[Tensor, " batch"]
    initial_kl: Float[Tensor, " batch"]
    transition_kl: Float[Tensor, " batch"]
    correction: Float[Tensor, " batch"]

    @property
    def total(self) -> Float[Tensor, " batch"]:
        """The lower bound on ``log p(x | a)``."""
        return self.reconstruction - self.initial_kl - self.transition_kl


class SequenceVAE(nn.Module):
    """``x = f(z) + noise``, where each latent is Gaussian given its parents.

    The encoder and the decoder work in coordinates ``u`` of their own, and the latents are
    ``z = basis @ u``. Turning the latents then takes one matrix, and not two networks.

    Parameters
    ----------
    d_x, d_z, d_a
        The numbers of observed variables, latents and actions.
    temporal
        Whether latents depend on the frame before. If not, a sequence is one frame.
    architecture
        The sizes and kinds of the parts.
    lags
        How many past frames a temporal model reads. One edge covers a parent at every lag.
    encoder, decoder
        Networks from ``(n, d_x)`` to ``(n, d_z)`` and back, to use in place of the MLPs.
    """

    def __init__(
        self,
        d_x: int,
        d_z: int,
        d_a: int,
        temporal: bool,
        architecture: Architecture,
        lags: int = 1,
        encoder: nn.Module | None = None,
        decoder: nn.Module | None = None,
    ) -> None:
        super().__init__()
        self.d_z, self.temporal, self.architecture = d_z, temporal, architecture
        self.lags = lags if temporal else 0
        arch, n_parents = architecture, d_z * temporal + d_a
        self.n_inputs = n_parents * max(self.lags, 1)
        growth = max(d_z / 20, 1)
        layers = round(growth * arch.width), arch.depth, arch.activation, arch.skips
        self.decoder = MLP(d_z, d_x, *layers) if decoder is None else decoder
        self.posterior = Posterior(
            MLP(d_x, d_z, *layers) if encoder is None else OwnEncoder(encoder, d_z),
            arch.corrections,
            arch.full_covariance,
        )
        self.basis = nn.Parameter(torch.eye(d_z), requires_grad=False)
        width = round(max(self.n_inputs / 32, 1) * arch.mechanism_width)
        self.mechanisms = Mechanisms(
            d_z, self.n_inputs, width, arch.mechanism_depth, arch.mechanism_activation
        )
        self.mask = EdgeMask(
            d_z, n_parents, arch.temperature, arch.straight_through, arch.mask_per_sample
        )
        self.dense: DenseTransition | None = None
        self.log_x_variance = nn.Parameter(torch.tensor(-3.0))
        self.log_z_variance = nn.Parameter(torch.zeros(d_z))

    def use_dense_transition(self) -> None:
        """Let one unmasked network stand in for the mechanisms, until `use_mechanisms`."""
        width = round(max(self.d_z / 10, 1) * self.architecture.dense_width)
        self.dense = DenseTransition(self.d_z, self.n_inputs, width).to(self.basis.device)

    def use_mechanisms(self) -> None:
        """Predict with the masked mechanisms. Unlike a dense transition, they favour a basis."""
        self.dense = None
        self.basis.requires_grad_(self.architecture.learn_basis)

    def encode(self, x: Float[Tensor, "... d_x"]) -> Float[Tensor, "... d_z"]:
        """The posterior mean of the latents, corrected twice as often as training can afford."""
        guess = self.posterior.encoder(x.reshape(-1, x.shape[-1]))
        u = self.posterior.correct(guess, self.decoder, 2 * self.posterior.corrections)
        return (u @ self.basis.T).view(*x.shape[:-1], self.d_z)

    def decode(self, z: Float[Tensor, "... d_z"]) -> Float[Tensor, "... d_x"]:
        """The mean observation, ``f(z)``."""
        x = self.decoder(z.reshape(-1, self.d_z) @ torch.linalg.inv(self.basis).T)
        return x.view(*z.shape[:-1], x.shape[-1])

    def parents(
        self, z: Float[Tensor, "batch time d_z"], a: Float[Tensor, "batch transitions d_a"]
    ) -> Float[Tensor, "children inputs"]:
        """What each transition may read: a frame's latents, then its actions, for each lag."""
        if not self.temporal:
            return a.flatten(0, 1)
        past = torch.cat([z[:, :-1], a], dim=-1)
        return past.unfold(1, self.lags, 1).mT.flatten(2).flatten(0, 1)  # the oldest comes first

    def transitions(
        self, z: Float[Tensor, "batch time d_z"], a: Float[Tensor, "batch transitions d_a"]
    ) -> tuple[Float[Tensor, "children inputs"], Float[Tensor, "children d_z"]]:
        """Each transition's `parents`, and the latents that follow them."""
        return self.parents(z, a), z[:, self.lags :].flatten(0, 1)

    def predict(self, parents: Float[Tensor, "n inputs"]) -> Float[Tensor, "n d_z"]:
        """The mean of the next latents."""
        if self.dense is not None:
            return self.dense(parents)
        return self.mechanisms(parents, self.mask(len(parents)))

    def elbo(
        self, x: Float[Tensor, "batch time d_x"], a: Float[Tensor, "batch transitions d_a"]
    ) -> Elbo:
        """An unbiased estimate of the bound. A sequence of one frame has one transition."""
        shape, frames = x.shape[:2], x.flatten(0, 1)
        q_u, guess = self.posterior(frames, self.decoder, self.log_x_variance / 2)
        u = q_u.sample()

        draws = torch.stack([u, 2 * q_u.mean - u]) if self.architecture.antithetic else u[None]
        decoded = self.decoder(draws.flatten(0, 1)).unflatten(0, draws.shape[:2])
        reconstruction = log_density(frames, decoded, self.log_x_variance).mean(0)

        z = (u @ self.basis.T).view(*shape, -1)
        q_z = Gaussian(*(p.unflatten(0, shape) for p in q_u.transformed(self.basis)))
        kl = self.divergences(q_z, z, a)

        return Elbo(
            reconstruction.view(shape).sum(1),
            kl[:, : self.lags].sum(1),
            kl[:, self.lags :].sum(1),
            pull(q_u, guess).view(shape).sum(1),
        )

    def divergences(
        self,
        q: Gaussian,
        z: Float[Tensor, "batch time d_z"],
        a: Float[Tensor, "batch transitions d_a"],
    ) -> Float[Tensor, "batch time"]:
        """The KL divergence from each frame's posterior to its prior, given the draws ``z``."""
        mean = self.predict(self.parents(z, a)).view(len(z), -1, self.d_z)
        zero = z.new_zeros(())  # the first frames lack a past: their prior is N(0, I)
        first = Gaussian(*(part[:, : self.lags] for part in q)).kl(zero, zero)
        later = Gaussian(*(part[:, self.lags :] for part in q)).kl(mean, self.log_z_variance)
        return torch.cat([first, later], dim=1)
