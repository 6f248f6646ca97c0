"""True decoders: random injective networks from latents to observations."""

from collections.abc import Callable

import numpy as np

Map = Callable[[np.ndarray], np.ndarray]

# Each activation is strictly increasing, so that the network stays injective.
MIXINGS: dict[str, Map] = {
    "leaky": lambda h: np.maximum(0.2 * h, h),  # the poster's; it has kinks
    "smooth": lambda h: 0.6 * h + 0.4 * np.sqrt(h**2 + 0.25) - 0.2,  # the same slopes, no kinks
    "linear": lambda h: h,
}


def random_mixing(kind: str, d_z: int, d_x: int, rng: np.random.Generator) -> Map:
    """Three hidden layers of width ``d_x`` and an output layer, all with orthonormal weights."""
    *hidden, last = (np.linalg.qr(rng.normal(size=(d_x, n)))[0] for n in (d_z, d_x, d_x, d_x))

    def mix(z: np.ndarray) -> np.ndarray:
        h = z.reshape(-1, d_z)  # one large product is far faster than a stack of small ones
        for weights in hidden:
            h = MIXINGS[kind](h @ weights.T)
        return (h @ last.T).reshape(*z.shape[:-1], d_x)

    return mix
