"""Our additions: what a transition responds to, the basis search, the cut and the budget."""

from itertools import product
from types import SimpleNamespace

import numpy as np
import pytest
import torch
from torch.testing import assert_close

from mechsparse import metrics, theory
from mechsparse.data import Problem, graphs
from mechsparse.model import (
    Architecture,
    EdgeMask,
    GaussianEmission,
    Mechanisms,
    Parents,
    SequenceVAE,
    Transition,
)
from mechsparse.search import budget, encoding, events, ranking, sparsest_basis, start
from mechsparse.search.encoding import encoded, transitions
from mechsparse.search.idle import sparsest_driven_basis, split_idle
from mechsparse.search.regression import Transitions
from mechsparse.search.sensitivities import bends, categories, effects, jacobians
from mechsparse.search.sparsity import edge_energy
from mechsparse.training import Config, Constraint, Search, Trainer, Windows

SIZES = Architecture(width=4, depth=1, mechanism_width=16, dense_width=8)


@pytest.fixture(autouse=True)
def seed():
    with torch.random.fork_rng():
        torch.manual_seed(0)
        yield


def test_jacobians_come_a_lag_at_a_time():
    model = SequenceVAE(5, 3, 2, True, SIZES, lags=2)
    parents = torch.randn(4, 10)
    whole = torch.autograd.functional.jacobian(lambda u: model.transition(u[None])[0], parents[1])
    found = jacobians(model.transition, model.parents, parents)
    assert_close(found[1], torch.stack([whole[:, :3], whole[:, 5:8]]))


def test_only_exhaustive_rivals_are_categories():
    level = torch.arange(60)
    three, two = torch.eye(3)[level % 3], torch.eye(2)[level // 30]
    number, switch = torch.randn(60, 1), (level[:, None] % 2).float()
    actions = torch.cat([number, switch, three, two, three[:, :2]], dim=1)
    assert categories(3 * actions - 1) == [slice(2, 5), slice(5, 7)]


def test_a_category_that_does_nothing_gets_no_edge_wherever_it_stands():
    shifts = torch.tensor([[2.0, 0, 0], [0, 0, -1]])

    def transition(a):
        return a @ shifts.T + 9 * (a.sum(1, keepdim=True) - 1)  # wild off the data

    a, groups = torch.eye(3)[torch.arange(30) % 3], [slice(0, 3)]
    moves = effects(transition, Parents(2, 3, 0), a, groups)
    energy = edge_energy(torch.eye(2), torch.zeros(30, 2, 0), moves, groups)
    assert_close(energy, shifts**2)


def test_the_search_unmixes_a_triangle_whose_children_respond_almost_alike():
    rng = np.random.default_rng(0)
    z, turn = rng.normal(size=(1000, 10)), np.linalg.qr(rng.normal(size=(10, 10)))[0]
    seen = turn @ theory.jacobians(Problem(graphs.triangular()).mean, z) @ turn.T
    seen = torch.tensor(seen + 0.1 * rng.normal(size=seen.shape)).float()
    basis = sparsest_basis(seen, torch.zeros(1000, 10, 0), torch.eye(10))
    assert metrics.mcc(z, z @ (basis.numpy() @ turn).T) > 0.97


def test_a_spare_latent_is_left_idle_and_copies_no_other():
    driven = torch.randn(500, 3, 3) * torch.eye(3)
    true_effects = torch.cat([driven, 0.01 * torch.randn(500, 2, 3)], dim=1)
    turn, noise = torch.linalg.qr(torch.randn(5, 5)).Q, 0.01 * torch.eye(5)
    covariance = turn @ torch.diag(torch.tensor([1, 1, 1, 0.01, 0.01])) @ turn.T
    basis = sparsest_driven_basis(turn @ true_effects, covariance, noise)
    assert_close((basis @ covariance @ basis.T).diagonal(), torch.ones(5))
    edges = (basis @ turn @ true_effects).square().mean(0) > 0.1
    assert edges.sum(1).tolist() == [1, 1, 1, 0, 0] and edges.sum(0).tolist() == [1, 1, 1]


@pytest.mark.parametrize("strengths", [[0.1, 0.1, 0.2], [5.0, 100.0, 100.0]])
def test_a_direction_is_not_idle_if_all_are_as_faint_or_it_stands_above_its_noise(strengths):
    moves = torch.randn(500, 3, 3) * torch.tensor(strengths).diag()
    assert len(split_idle(moves, torch.eye(3))[1]) == 0


def test_restarted_units_aim_along_the_direction_in_which_a_mean_bends():
    wave, parents = torch.tensor([0.6, 0.8, 0, 0, 0, 0]), Parents(2, 1, lags=2)

    def transition(u):
        return torch.stack([(u @ wave).sin() + u[:, 3], u[:, 4].square() + u[:, 2]], dim=1)

    mechanisms = Mechanisms(2, 6, 8, 1, "sin")
    mechanisms.restart(bends(jacobians(transition, parents, torch.randn(50, 6)), 1), share=0.5)
    aimed = torch.nn.functional.normalize(mechanisms.weights[0][..., :4], dim=1).abs()
    assert_close(aimed, torch.stack([wave, torch.eye(6)[4]])[..., None].expand(-1, -1, 4))


def test_mechanisms_follow_a_turn_and_those_that_are_kept_outlive_a_restart():
    mechanisms, mask = Mechanisms(2, 3, 8, 1, "sin"), torch.ones(1, 2, 3)
    parents, turn = torch.randn(20, 3), torch.eye(3) + 0.3 * torch.randn(3, 3)
    before = mechanisms(parents, mask)
    mechanisms.follow(turn)
    mechanisms.restart(kept=torch.tensor([True, False]))
    change = (mechanisms(parents @ turn.T, mask) - before).abs().amax(0)
    assert change[0] < 1e-5 and change[1] > 0.01


def test_a_shared_mask_does_what_a_copy_for_each_row_does():
    mechanisms, parents, mask = (
        Mechanisms(2, 3, 8, 2, "sin"),
        torch.randn(5, 3),
        torch.rand(1, 2, 3),
    )
    assert_close(mechanisms(parents, mask), mechanisms(parents, mask.expand(5, -1, -1)))


def test_a_turn_that_only_relabels_the_latents_is_undone():
    turn = torch.tensor([[0, 0, -1.0], [0.5, 0, 0], [0, 1, 0]])
    ordered, likeness = events._in_order(turn, torch.tensor([4.0, 1, 1]).diag())
    assert_close(ordered, torch.tensor([0.5, 1, 1]).diag())
    assert_close(likeness, torch.ones(3))


@pytest.mark.parametrize(
    ("changed", "weak", "settled"), [(0, 0, True), (1, 1, True), (4, 0, False), (0, 4, False)]
)
def test_a_graph_has_settled_when_few_of_its_edges_are_in_doubt(changed, weak, settled):
    graph = torch.ones(100)
    log = {"graphs": [graph * (torch.arange(100) >= changed), graph], "weak edges": weak}
    assert events.settled(SimpleNamespace(log=log, config=Config())) == settled


def test_the_power_method_finds_the_leading_components_of_wide_data():
    x = torch.randn(600, 5) @ torch.randn(5, 400) + torch.randn(600, 400)
    values, vectors, _ = start.components(GaussianEmission(torch.nn.Identity()), x)
    exact, directions = torch.linalg.eigh(x.T @ x / 600)
    assert_close(values[-5:], exact[-5:], rtol=1e-4, atol=0)
    assert_close(values.sum(), exact.sum(), rtol=1e-4, atol=0)
    assert (vectors[:, -5:] * directions[:, -5:]).sum(0).abs().min() > 0.999


def test_rough_values_are_near_the_exact_ones(monkeypatch):
    mechanisms, graph = Mechanisms(2, 40, 1, 1, "sin"), torch.ones(2, 40)
    parents = torch.randn(4000, 40)
    mechanisms.out.data = torch.cat([torch.zeros(2, 1, 1), 0.5 + torch.rand(2, 40, 1)], dim=1)
    rows = parents, mechanisms(parents, graph[None]).detach() + torch.randn(4000, 2)
    rough = ranking.edge_values(mechanisms, *rows, graph)
    monkeypatch.setattr(ranking, "MANY", 40)
    ratios = rough / ranking.edge_values(mechanisms, *rows, graph)
    assert ratios.mean() == pytest.approx(1, abs=0.1) and 0 < ratios.std() < 0.25


@pytest.mark.parametrize("lags", [1, 2])
def test_rough_values_hold_for_rare_parents_of_waves(monkeypatch, lags):
    mechanisms, graph = Mechanisms(2, 20 * lags, 8, 1, "sin"), torch.ones(2, 20)
    mechanisms.out.data[:, :8], mechanisms.out.data[:, 8:] = 1, 0
    transition = Transition(mechanisms, EdgeMask(2, 20))
    parents = 10 * (torch.rand(6000, 20 * lags) < 0.01).float()
    rows = parents, transition(parents, graph[None]).detach() + 0.2 * torch.randn(6000, 2)
    rough = ranking.edge_values(transition, *rows, graph)
    monkeypatch.setattr(ranking, "MANY", 20)
    assert_close(rough, ranking.edge_values(transition, *rows, graph), rtol=0.2, atol=0.02)


def test_a_path_that_drops_many_parents_at_a_time_still_bends_at_each_true_count():
    true = torch.arange(40) < torch.tensor([[15], [26]])
    parents = torch.randn(6000, 40)
    rows = parents, (parents @ true.float().T + 0.5 * torch.randn(6000, 2)) / 5
    parts = (Transitions(*(r[part] for r in rows)) for part in (slice(5000), slice(5000, None)))
    model = SequenceVAE(4, 2, 40, False, Architecture(mechanism_width=1))
    rises = -budget.errors_by_parents(model, *parts, Search()).diff()
    assert (rises > 0.2 / 25).sum(1).tolist() == [15, 26]  # a true edge is worth 1 / 25


def test_freezing_widens_the_prior_of_a_latent_that_lost_its_parent():
    model = SequenceVAE(4, 2, 2, False, SIZES)
    data = Windows.of(torch.randn(500, 4), torch.randn(500, 2), [1] * 500, lags=0)
    model.transition.log_variance.data = torch.tensor([-20.0, 5.0])
    constraint = Constraint(model.transition.mask, 0, Config())
    events.freeze_graph(Trainer(model, data, Config(), [], constraint))
    parents, children = transitions(model, encoded(model, data, 500))
    error = (children - model.transition(parents)).square().mean(0)
    assert_close(model.transition.log_variance.data, torch.tensor([error[0].log().item(), 5.0]))


def test_padding_is_no_transition(monkeypatch):
    monkeypatch.setattr(encoding, "CHUNK_FRAMES", 10)
    model = SequenceVAE(4, 2, 1, True, SIZES)
    x, a = torch.randn(12, 4), torch.arange(12.0)[:, None]
    data = Windows.of(x, a, [5, 2, 5], lags=1)
    parents, children = transitions(model, encoded(model, data, 99))
    rows = torch.tensor([0, 1, 2, 3, 5, 7, 8, 9, 10])
    assert_close(parents, torch.cat([model.encode(x), a], dim=1)[rows])
    assert_close(children, model.encode(x)[rows + 1])


def test_the_path_shares_each_budget_in_the_best_way():
    fits = torch.randn(3, 4)
    best = [-np.inf] * 10
    for counts in product(range(4), repeat=3):
        best[sum(counts)] = max(best[sum(counts)], fits[range(3), counts].sum().item())
    assert_close(budget.best_totals(fits), torch.tensor(best))


def test_a_strict_choice_drops_edges_far_weaker_than_the_rest():
    path = torch.tensor([0, 1, 1, 1, 0.035, 0.001, -0.01]).cumsum(0)
    assert (budget.choose_budget(path), budget.choose_budget(path, strict=True)) == (4, 3)


@pytest.mark.parametrize("dependent", [True, False])
def test_the_budget_of_true_latents_is_the_true_count(dependent):
    graph = theory.Graph([[1, 0, 0], [1, 1, 0], [1, 0, 1]])
    before, after = torch.tensor(Problem(graph, noise=0.2).sample(6000).z).unbind(1)
    after = after if dependent else after.roll(1, 0)
    parts = (Transitions(before[rows], after[rows]) for rows in (slice(5000), slice(5000, None)))
    path = budget.budget_path(SequenceVAE(6, 3, 0, True, SIZES), *parts)
    assert budget.choose_budget(path) == (5 if dependent else 0)


def test_only_edges_of_the_graph_that_clearly_pay_are_kept():
    model = SequenceVAE(4, 1, 4, False, Architecture(mechanism_width=0))
    slopes, parents = torch.tensor([1, 0.25, 0.1, 1]), torch.randn(20_000, 4)
    model.transition.mechanisms.slopes.data[0, :, 0] = slopes
    model.transition.mask.freeze(torch.tensor([[1.0, 1, 1, 0]]))
    children = (parents[:, :3] @ slopes[:3] + 0.1 * torch.randn(20_000))[:, None]
    # The third halves the squared error, but that error is far below the tolerance.
    assert budget.paying_edges(model, Transitions(parents, children)).tolist() == [[1, 1, 0, 0]]
