"""Fitting the mechanisms alone, on fixed latents. A step costs a fraction of the ELBO's."""

import math
from typing import NamedTuple

import torch
from jaxtyping import Float
from torch import Tensor, nn

from mechsparse.training import Optimiser

LEAST_VARIANCE = 1e-4


class Transitions(NamedTuple):
    """What each transition may read, and the latents that follow."""

    parents: Float[Tensor, "n inputs"]
    children: Float[Tensor, "n d_z"]


def squared_errors(
    mechanisms: nn.Module, graph: Float[Tensor, "d_z parents"], data: Transitions
) -> Float[Tensor, " d_z"]:
    """The mean squared error with which each latent is predicted."""
    return (mechanisms(data.parents, graph[None]) - data.children).square().mean(0)


def log_likelihood(squared_error: Tensor) -> Tensor:
    """The mean log-likelihood of Gaussian errors, at the variance that suits them best."""
    return -0.5 * (2 * math.pi * math.e * (squared_error + LEAST_VARIANCE)).log()


@torch.enable_grad()
def regress(
    mechanisms: nn.Module,
    graph: Float[Tensor, "d_z parents"],
    data: Transitions,
    steps: int,
    rate: float,
) -> None:
    """Raise the mechanisms' likelihood under a fixed graph."""
    optimiser = Optimiser(mechanisms.parameters(), rate, "soap")
    for step in range(steps):
        rows = torch.randint(len(data.parents), (256,), device=graph.device)
        mechanisms.zero_grad()
        batch = Transitions(data.parents[rows], data.children[rows])
        (-log_likelihood(squared_errors(mechanisms, graph, batch)).sum()).backward()
        optimiser.step(min(1, (step + 1) / 20, 2 * (1 - step / steps)))
