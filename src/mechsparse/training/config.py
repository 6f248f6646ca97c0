"""Everything that decides a fit, and the named choices of it."""

from dataclasses import dataclass, field
from numbers import Integral
from typing import Any

from mechsparse.model import Architecture


def _check_counts(settings: Any, *names: str) -> None:
    for name in names:
        value = getattr(settings, name)
        if isinstance(value, bool) or not isinstance(value, Integral) or value < 1:
            raise ValueError(f"{name} must be a whole number, at least 1; got {value!r}")


@dataclass(frozen=True)
class Search:
    """The constants of our additions to the poster's method, which are in `mechsparse.search`."""

    frames: int = 16_384  #: How many frames are looked at between two phases.
    refit_steps: int = 200  #: How long the mechanisms train alone after a restart.
    refit_rate: float = 0.02  #: Their peak learning rate meanwhile.
    restarts: int = 16  #: The bases that the search improves side by side.
    steps: int = 180  #: Its gradient steps.
    rate: float = 0.07  #: Its first learning rate.
    sketch: int = 32  #: The random sums that stand in for its samples.
    first_floor: float = 0.1  #: The energy below which an edge counts as absent, at its start.
    last_floor: float = 1e-3  #: The same at its end.
    ceiling: float = 30.0  #: An energy this many times the floor counts as a whole edge.
    independence: float = 30.0  #: The weight of independence, against the count of edges.
    rival: bool = True  #: Whether a second search trusts the first frame's independence.
    idle_noise: float = 2.0  #: An idle direction's squared effect is below this times its noise.
    idle_share: float = 0.05  #: It is also below this share of the mean direction's.
    aimed: float = 0.5  #: The share of a mechanism's units that restart along its bends over time.
    alike: float = 0.9  #: A turned latent this correlated with its old self keeps its mechanism.
    unsettled: float = 0.03  #: Searches go on while over this share of the edges is in doubt.
    path_steps: int = 1250  #: The steps of refitting along the whole path of budgets.
    price: float = 0.03  #: The nats by which an edge must improve a held-out transition.
    tolerance: float = 0.1  #: Errors below this share of a latent's variance count as noise.
    strictness: float = 6.0  #: A strict choice may drop edges that gain up to this many prices.
    dependence: float = 0.05  #: Above these nats a latent, the first frame counts as correlated.
    lead: float = 2.0  #: The edges that a basis must save, if it makes the first frame so.
    pilot_steps: int = 500  #: The length of the trial fit that counts the latents.

    def __post_init__(self) -> None:
        _check_counts(self, "frames", "restarts", "steps", "sketch", "path_steps", "pilot_steps")


@dataclass(frozen=True)
class Config:
    """How to build and train a model. Times are fractions of ``steps``.

    Attributes
    ----------
    architecture
        The model's parts.
    steps
        The most gradient steps.
    early_stopping
        Whether a fit may take fewer. Its searches then end once the graph has settled, and small
        data get narrower networks, and only as many steps as improve the held-out fit.
    likelihood
        What the estimator's ``likelihood="auto"`` means: ``"auto"``, to choose from the data, or
        the name of an emission.
    batch_frames
        The number of frames in a batch, however they are grouped into sequences.
    optimiser
        ``"soap"`` for the matrices, or ``"adam"`` for everything.
    learning_rate, mask_learning_rate
        The peak rates of the networks and of the edges' logits. Under SOAP, the estimator lowers
        the first for wide problems; its ``config_`` has the rate that was used.
    warmup_steps, decay
        The rate rises over the first steps, and falls linearly over the last ``decay``.
    correction_weight
        How strongly the encoder is drawn towards the corrected mean. This term is added to the
        loss, and is in no reported ELBO.
    basis_search, dense_until
        One dense transition serves until ``dense_until``, and the masked mechanisms from then on.
        With ``basis_search`` and a budget, the latents are turned at that moment to the basis in
        which the transition is sparsest.
    masks_from, budget_by, freeze_at
        When masks are first drawn; when the last descent of the bound reaches ``max_edges``; and
        when the graph is cut to the budget and fixed for good.
    second_descent_from
        If before ``freeze_at``, the bound falls twice, and every edge is offered again now. With
        ``basis_search``, the search is repeated then, on latents that the first graph has
        straightened. Without, the first descent goes well below the budget, to make them turn.
    searches
        The most times that the search and its descent then happen, evenly spaced; at least 2.
    dual_learning_rate, dual_restarts
        The multiplier's ascent; see `Multiplier`.
    penalty
        If set, a fixed price for each expected edge, in nats a transition, takes the multiplier's
        place, as in the authors' earlier paper. ``max_edges`` still bounds the returned graph.
        A price removes edges slowly, so there is then no second descent.
    masks
        If False, none are drawn: the graph is cut to the budget as soon as they would be.
    squeeze, slack
        Without a search, the first of two descents ends at this fraction of the budget. Every
        bound is ``slack`` edges higher, since no edge's probability is quite 0.
    max_gradient_norm
        Longer gradients of the networks are shortened to this.
    window, held_out
        The most transitions in a training window, and the share of windows that is held out.
    search
        See `Search`.
    """

    architecture: Architecture = field(default_factory=Architecture)
    steps: int = 1800
    batch_frames: int = 512
    optimiser: str = "soap"
    learning_rate: float = 0.011
    mask_learning_rate: float = 0.1
    warmup_steps: int = 30
    decay: float = 0.5
    correction_weight: float = 0.15
    basis_search: bool = True
    dense_until: float = 0.27
    masks_from: float = 0.29
    second_descent_from: float | None = 0.63
    budget_by: float = 0.66
    freeze_at: float = 0.68
    dual_learning_rate: float = 0.01
    dual_restarts: bool = True
    penalty: float | None = None
    masks: bool = True
    squeeze: float = 0.75
    slack: float = 0.5
    max_gradient_norm: float = 300.0
    window: int = 7
    held_out: float = 0.1
    search: Search = field(default_factory=Search)
    early_stopping: bool = True
    likelihood: str = "auto"
    searches: int = 4

    def rate(self, step: int) -> float:
        """The learning rate as a fraction of its peak: a ramp, a plateau and a linear decay."""
        rising = (step + 1) / max(self.warmup_steps, 1)
        falling = (self.steps - step) / max(self.decay * self.steps, 1)
        return min(rising, 1.0, falling)

    @classmethod
    def from_dict(cls, fields: dict[str, Any]) -> "Config":
        """The inverse of `dataclasses.asdict`."""
        parts = {"architecture": Architecture, "search": Search}
        return cls(**fields | {name: part(**fields.get(name, {})) for name, part in parts.items()})

    def __post_init__(self) -> None:
        _check_counts(self, "steps", "batch_frames", "window", "searches")
        if self.optimiser not in ("soap", "adam"):
            raise ValueError(f"optimiser must be soap or adam; got {self.optimiser!r}")
        if not (0 <= self.masks_from <= self.freeze_at <= 1):
            raise ValueError(
                "the schedule needs 0 <= masks_from <= freeze_at <= 1; "
                f"got {self.masks_from} and {self.freeze_at}"
            )
        if not 0 < self.held_out < 1:
            raise ValueError(f"held_out must lie between 0 and 1; got {self.held_out!r}")
        if self.basis_search and self.dense_until <= 0:
            raise ValueError("basis_search needs a dense transition to search: dense_until > 0")


PRESETS = {
    "default": Config(),
    # The poster's method, masks and constraint alone, on our networks.
    "poster": Config(
        steps=7000,
        batch_frames=256,
        learning_rate=7e-3,
        warmup_steps=100,
        mask_learning_rate=0.03,
        decay=0.4,
        basis_search=False,
        dense_until=0.0,
        masks_from=0.15,
        second_descent_from=0.52,
        budget_by=0.8,
        freeze_at=0.88,
        dual_learning_rate=0.03,
        early_stopping=False,
        likelihood="gaussian",
    ),
    # The authors' own sizes and schedule. A run takes days on a CPU.
    "authors": Config(
        Architecture(
            width=512,
            depth=6,
            activation="leaky_relu",
            skips=False,
            corrections=0,
            full_covariance=False,
            antithetic=False,
            mechanism_width=512,
            mechanism_depth=5,
            mechanism_activation="leaky_relu",
            learn_basis=False,
        ),
        steps=300_000,
        batch_frames=2048,  # their 1,024 pairs of frames; halve it for independent rows
        optimiser="adam",
        learning_rate=5e-4,
        mask_learning_rate=5e-4,
        warmup_steps=0,
        decay=0.0,
        correction_weight=0.0,
        basis_search=False,
        dense_until=0.0,
        masks_from=0.0,
        second_descent_from=None,
        budget_by=0.5,
        freeze_at=1.0,
        dual_learning_rate=5e-4,
        early_stopping=False,
        likelihood="gaussian",
    ),
}
