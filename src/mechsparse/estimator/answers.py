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
from mechsparse.inputs import Frames
from mechsparse.model import SequenceVAE
from mechsparse.search import edge_values
from mechsparse.search.sensitivities import jacobians
from mechsparse.theory.effects import spread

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
    order = np.random.default_rng(0).permutation(len(rows[0]))
    with inference.running(fitted) as device:
        parents, children = (torch.from_numpy(part[order]).to(device) for part in rows)
        strengths, fit = _examined(model, parents, children, fitted.config_.search.tolerance)
        missed = (strengths * (1 - fit.graph)).amax(1)
        leeway = separation.leeway(fit, missed, frames.n_transitions(model.parents.lags))
        loadings = _loadings(fitted, frames.x)

    # The model has no column for a past that it lacks, or for an action that never varies.
    present = np.concatenate([np.full(model.d_z, frames.temporal), fitted.a_scaler_.kept])
    every = np.zeros((model.d_z, len(present)))
    every[:, present] = strengths.cpu().numpy()
    return {"loadings": loadings, "strengths": every, "leeway": leeway.cpu().numpy()}


def attributes(fitted: "MechanismSparsity") -> dict[str, Any]:
    """The estimator's public form of its ``measured_``, which is empty before format 5."""
    graph, measured = fitted.graph_, fitted.measured_
    latents = pd.Index(fitted.get_feature_names_out())
    kinds = ["latent"] * graph.d_z + ["action"] * graph.d_a
    edges = pd.DataFrame(
        {
            "parent": np.repeat([*latents, *fitted.action_names_], graph.d_z),
            "kind": np.repeat(kinds, graph.d_z),
            "child": np.tile(latents, len(kinds)),
            "edge": graph.adjacency.T.ravel(),
            "strength": measured["strengths"].T.ravel() if measured else np.nan,
        }
    )
    if not fitted.model_.parents.past:
        edges = edges[edges.kind == "action"].reset_index(drop=True)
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
    tolerance: float,
) -> tuple[Float[Tensor, "d_z parents"], separation.Fit]:
    """The strength of every edge, and what `separation` needs to know of the transition."""
    transition, past = model.transition, model.parents.past
    graph, by_lag = transition.mask.graph, parents.unflatten(1, model.parents.shape)
    scale, before = children.std(0) + TINY, by_lag[:, -1, :past]
    errors = (children - transition(parents)) / scale

    # As on the budget path, errors below a share of a latent's variance or moves count as noise.
    moves = ((children - before) / scale).var(0).clamp(max=1) if past else 1
    noise = errors.var(0) + tolerance * moves + TINY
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
    model, scaler = fitted.model_, fitted.x_scaler_
    x = x[np.random.default_rng(0).permutation(len(x))[:FRAMES]]
    filled = model.fill(scaler.apply(x, model.basis.device), model.architecture.fills)
    pair = inference.encode(fitted, x), model.emission.prepare(filled).cpu().numpy()
    z, seen = ((rows - rows.mean(0)) / spread(rows) for rows in pair)
    loadings = np.zeros((model.d_z, len(scaler.kept)))
    loadings[:, scaler.kept] = np.linalg.lstsq(z, seen, rcond=0.01)[0]
    return loadings
