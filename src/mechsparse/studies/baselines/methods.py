"""The baselines that train a network. Each is a loss on the networks of our own model."""

import math
from dataclasses import replace

import torch
import torch.nn.functional as F
from jaxtyping import Float
from torch import Tensor

from mechsparse.model import Autoencoder, DenseTransition, FirstFrame, Gaussian, Mechanisms
from mechsparse.training import Config

Frames = Float[Tensor, "batch time d_x"]
Latents = Float[Tensor, "batch time d_z"]
Side = Float[Tensor, "batch 1 d_side"]  # what is known beside the frames, such as actions
Nats = Float[Tensor, " batch"]

TC_DRAWS = 64  # each is compared with every posterior of the batch, which is costly


class Baseline(Autoencoder):
    """Our emission and posterior, with a loss of its own."""

    frames = 1  # how many consecutive frames the loss reads

    def __init__(self, d_x: int, d_z: int, d_side: int, config: Config) -> None:
        super().__init__(d_x, d_z, config.architecture)
        self.first = FirstFrame(self.d_z)
        self.correction_weight = config.correction_weight

    def loss(self, x: Frames, side: Side) -> Nats:
        """What training minimises."""
        raise NotImplementedError


class VAE(Baseline):
    """What the three VAEs share: everything but the price of the latents."""

    def price(self, q: Gaussian, z: Latents, side: Side) -> Nats:
        """The KL divergence from the posterior ``q`` to the prior. ``z`` is a draw from ``q``."""
        raise NotImplementedError

    def loss(self, x: Frames, side: Side) -> Nats:
        """The negative ELBO, with the encoder's correction term of our own training."""
        q, z, reconstruction, correction = self.draw(x, complete=True)
        elbo = reconstruction.sum(1) - self.price(q, z, side)
        return self.correction_weight * correction.sum(1) - elbo


class TCVAE(VAE):
    """beta-TCVAE: a standard normal prior, and ``beta`` times the price for dependence."""

    def __init__(self, d_x: int, d_z: int, d_side: int, config: Config, beta: float) -> None:
        diagonal = replace(config.architecture, full_covariance=False, learn_basis=False)
        super().__init__(d_x, d_z, d_side, replace(config, architecture=diagonal))
        self.beta = beta

    def price(self, q: Gaussian, z: Latents, side: Side) -> Nats:
        kl, scale = self.first.kl(q)[:, 0], q.factor[:, 0].diagonal(dim1=-2, dim2=-1)
        if self.beta == 1:  # an ordinary VAE
            return kl
        return kl + (self.beta - 1) * total_correlation(z[:TC_DRAWS, 0], q.mean[:, 0], scale)


class IVAE(VAE):
    """iVAE: the actions set the mean and the variance of each latent."""

    def __init__(self, d_x: int, d_z: int, d_side: int, config: Config, width: int) -> None:
        super().__init__(d_x, d_z, d_side, config)
        self.prior = DenseTransition(2 * d_z, d_side, width)

    def price(self, q: Gaussian, z: Latents, side: Side) -> Nats:
        mean, log_variance = self.prior(side).chunk(2, dim=-1)
        return q.kl(mean, log_variance)[:, 0]


class SlowVAE(VAE):
    """SlowVAE: a standard normal first frame, then a Laplace step with this ``rate``."""

    frames = 2

    def __init__(self, d_x: int, d_z: int, d_side: int, config: Config, rate: float) -> None:
        super().__init__(d_x, d_z, d_side, config)
        self.rate = rate

    def price(self, q: Gaussian, z: Latents, side: Side) -> Nats:
        log_prior = math.log(self.rate / 2) - self.rate * (z[:, 1] - z[:, 0]).abs()
        entropy = q.log_det[:, 1] + self.d_z / 2 * math.log(2 * math.pi * math.e)
        return self.first.kl(q)[:, 0] - log_prior.sum(-1) - entropy


class PCL(Baseline):
    """Permutation-contrastive learning: tell true pairs of frames from shuffled ones."""

    frames = 2

    def __init__(self, d_x: int, d_z: int, d_side: int, config: Config, width: int) -> None:
        super().__init__(d_x, d_z, d_side, config)
        self.judges = Mechanisms(d_z, 2 * d_z, width, depth=1, activation="abs")

    def encode(self, x: Float[Tensor, "... d_x"]) -> Float[Tensor, "... d_z"]:
        """The bare encoder: there is no trained decoder to correct it."""
        return self.posterior.encoder(x)

    def logit(self, before: Float[Tensor, "n d_z"], after: Float[Tensor, "n d_z"]) -> Nats:
        """The log-odds of a true pair: a sum of terms, each of which sees one latent."""
        own = torch.eye(self.d_z, device=before.device).repeat(1, 1, 2)  # the mask [I I]
        return self.judges(torch.cat([before, after], dim=-1), own).sum(-1)

    def loss(self, x: Frames, side: Side) -> Nats:
        before, after = self.encode(x).unbind(1)
        true, false = self.logit(before, after), self.logit(before.roll(1, 0), after)
        return F.softplus(-true) + F.softplus(false)


class Supervised(Baseline):
    """The ceiling: both networks are fitted by least squares to the true latents."""

    def loss(self, x: Frames, side: Side) -> Nats:
        x, z = x[:, 0], side[:, 0]
        guess = self.posterior.encoder(x)
        corrected = self.posterior.correct(guess, self.emission)
        errors = (corrected - z, self.emission(z) - x, guess - z)
        encoding, decoding, guessing = (error.square().sum(-1) for error in errors)
        return encoding + decoding + self.correction_weight * guessing


def total_correlation(
    z: Float[Tensor, "draws d_z"], mean: Float[Tensor, "n d_z"], scale: Float[Tensor, "n d_z"]
) -> Float[Tensor, ""]:
    """The mean of ``log q(z) - sum_i log q(z_i)``, where ``q`` mixes ``n`` diagonal Gaussians."""
    n, d_z = mean.shape
    z, mean, scale = (t.T.contiguous() for t in (z, mean, scale))
    distance = ((z[:, :, None] - mean[:, None]) / scale[:, None]).square()  # (d_z, draws, n)
    log_q = -0.5 * distance.clamp(max=100) - scale.log()[:, None]  # exp is slow in the far tail
    joint, marginals = log_q.sum(0).logsumexp(-1), log_q.logsumexp(-1).sum(0)
    return (joint - marginals).mean() + (d_z - 1) * math.log(n)
