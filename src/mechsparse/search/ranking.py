"""Ranking edges by how much the fit misses them, and cutting a graph to its budget."""

import math

import torch
from jaxtyping import Bool, Float
from torch import Tensor, nn

from mechsparse.search.regression import CHUNK

MANY, WIDE = 12, 200  # parents of one latent, and possible ones; beyond either, values are rough
GROUPS = 48  # of rows; a rough value is then within about a fifth
ROWS = 4096  # are enough for that, however many the parents
FAR = 3.0  # standard deviations; a parent is rare if most of its variance lies beyond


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

    values = torch.full_like(graph, math.inf)
    place = graph.cumsum(1) * graph  # mechanisms are separate, so each can lose an edge at once
    if place.max() > MANY or graph.shape[1] > WIDE:
        return _rough_values(mechanisms, parents, children, graph).where(graph > 0, values)
    whole = entropy(graph)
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
    n = min(len(parents), ROWS)
    size = max(math.ceil(n / GROUPS), 4)  # a row alone has no variance
    for inputs, targets in zip(parents[:n].split(size), children[:n].split(size), strict=True):
        errors.append(targets - mechanisms(inputs, mask))
        signs = torch.randn_like(targets).sign()
        squares += torch.autograd.grad(errors[-1], mask, signs - signs.mean(0))[0][0].square()
    noise = torch.cat(errors).detach().var(0)[:, None] + 1e-12
    rare, exact = _rare_changes(mechanisms, parents, graph)
    return 0.5 * (torch.where(rare, exact / len(parents), squares / n) / noise).log1p()


@torch.no_grad()
def _rare_changes(
    mechanisms: nn.Module, parents: Tensor, graph: Tensor
) -> tuple[Bool[Tensor, " parents"], Float[Tensor, "d_z parents"]]:
    """Which parents are rare, and the summed squared change in each mean without one of them.

    A perturbation of a few rows is so large there that no derivative tells its effect. But only
    those rows need to be tried without it.
    """
    energy = parents.square().unflatten(1, (-1, graph.shape[1]))  # (n, lags, parents)
    far = energy > FAR**2
    rare = (energy * far).sum((0, 1)) > energy.sum((0, 1)) / 2
    squares = torch.zeros_like(graph)
    for cells in (far & rare).flatten(1).nonzero().split(CHUNK):
        rows, columns = parents[cells[:, 0]], cells[:, 1:]
        without = rows.scatter(1, columns, 0)
        change = mechanisms(rows, graph[None]) - mechanisms(without, graph[None])
        squares.index_add_(1, columns[:, 0] % graph.shape[1], change.square().T)
    return rare, squares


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
