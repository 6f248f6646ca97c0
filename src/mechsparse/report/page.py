"""A fit's report: one HTML file that needs no network and runs no script."""

import base64
import io
from collections.abc import Sequence
from importlib.metadata import version
from pathlib import Path
from typing import Any

import jinja2
import matplotlib.pyplot as plt
from matplotlib.axes import Axes

from mechsparse import atomic, plots
from mechsparse.estimator import MechanismSparsity
from mechsparse.report.diagnostics import Finding, diagnose
from mechsparse.theory import Graph

MOST_NODES, MOST_NAMES = 10, 20  # in a diagram's column, and along a matrix
_DPI, _CSS_DPI = 144, 96


def write_report(
    model: MechanismSparsity,
    x: Any,
    path: str | Path,
    actions: Any = None,
    title: str = "Mechanism sparsity report",
    *,
    repeats: Sequence[MechanismSparsity] = (),
) -> list[Finding]:
    """Write a page with a fit's checks, graph, possible mixing, budget path and training curves.

    Parameters
    ----------
    model
        A fitted or loaded model.
    x, actions, repeats
        The data, and any further fits of them from other seeds, as for `diagnose`.
    path
        The file to create or replace.
    title
        The page's heading.

    Returns
    -------
    list of Finding
        The checks that the page shows.
    """
    findings = diagnose(model, x, actions, repeats)
    with plt.rc_context(), plt.ioff():
        plots.use_style()
        figures = {
            "graph": _embedded(_draw_graph(model.graph_, model.action_names_)),
            "training": _embedded(plots.elbo_curves(model.history_)),
        }
        if len(model.budget_path_):
            figures["budget"] = _embedded(plots.budget_path(model.budget_path_, model.max_edges_))
    templates = jinja2.Environment(
        loader=jinja2.PackageLoader("mechsparse", "report"),
        autoescape=True,
        undefined=jinja2.StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    page = templates.get_template("report.html.jinja").render(
        title=title,
        findings=findings,
        figures=figures,
        graph=model.graph_,
        budget=model.max_edges_,
        features=model.feature_names_,
        actions=model.action_names_,
        lags=model.model_.parents.lags,
        steps=model.config_.steps,
        version=version("mechsparse"),
    )
    atomic.write(path, page.encode(errors="replace"))
    return findings


def _draw_graph(graph: Graph, action_names: list[str]) -> Axes:
    labels = [_label(name, k) for k, name in enumerate(action_names)]
    if graph.d_z + graph.d_a <= MOST_NODES:
        height = 0.8 + 0.45 * (graph.d_z + graph.d_a)
        ax = plt.subplots(figsize=(4.8, height))[1]
        return plots.graph_diagram(graph, ax, action_names=labels)
    named = graph.d_a and graph.d_z + graph.d_a <= MOST_NAMES
    ax = plt.subplots(figsize=(5.6, 5.0))[1]
    return plots.graph_matrix(graph, ax, action_names=labels if named else None)


def _label(name: str, index: int) -> str:
    """An action's name as plain text for matplotlib, if it is short and the font can draw it."""
    drawable = 0 < len(name) <= 20 and name.isprintable() and max(name) <= "ſ"  # Latin letters
    return name.replace("$", r"\$") if drawable else f"action {index}"


def _embedded(ax: Axes) -> dict[str, Any]:
    """Close a figure, and return it as a PNG in base 64, with its width on the page."""
    figure, buffer = plt.figure(ax.figure), io.BytesIO()
    figure.savefig(buffer, format="png", dpi=_DPI, metadata={"Software": None})
    plt.close(figure)
    png = base64.b64encode(buffer.getvalue()).decode()
    return {"png": png, "width": round(figure.get_figwidth() * _CSS_DPI)}
