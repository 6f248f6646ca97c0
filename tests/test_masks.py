"""Gumbel-sigmoid draws, the edge mask, and what a mask lets a mechanism see."""

import pytest
import torch
from torch.testing import assert_close

from mechsparse.model import Architecture, EdgeMask, Mechanisms, SequenceVAE, gumbel_sigmoid

GRAPH = torch.tensor([[1.0, 0, 0], [1, 0, 1], [1, 0, 0]])  # square, and unlike its transpose
LOGITS = torch.tensor([-3.0, -0.5, 0.0, 1.0, 4.0])


@pytest.fixture(autouse=True)
def seeded():
    with torch.random.fork_rng([]):
        torch.manual_seed(0)
        yield


def influence(function, inputs):
    """Entry (i, j) is 1 if any bit of output i changes when input j does."""
    columns = []
    for j in range(inputs.shape[1]):
        changed = inputs.clone()
        changed[:, j] = 100 * torch.randn(len(inputs))
        columns.append((function(changed) != function(inputs)).any(0))
    return torch.stack(columns, dim=1).float()


def draws_and_gradients(n, temperature, straight_through, loss=lambda s: s):
    logits = LOGITS.repeat(n, 1).requires_grad_()
    torch.manual_seed(1)
    draws = gumbel_sigmoid(logits, temperature, straight_through)
    return draws.detach(), torch.autograd.grad(loss(draws).sum(), logits)[0]


@pytest.mark.parametrize("activation", ["sin", "silu", "leaky_relu"])
@pytest.mark.parametrize("depth", [1, 3])
def test_a_masked_out_parent_has_no_effect_at_all(activation, depth):
    mechanisms = Mechanisms(3, 3, 6, depth, activation)
    assert_close(influence(lambda u: mechanisms(u, GRAPH[None]), torch.randn(20, 3)), GRAPH)


def test_each_sample_can_have_a_mask_of_its_own():
    mechanisms, parents = Mechanisms(3, 4, 6, 1, "silu"), torch.randn(5, 4)
    masks = torch.randint(2, (5, 3, 4)).float()
    one_by_one = [mechanisms(u[None], m[None]) for u, m in zip(parents, masks, strict=True)]
    assert_close(mechanisms(parents, masks), torch.cat(one_by_one))


@pytest.mark.parametrize("g_a", [torch.zeros(3, 0), torch.tensor([[0.0, 1], [0, 0], [1, 1]])])
def test_the_model_reads_its_graph_as_children_by_latents_then_actions(g_a):
    model = SequenceVAE(4, 3, g_a.shape[1], True, Architecture(width=4, mechanism_width=6))
    adjacency = torch.cat([GRAPH, g_a], dim=1)
    model.transition.mask.freeze(adjacency)

    def predict(u):
        z = torch.stack([u[:, :3], torch.randn(len(u), 3)], dim=1)  # frame 2 must not matter
        return model.transition(model.parents(z, u[:, None, 3:]))

    assert_close(influence(predict, torch.randn(20, adjacency.shape[1])), adjacency)


@pytest.mark.parametrize("temperature", [0.1, 1.0, 3.0])
@pytest.mark.parametrize("straight_through", [False, True])
def test_a_draw_exceeds_one_half_with_the_edges_probability(temperature, straight_through):
    draws = gumbel_sigmoid(LOGITS.expand(50_000, -1), temperature, straight_through)
    assert_close((draws > 0.5).float().mean(0), LOGITS.sigmoid(), atol=0.01, rtol=0)


@pytest.mark.parametrize("temperature", [0.3, 2.0])
def test_soft_draws_follow_the_relaxed_bernoulli_law(temperature):
    law = torch.distributions.RelaxedBernoulli(torch.tensor(temperature), logits=LOGITS)
    ours, theirs = gumbel_sigmoid(LOGITS.expand(40_000, -1), temperature), law.sample((40_000,))
    for level in (0.05, 0.3, 0.7, 0.95):
        assert_close(*((s < level).float().mean(0) for s in (ours, theirs)), atol=0.015, rtol=0)


def test_straight_through_has_the_rounded_value_and_the_soft_gradient():
    soft, soft_gradient = draws_and_gradients(1000, 0.7, False)
    hard, hard_gradient = draws_and_gradients(1000, 0.7, True)
    assert torch.equal(hard, (soft > 0.5).float())
    assert_close(soft_gradient, soft * (1 - soft) / 0.7)
    assert_close(hard_gradient, soft_gradient)


@pytest.mark.parametrize(("straight_through", "slope"), [(False, 1.0), (True, 1.5)])
def test_cold_gradients_reach_their_known_limits(straight_through, slope):
    # For the loss s^3, soft draws give L(1) - L(0), and hard ones give (L'(0) + L'(1)) / 2.
    gradients = draws_and_gradients(200_000, 0.05, straight_through, lambda s: s**3)[1]
    p = LOGITS.sigmoid()
    assert_close(gradients.mean(0), slope * p * (1 - p), atol=0.004, rtol=0.06)


def test_extreme_logits_and_extreme_noise_stay_finite(monkeypatch):
    monkeypatch.setattr(torch, "rand_like", torch.zeros_like)  # rand can return exactly 0
    logits = torch.tensor([-1e4, 0.0, 1e4], requires_grad=True)
    draws = gumbel_sigmoid(logits, 0.01)
    assert draws.tolist() == [0, 0, 1]
    assert torch.autograd.grad(draws.sum(), logits)[0].isfinite().all()


def test_a_mask_is_full_then_random_then_fixed():
    mask = EdgeMask(3, 3)
    assert torch.equal(mask(4), torch.ones(1, 3, 3))
    mask.release()
    assert not torch.equal(mask(4), mask(4))
    assert_close(mask.probabilities(), mask.logits.sigmoid())
    assert mask(4).requires_grad and mask.probabilities().requires_grad
    mask.freeze(GRAPH)
    assert torch.equal(mask(4), GRAPH[None]) and torch.equal(mask.probabilities(), GRAPH)


@pytest.mark.parametrize("per_sample", [False, True])
def test_draws_follow_the_logits_and_are_shared_only_if_asked(per_sample):
    mask = EdgeMask(3, 3, straight_through=True, per_sample=per_sample)
    mask.logits.data = 4 * GRAPH - 2
    mask.release()
    assert mask(7).shape == (7 if per_sample else 1, 3, 3)
    draws = mask(1000) if per_sample else torch.cat([mask(7) for _ in range(1000)])
    assert draws.unique().tolist() == [0, 1]
    assert_close(draws.mean(0), mask.probabilities(), atol=0.05, rtol=0)
