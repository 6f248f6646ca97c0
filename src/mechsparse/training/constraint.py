"""The bound on the number of edges: its schedule and its multiplier."""

import math
from typing import Any

import torch
from jaxtyping import Float
from torch import Tensor, nn

from mechsparse.model import EdgeMask
from mechsparse.training.config import Config
from mechsparse.training.optimiser import Optimiser
from mechsparse.training.phases import Descent


def scheduled_budget(progress: float, start: float, budget: float) -> float:
    """The bound falls linearly from ``start`` to ``budget`` as ``progress`` goes from 0 to 1."""
    return start + (budget - start) * min(max(progress, 0.0), 1.0)


class Multiplier(nn.Module):
    """The Lagrange multiplier of a constraint ``excess <= 0``, learned by gradient ascent.

    With ``restarts``, it returns to zero as soon as the constraint holds. Otherwise it has to
    come down as slowly as it went up, and meanwhile goes on removing edges.
    """

    value: Tensor

    def __init__(self, learning_rate: float, restarts: bool = True) -> None:
        super().__init__()
        self.learning_rate, self.restarts = learning_rate, restarts
        self.register_buffer("value", torch.zeros(()))

    def forward(self, excess: Float[Tensor, ""]) -> Float[Tensor, ""]:
        """The term that the Lagrangian adds to the loss."""
        return self.value * excess

    @torch.no_grad()
    def ascend(self, excess: Float[Tensor, ""]) -> None:
        """Take one step up the Lagrangian, whose gradient in the multiplier is ``excess``."""
        self.value.add_(excess, alpha=self.learning_rate).clamp_(min=0)
        if self.restarts:
            self.value.mul_(excess > 0)


class Constraint:
    """At most ``budget`` edges in a mask: the multiplier, and the optimiser of the logits."""

    def __init__(self, mask: EdgeMask, budget: int, config: Config) -> None:
        self.mask, self.budget, self.config = mask, budget, config
        self.optimiser = Optimiser([mask.logits], config.mask_learning_rate, "adam")
        learned = config.penalty is None  # a penalty is a multiplier that never moves
        self.multiplier = Multiplier(
            config.dual_learning_rate * learned, config.dual_restarts and learned
        ).to(mask.logits.device)
        self.start = math.nan  # the expected edges as a descent began
        self.bound = mask.logits.new_full((), math.nan)

    def tighten(self, descent: Descent, step: int) -> None:
        """Draw masks, under the bound for this step of a descent. It starts at their own count."""
        if step == 0:
            self.optimiser.forget()  # or an earlier descent sets the pace, and true edges are lost
            self.multiplier.value.fill_(self.config.penalty or 0)
            self.start = self.mask.logits.sigmoid().sum().item()
        target = descent.share * self.budget + self.config.slack
        progress = step / max(descent.steps, 1)
        self.bound.fill_(scheduled_budget(progress, max(self.start, target), target))
        self.mask.release()

    def state_dict(self) -> list[Any]:
        """All that changes in a fit, but for the mask, which is the model's."""
        return [self.budget, self.start, self.multiplier.value, self.optimiser.state_dict()]

    def load_state_dict(self, state: list[Any]) -> None:
        """The inverse of `state_dict`."""
        self.budget, self.start, value, optimiser = state
        self.multiplier.value.copy_(value)
        self.optimiser.load_state_dict(optimiser)
