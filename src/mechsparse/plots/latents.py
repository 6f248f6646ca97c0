"""What latents stand for, and how they behave."""

from collections.abc import Mapping, Sequence

import numpy as np
import pandas as pd
from matplotlib.axes import Axes

from mechsparse.plots.matrices import matrix
from mechsparse.plots.style import COLORS, axes_or_new


def loadings(table: pd.DataFrame, ax: Axes | None = None, each: int = 2) -> Axes:
    """Draw a model's ``loadings_``, in the ``each`` strongest columns of every latent."""
    strongest = np.argsort(-table.abs().to_numpy(), axis=1)[:, :each]
    shown = table.iloc[:, pd.unique(strongest.ravel())]
    ax = axes_or_new(ax, (6.4, 1.6 + 0.35 * len(table)))
    names = [str(name).replace("$", r"\$") for name in shown]
    return matrix(shown, ax, "", "column", "latent", row_names=[*table.index], column_names=names)


def latent_over_time(runs: Sequence[np.ndarray], ax: Axes | None = None) -> Axes:
    """Draw one latent's values in each of some runs."""
    ax = axes_or_new(ax, (3.6, 1.9))
    for run in runs:
        ax.plot(run, lw=1.2)
    ax.set(xlabel="frame")
    ax.locator_params(axis="x", integer=True)
    return ax


def latent_by_category(groups: Mapping[str, np.ndarray], ax: Axes | None = None) -> Axes:
    """Draw the median of one latent in each named group, and the middle 50% and 90% of it."""
    ax = axes_or_new(ax, (3.6, 0.6 + 0.22 * len(groups)))
    ends = np.array([np.quantile(z, [0.05, 0.25, 0.5, 0.75, 0.95]) for z in groups.values()]).T
    rows = np.arange(len(groups))
    ax.hlines(rows, ends[0], ends[4], color=COLORS["blue"], lw=1)
    ax.hlines(rows, ends[1], ends[3], color=COLORS["blue"], lw=6)
    ax.plot(ends[2], rows, "|", color="white", ms=6)
    ax.set_yticks(rows, list(groups))
    ax.set(ylim=(len(groups) - 0.5, -0.5))
    return ax
