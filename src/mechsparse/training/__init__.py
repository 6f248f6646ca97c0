"""The poster's algorithm, its constraint, and the loop that runs it through a list of phases."""

from mechsparse.training.config import PRESETS, Config, Search
from mechsparse.training.constraint import Constraint, Multiplier, scheduled_budget
from mechsparse.training.loop import Trainer
from mechsparse.training.optimiser import Optimiser
from mechsparse.training.phases import Descent, Phase
from mechsparse.training.windows import Batch, Windows

__all__ = [
    "PRESETS",
    "Batch",
    "Config",
    "Constraint",
    "Descent",
    "Multiplier",
    "Optimiser",
    "Phase",
    "Search",
    "Trainer",
    "Windows",
    "scheduled_budget",
]
