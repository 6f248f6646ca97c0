"""A fit is a list of phases, which is called its recipe."""

from collections.abc import Callable, Sequence
from typing import Any, NamedTuple

from torch import nn

#: Something that happens once in a fit. It is given the `Trainer`.
Event = Callable[[Any], None]


class Descent(NamedTuple):
    """After ``steps`` steps, the bound on the edges has fallen to a ``share`` of the budget."""

    steps: float
    share: float = 1.0


class Phase(NamedTuple):
    """Some steps of a fit, what is trained in them, and what happens around them.

    Attributes
    ----------
    name, steps
        It begins where the phase before it stops. Even with no steps, its ``start`` happens.
    start, end
        The events before its first step, and after its last.
    descent
        If given, masks are drawn, and the bound on their edges falls in this way.
    mechanisms
        If given, the module that the model's transition holds in this phase.
    learn_basis
        Whether the model's basis is among the weights that are trained.
    skip
        If given, it is asked as the phase comes up, and may have all of the phase left out.
    """

    name: str
    steps: range
    start: Sequence[Event] = ()
    end: Sequence[Event] = ()
    descent: Descent | None = None
    mechanisms: nn.Module | None = None
    learn_basis: bool = False
    skip: Callable[[Any], bool] | None = None
