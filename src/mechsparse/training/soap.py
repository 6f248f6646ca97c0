"""SOAP (Vyas et al., 2024): Adam, in the eigenbases of each weight matrix's gradients."""

from collections.abc import Iterable, Iterator
from typing import Any

import torch
from torch import Tensor

MOMENTUM, MEMORY = 0.95, 0.99
OBSERVE_EVERY, REFRESH_EVERY = 2, 20
LARGEST_SIDE, LARGEST_IN_STACK = 512, 96  # a longer side keeps its axes, to save time


class Soap(torch.optim.Optimizer):
    """Optimise matrices, or stacks of them.

    For a gradient ``G``, keep running means of ``G @ G.T`` and ``G.T @ G``, with eigenvectors
    ``U`` and ``V``. Adam runs on ``U.T @ G @ V``, and its step is turned back.

    Call `adapt` after each `step`. A step is always the same operations, as a CUDA graph needs.
    """

    def __init__(self, params: Iterable[Any], lr: float) -> None:
        super().__init__(params, {"lr": lr})

    @torch.no_grad()
    def step(self) -> None:  # type: ignore[override]
        """Update every parameter that has a gradient. Its first gradient only sets the bases."""
        for weight, grad, state, lr in self._matrices():
            if state:
                turned = _turn(grad, state)
                state["mean"].lerp_(turned, 1 - MOMENTUM)
                state["square"].lerp_(turned * turned, 1 - MEMORY)
                step = _turn_back(state["mean"] / state["square"].sqrt().add_(1e-8), state)
                weight.addcmul_(step, lr * state["unbias"], value=-1)

    @torch.no_grad()
    def adapt(self) -> None:
        """Count the step. Now and then, observe its gradient, and refresh the bases."""
        for _, grad, state, _ in self._matrices():
            if not state:
                _start(grad, state)
            elif state["t"] % OBSERVE_EVERY == 0:
                for side, g in _sides(grad):
                    state[f"{side}_gram"].lerp_(g @ g.mT, 1 - MEMORY**OBSERVE_EVERY)
                if state["t"] % REFRESH_EVERY == 0:
                    _refresh(state)
            t = state["t"] = state["t"] + 1
            state["unbias"].fill_((1 - MEMORY**t) ** 0.5 / (1 - MOMENTUM**t))

    def _matrices(self) -> Iterator[tuple[Tensor, Tensor, dict[str, Any], Any]]:
        for group in self.param_groups:
            for weight in group["params"]:
                if weight.grad is not None:
                    last = -1 if weight.ndim > 3 else 1  # a convolution's kernel is one matrix
                    matrix, grad = weight.flatten(1, last), weight.grad.flatten(1, last)
                    yield matrix, grad, self.state[weight], group["lr"]


def _start(grad: Tensor, state: dict[str, Any]) -> None:
    state.update(t=0, mean=torch.zeros_like(grad), square=torch.zeros_like(grad))
    state["unbias"] = grad.new_ones(())
    for side, g in _sides(grad):
        state[f"{side}_gram"] = g @ g.mT
        state[side] = torch.linalg.eigh((g @ g.mT).double())[1].flip(-1).to(g).contiguous()


def _refresh(state: dict[str, Any]) -> None:
    """One step of the power method on each side, with the largest values first."""
    mean = _turn_back(state["mean"], state)
    for side, _ in _sides(mean):
        product = state[f"{side}_gram"] @ state[side]
        order = (product * state[side]).sum(-2, keepdim=True).argsort(descending=True)
        state[side].copy_(torch.linalg.qr(product.take_along_dim(order, -1)).Q)
        order, axis = (order.mT, -2) if side == "left" else (order, -1)
        state["square"].copy_(state["square"].take_along_dim(order, axis))
    state["mean"].copy_(_turn(mean, state))


def _sides(grad: Tensor) -> list[tuple[str, Tensor]]:
    both = [("left", grad), ("right", grad.mT)]
    largest = LARGEST_SIDE if grad.ndim == 2 else LARGEST_IN_STACK
    return [(side, g) for side, g in both if 1 < g.shape[-2] <= largest]


def _turn(matrix: Tensor, state: dict[str, Any]) -> Tensor:
    matrix = state["left"].mT @ matrix if "left" in state else matrix
    return matrix @ state["right"] if "right" in state else matrix


def _turn_back(matrix: Tensor, state: dict[str, Any]) -> Tensor:
    matrix = state["left"] @ matrix if "left" in state else matrix
    return matrix @ state["right"].mT if "right" in state else matrix
