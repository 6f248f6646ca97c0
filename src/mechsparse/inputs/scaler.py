"""Between the user's units and the model's."""

from typing import NamedTuple, Self

import numpy as np
import torch
from jaxtyping import Bool, Float
from torch import Tensor

from mechsparse.inputs.frames import flat

_CHUNK = 2**20  # numbers at a time, so that no step copies all the data in double precision


class Scaler(NamedTuple):
    """The mean and standard deviation of each column, and which columns the model sees.

    A constant column is kept from it. A decoder would fit one exactly, and so pull down the noise
    level that all columns share.
    """

    mean: Float[np.ndarray, " d"]
    scale: Float[np.ndarray, " d"]
    kept: Bool[np.ndarray, " d"]

    @classmethod
    def fit(cls, values: Float[np.ndarray, "... d"], together: bool = False) -> Self:
        """Measure the columns. ``together`` gives them one scale and keeps all, as for pixels."""
        values = flat(values)
        low, high = (end.reduce(values).astype(float) for end in (np.fmin, np.fmax))  # past NaN
        rounding = 2 * np.finfo(values.dtype).eps * np.maximum(-low, high)
        varies = high - low > rounding
        # Within their range the values lie from 0 to 1, so that no square overflows or vanishes.
        span, parts = np.where(varies, high - low, 1), _chunks(values)
        count = sum((~np.isnan(values[rows])).sum(0) for rows in parts)
        centre = sum(np.nansum((values[rows] - low) / span, 0) for rows in parts) / count
        squares = sum(np.nansum(((values[rows] - low) / span - centre) ** 2, 0) for rows in parts)
        mean, spread = low + span * centre * varies, span * np.sqrt(squares / count)
        if together and varies.any():
            scale = np.full_like(mean, np.sqrt(np.mean((spread * varies) ** 2)))
            return cls(mean, scale, np.ones_like(varies))
        return cls(mean, np.where(varies, spread, 1), varies)

    @property
    def width(self) -> int:
        """The number of columns that the model sees."""
        return int(self.kept.sum())

    def apply(
        self, values: Float[np.ndarray, "... d"], device: torch.device
    ) -> Float[Tensor, "... width"]:
        """Standardise in double precision, which large offsets need, and then round to single."""
        if self.kept.all() and not self.mean.any() and (self.scale == 1).all():
            # Counts stay as they are, and a large screen leaves no room for a copy.
            return torch.from_numpy(np.require(values, np.float32, ["C", "W"])).to(device)
        table = flat(values)
        scaled = np.empty((len(table), self.width), np.float32)
        with np.errstate(over="ignore"):  # what is then computed from it is checked
            for rows in _chunks(table):
                scaled[rows] = ((table[rows] - self.mean) / self.scale)[:, self.kept]
        return torch.from_numpy(scaled).view(*values.shape[:-1], self.width).to(device)

    def unlike(self, values: Float[np.ndarray, "... d"]) -> Bool[np.ndarray, " d"]:
        """Which columns lie or spread so differently here that their units may have changed."""
        with np.errstate(invalid="ignore"):  # a column may be empty
            new = self.fit(values)
        spread = np.where(new.kept & (len(flat(values)) >= 20), new.scale / self.scale, 1)
        moved = abs(new.mean - self.mean) > 5 * self.scale
        return self.kept & (moved | (spread > 5) | (spread < 1 / 50))

    def undo(self, scaled: Float[Tensor, "n width"]) -> Float[np.ndarray, "n d"]:
        """Go back to the user's units, with the constant columns in their places."""
        values = np.zeros((len(scaled), len(self.mean)))
        values[:, self.kept] = scaled.cpu().numpy()
        return self.mean + self.scale * values


def _chunks(values: np.ndarray) -> list[slice]:
    size = max(_CHUNK // max(values.shape[1], 1), 1)
    return [slice(start, start + size) for start in range(0, len(values), size)]
