"""The numbers behind the diagnostics. All are in standardised units, and none needs the truth."""

from dataclasses import dataclass
from functools import partial
from typing import Self

import numpy as np
import torch
from jaxtyping import Float

from mechsparse.estimator import MechanismSparsity
from mechsparse.inputs import Frames
from mechsparse.theory import Span, action_effects, jacobians
from mechsparse.theory.effects import spread
from mechsparse.theory.variability import span_of
from mechsparse.training import Windows

FRAMES, PROBES = 4096, 256  # how many frames are reconstructed, and how many are differentiated
LONG_RUN = 10  # frames


@dataclass(frozen=True)
class Reconstruction:
    """How the decoder fares on a sample of frames.

    Attributes
    ----------
    errors
        Each frame less the decoding of its latents.
    variance
        The mean variance of a column.
    effects
        The variance of the observations, summed over columns, that each independent direction of
        the latents moves, in rising order. It does not depend on the basis.
    effects_by_latent
        The same for each latent.
    noise
        The variance of each column's noise, as the model has it.
    """

    errors: Float[np.ndarray, "n d_x"]
    variance: float
    effects: Float[np.ndarray, " d_z"]
    effects_by_latent: Float[np.ndarray, " d_z"]
    noise: Float[np.ndarray, " d_x"]

    @classmethod
    @torch.no_grad()
    def of(cls, model: MechanismSparsity, x: Float[np.ndarray, "frames d_x"]) -> Self:
        """Encode and decode some of the frames. Counts are compared as the encoder reads them."""
        x = some_frames(x)
        vae, z = model.model_, model.transform(x).astype(float)
        emission, given = vae.emission, model.x_scaler_.apply(x, vae.basis.device)

        def read(frames: torch.Tensor) -> np.ndarray:
            return emission.prepare(frames).cpu().double().numpy()

        def decoded(z: np.ndarray) -> np.ndarray:
            return read(vae.decode(torch.from_numpy(z).to(vae.basis)))

        filled = vae.fill(given, vae.architecture.fills)
        seen, sound = read(filled), (filled == given).cpu().numpy()
        # A missing cell or a glitch has no error, so the rest of its column is scaled up.
        errors = (seen - decoded(z)) * sound / sound.mean(0).clip(min=1e-9) ** 0.5

        probes, shifts = z[:PROBES], 0.05 * np.diag(spread(z))
        moves = [decoded(probes + s) - decoded(probes - s) for s in shifts]
        slopes = np.reshape(moves, (len(shifts), -1)) / 0.1  # for one standard deviation
        gram = slopes @ slopes.T / len(probes)
        effects = np.sort(np.linalg.eigvals(gram @ _correlation(z)).real)
        noise = np.full(errors.shape[1], (2 * emission.log_noise()).exp().item())
        if model.likelihood_ == "student":
            noise = emission.get_parameter("log_variance").exp().cpu().numpy()
        if model.likelihood_ == "counts":  # their noise is no one number
            noise = np.mean(errors**2, axis=0)
        return cls(errors, float(seen.var(axis=0).mean()), effects, gram.diagonal(), noise)

    @property
    def spare_columns(self) -> int:
        """The dimensions that are left to noise once the latents have taken theirs."""
        return self.errors.shape[1] - len(self.effects)

    @property
    def unexplained(self) -> float:
        """The share of the observations' variance that is left in the errors."""
        return float(np.mean(self.errors**2) / self.variance)

    @property
    def shared_error(self) -> float:
        """The errors' strongest common pattern, over the strongest that noise would give.

        Independent noise spreads evenly over the spare columns. In a sample, its largest
        eigenvalue is then near the edge of the Marchenko-Pastur law.
        """
        n, d_x = self.errors.shape
        by_chance = d_x / self.spare_columns * (1 + (self.spare_columns / n) ** 0.5) ** 2
        return float(np.linalg.norm(_standardised(self.errors), 2) ** 2 / n / by_chance)

    @property
    def noise_excess(self) -> float:
        """The model's noise level over the one that its errors show. The best ELBO makes it 1."""
        shown = np.mean(self.errors**2 / self.noise) * self.errors.shape[1] / self.spare_columns
        return float(max(shown, 1e-12) ** -0.5)


def some_frames(x: Float[np.ndarray, "frames d_x"]) -> Float[np.ndarray, "n d_x"]:
    """Up to `FRAMES` of the frames, at random, and the same at every call."""
    return x[np.random.default_rng(0).choice(len(x), min(len(x), FRAMES), replace=False)]


def variability(
    model: MechanismSparsity,
    parents: Float[np.ndarray, "n inputs"],
    children: Float[np.ndarray, "n d_z"],
    floor: float,
) -> dict[str, Span]:
    """The ranks of `check_variability` for the learned mechanisms, by what varies.

    A learned network is never exactly linear, so its exact ranks are full. Here a direction counts
    only if it moves the latents by ``floor`` standard deviations. The lags' responses are pooled.
    """
    vae, graph = model.model_, model.graph_
    past, lags, size = vae.parents.past, vae.parents.shape[0], spread(children)
    parents = parents.reshape(len(parents), lags, -1)

    @torch.no_grad()
    def mean(lag: int, z: np.ndarray, a: np.ndarray) -> np.ndarray:
        inputs = parents.copy()
        inputs[:, lag] = np.hstack([z[:, :past], a])
        return vae.transition(torch.from_numpy(inputs).flatten(1).to(vae.basis)).cpu().numpy()

    by_latent, by_action = [], []
    for lag in range(lags):
        z, a = (parents[:, lag, :past] if past else children), parents[:, lag, past:]
        at_lag = partial(mean, lag)
        by_latent.append((jacobians(at_lag, z, a) * size / size[:, None])[:, graph.g_z == 1])
        by_action.append(action_effects(at_lag, z, a) / size[:, None])

    means = mean(lags - 1, z, a) / size
    spans = {
        "the predicted latents": span_of(means - means.mean(axis=0), floor),
        "the dependence on the past": span_of(np.vstack(by_latent) * lags**0.5, floor),
    }
    effects = np.vstack(by_action) * lags**0.5
    for column, k in enumerate(np.flatnonzero(model.kept_actions_)):
        driven = effects[:, graph.g_a[:, k] == 1, column]
        spans[f"the effect of '{model.action_names_[k]}'"] = span_of(driven, floor)
    return {name: span for name, span in spans.items() if span.needed}


def late_gain(model: MechanismSparsity, lengths: np.ndarray) -> float:
    """How fast the ELBO rose over the second half of training: nats a number in 1,000 steps.

    It compares the medians of the last two quarters, which the dips of the masks barely move.
    """
    no_columns = torch.empty(int(lengths.sum()), 0)
    lags, most = model.model_.parents.lags, model.config_.window
    window = Windows.of(no_columns, no_columns, lengths, lags, most).length
    elbo, steps = model.history_["elbo"], model.config_.steps
    third, fourth = (elbo.loc[steps * k / 4 : steps * (k + 1) / 4].median() for k in (2, 3))
    return float((fourth - third) / (window * model.kept_features_.sum()) * 4000 / steps)


def growth(model: MechanismSparsity, frames: Frames) -> float | None:
    """How much wider the latents lie at the end of a run than a third of the way in.

    It is a ratio of standard deviations, in the direction where it is largest, and beyond what
    chance gives. None means that too few runs are long enough to tell.
    """
    runs = np.flatnonzero(frames.lengths >= LONG_RUN)[:FRAMES]
    if (chance := (model.n_latents_ / max(len(runs), 1)) ** 0.5) > 0.4:
        return None
    firsts, lengths = frames.firsts[runs], frames.lengths[runs]
    early, late = (model.transform(frames.x[firsts + at]) for at in (lengths // 3, lengths - 1))
    moments = [(z - early.mean(0)).T @ (z - early.mean(0)) for z in (early, late)]
    largest = np.linalg.eigvals(np.linalg.pinv(moments[0]) @ moments[1]).real.max()
    return float(largest**0.5 * (1 - chance) / (1 + chance))


def _standardised(rows: np.ndarray) -> np.ndarray:
    return (rows - rows.mean(axis=0)) / spread(rows)


def _correlation(rows: np.ndarray) -> np.ndarray:
    return _standardised(rows).T @ _standardised(rows) / len(rows)
