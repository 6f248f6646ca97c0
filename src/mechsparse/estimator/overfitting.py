"""When a model fits its training data clearly better than data that it has not seen."""

import math

import torch

from mechsparse.estimator.history import CHECK_FRAMES, first_elbos
from mechsparse.training import Trainer, Windows

#: A fit warns if its ``overfitting_`` exceeds this many nats a frame.
OVERFITTING_LIMIT = 1.0


def overfitting(trainer: Trainer, held_out: Windows) -> float:
    """The last training ELBO less the held-out one, less three standard errors, in nats a frame.

    A small data set holds out only a few windows, whose mean can be far off by chance. The
    spread is that of training windows, which held-out ones share unless the model overfits.
    """
    data, last = trainer.data, trainer.log["history"][-1]
    spread = first_elbos(trainer, data).double().std(correction=0).item()
    error = spread * math.sqrt(1 / _stretches(data) + 1 / _stretches(held_out))
    gap = last["training_elbo"] - last["held_out_elbo"] - 3 * error
    frames = data.head(CHECK_FRAMES).seen.sum(1).double().mean().item()
    return max(gap / frames, 0.0) if math.isfinite(gap) else math.inf


def _stretches(data: Windows) -> int:
    """How many of the measured windows count as independent. Those near in one run do not."""
    starts = data.starts[: CHECK_FRAMES // data.length]
    return len(torch.stack([starts // (8 * data.length), data.last[starts]], 1).unique(dim=0))
