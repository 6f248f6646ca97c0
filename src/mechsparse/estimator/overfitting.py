"""When a model fits its training data clearly better than data that it has not seen."""

import math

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
    # Windows that overlap are not independent, so count one for each stretch of their length.
    counts = [
        len((part.starts[: CHECK_FRAMES // data.length] // data.length).unique())
        for part in (data, held_out)
    ]
    error = spread * math.sqrt(sum(1 / count for count in counts))
    gap = last["training_elbo"] - last["held_out_elbo"] - 3 * error
    frames = data.head(CHECK_FRAMES).seen.sum(1).double().mean().item()
    return max(gap / frames, 0.0) if math.isfinite(gap) else math.inf
