"""What happens once in a fit: the start, the basis search, the masks' start and the final cut."""

import torch
from torch import Tensor

from mechsparse.model import MLP, SequenceVAE
from mechsparse.model.masks import FIRST_LOGIT, MAX_LOGIT
from mechsparse.training.basis import sparsest_basis
from mechsparse.training.budget import budget_path
from mechsparse.training.constraint import cut_to_budget
from mechsparse.training.idle import sparsest_driven_basis
from mechsparse.training.regression import Transitions, regress, squared_errors
from mechsparse.training.sensitivities import busiest_directions, categories, effects, jacobians
from mechsparse.training.windows import Batch, Windows

FRAMES = 32_768  # how many frames a stage looks at
DISTIL_STEPS = 400  # how long the mechanisms train alone


@torch.no_grad()
def start_linear(model: SequenceVAE, data: Windows) -> None:
    """Start from a linear model: whitened PCA at a random rotation, and least squares over time.

    Its misfit sets the noise levels. Larger ones would let the encoder blur what is already clear.
    """
    batch, d_z = data.head(FRAMES // 2), model.d_z
    encoder, decoder = model.posterior.encoder, model.decoder
    if isinstance(encoder, MLP) and isinstance(decoder, MLP):  # a user's networks start themselves
        x = batch.x.flatten(0, 1)
        values, vectors = torch.linalg.eigh(x.T @ x / len(x))
        scales, vectors = values[-d_z:].clamp(min=1e-4).sqrt(), vectors[:, -d_z:]
        rotation = torch.linalg.qr(torch.randn_like(model.basis)).Q
        decoder.out.weight[:, :d_z] = vectors * scales @ rotation
        encoder.out.weight[:, : x.shape[1]] = (vectors / scales @ rotation).T
        if len(values) > d_z:
            model.log_x_variance.copy_(values[:-d_z].mean().clamp(1e-3, 0.05).log())
    if model.dense is not None:
        parents, children = transitions(model, batch)
        slopes = torch.linalg.solve(_covariance(parents), parents.T @ children / len(parents))
        model.dense.out.weight[:, : len(slopes)] = slopes.T
        model.log_z_variance.copy_((children - model.predict(parents)).square().mean(0).log())


@torch.no_grad()
def transitions(model: SequenceVAE, batch: Batch) -> Transitions:
    """The possible parents and the children of each transition, at the posterior means."""
    return Transitions(*model.transitions(model.encode(batch.x), batch.a))


def hand_over(model: SequenceVAE, data: Windows, search: bool) -> None:
    """Replace the dense transition by the mechanisms; with ``search``, in the sparsest basis."""
    if search:
        turn_latents(model, data)
    model.use_mechanisms()
    fit_mechanisms(model, data)


@torch.no_grad()
def turn_latents(model: SequenceVAE, data: Windows) -> None:
    """Turn to the basis in which the transition is sparsest. The mechanisms start afresh."""
    batch = data.head(FRAMES // 2)
    z = model.encode(batch.x)
    parents, children = model.transitions(z, batch.a)
    covariance, noise = _covariance(z[:, 0]), _covariance(children - model.predict(parents))
    groups = categories(batch.a.flatten(0, 1))
    by_action = effects(model, parents[:2048], groups)
    if model.temporal:
        over_time = jacobians(model, parents[:2048])
        turn = sparsest_basis(over_time, by_action, covariance, noise, categories=groups)
    else:  # noise alone settles shears: add what the means leave out
        q, _ = model.posterior(batch.x[:2048, 0], model.decoder, model.log_x_variance / 2)
        factor = q.transformed(model.basis).factor
        noise = noise + (factor.mT @ factor).mean(0)
        precise = model.dense is None  # a dense transition's faint effects are mostly its errors
        turn = sparsest_driven_basis(by_action, covariance, noise, groups, level=precise)
    model.mechanisms.restart(busiest_directions(model, turn) if model.temporal else None)
    model.basis.copy_(turn @ model.basis)


def _covariance(rows: Tensor) -> Tensor:
    centred, identity = rows - rows.mean(0), torch.eye(rows.shape[1], device=rows.device)
    return centred.T @ centred / len(rows) + 1e-5 * identity


@torch.no_grad()
def fit_mechanisms(model: SequenceVAE, data: Windows) -> None:
    """Train the mechanisms and their variances alone."""
    fixed = transitions(model, data.head(FRAMES))
    regress(model.mechanisms, model.mask.graph, fixed, DISTIL_STEPS)
    residuals = fixed.children[:2048] - model.predict(fixed.parents[:2048])
    model.log_z_variance.copy_(_covariance(residuals).diagonal().log() + 0.1)


@torch.no_grad()
def held_out_path(model: SequenceVAE, data: Windows, held_out: Windows) -> Tensor:
    """The held-out log-likelihood of a transition, for every budget from 0 up."""
    training, unseen = (transitions(model, d.head(FRAMES)) for d in (data, held_out))
    return budget_path(model, training, unseen)


def favour_useful_edges(model: SequenceVAE, data: Windows, budget: int) -> None:
    """Start the logits from what the mechanisms use: the best edges sure, the next ones likely."""
    parents, children = transitions(model, data.head(FRAMES // 8))
    plausible = cut_to_budget(
        model.mechanisms, parents, children, model.mask.graph, budget * 5 // 4
    )
    best = cut_to_budget(model.mechanisms, parents, children, plausible, budget)
    model.mask.logits.data.copy_(MAX_LOGIT * (1.5 * plausible + 0.5 * best - 1))


def offer_every_edge(model: SequenceVAE, data: Windows, search: bool) -> None:
    """Learn the mechanisms anew, with every edge. Left alone, a dropped edge seldom returns.

    With ``search``, look again for the sparsest basis, now that the latents are straighter.
    """
    model.mask.freeze(torch.ones_like(model.mask.graph))
    model.mask.logits.data.fill_(FIRST_LOGIT)
    if search:
        fit_mechanisms(model, data)
        turn_latents(model, data)
    else:
        model.mechanisms.restart()
    fit_mechanisms(model, data)


@torch.no_grad()
def freeze_graph(model: SequenceVAE, data: Windows, budget: int) -> None:
    """Fix the mask at the likely edges, cut to the budget.

    A latent that has lost a needed parent gets a wider prior at once. The last, slow steps could
    not widen it enough, and would bend the encoder instead.
    """
    likely = (model.mask.logits > 0).float()
    fixed = transitions(model, data.head(FRAMES // 8))
    graph = cut_to_budget(model.mechanisms, *fixed, likely, budget)
    model.mask.freeze(graph)
    needed = squared_errors(model.mechanisms, graph, fixed).log()
    wider = needed > model.log_z_variance + 1
    model.log_z_variance[wider] = needed[wider]
