"""SOAP against Adam, on least squares whose ill-conditioning lies along no axis."""

import pytest
import torch
from torch.testing import assert_close

from mechsparse.training import soap
from mechsparse.training.soap import Soap


@pytest.fixture(autouse=True)
def seeded():
    with torch.random.fork_rng([]):
        torch.manual_seed(0)
        yield


def rotation(d):
    return torch.linalg.qr(torch.randn(d, d, dtype=torch.float64)).Q


def stretch(d, decades):
    """A matrix whose singular values span this many decades, along random directions."""
    return (rotation(d) * torch.logspace(0, -decades, d) @ rotation(d)).float()


def error_after(optimiser_class, rate, left, right, target, steps=300):
    weight = torch.zeros_like(target)
    optimiser = optimiser_class([weight], lr=rate)
    for step in range(steps):
        optimiser.param_groups[0]["lr"] = rate * (1 - step / steps)
        weight.grad = left.T @ left @ (weight - target) @ right @ right.T
        optimiser.step()
        if optimiser_class is Soap:
            optimiser.adapt()
    return (weight - target).norm() / target.norm()


def follow(gradients):
    """Where SOAP ends, from zero, when it is fed these gradients."""
    weight = torch.zeros_like(gradients[0])
    optimiser = Soap([weight], lr=0.1)
    for weight.grad in gradients:
        optimiser.step()
        optimiser.adapt()
    return weight


@pytest.mark.parametrize("shape", [(6, 8), (3, 6, 8)])
def test_soap_beats_adam_on_an_ill_conditioned_problem(shape):
    problem = stretch(shape[-2], 2), stretch(shape[-1], 0.5), torch.randn(shape)
    best_adam = min(error_after(torch.optim.Adam, rate, *problem) for rate in (0.03, 0.1, 0.3))
    assert error_after(Soap, 0.1, *problem) < best_adam / 3


def test_steps_turn_with_the_problem():
    gradients, left, right = torch.randn(50, 4, 4, dtype=torch.float64), rotation(4), rotation(4)
    assert_close(follow(left @ gradients @ right), left @ follow(gradients) @ right)


def test_stacked_matrices_do_not_affect_each_other():
    gradients = torch.randn(50, 2, 4, 4, dtype=torch.float64)
    assert_close(follow(gradients), torch.stack([follow(g) for g in gradients.unbind(1)]))


def test_with_no_side_to_turn_it_is_adam(monkeypatch):
    monkeypatch.setattr(soap, "LARGEST_SIDE", 2)
    gradients, weight = torch.randn(50, 3, 4), torch.zeros(3, 4)
    adam = torch.optim.Adam([weight], lr=0.1, betas=(soap.MOMENTUM, soap.MEMORY))
    for weight.grad in gradients[1:]:  # SOAP's first gradient only sets its bases
        adam.step()
    assert_close(follow(gradients), weight)


def test_zero_or_missing_gradients_leave_the_weights_alone():
    assert torch.equal(follow(torch.zeros(50, 3, 4)), torch.zeros(3, 4))
    weight = torch.ones(3, 4)
    optimiser = Soap([weight], lr=0.1)
    for _ in range(2):
        optimiser.step()
        optimiser.adapt()
    assert torch.equal(weight, torch.ones(3, 4))
