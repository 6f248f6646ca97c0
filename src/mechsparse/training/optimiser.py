"""Which optimiser moves which parameter."""

from collections.abc import Iterable
from typing import Any

import torch
from torch import Tensor, nn

from mechsparse.training.soap import Soap


class Optimiser:
    """Adam for all weights; or, with ``kind="soap"``, SOAP for matrices and Adam for the rest."""

    def __init__(self, weights: Iterable[nn.Parameter], peak_rate: float, kind: str) -> None:
        self.peak_rate, self.kind = peak_rate, kind
        betas = (0.9, 0.99 if kind == "soap" else 0.999)
        self.soap = Soap([{"params": []}], 0.0)
        self.adam = torch.optim.Adam([{"params": []}], betas=betas, fused=True)
        self.follow(weights)

    def follow(self, weights: Iterable[nn.Parameter]) -> None:
        """Move these weights from now on. What is known of any others is forgotten."""
        self.weights = list(weights)
        for optimiser in (self.soap, self.adam):
            own = [weight for weight in self.weights if self._choose(weight) is optimiser]
            optimiser.param_groups[0]["params"] = own
            for dead in optimiser.state.keys() - set(own):
                del optimiser.state[dead]

    def forget(self) -> None:
        """Forget all earlier gradients."""
        self.soap.state.clear()
        self.adam.state.clear()

    def step(self, rate: float | Tensor) -> None:
        """Take a step, at this fraction of the peak rate. Then call `adapt`."""
        for optimiser in (self.soap, self.adam):
            optimiser.param_groups[0]["lr"] = rate * self.peak_rate
            optimiser.step()

    def adapt(self) -> None:
        """Do what differs from one step to the next; see `Soap`."""
        self.soap.adapt()

    def state_dict(self) -> list[dict[str, Any]]:
        """What is remembered of each weight."""
        return [self.soap.state_dict(), self.adam.state_dict()]

    def load_state_dict(self, states: list[dict[str, Any]]) -> None:
        """The inverse of `state_dict`."""
        self.soap.load_state_dict(states[0])
        self.adam.load_state_dict(states[1])

    def _choose(self, weight: nn.Parameter) -> torch.optim.Optimizer:
        matrix = weight.ndim > 3 or (weight.ndim > 1 and weight.shape[-2] > 1)
        return self.soap if matrix and self.kind == "soap" else self.adam
