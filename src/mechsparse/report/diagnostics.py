"""Six checks of a fit, in plain words. The limits are rules of thumb from synthetic problems."""

import math
import warnings
from collections.abc import Iterable, Sequence
from typing import Any, Literal, NamedTuple

import numpy as np

from mechsparse.agreement import Agreement
from mechsparse.estimator import OVERFITTING_LIMIT, MechanismSparsity
from mechsparse.inputs import TransitionsWarning
from mechsparse.report import measures
from mechsparse.report.measures import Reconstruction

LEAST_EFFECT = 1e-3  # of a latent in use, as a share of the effect of all
MOST_UNEXPLAINED, MOST_SHARED_ERROR = 0.01, 1.75
LEAST_VARIATION, ENOUGH_DIRECTIONS = 0.1, 0.75
MOST_GAIN, MOST_NOISE_EXCESS, LEAST_STEPS = 1.0, 3.5, 100
MOST_GROWTH = 1.5  # a random walk gives 1.7, and a steady drift 3
LEAST_AGREEMENT = 0.95
LEAST_SPARE = 3  # columns beyond the latents; with fewer, errors say little about the noise
PROBES = 1024  # transitions at which the mechanisms are differentiated, unless edges are many


class Finding(NamedTuple):
    """The outcome of one check: what was measured and, after a warning, what to do."""

    check: str
    status: Literal["ok", "warning", "skipped"]
    measured: str
    advice: str = ""

    def __str__(self) -> str:
        """Put it on one line, in full only if it is a warning."""
        detail = f" {self.measured} {self.advice}" if self.status == "warning" else ""
        line = f"{self.check.capitalize()}: {self.status}.{detail}"
        return "".join(c if c.isprintable() else " " for c in line)  # names may hold anything


def diagnose(
    model: MechanismSparsity, x: Any, actions: Any = None, repeats: Sequence[MechanismSparsity] = ()
) -> list[Finding]:
    """Check a fit for common faults, without the truth.

    Parameters
    ----------
    model
        A fitted or loaded model.
    x, actions
        The data on which it was fitted. A DataFrame holds its own actions.
    repeats
        Further fits of the same data, from other seeds. They add the check ``"agreement"``.

    Returns
    -------
    list of Finding
        One for each check, in this order: ``"unused latents"``, ``"missing latents"``,
        ``"variability"``, ``"convergence"``, ``"overfitting"`` and ``"drift"``.
    """
    with warnings.catch_warnings(action="ignore", category=TransitionsWarning):  # fit has told
        parents, children = model.transitions(x, actions)
        frames = model.layout_.frames(x, actions)
    seen = Reconstruction.of(model, frames.x)
    return [
        _unused_latents(seen),
        _missing_latents(seen, np.array(model.feature_names_)[model.kept_features_]),
        _variability(model, parents, children),
        _convergence(model, seen, frames.lengths),
        _overfitting(model),
        _drift(measures.growth(model, frames)),
        *([_agreement([model, *repeats], measures.some_frames(frames.x))] if repeats else []),
    ]


def _unused_latents(seen: Reconstruction) -> Finding:
    d_z, total = len(seen.effects), max(seen.effects.sum(), 1e-12)
    unused = int((seen.effects < max(LEAST_EFFECT * total, np.median(seen.noise))).sum())
    if not unused:
        measured = (
            "Every direction of the latents moves the observations. The weakest accounts for "
            f"{seen.effects[0] / total:.1%} of their movement."
        )
        return Finding("unused latents", "ok", measured)
    weakest = _listed(f"z{i}" for i in sorted(seen.effects_by_latent.argsort()[:unused]))
    return Finding(
        "unused latents",
        "warning",
        f"Of the {d_z} directions of the latents, {unused} moved the observations by less than "
        f"the noise, or by under {LEAST_EFFECT:.1%} of the total. Least used: {weakest}.",
        f"Fit again with the number of latents set to {d_z - unused}."
        if unused < d_z
        else "The model has learned nothing of the observations. Take more steps.",
    )


def _missing_latents(seen: Reconstruction, names: np.ndarray) -> Finding:
    check = "missing latents"
    measured = f"The latents leave {seen.unexplained:.2%} of the observations' variance unexplained"
    if seen.unexplained <= MOST_UNEXPLAINED:
        return Finding(check, "ok", f"{measured}.")
    if seen.spare_columns < LEAST_SPARE:
        return Finding(check, "skipped", f"{measured}. The columns are too few to say if by noise.")
    measured += (
        f". The strongest pattern that the columns' errors share is {seen.shared_error:.1f} times "
        f"that of independent noise (limit: {MOST_SHARED_ERROR})."
    )
    if seen.shared_error <= MOST_SHARED_ERROR:
        return Finding(check, "ok", measured)
    worst = _listed(f"'{name}'" for name in names[np.argsort(-seen.errors.var(axis=0))[:3]])
    return Finding(
        check,
        "warning",
        f"{measured} The errors are largest in {worst}.",
        "There may be too few latents: fit again with one more, and see if the errors collapse. "
        "If they do not, take more steps, or leave out any column that repeats another.",
    )


def _variability(model: MechanismSparsity, parents: np.ndarray, children: np.ndarray) -> Finding:
    check, graph = "variability", model.graph_
    if model.max_edges_ is None:
        return Finding(check, "skipped", "Without a budget there is no sparse graph to check.")
    if not graph.n_edges:
        return Finding(
            check,
            "warning",
            "The graph is empty: neither the past nor the actions move the predicted latents.",
            "Nothing separates these latents, so do not interpret them one by one. Check the "
            "order of the rows and the timing of the actions, and allow more edges or lags.",
        )
    n = max(PROBES, 2 * graph.n_edges)
    if len(parents) < 2 * graph.n_edges:
        return Finding(check, "skipped", "The transitions are too few for this many edges.")
    rows = np.random.default_rng(0).permutation(len(parents))[:n]
    spans = measures.variability(model, parents[rows], children[rows], LEAST_VARIATION)
    weak = {name: s for name, s in spans.items() if s.rank <= ENOUGH_DIRECTIONS * s.needed}
    shown = weak or dict(sorted(spans.items(), key=lambda s: s[1].rank / s[1].needed)[:3])
    measured = (
        "The theorem needs mechanisms that vary in many directions. Those found, counting only "
        f"changes above {LEAST_VARIATION} standard deviations: "
        + _listed(f"{s.rank} of {s.needed} for {name}" for name, s in shown.items())
        + f". More than {ENOUGH_DIRECTIONS:.0%} of each passes."
    )
    if not weak:
        return Finding(check, "ok", measured)
    return Finding(
        check,
        "warning",
        measured,
        "The latents may be mixed beyond what the graph predicts, so compare several seeds. "
        "Dynamics that are nearly linear, an on-off action with several children and a latent "
        "with no parent all do this. Record more states, more action values or longer time steps.",
    )


def _convergence(model: MechanismSparsity, seen: Reconstruction, lengths: np.ndarray) -> Finding:
    steps = model.config_.steps
    if steps < LEAST_STEPS:
        measured, unsettled = f"The fit ended at step {steps}, too soon to have settled.", True
    else:
        gain = measures.late_gain(model, lengths)
        unsettled = gain > MOST_GAIN
        measured = (
            f"Late in training, the ELBO of one observed number changed by {gain:+.2f} nats in "
            f"1,000 steps (limit: {MOST_GAIN:+.0f})."
        )
        if seen.spare_columns >= LEAST_SPARE:
            unsettled |= seen.noise_excess > MOST_NOISE_EXCESS
            measured += (
                f" The model assumes {seen.noise_excess:.1f} times the noise that its errors show "
                f"(limit: {MOST_NOISE_EXCESS}); at the optimum, the two agree."
            )
    if not unsettled:
        return Finding("convergence", "ok", measured)
    advice = f"Training had not settled. Fit again with {max(4 * steps, 1000):,} steps or more."
    return Finding("convergence", "warning", measured, advice)


def _overfitting(model: MechanismSparsity) -> Finding:
    gap = model.overfitting_
    if math.isnan(gap):
        return Finding("overfitting", "skipped", "This model was saved with no held-out score.")
    measured = (
        f"Beyond what chance explains, the ELBO is {gap:.1f} nats a frame lower on held-out data "
        f"than on training data (limit: {OVERFITTING_LIMIT:g})."
    )
    if gap <= OVERFITTING_LIMIT:
        return Finding("overfitting", "ok", measured)
    advice = "The latents and the graph may be partly noise. Gather more data, or take fewer steps."
    return Finding("overfitting", "warning", measured, advice)


def _drift(growth: float | None) -> Finding:
    if growth is None:
        return Finding("drift", "skipped", "This check needs many long runs.")
    measured = (
        f"At the end of a run, the latents spread {growth:.1f} times as widely as a third of the "
        f"way in, beyond what chance explains (limit: {MOST_GROWTH})."
    )
    if growth <= MOST_GROWTH:
        return Finding("drift", "ok", measured)
    advice = (
        "They drift without bound, so the networks must learn a range that is wide and thinly "
        "sampled, and the graph may be wrong. Fit only the first frames of each run."
    )
    return Finding("drift", "warning", measured, advice)


def _agreement(models: list[MechanismSparsity], x: np.ndarray) -> Finding:
    counts = [model.n_latents_ for model in models]
    if len(set(counts)) > 1:
        measured = f"The {len(models)} fits count {_listed(map(str, counts))} latents."
        return Finding("agreement", "warning", measured, "Set the number, and compare again.")
    found = Agreement.of_models(models, x)
    measured = (
        f"The {len(models)} fits agree on the latents at {found.score:.3f} (limit: "
        f"{LEAST_AGREEMENT}), and two of them differ by {found.mean_shd:.1f} edges on average."
    )
    if found.score >= LEAST_AGREEMENT:
        return Finding("agreement", "ok", measured)
    advice = "Fits that disagree cannot all be right. Believe only what they share."
    return Finding("agreement", "warning", measured, advice)


def _listed(items: Iterable[str], most: int = 8) -> str:
    items = list(items)
    return ", ".join(items[:most]) + (f" and {len(items) - most} more" if items[most:] else "")
