"""The training loop, which serves every recipe and the baselines too."""

from collections.abc import Iterator, Sequence
from typing import Any

from torch import Tensor

from mechsparse import runtime
from mechsparse.training import algorithm
from mechsparse.training.config import Config
from mechsparse.training.constraint import Constraint
from mechsparse.training.optimiser import Optimiser
from mechsparse.training.phases import Phase
from mechsparse.training.windows import Windows


class Trainer:
    """Take a model through the phases of a recipe. Iterating over it takes the remaining steps.

    A ``constraint`` is needed if any phase has a descent. Events may look at ``held_out`` data,
    which no step does. ``log`` keeps whatever events and records note; it is in `state_dict`.
    """

    def __init__(
        self,
        model: Any,
        data: Windows,
        config: Config,
        recipe: Sequence[Phase],
        constraint: Constraint | None = None,
        loss: algorithm.Loss = algorithm.negative_elbo,
        held_out: Windows | None = None,
    ) -> None:
        self.model, self.data, self.config = model, data, config
        self.recipe, self.loss, self.held_out = recipe, loss, held_out
        self.constraint: Any = constraint
        self.optimiser = Optimiser([], config.learning_rate, config.optimiser)
        self.rate = data.x.new_zeros(())  # as a share of its peak
        self.log: dict[str, Any] = {}
        self.done = self.skipped = 0  # the steps that were taken, and those that were left out

    @property
    def position(self) -> int:
        """The step of the recipe that comes next."""
        return self.done + self.skipped

    def __iter__(self) -> Iterator[Tensor]:
        """Yield each step's terms of the loss. Between two steps, `state_dict` is whole."""
        for phase in self.recipe:
            if self.position == phase.steps.start:
                if phase.skip and phase.skip(self):
                    self.skipped += len(phase.steps)
                    continue
                self.enter(phase)
                for event in phase.start:
                    event(self)
            while self.position in phase.steps:
                terms = self.step(phase)
                self.done += 1
                if self.position == phase.steps.stop:
                    for event in phase.end:
                        event(self)
                yield terms

    def enter(self, phase: Phase) -> None:
        """Put a phase's parts in place, and give their weights to the optimiser."""
        if phase.mechanisms is not None:
            self.model.transition.mechanisms = phase.mechanisms
        self.model.basis.requires_grad_(phase.learn_basis)
        weights = self.model.named_parameters()
        self.optimiser.follow(w for name, w in weights if name != "transition.mask.logits")

    def step(self, phase: Phase) -> Tensor:
        """Move the schedules on, and take one step of the algorithm."""
        if phase.descent:
            self.constraint.tighten(phase.descent, self.position - phase.steps.start)
        self.rate.fill_(self.config.rate(self.position))
        terms = self.descend(self.constraint if phase.descent else None)
        self.optimiser.adapt()
        return terms

    def descend(self, constraint: Constraint | None) -> Tensor:
        """Draw a batch and move the weights. These are the same operations all through a phase."""
        config = self.config
        loss, terms = self.loss(self.model, self.data.sample(config.batch_frames), config)
        algorithm.step(self.model, loss, self.optimiser, self.rate, config, constraint)
        return terms

    def state_dict(self) -> dict[str, Any]:
        """All that changes in a fit, as tensors and plain values."""
        parts = {name: part.state_dict() for name, part in self._parts().items()}
        random = runtime.random_state(self.data.x.device)
        counts = {"done": self.done, "skipped": self.skipped}
        return parts | counts | {"log": self.log, "random": random}

    def load_state_dict(self, state: dict[str, Any]) -> None:
        """Go on from a `state_dict`. The trainer must have been built under the same seed."""
        self.done, self.skipped, self.log = state["done"], state["skipped"], state["log"]
        self.enter(next(phase for phase in self.recipe if self.position - 1 in phase.steps))
        for name, part in self._parts().items():
            part.load_state_dict(state[name])
        runtime.set_random_state(state["random"], self.data.x.device)

    def _parts(self) -> dict[str, Any]:
        parts = {"model": self.model, "optimiser": self.optimiser, "constraint": self.constraint}
        return {name: part for name, part in parts.items() if part is not None}
