"""Counting the latents, from a short fit with too many."""

import torch
from jaxtyping import Float
from torch import Tensor

from mechsparse.model import SequenceVAE

CLEAR = 100.0  # a direction with this ratio of signal to noise is as real as any stronger one


def generous_count(values: Float[Tensor, " d_x"], frames: int) -> int:
    """More latents than there are likely to be, from the eigenvalues of `start.components`."""
    by_chance = (1 + (len(values) / frames) ** 0.5) ** 2  # the largest that noise alone gives
    signal = (values.flip(0) - by_chance).clamp(min=0).cumsum(0)
    return max(int(1.5 * (signal < 0.9 * signal[-1]).sum()) + 4, 16)


@torch.no_grad()
def signal_to_noise(model: SequenceVAE, frames: Float[Tensor, "n d_x"]) -> Float[Tensor, " d_z"]:
    """For each direction, strongest first: the means' variance over the posterior's variance.

    Over time a spare latent is cheap, since its past predicts it, and it is spent on the curvature
    of the others. So there, only what the stronger directions do not determine is counted.
    """
    q, _ = model.infer(model.fill(frames, model.architecture.fills))
    whiten = torch.linalg.cholesky((q.factor.mT @ q.factor).mean(0).double()).inverse()
    means = (q.mean - q.mean.mean(0)).double() @ whiten.T
    means = means @ torch.linalg.eigh(means.T @ means).eigenvectors.flip(1)
    if not model.parents.lags:
        return means.var(0)
    return torch.stack([_unexplained(means[:, k], means[:, :k]) for k in range(model.d_z)])


def count_latents(ratios: Float[Tensor, " d_z"], every_column: bool) -> int:
    """The number of directions before the largest drop in `signal_to_noise`.

    If there was a latent for ``every_column``, then none need be spare.
    """
    levels = ratios.clamp(max=CLEAR).log1p()
    if every_column:
        levels = torch.cat([levels, levels.new_zeros(1)])
    return int(levels.diff().argmin()) + 1


def _unexplained(target: Float[Tensor, " n"], inputs: Float[Tensor, "n k"]) -> Float[Tensor, ""]:
    """The variance that is left by a regression on random nonlinear features of the inputs."""
    (n, k), width = inputs.shape, min(256, len(inputs) // 4)
    weights = torch.randn(k + 1, width, device=inputs.device).double()
    inputs = inputs / (k * inputs.square().mean(0) + 1e-18).sqrt()
    features = (inputs @ weights[1:] + weights[0]).abs()
    features = features - features.mean(0)
    gram = features.T @ features + 1e-3 * torch.eye(width, device=inputs.device)
    errors = target - features @ torch.linalg.solve(gram, features.T @ target)
    return errors.square().sum() / (n - width * bool(k))
