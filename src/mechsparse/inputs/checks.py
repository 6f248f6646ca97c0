"""The limits on size, and the checks that every kind of input shares."""

import math
from numbers import Integral
from typing import Any

import numpy as np
import torch
from numpy.typing import ArrayLike
from scipy.sparse import issparse

MOST_VALUES = 2_000_000_000  # in one array or table
MOST_COLUMNS = 20_000  # for the library's own networks
MOST_PIXELS = 1_000_000  # columns, for a user's encoder and decoder
MOST_LATENTS, MOST_ACTIONS, MOST_LAGS = 64, 1000, 32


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


def precision(values: np.ndarray) -> type:
    """Single precision if it holds these values exactly, as it does counts, and else double."""
    if np.can_cast(values.dtype, np.float32) or not values.size:
        return np.float32
    # In larger numbers of single precision, the scaler would take a step of one for rounding.
    if values.dtype.kind not in "iuf" or (values > 2**20).any() or (values < -(2**20)).any():
        return np.float64
    exact = values.dtype.kind != "f" or not (np.abs(values - values.astype(np.float32)) > 0).any()
    return np.float32 if exact else np.float64


def as_numbers(values: ArrayLike, name: str, missing: bool = False) -> np.ndarray:
    """Return an array, sparse or not, or a tensor as a finite array of floats, uncopied if it is.

    A masked cell counts as NaN, which is allowed only if values may be ``missing``.
    """
    if issparse(values):
        values = _dense(values, name)
    try:
        array = np.asarray(_unmasked(values))
        if array.dtype.kind in "cmM":
            raise ValueError(f"its type is {array.dtype}")
        if array.dtype.kind != "f" and array.size <= MOST_VALUES:
            array = array.astype(precision(array))
    except (TypeError, ValueError) as error:
        raise ValueError(f"{name} must be a rectangular array of real numbers: {error}") from None
    check_size(f"values in {name}", array.size)
    if array.size and not np.isfinite([array.min(), array.max()]).all():
        if (bad := np.isinf(array) if missing else ~np.isfinite(array)).any():
            where = [int(i) for i in np.unravel_index(bad.argmax(), array.shape)]
            found = "infinite" if np.isinf(array[tuple(where)]) else "masked or NaN"
            raise ValueError(f"{name}{where} is {found}, and must be a finite number")
    return array


def _dense(matrix: Any, name: str) -> np.ndarray:
    check_size(f"values in {name}", math.prod(matrix.shape))
    matrix = matrix.tocsr() if matrix.ndim < 3 else matrix
    real = matrix.dtype.kind != "c"
    return (matrix.astype(precision(matrix.data), copy=False) if real else matrix).toarray()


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
