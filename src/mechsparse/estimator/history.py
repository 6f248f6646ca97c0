"""Running a trainer while watching it: the progress bar and the training curves."""

import math
from collections.abc import Iterator

import torch
from torch import Tensor

from mechsparse.estimator.checkpoint import Checkpoint
from mechsparse.progress import bar
from mechsparse.runtime import seeded
from mechsparse.training import Trainer, Windows

RECORDS = 200  # the most rows of a history
CHECK_EVERY, CHECK_FRAMES = 20, 2048  # the rows at which the held-out ELBO is measured, and on what


def train(
    trainer: Trainer, held_out: Windows, progress: bool, checkpoint: Checkpoint | None
) -> None:
    """Take the remaining steps, and now and then `record` them and store the progress."""
    last, recent = trainer.config.steps, []
    for terms in steps(trainer, "fit", progress):
        recent.append(terms)
        if trainer.done % math.ceil(last / RECORDS) == 0 or trainer.position == last:
            record(trainer, held_out, torch.stack(recent).mean(0))
            recent.clear()
            if checkpoint:
                checkpoint.remember(trainer)


def steps(trainer: Trainer, name: str, progress: bool) -> Iterator[Tensor]:
    """The trainer's steps, under a progress bar. A failure of its algebra is a divergence."""
    try:
        with bar(name, trainer.config.steps - trainer.skipped, trainer.done, progress) as shown:
            for terms in trainer:
                rows = trainer.log.get("history")
                shown.set_postfix_str(f"elbo={rows[-1]['elbo']:.1f}" if rows else "", refresh=False)
                shown.total = trainer.config.steps - trainer.skipped
                shown.update()
                yield terms
    except torch.linalg.LinAlgError as error:
        raise _diverged(trainer, "a matrix became singular or infinite") from error


def record(trainer: Trainer, held_out: Windows, terms: Tensor) -> None:
    """Add to the logs ``"history"`` and ``"edges"``. Only here do values leave the device."""
    rows, mask = trainer.log.setdefault("history", []), trainer.model.transition.mask
    reconstruction, initial_kl, transition_kl = terms.tolist()
    checked = (len(rows) + 1) % CHECK_EVERY == 0 or trainer.position == trainer.config.steps
    edges, constraint = mask.probabilities().detach().cpu(), mask.random and trainer.constraint
    row = {
        "step": trainer.done,
        "elbo": reconstruction - initial_kl - transition_kl,
        "reconstruction": reconstruction,
        "initial_kl": initial_kl,
        "transition_kl": transition_kl,
        "training_elbo": measure(trainer, trainer.data) if checked else math.nan,
        "held_out_elbo": measure(trainer, held_out) if checked else math.nan,
        "expected_edges": float(edges.sum()),
        "bound": constraint.bound.item() if constraint else math.nan,
        "multiplier": constraint.multiplier.value.item() if constraint else math.nan,
    }
    if not math.isfinite(elbo := row["elbo"] + (row["training_elbo"] if checked else 0)):
        raise _diverged(trainer, f"the ELBO is {elbo}")
    rows.append(row)
    trainer.log.setdefault("edges", []).append(edges.clone())


@torch.no_grad()
def first_elbos(trainer: Trainer, data: Windows) -> Tensor:
    """The ELBO of each of the first windows. Every call makes the same random draws."""
    with seeded(0, data.x.device):
        chunks = data.chunks(CHECK_FRAMES, CHECK_FRAMES)
        return torch.cat([trainer.model.elbo(*batch).total for batch in chunks])


def measure(trainer: Trainer, data: Windows) -> float:
    """The mean ELBO, with the worst 2% raised: one stray frame can outweigh the rest."""
    elbos = first_elbos(trainer, data)
    return elbos.clamp(min=elbos.quantile(0.02, interpolation="higher")).mean().item()


def _diverged(trainer: Trainer, sign: str) -> FloatingPointError:
    return FloatingPointError(
        f"training diverged by step {trainer.done}: {sign}. Look for extreme outliers in the data, "
        "try another seed, or fit with a lower learning rate in the Config."
    )
