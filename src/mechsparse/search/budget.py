"""Choosing the budget of edges, from the held-out fit of sparser and sparser mechanisms."""

from copy import deepcopy
from itertools import pairwise

import numpy as np
import torch
from jaxtyping import Float
from scipy.optimize import isotonic_regression
from torch import Tensor

from mechsparse.model import SequenceVAE
from mechsparse.progress import counted
from mechsparse.search.ranking import edge_values
from mechsparse.search.regression import Transitions, log_likelihood, regress, squared_errors
from mechsparse.training import Search

BY_CHANCE = 3.0  # nats, over all the held-out transitions
CLEARLY = 2.0  # prices that an edge must gain late in a fit


@torch.no_grad()
def errors_by_parents(
    model: SequenceVAE, training: Transitions, held_out: Transitions, search: Search
) -> Float[Tensor, "d_z parents+1"]:
    """Entry ``[i, k]`` is the held-out squared error of latent ``i`` with ``k`` parents.

    In each round, a copy of the mechanisms is fitted again, and every latent loses the parent that
    it misses least. While there are many it loses a sixth of them, and the rise in its error is
    shared out by their `edge_values`. No latent's error depends on another's parents.
    """
    mechanisms, graph = deepcopy(model.transition), torch.ones_like(model.transition.mask.graph)
    errors, shares, most = [], [], graph.shape[1]
    counts = {round(most * (5 / 6) ** k) for k in range(most)} | set(range(min(most, 12) + 1))
    steps = max(search.path_steps // (len(counts) - 1), 1)
    parents, children = (rows[: max(1024, 20 * most)] for rows in training)
    for lost in counted(np.diff(sorted(counts))[::-1].tolist(), "budget"):
        regress(mechanisms, graph, training, steps, search.refit_rate, held_out)
        errors.append(squared_errors(mechanisms, graph, held_out)[:, None])
        values, weakest = edge_values(mechanisms, parents, children, graph).topk(lost, 1, False)
        graph, rises = graph.scatter(1, weakest, 0), (2 * values).expm1().clamp(min=1e-9)
        shares.append((rises.cumsum(1) - rises) / rises.sum(1, keepdim=True))
    errors.append((held_out.children - training.children.mean(0)).square().mean(0)[:, None])
    parts = [torch.lerp(*ends, share) for ends, share in zip(pairwise(errors), shares, strict=True)]
    return torch.cat([*parts, errors[-1]], dim=1).flip(1)


def budget_path(
    model: SequenceVAE, training: Transitions, held_out: Transitions, search: Search = Search()
) -> Float[Tensor, " edges+1"]:
    """For each budget from 0 up, the best held-out fit of a transition, in nats."""
    errors = errors_by_parents(model, training, held_out, search)
    return best_totals(log_likelihood(errors + tolerance(model, training, search)[:, None]))


def tolerance(model: SequenceVAE, data: Transitions, search: Search) -> Float[Tensor, " d_z"]:
    """What is added to each latent's squared error before edges are judged.

    Learned latents are slightly bent and mixed, and where there is little noise a false edge can
    gain many nats from that.
    """
    variance = data.children.var(0)
    if model.parents.lags:  # a slow latent is judged by the size of its moves
        before = data.parents.unflatten(1, model.parents.shape)[:, -1, : model.d_z]
        variance = variance.minimum((data.children - before).var(0))
    return search.tolerance * variance


@torch.no_grad()
def paying_edges(
    model: SequenceVAE, training: Transitions, search: Search = Search()
) -> Float[Tensor, "d_z parents"]:
    """The edges of the model's graph that gain `CLEARLY` more than their price.

    The budget is chosen while the latents are rough, so it must be lenient. As they sharpen, a true
    edge gains more, and a false one less. Held-out rows may be too few to judge one edge by.
    """
    transition, graph = model.transition, model.transition.mask.graph
    errors = squared_errors(transition, graph, training)[:, None]
    rises = errors * (2 * edge_values(transition, *training, graph)).expm1()
    gains = 0.5 * (rises / (errors + tolerance(model, training, search)[:, None])).log1p()
    return graph * (gains > CLEARLY * edge_price(training, len(training.children), search))


def best_totals(fits: Float[Tensor, "d_z parents+1"]) -> Float[Tensor, " edges+1"]:
    """For each number of edges, the best total fit over all ways to share them among latents."""
    path, most = fits.new_zeros(1), fits.shape[1] - 1
    for row in fits:
        before, path = path, path.new_full((len(path) + most,), -torch.inf)
        for k, fit in enumerate(row):  # this latent gets k edges
            path[k : k + len(before)].clamp_(min=before + fit)
    return path


def edge_price(training: Transitions, held_out: int, search: Search = Search()) -> float:
    """The nats that an edge must gain on the mean transition, given so many ``held_out`` ones.

    One perturbation of a hundred acts on few rows, so it pays for that share of them. The share is
    taken as 3 over the typical parent's kurtosis. No price is below what chance alone can gain.
    """
    squares = (training.parents - training.parents.mean(0)).square()
    share = (3 * squares.mean(0).square() / squares.square().mean(0)).nan_to_num().median()
    return max(search.price * min(share.item(), 1), BY_CHANCE / held_out)


def choose_budget(
    path: Float[Tensor, " edges+1"],
    strict: bool = False,
    search: Search = Search(),
    price: float | None = None,
) -> int:
    """The budget with the best fit, once each edge has paid its price.

    Weak edges that still pay are kept only if the gains do not fall into two groups. A false edge
    that is allowed keeps alive the mixing from which it gains, so an early choice should be
    ``strict``: it counts more edges as weak.
    """
    price = search.price if price is None else price
    budget = int((path - price * torch.arange(len(path), device=path.device)).argmax())
    if len(path) < 3:
        return budget
    sure = search.price * (search.strictness if strict else 1)
    gains = isotonic_regression(path.diff().cpu() / sure, increasing=False).x
    return min(budget, max(knee(np.log(gains.clip(0, 1) + 0.1)), int((gains > 1).sum())))


def knee(values: Float[np.ndarray, " n"]) -> int:
    """Split sorted values into the two groups whose means explain most. Count the first (Otsu)."""
    sizes = np.arange(1, len(values))
    explained = (values - values.mean()).cumsum()[:-1] ** 2 / (sizes * sizes[::-1])
    return int(sizes[explained.argmax()])
