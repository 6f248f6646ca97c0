"""What happens between two phases. Each event is given the trainer, and changes its model."""

import torch
from torch import Tensor, nn

from mechsparse.model import Mechanisms, SequenceVAE
from mechsparse.model.masks import FIRST_LOGIT, MAX_LOGIT
from mechsparse.search.basis import sparsest_basis
from mechsparse.search.budget import budget_path, choose_budget, edge_price
from mechsparse.search.idle import sparsest_driven_basis
from mechsparse.search.ranking import cut_to_budget
from mechsparse.search.regression import Transitions, regress, squared_errors
from mechsparse.search.sensitivities import bends, categories, effects, jacobians
from mechsparse.training import Batch, Trainer


@torch.no_grad()
def start_dense(trainer: Trainer) -> None:
    """Start a dense transition as least squares."""
    transition = trainer.model.transition
    parents, children = transitions(trainer.model, _head(trainer, 1 / 2))
    slopes = torch.linalg.solve(_covariance(parents), parents.T @ children / len(parents))
    transition.mechanisms.out.weight[:, : len(slopes)] = slopes.T
    transition.log_variance.copy_((children - transition(parents)).square().mean(0).log())


@torch.no_grad()
def turn_latents(trainer: Trainer, dense: nn.Module | None = None) -> None:
    """Turn to the basis in which the ``dense`` transition, or else the model's, is sparsest."""
    model, search, batch = trainer.model, trainer.config.search, _head(trainer, 1 / 2)
    transition, z = dense or model.transition, model.encode(batch.x)
    inputs, children = transitions(model, batch, z)
    covariance, noise = _covariance(z[:, 0]), _covariance(children - transition(inputs))
    latest = inputs.unflatten(1, model.parents.shape)[:, -1]
    groups = categories(latest[:, model.parents.past :])
    by_action = effects(transition, model.parents, inputs[:2048], groups)
    if model.parents.lags:
        over_time = jacobians(transition, model.parents, inputs[:2048])
        moves = _covariance(children - latest[:, : model.d_z])
        turn = sparsest_basis(
            over_time.flatten(0, 1), by_action, covariance, noise, groups, search, moves
        )
        _settle_first_frame(model, turn @ covariance @ turn.T, search.dependence)
        restart_mechanisms(trainer, bends(turn @ over_time @ turn.inverse(), model.parents.d_a))
    else:  # noise alone settles shears: add what the means leave out
        x = model.fill(batch.x[:2048, 0], model.architecture.fills)
        q, _ = model.infer(x)
        factor = q.transformed(model.basis).factor
        noise = noise + (factor.mT @ factor).mean(0)
        turn = sparsest_driven_basis(by_action, covariance, noise, groups, search)
        restart_mechanisms(trainer)
    model.basis.copy_(turn @ model.basis)


def _settle_first_frame(model: SequenceVAE, correlation: Tensor, most: float) -> None:
    """Independence settles shears that the graph leaves open, so keep it where it nearly holds."""
    root = torch.linalg.cholesky(correlation)
    model.first.correlated.copy_(-root.diagonal().log().mean() > most)
    model.first.whiten.copy_(root.inverse().flatten())


def restart_mechanisms(trainer: Trainer, aims: Tensor | None = None) -> None:
    """Let the mechanisms start afresh. A user's module goes on from where it is."""
    if isinstance(mechanisms := trainer.model.transition.mechanisms, Mechanisms):
        mechanisms.restart(aims, trainer.config.search.aimed)


@torch.no_grad()
def fit_mechanisms(trainer: Trainer) -> None:
    """Train the mechanisms and their variances alone."""
    transition, search = trainer.model.transition, trainer.config.search
    fixed = transitions(trainer.model, _head(trainer, 1))
    unseen, graph = _unseen(trainer, 1 / 8), transition.mask.graph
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
    seen, unseen = transitions(model, _head(trainer, 1)), _unseen(trainer, 1)
    path = budget_path(model, seen, unseen, search)
    distinct = min(len(unseen.children), len((trainer.held_out or trainer.data).starts))
    trainer.constraint.budget = choose_budget(
        path, strict, search, edge_price(seen, distinct, search)
    )
    trainer.log["path"] = path.tolist()


def favour_useful_edges(trainer: Trainer) -> None:
    """Start the logits from what the mechanisms use: the best edges sure, the next ones likely."""
    transition, budget = trainer.model.transition, trainer.constraint.budget
    fixed = transitions(trainer.model, _head(trainer, 1 / 8))
    plausible = cut_to_budget(transition, *fixed, transition.mask.graph, budget * 5 // 4)
    best = cut_to_budget(transition, *fixed, plausible, budget)
    transition.mask.logits.data.copy_(MAX_LOGIT * (1.5 * plausible + 0.5 * best - 1))


@torch.no_grad()
def freeze_graph(trainer: Trainer) -> None:
    """Fix the mask at the likely edges, cut to the budget.

    A latent that has lost a needed parent gets a wider prior at once. The last, slow steps could
    not widen it enough, and would bend the encoder instead.
    """
    transition, fixed = trainer.model.transition, transitions(trainer.model, _head(trainer, 1 / 8))
    likely = (transition.mask.logits > 0).float()
    transition.mask.freeze(cut_to_budget(transition, *fixed, likely, trainer.constraint.budget))
    needed = squared_errors(transition, transition.mask.graph, fixed).log()
    wider = needed > transition.log_variance + 1
    transition.log_variance[wider] = needed[wider]


@torch.no_grad()
def transitions(model: SequenceVAE, batch: Batch, z: Tensor | None = None) -> Transitions:
    """The possible parents and the children of each transition, at the posterior means ``z``."""
    z, lags = model.encode(batch.x) if z is None else z, model.parents.lags
    seen = batch.seen[:, lags:]
    return Transitions(model.parents(z, batch.a)[seen.flatten()], z[:, lags:][seen])


def _head(trainer: Trainer, share: float) -> Batch:
    return trainer.data.head(int(share * trainer.config.search.frames))


def _unseen(trainer: Trainer, share: float) -> Transitions:
    data = trainer.held_out or trainer.data
    return transitions(trainer.model, data.head(int(share * trainer.config.search.frames)))


def _covariance(rows: Tensor) -> Tensor:
    centred, identity = rows - rows.mean(0), torch.eye(rows.shape[1], device=rows.device)
    return centred.T @ centred / len(rows) + 1e-5 * identity
