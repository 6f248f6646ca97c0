"""What a fit found, measured on its data: each latent's meaning, and each edge's strength."""

import warnings
from dataclasses import replace
from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd
import torch
from jaxtyping import Float
from torch import Tensor

from mechsparse.estimator import inference, separation
from mechsparse.estimator.likelihood import without_wild_cells
from mechsparse.inputs import Frames, Scaler
from mechsparse.inputs.frames import some_rows
from mechsparse.inputs.names import edge_table, latent_names
from mechsparse.model import SequenceVAE
from mechsparse.search import edge_values
from mechsparse.search.budget import tolerance
from mechsparse.search.regression import Transitions
from mechsparse.search.sensitivities import jacobians
from mechsparse.theory.effects import spread
from mechsparse.training import Search

if TYPE_CHECKING:
    from mechsparse.estimator.interface import MechanismSparsity

FRAMES, PROBES = 2048, 256  # how many frames are regressed on, and how many are differentiated
BINS = 8  # of a parent's values
TINY = 1e-8


def as_fitted(fitted: "MechanismSparsity", frames: Frames) -> Frames:
    """The data as the fit took them: under Student's t, wild cells are missing."""
    if fitted.likelihood_ != "student":
        return frames
    with warnings.catch_warnings(action="ignore", category=UserWarning):  # the fit has told
        x = without_wild_cells(frames.x, fitted.feature_names_)
    empty = np.isnan(x).all(1, where=fitted.kept_features_)
    return replace(frames, x=x).without(empty) if empty.any() else replace(frames, x=x)


def measure(fitted: "MechanismSparsity", frames: Frames) -> dict[str, np.ndarray]:
    """The ``loadings``, ``strengths`` and ``leeway`` of a trained model, which is not changed."""
    model, rows = fitted.model_, inference.transitions(fitted, frames)
    with inference.running(fitted) as device:
        parents, children = (torch.from_numpy(some_rows(r, len(r))).to(device) for r in rows)
        strengths, fit = _examined(model, parents, children, fitted.config_.search)
        missed = (strengths * (1 - fit.graph)).amax(1)
        leeway = separation.leeway(fit, missed, frames.n_transitions(model.parents.lags))
        loadings = _loadings(fitted, frames.x)
    every = by_every_parent(strengths.cpu().double().numpy(), frames, fitted.a_scaler_)
    return {"loadings": loadings, "strengths": every, "leeway": leeway.cpu().numpy()}


def by_every_parent(
    values: Float[np.ndarray, "... d_z parents"], frames: Frames, actions: Scaler
) -> Float[np.ndarray, "... d_z d_z+d_a"]:
    """Add zeros for the parents that the model lacks: an absent past, and constant actions."""
    present = np.concatenate([np.full(values.shape[-2], frames.temporal), actions.kept])
    every = np.zeros((*values.shape[:-1], len(present)), values.dtype)
    every[..., present] = values
    return every


def attributes(fitted: "MechanismSparsity") -> dict[str, Any]:
    """The estimator's public form of its ``measured_``, which is empty before format 5."""
    latents, measured = latent_names(fitted.n_latents_), fitted.measured_
    edges = edge_table(fitted.graph_, fitted.action_names_, fitted.model_.parents.past > 0)
    strengths = measured["strengths"].T.ravel()[edges.index] if measured else np.nan
    edges = edges.reset_index(drop=True).assign(strength=strengths)
    if not measured:
        return {"edges_": edges, "loadings_": None, "leeway_": None, "separated_": None}
    return {
        "edges_": edges,
        "loadings_": pd.DataFrame(measured["loadings"], latents, fitted.feature_names_),
        "leeway_": pd.DataFrame(measured["leeway"], latents, latents),
        "separated_": measured["leeway"].max(1) < separation.MOST_LEEWAY,
    }


def _examined(
    model: SequenceVAE,
    parents: Float[Tensor, "n inputs"],
    children: Float[Tensor, "n d_z"],
    search: Search,
) -> tuple[Float[Tensor, "d_z parents"], separation.Fit]:
    """The strength of every edge, and what `separation` needs to know of the transition."""
    transition, past = model.transition, model.parents.past
    graph, by_lag = transition.mask.graph, parents.unflatten(1, model.parents.shape)
    scale, before = children.std(0) + TINY, by_lag[:, -1, :past]
    errors = (children - transition(parents)) / scale

    tolerated = tolerance(model, Transitions(parents, children), search) / scale**2
    noise = errors.var(0) + tolerated + TINY
    nats = edge_values(transition, parents, children, graph).where(graph > 0, 0)
    cut = errors.var(0)[:, None] * (2 * nats).expm1().clamp(min=0)
    added = _explained(errors, by_lag) * (1 - graph)
    strengths = 0.5 * ((noise[:, None] + cut) / (noise[:, None] - added)).log()

    slopes, independent = errors.new_zeros(1, 1, model.d_z, 0), errors
    if past:
        slopes = jacobians(transition, model.parents, parents[:PROBES]) * scale / scale[:, None]
        independent = errors if model.first.correlated else before / scale
    covariance = torch.atleast_2d(independent.T.cov()) + torch.full_like(scale, TINY).diag()
    return strengths, separation.Fit(graph, noise, cut[:, past:], slopes, covariance)


def _explained(
    errors: Float[Tensor, "n d_z"], parents: Float[Tensor, "n lags parents"]
) -> Float[Tensor, "d_z parents"]:
    """The variance of each latent's errors that one parent explains beyond chance, at its best lag.

    The errors are averaged within bins of the parent's values, so a curve of any shape is seen.
    """
    errors, values = errors - errors.mean(0), parents.flatten(1).T.contiguous()
    levels = torch.arange(1, BINS, device=errors.device) / BINS
    bins = torch.searchsorted(values.quantile(levels, dim=1).T.contiguous(), values)
    total = errors.new_zeros(len(values), errors.shape[1])
    for k in range(BINS):
        inside = (bins == k).float()
        count = inside.sum(1, keepdim=True)
        total += (inside @ errors).square() / count.clamp(min=1) - (count > 0) * errors.var(0)
    best = (total + errors.var(0)).unflatten(0, parents.shape[1:]).amax(0)
    return (best.T / len(errors)).clamp(min=0)


def _loadings(
    fitted: "MechanismSparsity", x: Float[np.ndarray, "frames d_x"]
) -> Float[np.ndarray, "d_z d_x"]:
    """Regress the columns, as the encoder reads them, on the latents. All are standardised."""
    model, scaler, x = fitted.model_, fitted.x_scaler_, some_rows(x, FRAMES)
    filled = model.fill(scaler.apply(x, model.basis.device), model.architecture.fills)
    pair = inference.encode(fitted, x), model.emission.prepare(filled).cpu().numpy()
    z, seen = ((rows - rows.mean(0)) / spread(rows) for rows in pair)
    loadings = np.zeros((model.d_z, len(scaler.kept)))
    loadings[:, scaler.kept] = np.linalg.lstsq(z, seen, rcond=0.01)[0]
    return loadings
