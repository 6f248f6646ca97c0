"""The ways in which a study fits a synthetic problem."""

from dataclasses import dataclass, field, replace
from typing import TYPE_CHECKING, Any, Literal

if TYPE_CHECKING:
    from mechsparse.theory import Graph
    from mechsparse.training import Config

TRAINING_SIZE = 200_000


@dataclass(frozen=True)
class Arm:
    """How a fit differs from the default fit at the true number of edges and of latents.

    Attributes
    ----------
    preset, training, architecture, search
        A preset's name, and the fields of its `Config`, `Architecture` and `Search` to replace.
    budget
        A multiple of the true number of edges; ``"all"`` for every possible edge; ``"auto"``; or
        None for no sparsity.
    spare_latents
        Added to the true number of latents.
    samples
        The number of training sequences or rows.
    """

    preset: str = "default"
    training: dict[str, Any] = field(default_factory=dict)
    architecture: dict[str, Any] = field(default_factory=dict)
    search: dict[str, Any] = field(default_factory=dict)
    budget: float | Literal["all", "auto"] | None = 1
    spare_latents: int = 0
    samples: int = TRAINING_SIZE

    def config(self) -> "Config":
        """The preset as it stands today, with this arm's changes."""
        from mechsparse.training import PRESETS

        preset = PRESETS[self.preset]
        architecture = replace(preset.architecture, **self.architecture)
        search = replace(preset.search, **self.search)
        return replace(preset, architecture=architecture, search=search, **self.training)

    def max_edges(self, truth: "Graph") -> int | Literal["auto"] | None:
        """The estimator's ``max_edges`` on a problem with this graph."""
        if self.budget is None or self.budget == "auto":
            return self.budget
        if self.budget == "all":
            return truth.d_z * (truth.d_z * bool(truth.g_z.any()) + truth.d_a)
        return round(self.budget * truth.n_edges)


ARMS = {
    "default": Arm(),
    "poster": Arm("poster"),
    "no_sparsity": Arm(budget=None),
    "auto": Arm(budget="auto"),
    # A user's mistakes and misfortunes.
    "tight": Arm(budget=0.75),
    "loose": Arm(budget=1.5),
    "few_samples": Arm(samples=2_000),
    "few_latents": Arm(spare_latents=-2),
    "many_latents": Arm(spare_latents=2),
    # One part of the default fit removed or exchanged.
    "no_correction": Arm(training={"correction_weight": 0.0}, architecture={"corrections": 0}),
    "diagonal": Arm(architecture={"full_covariance": False}),
    "adam": Arm(training={"optimiser": "adam", "learning_rate": 0.01}),
    "no_search": Arm(training={"basis_search": False}),
    "penalty": Arm(training={"penalty": 0.1}, budget="all"),
    "no_masks": Arm(training={"masks": False}),
    "no_rival": Arm(search={"rival": False}),
    "no_idle": Arm(search={"idle_share": -1.0}),
    "no_aim": Arm(search={"aimed": 0.0}),
    # Every edge is on until the step at which the poster's method fixes its graph.
    "poster_no_masks": Arm("poster", {"masks": False, "masks_from": 0.88}),
}
