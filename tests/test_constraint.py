"""The schedule, the multiplier on a problem with a known solution, and the final cut."""

import pytest
import torch
from torch.testing import assert_close

from mechsparse.model import Mechanisms
from mechsparse.search import cut_to_budget
from mechsparse.training import Multiplier, scheduled_budget

TARGET = torch.tensor([3.0, 1.0])
STRENGTHS = torch.tensor([[0.0, 1.0, 0.0], [0.0, 0.0, 0.1], [2.0, 0.5, 0.0]])


def descend_and_ascend(bound, learning_rate, restarts, steps=400, rate=0.2):
    """Minimise |w - TARGET|^2 / 2 where sum(w) <= bound. Return w and the multiplier, by step.

    At the solution w = TARGET - multiplier, and the multiplier is max(0, 2 - bound / 2).
    """
    w, multiplier, path = TARGET.clone().requires_grad_(), Multiplier(learning_rate, restarts), []
    for _ in range(steps):
        excess = w.sum() - bound
        (gradient,) = torch.autograd.grad((w - TARGET).square().sum() / 2 + multiplier(excess), w)
        multiplier.ascend(excess)
        w.data -= rate * gradient
        path.append(torch.cat([w.detach(), multiplier.value[None]]))
    return torch.stack(path)


@pytest.mark.parametrize(
    ("progress", "bound"), [(-1, 100), (0, 100), (0.25, 80), (0.5, 60), (1, 20), (7, 20)]
)
def test_the_budget_falls_linearly_and_stops_at_its_target(progress, bound):
    assert scheduled_budget(progress, 100, 20) == bound


@pytest.mark.parametrize(
    ("restarts", "values"),
    [(False, [2.0, 3.0, 2.5, 3.0, 0.0, 1.0]), (True, [2.0, 3.0, 0.0, 0.5, 0.0, 1.0])],
)
def test_steps_match_those_worked_by_hand(restarts, values):
    multiplier = Multiplier(0.5, restarts)
    for excess, value in zip([4.0, 2.0, -1.0, 1.0, -20.0, 2.0], values, strict=True):
        multiplier.ascend(torch.tensor(excess, requires_grad=True))
        assert multiplier.value.item() == value
        assert multiplier(torch.tensor(3.0)).item() == 3 * value
    assert not multiplier.value.requires_grad and not list(multiplier.parameters())


@pytest.mark.parametrize(("learning_rate", "restarts"), [(0.01, False), (0.2, False), (0.01, True)])
def test_descent_ascent_finds_the_known_solution(learning_rate, restarts):
    path = descend_and_ascend(1.0, learning_rate, restarts)
    assert_close(path[-1], torch.tensor([1.5, -0.5, 1.5]), atol=2e-3, rtol=0)


@pytest.mark.parametrize("restarts", [False, True])
def test_a_slack_constraint_costs_nothing(restarts):
    path = descend_and_ascend(5.0, 0.2, restarts, steps=20)
    assert_close(path, torch.tensor([3.0, 1.0, 0.0]).expand(20, -1))


def test_restarts_shorten_the_overshoot():
    paths = (descend_and_ascend(1.0, 0.1, restarts, 200, rate=0.02) for restarts in (False, True))
    plain, restarted = (path[:, :2].sum(1) for path in paths)
    assert plain.min() < -0.5
    assert 0.5 < restarted.min() < 1


def cut(graph, budget, units=1.0):
    """Cut a graph whose mechanisms are linear, with the known STRENGTHS."""
    generator = torch.Generator().manual_seed(0)
    parents, noise = torch.randn(2, 2000, 3, generator=generator)

    def mechanisms(u, mask):
        return units * (u @ (STRENGTHS * mask[0]).T)

    children = units * (parents @ STRENGTHS.T + 0.1 * noise)
    return cut_to_budget(mechanisms, parents, children, graph, budget)


@pytest.mark.parametrize("budget", [1, 2, 3, 4])
def test_the_cut_keeps_the_edges_that_the_fit_needs_most(budget):
    # The weakest edge goes first. Next goes 0.5, after which 2.0 is worth less than 1.0.
    kept = [(0, 1), (2, 0), (2, 1), (1, 2)][:budget]
    assert {tuple(edge) for edge in cut(torch.ones(3, 3), budget).nonzero().tolist()} == set(kept)


def test_the_cut_ignores_the_units_of_the_latents():
    assert torch.equal(
        cut(torch.ones(3, 3), 3, torch.tensor([0.01, 100, 1])), cut(torch.ones(3, 3), 3)
    )


@pytest.mark.parametrize("budget", [0, 1, 5, 9, 12])
def test_the_cut_only_removes_and_stops_at_the_budget(budget):
    with torch.random.fork_rng([]):
        torch.manual_seed(budget)
        mechanisms, data = Mechanisms(3, 4, 5, 1, "silu"), (torch.randn(50, 4), torch.randn(50, 3))
    graph = torch.ones(3, 4).triu()
    result = cut_to_budget(mechanisms, *data, graph, budget)
    assert result.sum() == min(budget, 9)
    assert (result <= graph).all()
    assert torch.equal(graph, torch.ones(3, 4).triu())
