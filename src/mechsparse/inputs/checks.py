"""The limits on size, and the checks that every kind of input shares."""

from numbers import Integral
from typing import Any

import numpy as np
import torch
from numpy.typing import ArrayLike

MOST_VALUES = 2_000_000_000  # in one array or table
MOST_COLUMNS = 20_000  # for the library's own networks, which start from a covariance matrix
MOST_PIXELS = 1_000_000  # columns, for a user's encoder and decoder
MOST_LATENTS, MOST_ACTIONS, MOST_CATEGORIES, MOST_LAGS = 256, 1000, 200, 32


def check_size(what: str, size: int, most: int = MOST_VALUES) -> None:
    """Refuse a size past its limit."""
    if size > most:
        raise ValueError(f"there are {size:,} {what}, and the limit is {most:,}")


def check_count(name: str, value: Any, least: int, most: int, reason: str) -> None:
    """Refuse anything but a whole number in this range. ``reason`` explains the upper end."""
    whole = isinstance(value, Integral) and not isinstance(value, bool)
    if not (whole and least <= value <= most):
        raise ValueError(
            f"{name} must be a whole number from {least} to {most}, {reason}; got {value!r}"
        )


def as_numbers(values: ArrayLike, name: str, missing: bool = False) -> np.ndarray:
    """Return an array or tensor as a finite floating-point array, with no copy if it is one.

    A masked cell counts as NaN, which is allowed only if values may be ``missing``.
    """
    try:
        array = np.asarray(_unmasked(values))
        if array.dtype.kind in "cmM":
            raise ValueError(f"its type is {array.dtype}")
        if array.dtype.kind != "f" and array.size <= MOST_VALUES:
            array = array.astype(float)
    except (TypeError, ValueError) as error:
        raise ValueError(f"{name} must be a rectangular array of real numbers: {error}") from None
    check_size(f"values in {name}", array.size)
    if array.size and not np.isfinite([array.min(), array.max()]).all():
        if (bad := np.isinf(array) if missing else ~np.isfinite(array)).any():
            where = [int(i) for i in np.unravel_index(bad.argmax(), array.shape)]
            found = "infinite" if np.isinf(array[tuple(where)]) else "masked or NaN"
            raise ValueError(f"{name}{where} is {found}, and must be a finite number")
    return array


def _unmasked(values: Any) -> Any:
    """Put NaN in the cells that masked arrays hide, at any depth of lists."""
    if isinstance(values, list | tuple):
        return [_unmasked(item) for item in values]
    if np.ma.isMaskedArray(values) and values.mask.any():
        return np.where(values.mask, np.nan, values.data)
    return values.detach().cpu() if isinstance(values, torch.Tensor) else values


def check_width(values: np.ndarray, width: int, name: str) -> np.ndarray:
    """Refuse an array whose number of columns is not the fitted one."""
    if values.shape[-1:] != (width,):
        raise ValueError(
            f"the model was fitted with {width} columns of {name}; got shape {values.shape}"
        )
    return values
