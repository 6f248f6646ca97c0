"""A fitted model at work: in the user's units, a chunk at a time, with repeatable draws."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import TYPE_CHECKING

import numpy as np
import torch
from jaxtyping import Float
from torch import Tensor

from mechsparse.estimator.likelihood import check_counts
from mechsparse.inputs import Frames
from mechsparse.inputs.checks import MOST_LAGS
from mechsparse.inputs.frames import flat
from mechsparse.runtime import seeded

if TYPE_CHECKING:
    from mechsparse.estimator.interface import MechanismSparsity

CHUNK_FRAMES, CHUNK_CELLS = 4096, 2**22  # the most on the device at a time
MOST_TRANSITIONS = 4096  # that `transitions` returns


def encode(fitted: "MechanismSparsity", x: Float[np.ndarray, "... d_x"]) -> np.ndarray:
    """The posterior means. They are NaN for a row with nothing observed."""
    model, scaler = fitted.model_, fitted.x_scaler_
    check(fitted, x)
    z = np.empty((*x.shape[:-1], model.d_z), np.float32)
    with running(fitted) as device:
        _by_rows(lambda rows: model.encode(scaler.apply(rows, device)).cpu().numpy(), x, z)
    z[np.isnan(x).all(-1, where=scaler.kept)] = np.nan
    return z


def decode(fitted: "MechanismSparsity", z: Float[np.ndarray, "... d_z"]) -> np.ndarray:
    """The mean observations."""
    model, scaler = fitted.model_, fitted.x_scaler_
    x = np.empty((*z.shape[:-1], len(scaler.mean)))
    with running(fitted) as device:
        return _by_rows(lambda rows: scaler.undo(model.decode(_tensor(rows, device))), z, x)


def rollout(
    fitted: "MechanismSparsity",
    start: Float[np.ndarray, "n lags d_z"],
    a: Float[np.ndarray, "n time-1 d_a"],
) -> Float[np.ndarray, "n time d_z"]:
    """Go on from the first frames, feeding each mean back in."""
    model, (n, lags, d_z) = fitted.model_, start.shape
    with running(fitted) as device:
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


def check(fitted: "MechanismSparsity", x: np.ndarray) -> None:
    """Refuse observations that the likelihood cannot have given."""
    if fitted.likelihood_ == "counts":
        check_counts(x, fitted.feature_names_)


def chunk_frames(columns: int) -> int:
    """How many frames to take at a time. There is always room for the longest transition."""
    return min(CHUNK_FRAMES, max(CHUNK_CELLS // columns, MOST_LAGS + 1))


def _by_rows(
    function: Callable[[np.ndarray], np.ndarray], values: np.ndarray, out: np.ndarray
) -> np.ndarray:
    rows, results = flat(values), flat(out)
    size = chunk_frames(max(rows.shape[1], results.shape[1]))
    for at in range(0, len(rows), size):
        results[at : at + size] = function(rows[at : at + size])
    if not (finite := np.isfinite(results).all(1)).all():
        largest = max(np.nan_to_num(rows[finite.argmin()]), key=abs)
        raise ValueError(f"a row that holds {largest:g} is too far outside the fitted range")
    return out


@contextmanager
def running(fitted: "MechanismSparsity") -> Iterator[torch.device]:
    """Use the model without gradients and with seeded draws, on the device that is yielded."""
    device = fitted.model_.basis.device
    with torch_defaults(), torch.no_grad(), seeded(0, device):
        yield device


@contextmanager
def torch_defaults() -> Iterator[None]:
    """Work in single precision and with gradients, whatever the caller has set."""
    dtype = torch.get_default_dtype()
    torch.set_default_dtype(torch.float32)
    try:
        with torch.inference_mode(False), torch.enable_grad():
            with torch.autocast("cpu", enabled=False), torch.autocast("cuda", enabled=False):
                yield
    finally:
        torch.set_default_dtype(dtype)


def _tensor(values: np.ndarray, device: torch.device) -> Tensor:
    return torch.from_numpy(values.astype(np.float32)).to(device)
