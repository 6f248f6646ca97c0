"""Ranking edges by how much the fit misses them, and cutting a graph to its budget."""

import math

import torch
from jaxtyping import Float
from torch import Tensor, nn

MANY = 12  # parents of one latent
GROUPS = 48  # of rows; a rough value is then within about a fifth


@torch.no_grad()
def edge_values(
    mechanisms: nn.Module,
    parents: Float[Tensor, "n parents"],
    children: Float[Tensor, "n d_z"],
    graph: Float[Tensor, "d_z parents"],
) -> Float[Tensor, "d_z parents"]:
    """The nats that a transition loses when one edge is masked out; infinite for absent edges."""

    def entropy(mask: Tensor) -> Float[Tensor, " d_z"]:
        return 0.5 * ((children - mechanisms(parents, mask[None])).var(0) + 1e-12).log()

    values, whole = torch.full_like(graph, math.inf), entropy(graph)
    place = graph.cumsum(1) * graph  # mechanisms are separate, so each can lose an edge at once
    if place.max() > MANY:
        return _rough_values(mechanisms, parents, children, graph).where(graph > 0, values)
    for k in range(1, int(place.max()) + 1):
        values = torch.where(place == k, (entropy(graph * (place != k)) - whole)[:, None], values)
    return values


@torch.enable_grad()
def _rough_values(
    mechanisms: nn.Module, parents: Tensor, children: Tensor, graph: Tensor
) -> Tensor:
    """The same to first order, from the variance of each mean's derivative in the mask.

    A sum of derivatives with random signs has that variance, times the number of its terms. So
    one backward pass over a group of rows gives an estimate for all edges.
    """
    mask, squares, errors = graph[None].clone().requires_grad_(), torch.zeros_like(graph), []
    size = max(math.ceil(len(parents) / GROUPS), 4)  # a row alone has no variance
    for inputs, targets in zip(parents.split(size), children.split(size), strict=True):
        errors.append(targets - mechanisms(inputs, mask))
        signs = torch.randn_like(targets).sign()
        squares += torch.autograd.grad(errors[-1], mask, signs - signs.mean(0))[0][0].square()
    noise = torch.cat(errors).detach().var(0)[:, None] + 1e-12
    return 0.5 * (squares / len(parents) / noise).log1p()


@torch.no_grad()
def cut_to_budget(
    mechanisms: nn.Module,
    parents: Float[Tensor, "n parents"],
    children: Float[Tensor, "n d_z"],
    graph: Float[Tensor, "d_z parents"],
    budget: int,
) -> Float[Tensor, "d_z parents"]:
    """Drop the edges that the fit misses least, a few at a time, until the budget holds.

    A bound on the expected number of edges does not bound the graph of the likely edges.
    """
    graph = graph.clone()
    while (excess := int(graph.sum()) - budget) > 0:
        cheapest = edge_values(mechanisms, parents, children, graph).flatten().argsort()
        graph.view(-1)[cheapest[: math.ceil(excess / 3)]] = 0
    return graph
