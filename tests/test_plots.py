"""Figures show the right numbers in the right cells."""

import matplotlib
import matplotlib.pyplot as plt
import numpy as np
import pandas as pd
import pytest
from matplotlib.text import Annotation

from mechsparse import plots
from mechsparse.metrics import evaluate
from mechsparse.theory import Graph

matplotlib.use("agg")

TIME = Graph([[1, 0, 0], [1, 0, 0], [1, 0, 1]])
ACTIONS = Graph(g_a=[[1, 0], [1, 1], [0, 1]])
BOTH = Graph(TIME.g_z, ACTIONS.g_a)
Z = np.random.default_rng(0).normal(size=(200, 3))


@pytest.fixture(autouse=True)
def book_style():
    with matplotlib.rc_context():
        plots.use_style()
        yield
    plt.close("all")


def cells(ax):
    return np.asarray(ax.images[0].get_array())


def test_lines_take_their_colours_from_the_palette():
    lines = plt.subplots()[1].plot(np.eye(7))
    colours = {matplotlib.colors.to_hex(line.get_color()).upper() for line in lines}
    assert len(colours) == 7 and colours <= set(plots.COLORS.values())


def test_a_small_matrix_is_annotated_in_place_and_a_large_one_gets_a_colour_bar():
    ax = plots.matrix([[0.5, -1e-9, -2]])
    assert [(t.get_position(), t.get_text()) for t in ax.texts] == [
        ((0, 0), "0.50"),
        ((1, 0), "0"),
        ((2, 0), "−2.00"),
    ]
    assert ax.images[0].get_clim() == (-2, 2) and ax.images[0].colorbar is None
    large = plots.matrix(np.eye(10) / 2)
    assert not large.texts and large.images[0].colorbar is not None


@pytest.mark.parametrize(
    ("graph", "drawn"), [(TIME, TIME.g_z), (ACTIONS, ACTIONS.g_a), (BOTH, BOTH.adjacency)]
)
def test_four_panels_undo_the_learned_order(graph, drawn):
    order = [1, 2, 0]
    learned = graph.permuted(order)
    figure = plots.four_panels(graph, learned, evaluate(Z, -Z[:, order], graph, learned))
    truth, found, pattern, mixing = map(cells, figure.axes)
    np.testing.assert_array_equal(truth > 0, drawn)
    np.testing.assert_array_equal(found, truth)
    np.testing.assert_array_equal(pattern, graph.consistency_mask())
    np.testing.assert_allclose(mixing, np.eye(3), atol=1e-9)
    assert all(ax.get_xlabel() and ax.get_ylabel() for ax in figure.axes)
    assert not figure.legends


def test_wrong_edges_are_marked_where_they_are():
    learned = Graph([[1, 0, 1], [1, 0, 0], [1, 0, 1]], [[1, 0], [1, 0], [0, 1]])
    figure = plots.four_panels(BOTH, learned, evaluate(Z, Z, BOTH, learned))
    figure.draw_without_rendering()
    marks = {line.get_label(): line.get_xydata().tolist() for line in figure.axes[1].lines}
    assert (marks["spurious edge"], marks["missing edge"]) == ([[2, 0]], [[4, 1]])
    assert "SHD 2" in figure.axes[1].get_title() and len(figure.legends[0].texts) == 2


def test_a_spurious_edge_over_time_is_shown_when_the_truth_has_none():
    assert cells(plots.graph_matrix(BOTH, truth=ACTIONS)).shape == (3, 5)


def test_four_panels_without_a_graph_or_with_a_surplus_latent():
    assert not plots.four_panels(TIME, None, evaluate(Z, Z, TIME)).axes[1].images
    z_hat, learned = np.c_[Z[:, 0] ** 2, Z], Graph(np.eye(4))
    figure = plots.four_panels(TIME, learned, evaluate(Z, z_hat, TIME, learned), names="abc")
    assert [t.get_text() for t in figure.axes[1].get_yticklabels()] == ["a", "b", "c", "extra"]
    np.testing.assert_allclose(cells(figure.axes[3]), np.eye(3, 4), atol=1e-9)


def test_the_outline_encloses_the_allowed_entry():
    ax = plots.mixing_matrix(np.eye(2) / 2, mask=[[0, 1], [0, 0]])
    corners = np.concatenate(ax.collections[-1].get_segments())
    assert set(map(tuple, corners)) == {(0.5, -0.5), (1.5, -0.5), (0.5, 0.5), (1.5, 0.5)}


def test_arrows_run_from_parent_to_child():
    ax = plots.graph_diagram(BOTH, names="pqr", action_names="AB")
    arrows = [text for text in ax.texts if isinstance(text, Annotation)]
    edges = {arrow.anncoords.get_text() + arrow.xycoords.get_text() for arrow in arrows}
    assert edges == {"pp", "pq", "pr", "rr", "Ap", "Aq", "Bq", "Br"}


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda: plots.matrix([1, 2]), "non-empty matrix"),
        (lambda: plots.matrix([[np.nan]]), "NaN"),
        (lambda: plots.graph_diagram(TIME, names=["one"]), "3 names"),
        (lambda: plots.graph_matrix(TIME, truth=BOTH), "sizes differ"),
        (lambda: plots.four_panels(Graph([[1]]), None, evaluate(Z, Z, TIME)), "for 3 latents"),
    ],
)
def test_bad_input_names_its_cause(call, message):
    with pytest.raises(ValueError, match=message):
        call()


def test_edge_curves_colour_the_learned_edges_by_the_match():
    truth = Graph([[1, 0, 0], [1, 0, 0], [0, 0, 0]])
    match = [1, 2, 0]  # a cycle, which is not its own inverse
    learned = np.full((3, 3), 0.1)
    learned[1, 1] = learned[2, 1] = 0.9
    history = pd.DataFrame({"expected_edges": [3, 2], "bound": [3, 2], "multiplier": [0, 1]})
    fig = plots.edge_curves(history, np.stack([learned] * 2), truth, match)
    solid = [line.get_ydata() for line in fig.axes[2].lines if line.get_linestyle() == "-"]
    assert np.concatenate(solid).tolist() == [0.9] * 4
    with pytest.raises(ValueError, match="no step with masks"):
        plots.edge_curves(history.assign(bound=np.nan), np.stack([learned] * 2))


def test_edge_curves_leave_out_masks_from_before_the_latents_were_renumbered():
    bound = [5, 4, np.nan, np.nan, np.nan, 5, 4, np.nan]
    history = pd.DataFrame({"expected_edges": 4, "bound": bound, "multiplier": 0})
    fig = plots.edge_curves(history, np.ones((8, 2, 2)))
    assert list(fig.axes[0].lines[0].get_xdata()) == [5, 6, 7]


def test_budget_path_shows_the_shortfall_from_the_best_and_the_choice():
    path = pd.DataFrame({"edges": [2, 1, 0], "held_out": [0.75, 1.0, -2.0]})
    curve, choice = plots.budget_path(path, 1).lines
    assert curve.get_xydata().tolist() == [[0, 3], [1, 0], [2, 0.25]]
    assert list(choice.get_xdata()) == [1, 1]
    with pytest.raises(ValueError, match="path is empty"):
        plots.budget_path(path[:0])


def test_elbo_curves_join_the_steps_at_which_held_out_data_were_measured():
    history = pd.DataFrame({"elbo": [1, 2, 3], "held_out_elbo": [0, np.nan, 1]}, index=[5, 10, 15])
    assert plots.elbo_curves(history).lines[-1].get_xydata().tolist() == [[5, 0], [15, 1]]
    assert len(plots.elbo_curves(history[["elbo"]]).lines) == 1


def test_loadings_show_each_latents_strongest_columns():
    table = pd.DataFrame([[0.1, -0.9, 0, 0.5], [0.8, 0.7, 0.1, 0]], ["z0", "z1"], [*"abcd"])
    ax = plots.loadings(table)
    assert [label.get_text() for label in ax.get_xticklabels()] == ["b", "d", "a"]
    assert ax.images[0].get_array().tolist() == table[["b", "d", "a"]].values.tolist()
