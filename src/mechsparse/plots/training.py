"""How a fit went, and how scores spread over seeds."""

from collections.abc import Mapping

import matplotlib.pyplot as plt
import numpy as np
import pandas as pd
import seaborn as sns
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from numpy.typing import ArrayLike

from mechsparse.plots.style import COLORS, axes_or_new
from mechsparse.theory import Graph


def learning_curves(histories: Mapping[str, pd.DataFrame], ax: Axes | None = None) -> Axes:
    """Draw the training ELBO of each named ``history_``, leaving out the first steep climb."""
    ax = axes_or_new(ax, (6.4, 3.0))
    for name, history in histories.items():
        ax.plot(history["elbo"].iloc[len(history) // 40 :], label=name)
    ax.set(xlabel="step", ylabel="training ELBO (nats)")
    ax.legend()
    return ax


def elbo_curves(history: pd.DataFrame, ax: Axes | None = None) -> Axes:
    """Draw one fit's ELBO on its training batches and, where measured, on held-out data."""
    ax = axes_or_new(ax, (6.4, 3.0))
    history = history.iloc[len(history) // 40 :]
    ax.plot(history["elbo"], color=COLORS["sky"], lw=1, label="batches")
    for column, style, color, label in [
        ("training_elbo", "-", "blue", "training data"),
        ("held_out_elbo", "o--", "orange", "held out"),
    ]:
        if column in history and history[column].notna().any():
            ax.plot(history[column].dropna(), style, color=COLORS[color], ms=3.5, label=label)
    ax.set(xlabel="step", ylabel="ELBO (nats a window)")
    ax.legend()
    return ax


def budget_path(path: pd.DataFrame, chosen: int | None = None, ax: Axes | None = None) -> Axes:
    """Draw the held-out fit of each budget in ``budget_path_``, as a shortfall from the best.

    The scale is linear near zero and logarithmic beyond, since needed edges are worth orders of
    magnitude more than needless ones. A dashed line marks the ``chosen`` budget.
    """
    if path.empty:
        raise ValueError('the budget path is empty: only max_edges="auto" records one')
    path = path.sort_values("edges")
    ax = axes_or_new(ax, (6.4, 3.0))
    shortfall = path["held_out"].max() - path["held_out"]
    ax.plot(path["edges"], shortfall, "o-", color=COLORS["blue"], ms=4 if len(path) < 60 else 0)
    if chosen is not None:
        ax.axvline(chosen, ls="--", color=COLORS["orange"], label=f"chosen: {chosen}")
        ax.legend(loc="upper right")
    ax.set_yscale("symlog", linthresh=0.01, linscale=0.5)
    ax.yaxis.set_major_formatter("{x:g}")
    ax.set(xlabel="edges", ylabel="held-out fit lost\n(nats a transition)")
    ax.set_ylim(-0.002, max(2 * shortfall.max(), 0.1))
    ax.locator_params(axis="x", integer=True)
    return ax


def edge_curves(
    history: pd.DataFrame,
    edge_history: np.ndarray,
    truth: Graph | None = None,
    match: ArrayLike | None = None,
) -> Figure:
    """Draw the expected edges and their bound, the multiplier, and each edge's probability.

    The curves cover the last spell of masks, and a little after it. An earlier spell is left out,
    since the search between them renumbers the latents; descents with no pause between them are
    one spell. Given the true graph and the match of `evaluate`, true and false edges get different
    colours.
    """
    drawn = np.flatnonzero(history["bound"].notna())
    if not len(drawn):
        raise ValueError("this fit recorded no step with masks, so it has no edge curves")
    spell = np.split(drawn, np.flatnonzero(np.diff(drawn) > 2) + 1)[-1]
    rows = slice(spell[0], spell[-1] + len(history) // 40 + 2)
    history, edges = history.iloc[rows], edge_history[rows]

    fig, (count, price, each) = plt.subplots(
        3, 1, figsize=(6.4, 6.0), sharex=True, layout="constrained"
    )
    count.plot(history["expected_edges"], label="expected")
    count.plot(history["bound"], "--", color=COLORS["orange"], label="bound")
    count.set(ylabel="edges")
    count.legend()
    price.plot(history["multiplier"], color=COLORS["green"])
    price.set(ylabel="multiplier\n(nats an edge)")

    kinds = {"edges": (edges.any(axis=0), "blue", "-")}
    if truth is not None:
        order = np.arange(truth.d_z) if match is None else np.argsort(match)
        true = truth.permuted(order).adjacency == 1
        kinds = {
            "false edges": (edges.any(axis=0) & ~true, "red", ":"),
            "true edges": (true, "blue", "-"),
        }
    for name, (chosen, color, style) in kinds.items():
        each.plot(history.index, edges[:, chosen], style, color=COLORS[color], lw=1, alpha=0.7)
        each.plot([], [], style, color=COLORS[color], label=name)
    each.set(xlabel="step", ylabel="probability")
    each.legend(loc="upper center", bbox_to_anchor=(0.5, -0.3), ncols=2)
    return fig


def seed_spread(runs: pd.DataFrame, by: str = "arm") -> Figure:
    """Draw one dot for each run of a recorded study, in a panel for each of the four scores."""
    labels = {"shd": "SHD", "mcc": "MCC", "r_con": r"$R_\mathrm{con}$", "r": "$R$"}
    fig, axes = plt.subplots(2, 2, figsize=(6.4, 4.2), sharey=True, layout="constrained")
    groups = runs.groupby(by, sort=False)
    for ax, (column, label) in zip(axes.flat, labels.items(), strict=True):
        for row, ((_, group), color) in enumerate(
            zip(groups, sns.color_palette(n_colors=len(groups)), strict=True)
        ):
            offsets = (np.arange(len(group)) + 0.5) / len(group) - 0.5  # keep equal scores apart
            ax.plot(group[column], row + 0.7 * offsets, "o", color=color, ms=4.5)
        ax.set(xlabel=label, ylim=(len(groups) - 0.5, -0.5))
        ax.set_yticks(range(len(groups)), [str(name) for name, _ in groups])
        ax.locator_params(axis="x", nbins=4)
    axes[0, 0].set(xlim=(-0.5, max(runs["shd"].max(), 3) + 0.5))
    return fig
