"""The poster's algorithm: maximise the ELBO, under a bound on the expected edges.

    min over the weights and logits,  max over the multiplier >= 0,  of

        -ELBO + multiplier * (expected edges - bound)

A fit is `step`, repeated. While masks are drawn, the bound falls towards the budget.
"""

from collections.abc import Callable
from typing import Any

import torch
from jaxtyping import Float
from torch import Tensor, nn

from mechsparse.model import SequenceVAE
from mechsparse.model.masks import MAX_LOGIT
from mechsparse.training.config import Config
from mechsparse.training.constraint import Constraint
from mechsparse.training.optimiser import Optimiser
from mechsparse.training.windows import Batch

#: Like `negative_elbo`, it gives a loss and some numbers for the training curves.
Loss = Callable[[Any, Batch, Config], tuple[Tensor, Tensor]]


def negative_elbo(
    model: SequenceVAE, batch: Batch, config: Config
) -> tuple[Float[Tensor, ""], Float[Tensor, " 3"]]:
    """The loss, in nats a transition, and the ELBO's three terms.

    The model draws the latents and the masks. The poster has no correction term.
    """
    elbo = model.elbo(*batch)
    loss = (config.correction_weight * elbo.correction - elbo.total).mean()
    transitions = batch.seen[:, model.parents.lags :].sum() / len(batch.x)
    return loss / transitions, torch.stack(elbo[:3]).detach().mean(1)


def step(
    model: nn.Module,
    loss: Float[Tensor, ""],
    optimiser: Optimiser,
    rate: float | Tensor,
    config: Config,
    constraint: Constraint | None = None,
) -> None:
    """One step of gradient descent-ascent; with no constraint, of plain descent."""
    if constraint:
        excess = constraint.mask.probabilities().sum() - constraint.bound
        loss = loss + constraint.multiplier(excess)  # the Lagrangian

    model.zero_grad()
    loss.backward()

    # The weights descend.
    nn.utils.clip_grad_norm_(optimiser.weights, config.max_gradient_norm, foreach=True)
    optimiser.step(rate)

    if constraint:
        # So do the logits, within a range from which any edge can come back.
        constraint.optimiser.step(1.0)
        constraint.mask.logits.data.clamp_(-MAX_LOGIT, MAX_LOGIT)

        # The multiplier ascends: it rises for as long as there are too many edges.
        constraint.multiplier.ascend(excess)
