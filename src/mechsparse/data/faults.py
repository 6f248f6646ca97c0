"""What happens to real recordings. Each takes standardised observations and a random generator."""

import numpy as np
from numpy.random import Generator


def glitches(x: np.ndarray, rng: Generator) -> np.ndarray:
    """One cell in 500 is off by 15 standard deviations."""
    return x + rng.choice([-15, 0, 15], x.shape, p=[0.001, 0.998, 0.001])


def missing(x: np.ndarray, rng: Generator) -> np.ndarray:
    """One cell in ten is missing."""
    return np.where(rng.random(x.shape) < 0.1, np.nan, x)


def uneven(x: np.ndarray, rng: Generator) -> np.ndarray:
    """The sensors get further noise, from 0.02 for the first to 0.8 for the last."""
    return rng.normal(x, np.geomspace(0.02, 0.8, x.shape[-1]))


def noise_columns(x: np.ndarray, rng: Generator) -> np.ndarray:
    """Four more columns hold pure noise."""
    return np.concatenate([x, rng.normal(size=(*x.shape[:-1], 4))], axis=-1)


def duplicate(x: np.ndarray, rng: Generator) -> np.ndarray:
    """The first column is there again, in other units and rounded."""
    return np.concatenate([x, (32 + 18 * x[..., :1]).round(2)], axis=-1)


def whole_numbers(x: np.ndarray, rng: Generator) -> np.ndarray:
    """The sensors are read by an eight-bit converter."""
    return (128 + 25 * x).round().clip(0, 255)


def sentinels(x: np.ndarray, rng: Generator) -> np.ndarray:
    """One cell in 1,000 holds -9999, as some loggers write when a reading fails."""
    return np.where(rng.random(x.shape) < 0.001, -9999, x)
