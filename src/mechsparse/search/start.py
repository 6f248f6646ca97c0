"""A linear start for the encoder and the decoder."""

from typing import Any

import torch
from jaxtyping import Float
from torch import Tensor

from mechsparse.model import MLP, CountEmission, Emission, GaussianEmission, StudentEmission
from mechsparse.search.regression import train_alone
from mechsparse.training import Search, Trainer, Windows

TOP = 128  # principal components; no fewer than the most latents
BLOCK = 1000  # columns that explain one another; the cost is cubic in this
MOST_CELLS = 2**24  # that are looked at


@torch.no_grad()
def start_networks(trainer: Trainer) -> None:
    """Start the encoder as whitened PCA at a random rotation, and the emission as its inverse.

    The misfit sets the noise. A larger one would let the encoder blur what is already clear.
    """
    model, d_z, search = trainer.model, trainer.model.d_z, trainer.config.search
    encoder, emission = model.posterior.encoder, model.emission
    frames, kind = measured_frames(emission, trainer.data, search), type(emission)
    decoder: Any = emission.decoder if kind in (GaussianEmission, StudentEmission) else None
    if not all(isinstance(net, MLP) and net.skips for net in (encoder, decoder) if net is not None):
        return  # a user's encoder or decoder starts itself

    values, vectors, weights = components(emission, frames)
    scales, top = values[-d_z:].clamp(min=1e-4).sqrt(), vectors[:, -d_z:]
    rotation = torch.linalg.qr(torch.randn_like(model.basis)).Q
    encoder.out.weight[:, : len(top)] = (weights * top / scales @ rotation).T
    if isinstance(emission, CountEmission):
        emission.log_blur.copy_(-scales.clamp(min=1).log().mean())
    if decoder is None:  # another law has no formula for its start
        data = frames, encoder(emission.prepare(frames))
        train_alone(emission, emission.log_prob, data, search.refit_steps, search.refit_rate)
        return
    decoder.out.weight[:, :d_z] = top * scales / weights @ rotation
    if len(values) > d_z:
        misfit = values[:-d_z].mean() / weights[:, 0].square()
        misfit = misfit if kind is StudentEmission else misfit[0].clamp(max=0.05)
        emission.log_variance.copy_(misfit.clamp(1e-3, 1).log())


def measured_frames(emission: Emission, data: Windows, search: Search) -> Float[Tensor, "n d_x"]:
    """Some frames, with its column's mean in each missing cell. They set the units of counts."""
    batch = data.head(min(search.frames, MOST_CELLS // data.x.shape[1]))
    frames = batch.x[batch.seen]
    frames = frames.where(~frames.isnan(), frames.nanmean(0).nan_to_num())
    if isinstance(emission, CountEmission):
        emission.measure(frames)
    return frames


def components(
    emission: Emission, frames: Float[Tensor, "n d_x"]
) -> tuple[Float[Tensor, " d_x"], Float[Tensor, "d_x top"], Float[Tensor, "d_x 1"]]:
    """PCA of the weighted columns: the rising eigenvalues, the last ones' vectors, and the weights.

    Where each column has its own noise, one that the others explain poorly gets a lower weight.
    In these units, a component of pure noise has a variance of about 1. The power method finds the
    `TOP` components, and the other eigenvalues are given as their mean.
    """
    x = emission.prepare(frames)
    weights = torch.ones_like(x[0])
    if isinstance(emission, StudentEmission | CountEmission):
        x = x.clamp(-5, 5)
        x = x - x.mean(0)
        noise = torch.cat([_unexplained(block) for block in x.chunk(-(-len(weights) // BLOCK), 1)])
        weights = noise.clamp(min=noise.median()).rsqrt()
    x = x * (weights / len(x) ** 0.5)
    space = torch.randn(len(weights), min(len(weights), TOP), device=x.device)
    for _ in range(6):
        space = torch.linalg.qr(x.T @ (x @ space)).Q
    values, vectors = torch.linalg.eigh((x @ space).T @ (x @ space))
    others = len(weights) - len(values)
    rest = ((x.square().sum() - values.sum()) / others).expand(others)
    return torch.cat([rest, values]), space @ vectors, weights[:, None]


def _unexplained(x: Float[Tensor, "n columns"]) -> Float[Tensor, " columns"]:
    """The variance that a ridge regression on the other columns leaves of each."""
    ridge = (1e-3 + (x.shape[1] / len(x)) ** 2) * torch.eye(x.shape[1], device=x.device)
    return 1 / (x.T @ x / len(x) + ridge).inverse().diagonal()
