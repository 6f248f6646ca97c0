"""Running a trainer while watching it: the progress bar and the training curves."""

import math
from typing import Any

import torch
from torch import Tensor
from tqdm import tqdm

from mechsparse.estimator.checkpoint import Checkpoint
from mechsparse.runtime import seeded
from mechsparse.training import Trainer, Windows

RECORDS = 200  # the most rows of a history
CHECK_EVERY, CHECK_FRAMES = 20, 2048  # the rows at which the held-out ELBO is measured, and on what


def train(
    trainer: Trainer, held_out: Windows, progress: bool, checkpoint: Checkpoint | None
) -> None:
    """Take the remaining steps, and now and then `record` them and store the progress."""
    steps, recent = trainer.config.steps, []
    # Passing disable=False would override a TQDM_DISABLE in the environment.
    quiet: dict[str, Any] = {} if progress else {"disable": True}
    bar = tqdm(trainer, "fit", steps, initial=trainer.done, **quiet)
    try:
        for terms in bar:
            recent.append(terms)
            if trainer.done % math.ceil(steps / RECORDS) == 0 or trainer.done == steps:
                elbo = record(trainer, held_out, torch.stack(recent).mean(0))
                bar.set_postfix(elbo=f"{elbo:.1f}", refresh=False)
                recent.clear()
                if checkpoint:
                    checkpoint.remember(trainer)
    except torch.linalg.LinAlgError as error:
        raise _diverged(trainer, "a matrix became singular or infinite") from error


def record(trainer: Trainer, held_out: Windows, terms: Tensor) -> float:
    """Add to the logs ``"history"`` and ``"edges"``. Only here do values leave the device."""
    rows, mask = trainer.log.setdefault("history", []), trainer.model.transition.mask
    reconstruction, initial_kl, transition_kl = terms.tolist()
    checked = (len(rows) + 1) % CHECK_EVERY == 0 or trainer.done == trainer.config.steps
    edges, constraint = mask.probabilities().detach().cpu(), mask.random and trainer.constraint
    row = {
        "step": trainer.done,
        "elbo": reconstruction - initial_kl - transition_kl,
        "reconstruction": reconstruction,
        "initial_kl": initial_kl,
        "transition_kl": transition_kl,
        "training_elbo": _measure(trainer, trainer.data) if checked else math.nan,
        "held_out_elbo": _measure(trainer, held_out) if checked else math.nan,
        "expected_edges": float(edges.sum()),
        "bound": constraint.bound if constraint else math.nan,
        "multiplier": constraint.multiplier.value.item() if constraint else math.nan,
    }
    if not math.isfinite(elbo := row["elbo"] + (row["training_elbo"] if checked else 0)):
        raise _diverged(trainer, f"the ELBO is {elbo}")
    rows.append(row)
    trainer.log.setdefault("edges", []).append(edges.clone())
    return row["elbo"]


@torch.no_grad()
def first_elbos(trainer: Trainer, data: Windows) -> Tensor:
    """The ELBO of each of the first windows. Every call makes the same random draws."""
    with seeded(0, data.x.device):
        return trainer.model.elbo(*data.head(CHECK_FRAMES)).total


def _measure(trainer: Trainer, data: Windows) -> float:
    """The worst 2% are raised to the next one's value, as one stray frame can outweigh the rest."""
    elbos = first_elbos(trainer, data)
    return elbos.clamp(min=elbos.quantile(0.02, interpolation="higher")).mean().item()


def _diverged(trainer: Trainer, sign: str) -> FloatingPointError:
    return FloatingPointError(
        f"training diverged by step {trainer.done}: {sign}. Look for extreme outliers in the data, "
        "try another seed, or fit with a lower learning rate in the Config."
    )
