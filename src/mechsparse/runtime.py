"""Where a fit runs, and its random state."""

from collections.abc import Iterator
from contextlib import contextmanager

import torch


def pick_device(name: str, gainful: bool = True) -> torch.device:
    """Turn ``"auto"``, ``"cpu"``, ``"cuda"`` or ``"cuda:N"`` into a device that is present.

    ``"auto"`` takes a GPU if there is one, and if it would be ``gainful``.
    """
    if name == "auto":
        name = "cuda" if gainful and torch.cuda.is_available() else "cpu"
    kind, colon, index = str(name).partition(":")
    if kind not in ("cpu", "cuda") or (colon and not index.isdigit()):
        raise ValueError(f"device must be auto, cpu, cuda or cuda:N; got {name!r}")
    if kind == "cuda" and int(index or 0) >= (count := torch.cuda.device_count()):
        raise ValueError(f"device {name!r} is absent: torch finds {count} CUDA GPUs here")
    return torch.device(name)


@contextmanager
def seeded(seed: int, device: torch.device, large: bool = False) -> Iterator[None]:
    """Run with a seed, on one CPU thread, and then give the caller's settings back.

    Small networks gain nothing from more threads, and their number changes the rounding. So only
    a ``large`` job gets all of torch's.
    Denormal numbers are flushed to zero: they can make a step several times slower.
    """
    threads, gpus = torch.get_num_threads(), [device] if device.type == "cuda" else []
    flushing = bool(torch.tensor(1e-30) * 1e-10 == 0)  # torch has no getter for this
    with torch.random.fork_rng(gpus):
        torch.default_generator.manual_seed(seed)
        for gpu in gpus:
            with torch.cuda.device(gpu):
                torch.cuda.manual_seed(seed)
        torch.set_num_threads(threads if large else 1)
        torch.set_flush_denormal(True)
        try:
            yield
        finally:
            torch.set_num_threads(threads)
            torch.set_flush_denormal(flushing)


def random_state(device: torch.device) -> torch.Tensor:
    """The state of the generator that a fit on this device draws from."""
    return torch.cuda.get_rng_state(device) if device.type == "cuda" else torch.get_rng_state()


def set_random_state(state: torch.Tensor, device: torch.device) -> None:
    """The inverse of `random_state`."""
    if device.type == "cuda":
        torch.cuda.set_rng_state(state, device)
    else:
        torch.set_rng_state(state)
