"""Fitting one part alone, on fixed latents. A step costs a fraction of the ELBO's."""

import math
from collections.abc import Callable, Sequence
from copy import deepcopy
from typing import NamedTuple

import torch
from jaxtyping import Float
from torch import Tensor, nn

from mechsparse.progress import counted
from mechsparse.training import Optimiser

LEAST_VARIANCE = 1e-4
FEW = 4000  # held-out rows
CHUNK = 512  # rows at a time, which stay in a processor's cache


class Transitions(NamedTuple):
    """What each transition may read, and the latents that follow."""

    parents: Float[Tensor, "n inputs"]
    children: Float[Tensor, "n d_z"]


def squared_errors(
    mechanisms: nn.Module, graph: Float[Tensor, "d_z parents"], data: Transitions
) -> Float[Tensor, " d_z"]:
    """The mean squared error with which each latent is predicted."""
    means = torch.cat([mechanisms(rows, graph[None]) for rows in data.parents.split(CHUNK)])
    return (means - data.children).square().mean(0)


def log_likelihood(squared_error: Tensor) -> Tensor:
    """The mean log-likelihood of Gaussian errors, at the variance that suits them best."""
    return -0.5 * (2 * math.pi * math.e * (squared_error + LEAST_VARIANCE)).log()


def regress(
    mechanisms: nn.Module,
    graph: Float[Tensor, "d_z parents"],
    data: Transitions,
    steps: int,
    rate: float,
    held_out: Transitions | None = None,
) -> None:
    """Raise the mechanisms' likelihood under a fixed graph."""

    def fit(parents: Tensor, children: Tensor) -> Tensor:
        return log_likelihood(squared_errors(mechanisms, graph, Transitions(parents, children)))

    train_alone(mechanisms, fit, data, steps, rate, held_out)


@torch.enable_grad()
def train_alone(
    part: nn.Module,
    fit: Callable[..., Tensor],
    data: Sequence[Tensor],
    steps: int,
    rate: float,
    held_out: Sequence[Tensor] | None = None,
) -> None:
    """Maximise the sum of ``fit(*rows)`` in one part's weights, over random rows of the data.

    If the ``held_out`` rows are few, then so are the data: end with the weights that fit them best.
    """
    optimiser, best = Optimiser(part.parameters(), rate, "soap"), (-math.inf, part.state_dict())
    for step in counted(range(steps), "refit"):
        if held_out and len(held_out[0]) < FEW and step % 5 == 0:
            if (score := fit(*held_out).sum().item()) > best[0]:
                best = score, deepcopy(part.state_dict())
        rows = torch.randint(len(data[0]), (256,), device=data[0].device)
        loss = -fit(*(values[rows] for values in data)).sum()
        if loss.requires_grad:  # a user's module may have nothing to learn
            part.zero_grad()
            loss.backward()
            optimiser.step(min(1, (step + 1) / 20, 2 * (1 - step / steps)))
            optimiser.adapt()
    if held_out and fit(*held_out).sum() < best[0]:
        part.load_state_dict(best[1])
