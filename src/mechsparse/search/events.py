"""What happens between two phases. Each event is given the trainer, and changes its model."""

from dataclasses import replace

import torch
from scipy.optimize import linear_sum_assignment
from torch import Tensor, nn

from mechsparse.model import Mechanisms, SequenceVAE
from mechsparse.model.masks import FIRST_LOGIT, MAX_LOGIT
from mechsparse.search.basis import sparsest_basis
from mechsparse.search.budget import budget_path, choose_budget, edge_price, paying_edges
from mechsparse.search.encoding import encoded, transitions
from mechsparse.search.idle import sparsest_driven_basis
from mechsparse.search.ranking import cut_to_budget
from mechsparse.search.regression import Transitions, regress, squared_errors
from mechsparse.search.sensitivities import bends, categories, effects, jacobians
from mechsparse.training import Trainer, Windows

MOST_NUMBERS = 2**25  # in the Jacobians that a search looks at


@torch.no_grad()
def start_dense(trainer: Trainer) -> None:
    """Start a dense transition as least squares."""
    transition = trainer.model.transition
    parents, children = _seen(trainer, 1 / 2)
    slopes = torch.linalg.solve(_covariance(parents), parents.T @ children / len(parents))
    transition.mechanisms.out.weight[:, : len(slopes)] = slopes.T
    transition.log_variance.copy_((children - transition(parents)).square().mean(0).log())


@torch.no_grad()
def turn_latents(trainer: Trainer, dense: nn.Module | None = None) -> None:
    """Turn to the basis in which the ``dense`` transition, or else the model's, is sparsest."""
    model, search = trainer.model, trainer.config.search
    transition = dense or model.transition
    latents = encoded(model, trainer.data, search.frames // 2)
    inputs, children = transitions(model, latents)
    some = inputs[: min(max(MOST_NUMBERS // (model.d_z * inputs.shape[1]), 64), 2048)]
    covariance = _covariance(latents.x[:, 0])
    noise = _covariance(children - transition(inputs))
    latest = inputs.unflatten(1, model.parents.shape)[:, -1]
    groups = categories(latest[:, model.parents.past :])
    by_action = effects(transition, model.parents, some, groups)
    if model.parents.lags:
        over_time = jacobians(transition, model.parents, some)
        moves = _covariance(children - latest[:, : model.d_z])
        turn = sparsest_basis(
            over_time.flatten(0, 1), by_action, covariance, noise, groups, search, moves
        )
        turn, likeness = _in_order(turn, covariance)
        _settle_first_frame(model, turn @ covariance @ turn.T, search.dependence)
        aims = bends(turn @ over_time @ turn.inverse(), model.parents.d_a)
    else:  # noise alone settles shears: add what the means leave out
        x = model.fill(trainer.data.head(2048).x[:, 0], model.architecture.fills)
        q, _ = model.infer(x)
        factor = q.transformed(model.basis).factor
        noise = noise + (factor.mT @ factor).mean(0)
        turn = sparsest_driven_basis(by_action, covariance, noise, groups, search)
        (turn, likeness), aims = _in_order(turn, covariance), None
    model.basis.copy_(turn @ model.basis)
    if isinstance(mechanisms := model.transition.mechanisms, Mechanisms):
        if model.parents.lags:
            frame = torch.block_diag(turn, torch.eye(model.parents.d_a, device=turn.device))
            mechanisms.follow(torch.block_diag(*[frame] * model.parents.lags))
        mechanisms.restart(aims, search.aimed, kept=(likeness > search.alike) & (dense is None))


def _in_order(turn: Tensor, covariance: Tensor) -> tuple[Tensor, Tensor]:
    """Give the new latents the order and signs of the old ones. Also return their correlations."""
    correlation = turn @ covariance / covariance.diagonal().sqrt()
    order = linear_sum_assignment(correlation.abs().T.cpu(), maximize=True)[1].tolist()
    likeness = correlation[order].diagonal()
    return turn[order].where(likeness[:, None] >= 0, -turn[order]), likeness.abs()


def _settle_first_frame(model: SequenceVAE, correlation: Tensor, most: float) -> None:
    """Independence settles shears that the graph leaves open, so keep it where it nearly holds."""
    root = torch.linalg.cholesky(correlation)
    model.first.correlated.copy_(-root.diagonal().log().mean() > most)
    model.first.whiten.copy_(root.inverse().flatten())


def restart_mechanisms(trainer: Trainer) -> None:
    """Let the mechanisms start afresh. A user's module goes on from where it is."""
    if isinstance(mechanisms := trainer.model.transition.mechanisms, Mechanisms):
        mechanisms.restart()


@torch.no_grad()
def fit_mechanisms(trainer: Trainer) -> None:
    """Train the mechanisms and their variances alone."""
    transition, search = trainer.model.transition, trainer.config.search
    fixed = _seen(trainer, 1)
    unseen, graph = _unseen(trainer, 1 / 4), transition.mask.graph
    regress(transition, graph, fixed, search.refit_steps, search.refit_rate, unseen)
    residuals = unseen.children - transition(unseen.parents)
    transition.log_variance.copy_(_covariance(residuals).diagonal().log() + 0.1)


def offer_every_edge(trainer: Trainer) -> None:
    """Switch every edge on again. Left alone, a dropped edge seldom returns."""
    mask = trainer.model.transition.mask
    mask.freeze(torch.ones_like(mask.graph))
    mask.logits.data.fill_(FIRST_LOGIT)


def set_budget(trainer: Trainer, strict: bool) -> None:
    """Choose the budget by the held-out fit under each, and log that ``"path"``."""
    model, search = trainer.model, trainer.config.search
    seen, unseen = _seen(trainer, 1), _unseen(trainer, 1)
    steps = max(search.path_steps // (5 if strict else 1), 1)  # strong edges show sooner
    path = budget_path(model, seen, unseen, replace(search, path_steps=steps))
    distinct = min(len(unseen.children), len((trainer.held_out or trainer.data).starts))
    price = edge_price(seen, distinct, search)
    budget = trainer.constraint.budget = choose_budget(path, strict, search, price)
    trainer.log["path"] = path.tolist()
    trainer.log["weak edges"] = choose_budget(path, False, search, price) - budget


def favour_useful_edges(trainer: Trainer) -> None:
    """Start the logits from what the mechanisms use: the best edges sure, the next ones likely."""
    transition, budget = trainer.model.transition, trainer.constraint.budget
    fixed = _seen(trainer, 1 / 8)
    plausible = cut_to_budget(transition, *fixed, transition.mask.graph, budget * 5 // 4)
    best = cut_to_budget(transition, *fixed, plausible, budget)
    transition.mask.logits.data.copy_(MAX_LOGIT * (1.5 * plausible + 0.5 * best - 1))


@torch.no_grad()
def freeze_graph(trainer: Trainer) -> None:
    """Fix the mask at the likely edges, cut to the budget.

    A latent that has lost a needed parent gets a wider prior at once. The last, slow steps could
    not widen it enough, and would bend the encoder instead.
    """
    transition, fixed = trainer.model.transition, _seen(trainer, 1 / 8)
    likely = (transition.mask.logits > 0).float()
    transition.mask.freeze(cut_to_budget(transition, *fixed, likely, trainer.constraint.budget))
    needed = squared_errors(transition, transition.mask.graph, fixed).log()
    wider = needed > transition.log_variance + 1
    transition.log_variance[wider] = needed[wider]
    trainer.log.setdefault("graphs", []).append(transition.mask.graph.cpu().clone())


def drop_weak_edges(trainer: Trainer) -> None:
    """Take the edges that do not clearly pay out of the fixed graph."""
    kept = paying_edges(trainer.model, _seen(trainer, 1 / 2), trainer.config.search)
    trainer.model.transition.mask.freeze(kept)


def settled(trainer: Trainer) -> bool:
    """Whether the last two descents ended on nearly one graph, which leaves out few weak edges."""
    if len(graphs := trainer.log.get("graphs", [])) < 2:
        return False
    open_edges = (graphs[-1] != graphs[-2]).sum() + trainer.log.get("weak edges", 0)
    return bool(open_edges <= trainer.config.search.unsettled * graphs[-1].sum())


def _seen(trainer: Trainer, share: float, data: Windows | None = None) -> Transitions:
    """A share of the usual frames; but where parents are many, enough to show each of them."""
    model, frames = trainer.model, trainer.config.search.frames
    frames = max(int(share * frames), 20 * model.parents.shape[1])
    return transitions(model, encoded(model, data or trainer.data, frames))


def _unseen(trainer: Trainer, share: float) -> Transitions:
    return _seen(trainer, share, trainer.held_out)


def _covariance(rows: Tensor) -> Tensor:
    centred, identity = rows - rows.mean(0), torch.eye(rows.shape[1], device=rows.device)
    return centred.T @ centred / len(rows) + 1e-5 * identity
