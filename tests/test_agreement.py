"""Agreement forgives what the theorem allows, and nothing else."""

from types import SimpleNamespace

import numpy as np
import pytest

from mechsparse.agreement import Agreement, recurrence
from mechsparse.data import graphs
from mechsparse.theory import Graph, sample_consistent

GRAPH = Graph(
    [[1, 0, 0, 0], [1, 1, 0, 0], [0, 1, 1, 1], [0, 1, 1, 1]], [[1, 0], [0, 1], [0, 0], [0, 0]]
)
Z = np.random.default_rng(0).normal(size=(2000, 4))


def consistent_fit(graph, seed):
    order = np.random.default_rng(seed).permutation(graph.d_z)
    z_hat = Z @ np.linalg.inv(sample_consistent(graph, seed)).T
    return z_hat[:, order] + seed, graph.permuted(order)


def scrambled(seed):
    return Z @ np.linalg.qr(np.random.default_rng(seed).normal(size=(4, 4))).Q


@pytest.mark.parametrize("graph", [GRAPH, graphs.poster(4, "actions"), graphs.triangular(4)])
def test_consistent_fits_agree_fully_in_any_order(graph):
    latents, learned = zip(*(consistent_fit(graph, seed) for seed in range(4)), strict=True)
    found = Agreement.of(latents, learned)
    assert found.score == pytest.approx(1) and found.mean_shd == 0
    assert np.array_equal(found.edge_frequency, learned[found.reference].adjacency)


def test_a_stray_fit_lowers_the_score_and_is_not_the_reference():
    found = Agreement.of([scrambled(1), Z, Z], [GRAPH] * 3)
    assert found.reference != 0 and found.score < 0.9
    assert found.r_con[1, 2] == pytest.approx(1) and found.r_con[1, 0] < 0.9


def test_an_edge_is_counted_where_it_lies_after_alignment():
    extra, order = GRAPH.adjacency, [2, 0, 3, 1]
    extra[0, 1] = extra[3, 4] = 1
    odd = Graph.from_adjacency(extra).permuted(order)
    noisy = Z + np.random.default_rng(1).normal(scale=0.1, size=Z.shape)
    found = Agreement.of([noisy[:, order], Z, Z, Z], [odd, GRAPH, GRAPH, GRAPH])
    assert np.allclose(found.edge_frequency, (3 * GRAPH.adjacency + extra) / 4)
    assert found.shd[0].tolist() == [0, 2, 2, 2] and found.mean_shd == 1


def test_full_graphs_agree_on_any_mixing_and_freedom_says_so():
    found = Agreement.of([scrambled(1), scrambled(2)], [Graph(np.ones((4, 4)))] * 2)
    assert found.score == pytest.approx(1) and found.freedom == 1
    assert Agreement.of([Z, Z], [GRAPH] * 2).freedom == pytest.approx(2 / 12)
    assert Agreement.of([Z[:, :1]] * 2, [Graph([[1]])] * 2).freedom == 0


@pytest.mark.parametrize("shaped", [lambda z: z.reshape(-1, 2, 4), lambda z: [z[:7], z[7:]]])
def test_models_are_compared_on_what_they_encode(shaped):
    fits = [Z, scrambled(1)]
    models = [SimpleNamespace(transform=lambda x, z=z: shaped(z), graph_=GRAPH) for z in fits]
    assert np.allclose(
        Agreement.of_models(models, None).r_con, Agreement.of(fits, [GRAPH] * 2).r_con
    )


@pytest.mark.parametrize(
    ("latents", "learned", "message"),
    [
        ([Z], [GRAPH], "at least two fits"),
        ([Z, Z], [GRAPH] * 3, "graphs of 3"),
        ([Z, Z[:, :3]], [GRAPH] * 2, "fit 1 has latents of shape"),
        ([Z, Z[:9]], [GRAPH] * 2, "same rows"),
        ([Z, Z], [GRAPH, Graph(GRAPH.g_z)], "same rows, latents and actions"),
        ([Z, Z * [1, 1, 0, 1]], [GRAPH] * 2, r"latents \[2\] of fit 1"),
        ([Z * [np.nan, 1, 1, 1], Z], [GRAPH] * 2, r"latents \[0\] of fit 0"),
    ],
)
def test_fits_that_cannot_be_compared_are_refused(latents, learned, message):
    with pytest.raises(ValueError, match=message):
        Agreement.of(latents, learned)


def test_recurrence_counts_the_fits_that_have_each_latent():
    z = np.random.default_rng(0).normal(size=(500, 3))
    turned = z @ [[1, 0, 0], [0, 1, 1], [0, 1, -1]]
    assert recurrence(z, [-2 * z[:, [2, 0]], turned]).tolist() == [2, 0, 1]
    assert recurrence(z, []).tolist() == [0, 0, 0]
