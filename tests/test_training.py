"""The algorithm against steps worked by hand; and the windows and phases around it."""

import inspect
from copy import deepcopy
from dataclasses import replace

import pytest
import torch
from hypothesis import assume, given, settings
from hypothesis import strategies as st
from quick import SHORT
from torch.testing import assert_close

from mechsparse.estimator.recipes import recipe
from mechsparse.model import Architecture, SequenceVAE
from mechsparse.training import (
    PRESETS,
    Config,
    Constraint,
    Descent,
    Optimiser,
    Trainer,
    Windows,
    algorithm,
)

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
    x, a, seen, _ = data.take(data.starts)
    assert torch.equal(x[..., 0].diff(), seen[:, 1:].long()) and (x[..., 1].diff() == 0).all()
    assert torch.equal(a[..., 0], x[:, :-1, 0]) and seen[:, : lags + 1].all()
    children = x[:, lags:, 0][seen[:, lags:]]
    assert len(children.unique()) == sum(max(n - lags, 0) for n in lengths)


@pytest.mark.parametrize(
    ("lengths", "length"), [([1000, 1000, 1000, 2], 8), ([2] * 500 + [40], 2), ([5, 5, 3, 1], 5)]
)
def test_a_few_odd_episodes_do_not_decide_the_length_of_all_windows(lengths, length):
    assert numbered(lengths, lags=1).length == length


@pytest.mark.parametrize(("lengths", "lags"), [([2000], 1), ([2] * 500, 1), ([1] * 300, 0)])
def test_held_out_windows_share_no_frame_with_training(lengths, lags):
    data = numbered(lengths, lags)
    training, held_out = (set(p.take(p.starts).x[..., 0].flatten().tolist()) for p in data.split())
    assert not training & held_out
    assert len(held_out) >= 0.1 * len(data.x) and len(training) > 0.8 * len(data.x)


def parts(config):
    model = SequenceVAE(4, 2, 1, True, SIZES)
    data = Windows.of(torch.randn(90, 4), torch.randn(90, 1), [3] * 30, lags=1)
    return model, data, Constraint(model.transition.mask, 3, config)


@quick
@given(st.integers(1, 300), st.sampled_from(list(PRESETS)), st.booleans(), st.booleans())
def test_the_phases_share_out_every_step_and_a_sparse_fit_draws_masks(steps, preset, sparse, auto):
    config = replace(PRESETS[preset], steps=steps)
    model, _, constraint = parts(config)
    phases = recipe(model, config, constraint if sparse else None, auto)
    assert [step for phase in phases for step in phase.steps] == list(range(steps))
    assert [phase.steps.start for phase in phases[1:]] == [p.steps.stop for p in phases[:-1]]
    descents = [phase for phase in phases if phase.descent]
    assert bool(descents) == sparse and all(phase.steps for phase in descents)


def test_the_optimiser_holds_only_weights_that_are_in_use():
    config = Config(SIZES, steps=20, batch_frames=16, search=SHORT)
    model, data, constraint = parts(config)
    phases = recipe(model, config, constraint, None)
    trainer, dense = Trainer(model, data, config, phases, constraint), phases[0].mechanisms
    for _ in trainer:
        optimiser, early = trainer.optimiser, trainer.done in range(1, phases[0].steps.stop + 1)
        known = {*optimiser.weights, *optimiser.soap.state, *optimiser.adam.state}
        assert known == set(model.parameters()) - {model.transition.mask.logits}
        assert bool(known & set(dense.parameters())) == early


@pytest.mark.parametrize(("early_stopping", "descents"), [(True, 2), (False, 4)])
def test_a_settled_graph_ends_the_searches_but_not_the_last_phase(early_stopping, descents):
    config = Config(SIZES, steps=60, batch_frames=16, search=SHORT, early_stopping=early_stopping)
    model, data, constraint = parts(config)
    constraint.budget = 0  # so that every descent ends on the same graph
    trainer = Trainer(model, data, config, recipe(model, config, constraint), constraint)
    taken = len(list(trainer))
    assert len(trainer.log["graphs"]) == descents and (taken < 60) == early_stopping
    assert taken + trainer.skipped == 60 and trainer.rate == config.rate(59)


def test_a_descent_does_not_depend_on_the_gradients_of_the_one_before():
    _, _, constraint = parts(Config(SIZES))
    logits = constraint.mask.logits
    for gradient in 1000.0, -1.0:
        before = logits.detach().clone()
        constraint.tighten(Descent(10), step=0)
        logits.grad = torch.full_like(logits, gradient)
        constraint.optimiser.step(1.0)
    assert_close(logits.data, before + Config.mask_learning_rate)


def test_a_step_descends_the_lagrangian_and_then_raises_the_multiplier():
    config = Config(SIZES, correction_weight=0, dual_learning_rate=0.5, max_gradient_norm=1e9)
    model, data, constraint = parts(config)
    batch, logits = data.sample(30), model.transition.mask.logits
    logits.data.normal_()
    constraint.mask.release()
    constraint.bound, constraint.multiplier.value[...] = 1.0, 2.0
    twin, weights = deepcopy(model), [w for w in model.parameters() if w is not logits]

    torch.manual_seed(1)
    excess = twin.transition.mask.logits.sigmoid().sum() - 1
    (-twin.elbo(batch.x, batch.a).total.mean() / 2 + 2 * excess).backward()
    torch.manual_seed(1)
    loss, _ = algorithm.negative_elbo(model, batch, config)
    algorithm.step(model, loss, Optimiser(weights, 0.01, "adam"), 1.0, config, constraint)

    for new, old in zip(model.parameters(), twin.parameters(), strict=True):
        rate = config.mask_learning_rate if new is logits else 0.01
        assert_close(new, old - rate * old.grad / (old.grad.abs() + 1e-8))  # Adam's first step
    assert_close(constraint.multiplier.value, 2 + 0.5 * excess)


def test_the_algorithm_is_short_enough_to_print():
    assert len(inspect.getsource(algorithm).splitlines()) < 100
