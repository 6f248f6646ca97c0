"""Choosing the budget of edges, from the held-out fit of sparser and sparser mechanisms."""

from copy import deepcopy

import torch
import torch.nn.functional as F
from jaxtyping import Float
from torch import Tensor

from mechsparse.model import SequenceVAE
from mechsparse.search.ranking import edge_values
from mechsparse.search.regression import Transitions, log_likelihood, regress, squared_errors
from mechsparse.training import Search


@torch.no_grad()
def errors_by_parents(
    model: SequenceVAE, training: Transitions, held_out: Transitions, search: Search
) -> Float[Tensor, "d_z parents+1"]:
    """Entry ``[i, k]`` is the held-out squared error of latent ``i`` with ``k`` parents.

    In each round, every latent loses the parent that it misses least, and a copy of the
    mechanisms is fitted again. No latent's error depends on another's parents.
    """
    mechanisms, graph = deepcopy(model.transition), torch.ones_like(model.transition.mask.graph)
    errors, rounds = [], graph.shape[1]
    steps = max(search.path_steps // rounds, min(search.path_steps, 20))
    for _ in range(rounds):
        regress(mechanisms, graph, training, steps, search.refit_rate)
        errors.append(squared_errors(mechanisms, graph, held_out))
        values = edge_values(mechanisms, training.parents[:1024], training.children[:1024], graph)
        graph = graph.scatter(1, values.argmin(1, keepdim=True), 0)
    errors.append((held_out.children - training.children.mean(0)).square().mean(0))
    return torch.stack(errors[::-1], dim=1)


def budget_path(
    model: SequenceVAE, training: Transitions, held_out: Transitions, search: Search = Search()
) -> Float[Tensor, " edges+1"]:
    """For each budget from 0 up, the best held-out fit of a transition, in nats.

    Learned latents are slightly bent and mixed, and where there is little noise a false edge can
    gain many nats from that. So a tolerance is added to every squared error.
    """
    variance = training.children.var(0)
    if model.parents.lags:  # a slow latent is judged by the size of its moves
        before = training.parents.unflatten(1, model.parents.shape)[:, -1, : model.d_z]
        variance = variance.minimum((training.children - before).var(0))
    errors = errors_by_parents(model, training, held_out, search)
    return best_totals(log_likelihood(errors + search.tolerance * variance[:, None]))


def best_totals(fits: Float[Tensor, "d_z parents+1"]) -> Float[Tensor, " edges+1"]:
    """For each number of edges, the best total fit over all ways to share them among latents."""
    path, most = fits.new_zeros(1), fits.shape[1] - 1
    for row in fits:
        given = [F.pad(path + fit, (k, most - k), value=-torch.inf) for k, fit in enumerate(row)]
        path = torch.stack(given).amax(0)
    return path


def choose_budget(
    path: Float[Tensor, " edges+1"], strict: bool = False, search: Search = Search()
) -> int:
    """The budget with the best fit, once each edge has paid its price.

    A false edge that is allowed keeps alive the mixing from which it gains. So a first choice
    should be ``strict``: it also drops the edges that are worth much less than the typical one.
    """
    edges = torch.arange(len(path), device=path.device)
    budget = int((path - search.price * edges).argmax())
    if strict and budget:
        price = (search.strict_share * path.diff()[:budget].quantile(0.6)).clamp(min=search.price)
        return int((path - price * edges).argmax())
    return budget
