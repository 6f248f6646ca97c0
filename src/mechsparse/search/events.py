"""What happens between two phases. Each event is given the trainer, and changes its model."""

from typing import Any

import torch
from torch import Tensor

from mechsparse.model import MLP, DenseTransition, GaussianEmission, Mechanisms, SequenceVAE
from mechsparse.model.masks import FIRST_LOGIT, MAX_LOGIT
from mechsparse.search.basis import sparsest_basis
from mechsparse.search.budget import budget_path, choose_budget
from mechsparse.search.idle import sparsest_driven_basis
from mechsparse.search.ranking import cut_to_budget
from mechsparse.search.regression import Transitions, regress, squared_errors, train_alone
from mechsparse.search.sensitivities import bends, categories, effects, jacobians
from mechsparse.training import Batch, Trainer, Windows


@torch.no_grad()
def start_networks(trainer: Trainer) -> None:
    """Start the encoder as whitened PCA at a random rotation, and the emission as its inverse.

    The misfit sets the noise. A larger one would let the encoder blur what is already clear.
    """
    model, d_z, search = trainer.model, trainer.model.d_z, trainer.config.search
    encoder, emission = model.posterior.encoder, model.emission
    decoder: Any = emission.decoder if type(emission) is GaussianEmission else None
    if not all(isinstance(net, MLP) and net.skips for net in (encoder, decoder) if net is not None):
        return  # a user's encoder or decoder starts itself
    batch = _head(trainer, 1 / 2)
    x = batch.x[batch.seen].nan_to_num()  # a missing cell starts at its column's mean
    values, vectors = torch.linalg.eigh(x.T @ x / len(x))
    scales, vectors = values[-d_z:].clamp(min=1e-4).sqrt(), vectors[:, -d_z:]
    rotation = torch.linalg.qr(torch.randn_like(model.basis)).Q
    encoder.out.weight[:, : x.shape[1]] = (vectors / scales @ rotation).T
    if decoder is None:  # another law has no formula for its start
        data = x, encoder(x)
        train_alone(emission, emission.log_prob, data, search.refit_steps, search.refit_rate)
        return
    decoder.out.weight[:, :d_z] = vectors * scales @ rotation
    if len(values) > d_z:
        emission.log_variance.copy_(values[:-d_z].mean().clamp(1e-3, 0.05).log())


@torch.no_grad()
def start_dense(trainer: Trainer) -> None:
    """Start a dense transition as least squares."""
    transition = trainer.model.transition
    parents, children = transitions(trainer.model, _head(trainer, 1 / 2))
    slopes = torch.linalg.solve(_covariance(parents), parents.T @ children / len(parents))
    transition.mechanisms.out.weight[:, : len(slopes)] = slopes.T
    transition.log_variance.copy_((children - transition(parents)).square().mean(0).log())


@torch.no_grad()
def turn_latents(trainer: Trainer, dense: DenseTransition | None = None) -> None:
    """Turn to the basis in which the ``dense`` transition, or else the model's, is sparsest."""
    model, search, batch = trainer.model, trainer.config.search, _head(trainer, 1 / 2)
    transition, z = dense or model.transition, model.encode(batch.x)
    inputs, children = transitions(model, batch, z)
    covariance, noise = _covariance(z[:, 0]), _covariance(children - transition(inputs))
    groups = categories(inputs.unflatten(1, model.parents.shape)[:, -1, model.parents.past :])
    by_action = effects(transition, model.parents, inputs[:2048], groups)
    if model.parents.lags:
        over_time = jacobians(transition, model.parents, inputs[:2048])
        turn = sparsest_basis(over_time.flatten(0, 1), by_action, covariance, noise, groups, search)
        restart_mechanisms(trainer, bends(turn @ over_time @ turn.inverse(), model.parents.d_a))
    else:  # noise alone settles shears: add what the means leave out
        x = model.fill(batch.x[:2048, 0], model.architecture.fills)
        q, _ = model.posterior(x, model.emission, model.emission.log_noise())
        factor = q.transformed(model.basis).factor
        noise = noise + (factor.mT @ factor).mean(0)
        turn = sparsest_driven_basis(by_action, covariance, noise, groups, search)
        restart_mechanisms(trainer)
    model.basis.copy_(turn @ model.basis)


def restart_mechanisms(trainer: Trainer, aims: Tensor | None = None) -> None:
    """Let the mechanisms start afresh. A user's module goes on from where it is."""
    if isinstance(mechanisms := trainer.model.transition.mechanisms, Mechanisms):
        mechanisms.restart(aims, trainer.config.search.aimed)


@torch.no_grad()
def fit_mechanisms(trainer: Trainer) -> None:
    """Train the mechanisms and their variances alone."""
    transition, search = trainer.model.transition, trainer.config.search
    fixed = transitions(trainer.model, _head(trainer, 1))
    regress(transition, transition.mask.graph, fixed, search.refit_steps, search.refit_rate)
    residuals = fixed.children[:2048] - transition(fixed.parents[:2048])
    transition.log_variance.copy_(_covariance(residuals).diagonal().log() + 0.1)


def offer_every_edge(trainer: Trainer) -> None:
    """Switch every edge on again. Left alone, a dropped edge seldom returns."""
    mask = trainer.model.transition.mask
    mask.freeze(torch.ones_like(mask.graph))
    mask.logits.data.fill_(FIRST_LOGIT)


def set_budget(trainer: Trainer, held_out: Windows, strict: bool) -> None:
    """Choose the budget by the held-out fit under each, and log that ``"path"``."""
    model, search = trainer.model, trainer.config.search
    seen, unseen = (transitions(model, d.head(search.frames)) for d in (trainer.data, held_out))
    path = budget_path(model, seen, unseen, search)
    trainer.constraint.budget = choose_budget(path, strict, search)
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


def _covariance(rows: Tensor) -> Tensor:
    centred, identity = rows - rows.mean(0), torch.eye(rows.shape[1], device=rows.device)
    return centred.T @ centred / len(rows) + 1e-5 * identity
