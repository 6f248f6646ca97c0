"""``MechanismSparsity``: observations in, latents and a graph out."""

import warnings
from dataclasses import replace
from pathlib import Path
from typing import Any, Literal, Self

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike
from sklearn.base import BaseEstimator, TransformerMixin
from sklearn.utils import Tags
from sklearn.utils.metadata_routing import UNUSED
from sklearn.utils.validation import check_is_fitted
from torch import nn

from mechsparse import storage
from mechsparse.estimator import answers, fitting, inference, modules, saving, scoring
from mechsparse.estimator.checkpoint import Checkpoint
from mechsparse.estimator.overfitting import OVERFITTING_LIMIT
from mechsparse.inputs import Frames, Layout, Scaler, as_latents
from mechsparse.inputs.checks import MOST_COLUMNS, MOST_PIXELS
from mechsparse.inputs.frames import depth, is_episodes
from mechsparse.inputs.names import latent_names
from mechsparse.inputs.plans import as_plan
from mechsparse.model import Emission, SequenceVAE
from mechsparse.runtime import pick_device
from mechsparse.theory import Graph
from mechsparse.training import PRESETS, Config


class MechanismSparsity(TransformerMixin, BaseEstimator):
    """Learn latent factors, and the sparse graph by which their past and actions drive them.

    Parameters
    ----------
    n_latents
        The number of latents. ``"auto"`` counts them in a short trial fit with too many.
    max_edges
        The most edges that ``g_z`` and ``g_a`` may have together. ``"auto"`` chooses the number
        from held-out data. None means no sparsity: no masks and no basis search.
    lags
        How many past frames, with their actions, the mechanisms read. An edge covers every lag.
    encoder, decoder
        Torch modules from ``(n, d_x)`` to ``(n, n_latents)`` and back, in place of the MLPs.
        Copies of them are trained. They see every column, centred, and all on one scale.
    transition
        A torch module in place of the mechanisms; see `mechsparse.model.Transition`. It reads the
        latents and the standardised actions that vary. A copy of it is trained.
    likelihood
        The law of the observations' noise. ``"student"`` has heavy tails and a scale for each
        column. ``"counts"`` is a negative binomial, given each row's total. ``"gaussian"`` is the
        poster's, with one variance. ``"auto"`` takes ``"counts"`` for raw counts and otherwise
        ``"student"``; under the presets ``"poster"`` and ``"authors"``, and with your own encoder
        or decoder, it takes ``"gaussian"``. An `Emission` replaces the decoder and its noise. Like
        a decoder, it is copied, and sees every column centred and on one scale.
    checkpoint
        A folder in which progress is stored now and then. The same call resumes from it, and
        ends where an unbroken fit would. It is removed when the fit ends.
    config
        ``"default"``; ``"poster"``, for masks and the constraint without the basis search;
        ``"authors"``, for their sizes and schedule too; or a `Config`.
    steps
        The number of gradient steps, if not the configuration's. By default a fit ends sooner if
        its graph settles or its data are few; a number given here is kept.
    device
        ``"auto"`` takes a CUDA GPU, if there is one, for images and other data with 500 columns or
        more. Otherwise it takes the CPU.
    random_state
        The seed. The same seed gives the same result on the same CPU.
    progress
        Whether to show a progress bar.

    Attributes
    ----------
    graph_ : Graph
        The learned graph. Without sparsity, it has every possible edge.
    separated_ : ndarray of bool
        For each latent, whether these data single it out: its row of ``leeway_`` stays below
        `MOST_LEEWAY`. The others may be blends of several factors.
    leeway_ : pandas.DataFrame
        Entry ``(i, j)`` is how much of latent ``j`` could be added to latent ``i``, in standard
        deviations, before the fit is clearly worse. It is at most 1.
    loadings_ : pandas.DataFrame
        Latents by observed columns: the standard deviations by which a column moves, on average,
        when that latent alone rises by one of its own.
    edges_ : pandas.DataFrame
        For each possible edge: ``parent``, its ``kind``, ``child``, ``edge`` (1 or 0) and
        ``strength``. That is the nats a transition that the edge is worth: what is lost if it is
        cut or, for an absent one, gained if it is added. Nothing else is fitted again.
    n_latents_ : int
        The number of latents, as given or counted.
    likelihood_ : str
        ``"student"``, ``"counts"``, ``"gaussian"``, or ``"own"`` for an `Emission`.
    device_ : str or None
        Where it was trained: ``"cpu"`` or ``"cuda"``. None for a model saved before format 4.
    max_edges_ : int or None
        The budget that was used. ``"auto"`` later drops any weak edges within it.
    budget_path_ : pandas.DataFrame
        For each number of ``edges`` that ``"auto"`` tried, the ``held_out`` fit, in nats a
        transition. Empty if the budget was given.
    history_ : pandas.DataFrame
        By step: the ELBO of a training window (in standardised units) and its terms, the
        expected number of edges, its bound and the multiplier. Now and then, and at the end,
        also ``training_elbo`` and ``held_out_elbo``, which are measured alike.
    edge_history_ : ndarray of shape (steps, d_z, d_z + d_a)
        The probability of each edge of ``[g_z g_a]``, at the steps of ``history_``. Each basis
        search renumbers the latents.
    overfitting_ : float
        The nats a frame by which the last held-out ELBO is below the training one, beyond what
        chance explains. Above `OVERFITTING_LIMIT`, `fit` warns. NaN if it is unknown.
    feature_names_, action_names_, key_names_ : list of str
        The observed columns; the columns of ``g_a``, where a category is ``"column=value"``; and
        the episode and time columns. Arrays get the names ``x0, x1, ...`` and ``a0, a1, ...``.
    kept_features_, kept_actions_ : ndarray of bool
        Which of those columns reach the model. Constant ones and controls do not: they get no edge.
    n_transitions_ : int
        The number of transitions, or independent rows, in the data.
    model_ : SequenceVAE
        The trained networks, which work on the kept columns in standardised units.
    config_ : Config
        The configuration that was used, with the steps and the widths that these data got.
    """

    model_: SequenceVAE
    config_: Config
    likelihood_: str
    device_: str | None
    layout_: Layout
    x_scaler_: Scaler
    a_scaler_: Scaler
    history_: pd.DataFrame
    edge_history_: np.ndarray
    budget_path_: pd.DataFrame
    max_edges_: int | None
    n_transitions_: int | None
    overfitting_: float
    own_modules_: list[str]
    measured_: dict[str, np.ndarray]
    separated_: np.ndarray
    leeway_: pd.DataFrame
    loadings_: pd.DataFrame
    edges_: pd.DataFrame

    # What scikit-learn's metadata routing hands on unasked. It would take `x` for metadata.
    __metadata_request__fit = {"x": UNUSED} | dict.fromkeys(
        ["actions", "episode", "time", "ignore", "categorical", "control"], True
    )
    __metadata_request__score = {"x": UNUSED, "actions": True}
    __metadata_request__transform = {"x": UNUSED}
    __metadata_request__inverse_transform = {"z": UNUSED}

    def __init__(
        self,
        n_latents: int | Literal["auto"] = "auto",
        max_edges: int | Literal["auto"] | None = "auto",
        *,
        lags: int = 1,
        encoder: nn.Module | None = None,
        decoder: nn.Module | None = None,
        transition: nn.Module | None = None,
        likelihood: Literal["auto", "gaussian", "student", "counts"] | Emission = "auto",
        checkpoint: str | Path | Checkpoint | None = None,
        config: str | Config = "default",
        steps: int | None = None,
        device: str = "auto",
        random_state: int | None = None,
        progress: bool = True,
    ) -> None:
        self.n_latents = n_latents
        self.max_edges = max_edges
        self.lags = lags
        self.encoder = encoder
        self.decoder = decoder
        self.transition = transition
        self.likelihood = likelihood
        self.checkpoint = checkpoint
        self.config = config
        self.steps = steps
        self.device = device
        self.random_state = random_state
        self.progress = progress

    def fit(
        self,
        x: Any,
        y: Any = None,
        *,
        actions: Any = None,
        episode: str | None = None,
        time: str | None = None,
        ignore: list[str] | None = None,
        categorical: list[str] | None = None,
        control: dict[str, Any] | None = None,
    ) -> Self:
        """Learn from observations, in any units. Cells that are NaN or masked are missing.

        Parameters
        ----------
        x
            Sequences ``(n, T, d_x)`` with ``T >= 2``; a list of episodes ``(T_i, d_x)``;
            independent rows ``(n, d_x)``; or a DataFrame with a row for each frame. Episodes and
            actions may be DataFrames too. All names are kept, and later input is matched by them.
            Arrays and columns may be sparse. An AnnData counts as a DataFrame of its genes, from
            ``layers["counts"]`` or else ``X``, and of the columns of ``obs`` that are named below.
        y
            The targets of a later step in a pipeline, which are not used. Without ``actions``,
            anything but one value for each item of ``x`` is refused, as actions given by position.
        actions
            For sequences, ``(n, T - 1, d_a)``: ``actions[:, t]`` acts between frames ``t`` and
            ``t + 1``. For episodes, a list of ``(T_i - 1, d_a)``. For independent rows,
            ``(n, d_a)``. For a DataFrame, names of columns: a row's actions act on the next row
            of its episode or, if rows are independent, on that row.
        episode, time
            The DataFrame's columns that put its rows in order. With neither, rows are independent.
        ignore
            Its columns that are not used. All that have no other role are observations.
        categorical
            Action columns whose numbers stand for categories. Those of text, booleans or pandas
            categories need not be named. Each category gets its own column of ``g_a``.
        control
            The category of an action column that means no action, as in ``{"guide": "none"}``.
            Its column of ``g_a`` stays empty. An action that is named here is categorical.
        """
        _refuse_actions_as_targets(x, y, actions)
        config, own = self._config(), modules.given(vars(self))
        widest = MOST_PIXELS if len(own.keys() - {"transition"}) == 2 else MOST_COLUMNS
        roles = {"episode": episode, "time": time, "ignore": ignore, "categorical": categorical}
        layout, frames = Layout.discover(x, actions, widest, self.lags, control, **roles)
        if (empty := np.isnan(frames.x).all(0)).any():
            raise ValueError(f"column {layout.features[empty.argmax()]!r} is empty; leave it out")
        store = self.checkpoint
        store = store if isinstance(store, Checkpoint | None) else Checkpoint(store)
        with inference.torch_defaults():
            fitted = fitting.fit(self, config, own, frames, layout.features, store)
        self._keep(fitted | {"layout_": layout, "measured_": {}})
        self._keep({"measured_": answers.measure(self, answers.as_fitted(self, frames))})
        if store and not store.keep:
            store.remove()
        if self.overfitting_ > OVERFITTING_LIMIT:
            warnings.warn(
                f"the model overfits: its ELBO is at least {self.overfitting_:.1f} nats a frame "
                "lower on held-out data than on training data, so its latents and graph may be "
                "partly noise. Give it more data, or take fewer steps.",
                stacklevel=2,
            )
        return self

    def transform(self, x: Any) -> Any:
        """Return the posterior means of the latents: ``x``'s leading shape, then ``n_latents``.

        A DataFrame needs only the observed columns, which are matched by name; its rows keep
        their order. Episodes of unequal length give a list of arrays. A row with nothing observed
        gets NaN.
        """
        check_is_fitted(self)
        return _like(x, inference.encode(self, self.layout_.observations(x)))

    def decode(self, z: ArrayLike) -> np.ndarray:
        """Return the mean observations of latents ``(..., n_latents)``, in the user's units."""
        check_is_fitted(self)
        return inference.decode(self, as_latents(z, self.model_.d_z, "z"))

    def inverse_transform(self, z: ArrayLike) -> np.ndarray:
        """`decode`, under scikit-learn's name."""
        return self.decode(z)

    def get_feature_names_out(self, input_features: Any = None) -> np.ndarray:
        """Return the latents' names: ``z0``, ``z1`` and so on."""
        check_is_fitted(self)
        return np.array(latent_names(self.model_.d_z), object)

    def rollout(self, z0: ArrayLike, actions: Any = None, steps: int | None = None) -> np.ndarray:
        """Roll latents forward, taking the mean at each step.

        Parameters
        ----------
        z0
            The first frame, ``(..., n_latents)``. With ``lags > 1``, the first frames, oldest
            first: ``(..., lags, n_latents)``.
        actions
            ``(..., T - 1, d_a)`` in the user's units, or a DataFrame of the action columns with
            ``T - 1`` rows. As in `fit`, row ``t`` acts between frames ``t`` and ``t + 1``.
        steps
            The number of new frames, ``T - lags``. Needed only if there are no actions.

        Returns
        -------
        ndarray of shape (..., T, n_latents)
            ``z0``, followed by the new frames.
        """
        check_is_fitted(self)
        start, a, leading = as_plan(z0, actions, steps, self.model_.parents, self.layout_)
        z = inference.rollout(self, start, a)
        return z.reshape(*leading, *z.shape[1:])

    def score(self, x: Any, y: Any = None, *, actions: Any = None) -> float:
        """Return the mean of `score_samples`, in nats a row. Higher is better.

        Rows without a past are left out, so it does not depend on how the data are cut into
        sequences. Give it held-out data. The arguments are those of `fit`.
        """
        _refuse_actions_as_targets(x, y, actions)
        return float(np.nanmean(scoring.by_frame(self, self._frames(x, actions))))

    def score_samples(self, x: Any, *, actions: Any = None) -> Any:
        """Return each row's term of the ELBO, in nats, for ``x`` in its own units.

        It bounds from below the row's log-density, given its actions and the latents before it.
        The rows are laid out as by `transform`. One that is empty, or among the first ``lags`` of
        its run, gets NaN. The Monte Carlo draws are seeded, so that they repeat.
        """
        return _like(x, scoring.by_row(self, self._frames(x, actions), x))

    def elbo(self, x: Any, *, actions: Any = None) -> float:
        """Return the mean ELBO of a whole sequence or unbroken run, first frames included."""
        return scoring.by_run(self, self._frames(x, actions))

    def transitions(self, x: Any, actions: Any = None) -> tuple[np.ndarray, np.ndarray]:
        """Return the parents and the children of up to 4,096 transitions, as ``model_`` sees them.

        For each lag, oldest first, the parents hold the latents, if there is time, and then the
        kept actions in standardised units. The children are the next latents.
        """
        return inference.transitions(self, self._frames(x, actions))

    def save(self, folder: str | Path, overwrite: bool = False) -> None:
        """Write the fitted model to a new folder, as safetensors and JSON; see `load`.

        Parameters
        ----------
        folder
            It is created with its parents, and appears whole or not at all.
        overwrite
            Whether to replace a saved model that is already there.

        Raises
        ------
        FileExistsError
            If the folder holds anything else, or holds a model and ``overwrite`` is False.
        OSError
            If it cannot be written. A model that was there is then kept.
        """
        check_is_fitted(self)
        storage.write(Path(folder), *saving.pack(self), overwrite)

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.input_tags.allow_nan = tags.input_tags.sparse = tags.input_tags.three_d_array = True
        tags.transformer_tags.preserves_dtype = ["float32"]
        return tags

    def _keep(self, attributes: dict[str, Any]) -> Self:
        """Take a fit's attributes, all at once, and add those that follow from them."""
        self.__dict__.update(attributes)
        self.graph_, self.n_latents_ = Graph.from_adjacency(self.edge_history_[-1]), self.model_.d_z
        self.feature_names_, self.action_names_ = self.layout_.features, self.layout_.action_names
        self.kept_features_, self.kept_actions_ = self.x_scaler_.kept, self.a_scaler_.kept
        self.key_names_, self.n_features_in_ = self.layout_.keys, len(self.layout_.features)
        self.__dict__.pop("feature_names_in_", None)
        if self.layout_.by_name:
            self.feature_names_in_ = np.array(self.feature_names_, object)
        self.__dict__.update(answers.attributes(self))
        return self

    def _frames(self, x: Any, actions: Any) -> Frames:
        check_is_fitted(self)
        if actions is None and self.layout_.lacks_actions(x):
            # A search turns this error into a warning, scores every setting NaN, and then picks the
            # first. Make that one warning, which quotes the text below, an error again.
            warnings.filterwarnings("error", "(?s)Scoring failed.*the model needs its .* actions;")
            raise ValueError(
                f"the model needs its {len(self.action_names_)} columns of actions; in a grid "
                "search, first call sklearn.set_config(enable_metadata_routing=True)"
            )
        frames, lags = self.layout_.frames(x, actions), self.model_.parents.lags
        if frames.temporal != bool(lags):
            kind = "sequences" if lags else "independent rows"
            raise ValueError(f"the model was fitted on {kind}, so x must be {kind} too")
        if frames.n_transitions(lags) == 0:
            raise ValueError(f"x has no transition, which takes {lags + 1} unbroken frames")
        return frames

    def _config(self) -> Config:
        config = PRESETS.get(self.config) if isinstance(self.config, str) else self.config
        if not isinstance(config, Config):
            raise ValueError(
                f"config must be a Config or one of {', '.join(PRESETS)}; got {self.config!r}"
            )
        if self.steps is None:
            return config
        return replace(config, steps=self.steps, early_stopping=False)


def load(
    folder: str | Path,
    device: str = "cpu",
    *,
    encoder: nn.Module | None = None,
    decoder: nn.Module | None = None,
    transition: nn.Module | None = None,
    likelihood: Emission | None = None,
) -> MechanismSparsity:
    """Open a model that `MechanismSparsity.save` wrote, on any device. No code is run from it.

    If it was fitted with modules of your own, pass ones that are built in the same way. Copies of
    them receive the saved weights.
    """
    own = modules.given(locals())
    (arrays, facts), place = storage.read(Path(folder)), pick_device(device)
    try:
        if (needed := facts["networks"]) != list(own):
            wanted = " and ".join(f"{name}=" for name in needed) or "no module"
            raise ValueError(
                f"{folder} must be opened in Python, by load() with {wanted}, as fitted"
            )
        with inference.torch_defaults():
            params, attributes = saving.unpack(arrays, facts, own, place)
        return MechanismSparsity(**params)._keep(attributes)
    except (KeyError, TypeError, RuntimeError) as error:
        cause = "does not match the given modules" if own else "is damaged"
        raise ValueError(f"{Path(folder, storage.FACTS)} {cause}") from error


def _like(x: Any, rows: np.ndarray) -> Any:
    """Cut results that are laid end to end into the episodes of ``x``, if it has any."""
    if not is_episodes(x):
        return rows
    lengths = [len(episode) for episode in x]
    episodes = np.split(rows, np.cumsum(lengths)[:-1])
    return np.stack(episodes) if len(set(lengths)) == 1 else episodes


def _refuse_actions_as_targets(x: Any, y: Any, actions: Any) -> None:
    if y is None or actions is not None:
        return
    if depth(y) != 1 or len(y) != (x.shape[0] if hasattr(x, "shape") else len(x)):
        raise ValueError(
            "pass actions by name, as in fit(x, actions=a); without them, y can only be one "
            "target for each item of x"
        )
