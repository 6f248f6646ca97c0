"""The parts of training around the step: windows, the schedule, the search and the budget."""

from itertools import product

import numpy as np
import pytest
import torch
from hypothesis import assume, given, settings
from hypothesis import strategies as st
from torch.testing import assert_close

from mechsparse import metrics, theory
from mechsparse.data import Problem, graphs
from mechsparse.model import Architecture, SequenceVAE
from mechsparse.training import PRESETS, Config, Windows, budget, sparsest_basis, stages
from mechsparse.training.idle import sparsest_driven_basis, split_idle
from mechsparse.training.regression import Transitions
from mechsparse.training.schedule import Schedule
from mechsparse.training.sensitivities import categories, effects, jacobians
from mechsparse.training.sparsity import LEVEL, edge_energy, level_effects

quick = settings(derandomize=True, deadline=None, max_examples=60)
SIZES = Architecture(width=4, depth=1, mechanism_width=16, dense_width=8)


@pytest.fixture(autouse=True)
def seed():
    with torch.random.fork_rng():
        torch.manual_seed(0)
        yield


def numbered(lengths, lags):
    """Windows whose frames hold their own row and run."""
    run = torch.arange(len(lengths)).repeat_interleave(torch.tensor(lengths))
    x = torch.stack([torch.arange(len(run)), run], dim=1)
    return Windows.of(x, x[:, :1], lengths, lags)


@quick
@given(st.lists(st.integers(1, 20), min_size=1, max_size=8), st.integers(1, 3))
def test_windows_hold_every_transition_and_span_no_two_runs(lengths, lags):
    assume(max(lengths) > lags)
    data = numbered(lengths, lags)
    x, a = data.take(data.starts)
    assert (x[..., 0].diff() == 1).all() and (x[..., 1].diff() == 0).all()
    assert torch.equal(a[..., 0], x[:, :-1, 0])
    assert len(x[:, lags:, 0].unique()) == sum(max(n - lags, 0) for n in lengths)


@pytest.mark.parametrize(("lengths", "lags"), [([2000], 1), ([2] * 500, 1), ([1] * 300, 0)])
def test_held_out_windows_share_no_frame_with_training(lengths, lags):
    data = numbered(lengths, lags)
    training, held_out = (set(p.take(p.starts).x[..., 0].flatten().tolist()) for p in data.split())
    assert not training & held_out
    assert len(held_out) >= 0.1 * len(data.x) and len(training) > 0.8 * len(data.x)


@quick
@given(st.integers(1, 300), st.sampled_from(list(PRESETS)))
def test_descents_follow_the_hand_over_and_each_other(steps, preset):
    schedule = Schedule(Config(**{**vars(PRESETS[preset]), "steps": steps}))
    drawn = [step for descent in schedule.descents for step in descent.steps]
    assert all(descent.steps for descent in schedule.descents) and drawn == sorted(set(drawn))
    assert schedule.hand_over <= drawn[0] and drawn[-1] < steps


def test_jacobians_come_a_lag_at_a_time():
    model = SequenceVAE(5, 3, 2, True, SIZES, lags=2)
    parents = torch.randn(4, 10)
    whole = torch.autograd.functional.jacobian(lambda row: model.predict(row[None])[0], parents[1])
    assert_close(jacobians(model, parents)[2:4], torch.stack([whole[:, :3], whole[:, 5:8]]))


def test_only_exhaustive_rivals_are_categories():
    level = torch.arange(60)
    three, two = torch.eye(3)[level % 3], torch.eye(2)[level // 30]
    number, switch = torch.randn(60, 1), (level[:, None] % 2).float()
    actions = torch.cat([number, switch, three, two, three[:, :2]], dim=1)
    assert categories(3 * actions - 1) == [slice(2, 5), slice(5, 7)]


def test_a_category_that_does_nothing_gets_no_edge_wherever_it_stands():
    model = SequenceVAE(4, 2, 3, False, SIZES)
    shifts = torch.tensor([[2.0, 0, 0], [0, 0, -1]])
    model.predict = lambda a: a @ shifts.T + 9 * (a.sum(1, keepdim=True) - 1)  # wild off the data
    a, groups = torch.eye(3)[torch.arange(30) % 3], [slice(0, 3)]
    energy = edge_energy(torch.eye(2), torch.zeros(30, 2, 0), effects(model, a, groups), groups)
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


def test_levelling_shrinks_strong_effects_and_keeps_faint_ones_and_zeros():
    sizes = torch.tensor([[100.0, 0.0], [0.1, 0.0], [0.0, 1000.0]])
    turn, noise = torch.linalg.qr(torch.randn(3, 3)).Q.double(), 0.25 * torch.eye(3).double()
    moves = (torch.randn(5000, 3, 2) * sizes).double()
    levelled = turn.T @ level_effects(turn @ moves, noise)
    expected = sizes.clamp(max=0.5 * LEVEL).double()
    assert_close(levelled.square().mean(0).sqrt(), expected, rtol=0.05, atol=1e-6)


def test_freezing_widens_the_prior_of_a_latent_that_lost_its_parent():
    model = SequenceVAE(4, 2, 2, False, SIZES)
    data = Windows.of(torch.randn(500, 4), torch.randn(500, 2), [1] * 500, lags=0)
    model.log_z_variance.data = torch.tensor([-20.0, 5.0])
    stages.freeze_graph(model, data, budget=0)
    parents, children = stages.transitions(model, data.head(500))
    error = (children - model.predict(parents)).square().mean(0)
    assert_close(model.log_z_variance.data, torch.tensor([error[0].log().item(), 5.0]))


def test_the_path_shares_each_budget_in_the_best_way():
    fits = torch.randn(3, 4)
    best = [-np.inf] * 10
    for counts in product(range(4), repeat=3):
        best[sum(counts)] = max(best[sum(counts)], fits[range(3), counts].sum().item())
    assert_close(budget.best_totals(fits), torch.tensor(best))


def test_a_strict_choice_drops_edges_far_weaker_than_the_rest():
    path = torch.tensor([0, 1, 1, 1, 0.1, 0.001, -0.01]).cumsum(0)
    assert (budget.choose_budget(path), budget.choose_budget(path, strict=True)) == (4, 3)


@pytest.mark.parametrize("dependent", [True, False])
def test_the_budget_of_true_latents_is_the_true_count(dependent):
    graph = theory.Graph([[1, 0, 0], [1, 1, 0], [1, 0, 1]])
    before, after = torch.tensor(Problem(graph, noise=0.2).sample(6000).z).unbind(1)
    after = after if dependent else after.roll(1, 0)
    parts = (Transitions(before[rows], after[rows]) for rows in (slice(5000), slice(5000, None)))
    path = budget.budget_path(SequenceVAE(6, 3, 0, True, SIZES), *parts)
    assert budget.choose_budget(path) == (5 if dependent else 0)
