"""Figures in one colour-blind-safe style.

A function that draws one panel takes ``ax=`` and returns the axes. One that lays out several
panels returns the figure.
"""

from mechsparse.plots.diagram import graph_diagram
from mechsparse.plots.latents import latent_by_category, latent_over_time, loadings
from mechsparse.plots.matrices import graph_matrix, matrix
from mechsparse.plots.panels import four_panels, mixing_matrix
from mechsparse.plots.style import COLORS, use_style
from mechsparse.plots.training import (
    budget_path,
    edge_curves,
    elbo_curves,
    learning_curves,
    seed_spread,
)

__all__ = [
    "COLORS",
    "budget_path",
    "edge_curves",
    "elbo_curves",
    "four_panels",
    "graph_diagram",
    "graph_matrix",
    "latent_by_category",
    "latent_over_time",
    "learning_curves",
    "loadings",
    "matrix",
    "mixing_matrix",
    "seed_spread",
    "use_style",
]
