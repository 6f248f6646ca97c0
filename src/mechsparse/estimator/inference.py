"""A fitted model at work: in the user's units, a chunk at a time, with repeatable draws."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import TYPE_CHECKING

import numpy as np
import torch
from jaxtyping import Float, Int
from torch import Tensor

from mechsparse.estimator.likelihood import check_counts
from mechsparse.inputs import Frames
from mechsparse.inputs.frames import flat
from mechsparse.runtime import seeded

if TYPE_CHECKING:
    from mechsparse.estimator.interface import MechanismSparsity

CHUNK_FRAMES = 4096  # on the device at a time
MOST_TRANSITIONS = 4096  # that `transitions` returns


def encode(fitted: "MechanismSparsity", x: Float[np.ndarray, "... d_x"]) -> np.ndarray:
    """The posterior means. They are NaN for a row with nothing observed."""
    model, scaler = fitted.model_, fitted.x_scaler_
    _check(fitted, x)
    z = np.empty((*x.shape[:-1], model.d_z), np.float32)
    with _running(fitted) as device:
        _by_rows(lambda rows: model.encode(scaler.apply(rows, device)).cpu().numpy(), x, z)
    z[np.isnan(x).all(-1, where=scaler.kept)] = np.nan
    return z


def decode(fitted: "MechanismSparsity", z: Float[np.ndarray, "... d_z"]) -> np.ndarray:
    """The mean observations."""
    model, scaler = fitted.model_, fitted.x_scaler_
    x = np.empty((*z.shape[:-1], len(scaler.mean)))
    with _running(fitted) as device:
        return _by_rows(lambda rows: scaler.undo(model.decode(_tensor(rows, device))), z, x)


def rollout(
    fitted: "MechanismSparsity",
    start: Float[np.ndarray, "n lags d_z"],
    a: Float[np.ndarray, "n time-1 d_a"],
) -> Float[np.ndarray, "n time d_z"]:
    """Go on from the first frames, feeding each mean back in."""
    model, (n, lags, d_z) = fitted.model_, start.shape
    with _running(fitted) as device:
        z = torch.zeros(n, a.shape[1] + 1, d_z, device=device)
        z[:, :lags], moves = _tensor(start, device), fitted.a_scaler_.apply(a, device)
        for t in range(lags, z.shape[1]):
            parents = model.parents(z[:, t - lags : t + 1], moves[:, t - lags : t])
            z[:, t] = model.transition(parents)
    if not z.isfinite().all():
        step = int(z.isfinite().all(2).all(0).int().argmin())
        raise FloatingPointError(f"the rollout grows without bound, and overflows at {step=}")
    return z.cpu().numpy()


def transitions(fitted: "MechanismSparsity", frames: Frames) -> tuple[np.ndarray, np.ndarray]:
    """The parents and children of a sample of the transitions, at the posterior means."""
    parents = fitted.model_.parents
    starts = np.flatnonzero(frames.followed(by=parents.lags))
    if len(starts) > MOST_TRANSITIONS:
        starts = np.sort(np.random.default_rng(0).choice(starts, MOST_TRANSITIONS, False))
    x, a = frames.windows(starts, parents.lags + 1)
    z, cpu = encode(fitted, x), torch.device("cpu")
    return parents(_tensor(z, cpu), fitted.a_scaler_.apply(a, cpu)).numpy(), z[:, -1]


def elbo(fitted: "MechanismSparsity", frames: Frames) -> float:
    """The mean ELBO of the runs that hold a transition, for ``x`` in its own units.

    The bound is a sum over frames. So a run too long for one chunk is cut into pieces that
    overlap by one transition, and the bound of each overlap, counted twice, is taken off.
    """
    model, x_scaler, a_scaler = fitted.model_, fitted.x_scaler_, fitted.a_scaler_

    def summed(starts: Int[np.ndarray, " n"], length: int) -> float:
        total, size = 0.0, CHUNK_FRAMES // length
        for at in range(0, len(starts), size):
            x, a = frames.windows(starts[at : at + size], length)
            elbos = model.elbo(x_scaler.apply(x, device), a_scaler.apply(a, device)).total
            total += elbos.sum().item()
        return total

    _check(fitted, frames.x)
    overlap, usable = model.parents.lags + 1, frames.lengths > model.parents.lags
    starts, lengths = frames.firsts[usable], frames.lengths[usable]
    kept, log_scale = x_scaler.kept, np.log(x_scaler.scale)  # a missing cell has no units
    missing = np.isnan(frames.x).sum(0, where=usable.repeat(frames.lengths)[:, None])
    total = missing @ log_scale - lengths.sum() * log_scale[kept].sum()
    with _running(fitted) as device:
        while len(starts):
            pieces = lengths.clip(max=CHUNK_FRAMES)
            for length in np.unique(pieces):
                total += summed(starts[pieces == length], length)
            more, advance = lengths > CHUNK_FRAMES, CHUNK_FRAMES - overlap
            starts, lengths = starts[more] + advance, lengths[more] - advance
            total -= summed(starts, overlap)
    if not np.isfinite(total):
        raise ValueError("the ELBO overflows: some values are far outside the fitted range")
    return float(total / usable.sum())


def _check(fitted: "MechanismSparsity", x: np.ndarray) -> None:
    if fitted.likelihood_ == "counts":
        check_counts(x, fitted.feature_names_)


def _by_rows(
    function: Callable[[np.ndarray], np.ndarray], values: np.ndarray, out: np.ndarray
) -> np.ndarray:
    rows, results = flat(values), flat(out)
    for at in range(0, len(rows), CHUNK_FRAMES):
        results[at : at + CHUNK_FRAMES] = function(rows[at : at + CHUNK_FRAMES])
    if not (finite := np.isfinite(results).all(1)).all():
        largest = max(np.nan_to_num(rows[finite.argmin()]), key=abs)
        raise ValueError(f"a row that holds {largest:g} is too far outside the fitted range")
    return out


@contextmanager
def _running(fitted: "MechanismSparsity") -> Iterator[torch.device]:
    device = fitted.model_.basis.device
    with torch.no_grad(), seeded(0, device):
        yield device


def _tensor(values: np.ndarray, device: torch.device) -> Tensor:
    return torch.from_numpy(values.astype(np.float32)).to(device)
