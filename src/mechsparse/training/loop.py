"""The training loop, which serves every arm of the experiments."""

import math
from collections.abc import Callable
from typing import Any, Literal

import torch
from torch import Tensor, nn
from tqdm import tqdm

from mechsparse.model import SequenceVAE
from mechsparse.model.masks import MAX_LOGIT
from mechsparse.training import runtime, stages
from mechsparse.training.budget import choose_budget
from mechsparse.training.config import Config
from mechsparse.training.constraint import Multiplier
from mechsparse.training.optimisers import Optimisers
from mechsparse.training.schedule import Descent, Schedule
from mechsparse.training.windows import Windows

RECORDS = 200  # the most rows of a history
CHECK_EVERY, CHECK_FRAMES = 20, 2048  # the rows at which the held-out ELBO is measured, and on what
MAX_GRADIENT_NORM = 300.0
PLAIN_STATE = ("done", "budget", "path", "start", "bound", "history")


class Trainer:
    """Fit a model by maximising its ELBO, with at most ``budget`` edges, or no bound if None.

    A sparse fit has three stages. The transition is dense at first. Then masks are drawn, while
    the bound on their expected edges falls to the budget. At last the graph is fixed. A budget
    of ``"auto"`` is chosen when the masks start, on data that are held out from training. The
    last two stages may come twice; see `Schedule`.
    """

    def __init__(
        self,
        model: SequenceVAE,
        data: Windows,
        budget: int | Literal["auto"] | None,
        config: Config,
    ) -> None:
        self.model, self.config, self.schedule = model, config, Schedule(config)
        self.data, self.held_out = data.split()
        self.automatic = budget == "auto"
        self.budget = model.mask.graph.numel() if budget == "auto" else budget
        if config.dense_until > 0:
            model.use_dense_transition()
        else:
            model.use_mechanisms()
        if config.architecture.skips:
            stages.start_linear(model, self.data)

        self.weights = [p for p in model.parameters() if p is not model.mask.logits]
        self.optimisers = Optimisers([(self.weights, config.learning_rate)], config.optimiser)
        self.mask_optimiser = Optimisers([([model.mask.logits], config.mask_learning_rate)], "adam")
        self.multiplier = Multiplier(config.dual_learning_rate, config.dual_restarts)
        self.multiplier.to(data.x.device)
        self.done = 0  # steps
        self.start = self.bound = math.nan  # expected edges: as a descent began, and their bound
        self.path: list[dict[str, float]] = []
        self.history: list[dict[str, Any]] = []

    def run(self, progress: bool = True, on_record: Callable[[], None] | None = None) -> None:
        """Take the remaining steps. Whenever ``on_record`` is called, `state_dict` is whole."""
        steps, recent = self.config.steps, []
        # Passing disable=False would override a TQDM_DISABLE in the environment.
        quiet: dict[str, Any] = {} if progress else {"disable": True}
        bar = tqdm(range(self.done, steps), "fit", steps, initial=self.done, **quiet)
        for step in bar:
            try:
                recent.append(self.advance(step))
            except torch.linalg.LinAlgError as error:
                raise _diverged(step, "a matrix became singular or infinite") from error
            self.done = step + 1
            if self.done % math.ceil(steps / RECORDS) == 0 or self.done == steps:
                self.record(torch.stack(recent).mean(0))
                bar.set_postfix(elbo=f"{self.history[-1]['elbo']:.1f}", refresh=False)
                recent.clear()
                if on_record:
                    on_record()

    def advance(self, step: int) -> Tensor:
        """Take a step, with any change of stage that is due. Return the ELBO's terms."""
        model, config, budget = self.model, self.config, self.budget
        if model.dense is not None and step == self.schedule.hand_over:
            stages.hand_over(model, self.data, config.basis_search and budget is not None)
        if budget is None or (descent := self.schedule.descent(step)) is None:
            return self.step(self.schedule.rate(step))

        if step == descent.steps[0]:
            self.budget = budget = self.release_masks(budget, descent)
        self.bound = descent.bound(step, self.start, budget)
        terms = self.step(self.schedule.rate(step))
        if step == descent.steps[-1]:
            stages.freeze_graph(model, self.data, budget)
        return terms

    def step(self, rate: float) -> Tensor:
        """Descend in the model and ascend in the multiplier. Return the ELBO's terms."""
        model, config = self.model, self.config
        x, a = self.data.sample(config.batch_frames)
        elbo = model.elbo(x, a)
        loss = (config.correction_weight * elbo.correction - elbo.total).mean()
        loss = loss / (x.shape[1] - model.lags)  # nats a transition, in which an edge has its price
        if model.mask.random:
            excess = model.mask.probabilities().sum() - self.bound
            loss = loss + (
                self.multiplier(excess) if config.penalty is None else config.penalty * excess
            )

        model.zero_grad()
        for weight in self.weights:
            weight.grad = None
        loss.backward()
        live = [model.basis, model.log_x_variance, *model.decoder.parameters()]
        live += [*model.posterior.parameters(), model.log_z_variance]
        live += (model.dense or model.mechanisms).parameters()
        nn.utils.clip_grad_norm_(live, MAX_GRADIENT_NORM, foreach=True)
        self.optimisers.step(rate)
        if model.mask.random:
            self.mask_optimiser.step(1.0)
            model.mask.logits.data.clamp_(-MAX_LOGIT, MAX_LOGIT)
            if config.penalty is None:
                self.multiplier.ascend(excess)
        return torch.stack(elbo[:3]).detach().mean(1)

    def release_masks(self, budget: int, descent: Descent) -> int:
        """Begin a descent of the bound. Return its budget, chosen now if that is automatic."""
        model, search, descents = self.model, self.config.basis_search, self.schedule.descents
        if descent != descents[0]:
            stages.offer_every_edge(model, self.data, search)
        if self.automatic:
            path = stages.held_out_path(model, self.data, self.held_out)
            self.path = [{"edges": k, "held_out": fit} for k, fit in enumerate(path.tolist())]
            budget = choose_budget(path, strict=descent != descents[-1])
        if search:
            stages.favour_useful_edges(model, self.data, budget)
        model.mask.release()
        self.multiplier.value.zero_()
        self.start = model.mask.probabilities().sum().item()
        return budget

    def record(self, terms: Tensor) -> None:
        """Add a row to the history. Only here do values leave the device."""
        reconstruction, initial_kl, transition_kl = terms.tolist()
        elbo = reconstruction - initial_kl - transition_kl
        if not math.isfinite(elbo):
            raise _diverged(self.done, f"the ELBO is {elbo}")
        checked = (len(self.history) + 1) % CHECK_EVERY == 0 or self.done == self.config.steps
        mask = self.model.mask
        probabilities = mask.probabilities().detach().cpu().clone()
        self.history.append(
            {
                "step": self.done,
                "elbo": elbo,
                "reconstruction": reconstruction,
                "initial_kl": initial_kl,
                "transition_kl": transition_kl,
                "training_elbo": self.measure(self.data) if checked else math.nan,
                "held_out_elbo": self.measure(self.held_out) if checked else math.nan,
                "expected_edges": float(probabilities.sum()),
                "bound": self.bound if mask.random else math.nan,
                "multiplier": self.multiplier.value.item() if mask.random else math.nan,
                "probabilities": probabilities,
            }
        )

    @torch.no_grad()
    def measure(self, data: Windows) -> float:
        """The mean ELBO of the first windows. Every call makes the same random draws.

        The worst 2% are raised to the next one's value, as one stray frame can outweigh the rest.
        """
        with runtime.seeded(0, data.x.device):
            elbos = self.model.elbo(*data.head(CHECK_FRAMES)).total
        elbo = elbos.clamp(min=elbos.quantile(0.02, interpolation="higher")).mean().item()
        if data is self.data and not math.isfinite(elbo):
            raise _diverged(self.done, f"the ELBO is {elbo}")
        return elbo

    def state_dict(self) -> dict[str, Any]:
        """All that changes in a fit, as tensors and plain values."""
        state = {name: getattr(self, name) for name in PLAIN_STATE}
        state |= {name: part.state_dict() for name, part in self._parts().items()}
        return state | {"random": runtime.random_state(self.data.x.device)}

    def load_state_dict(self, state: dict[str, Any]) -> None:
        """Go on from a `state_dict`. The trainer must have been built under the same seed."""
        for name in PLAIN_STATE:
            setattr(self, name, state[name])
        if self.done > self.schedule.hand_over:
            self.model.use_mechanisms()
        descent = self.schedule.descent(self.done)
        if self.budget is not None and descent and self.done > descent.steps[0]:
            self.model.mask.release()
        for name, part in self._parts().items():
            part.load_state_dict(state[name])
        runtime.set_random_state(state["random"], self.data.x.device)

    def _parts(self) -> dict[str, Any]:
        names = "model", "optimisers", "mask_optimiser", "multiplier"
        return {name: getattr(self, name) for name in names}


def _diverged(step: int, sign: str) -> FloatingPointError:
    return FloatingPointError(
        f"training diverged by step {step}: {sign}. Look for extreme outliers in the data, "
        "try another seed, or fit with a lower learning rate in the Config."
    )
