"""One fit: check the settings against the data, standardise, build the model and train it."""

from contextlib import nullcontext
from numbers import Integral
from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd
import torch
from sklearn.utils import check_random_state

from mechsparse import provenance
from mechsparse.estimator import history, modules
from mechsparse.estimator.checkpoint import Checkpoint
from mechsparse.estimator.overfitting import overfitting
from mechsparse.estimator.recipes import recipe
from mechsparse.inputs import Frames, Scaler, check_count
from mechsparse.inputs.checks import MOST_LATENTS, check_size
from mechsparse.inputs.frames import NOTHING_TO_LEARN
from mechsparse.model import Parents
from mechsparse.runtime import pick_device, seeded
from mechsparse.training import Config, Constraint, Trainer, Windows

if TYPE_CHECKING:
    from mechsparse.estimator.interface import MechanismSparsity


def fit(
    settings: "MechanismSparsity",
    config: Config,
    own: modules.Modules,
    frames: Frames,
    checkpoint: Checkpoint | None,
) -> dict[str, Any]:
    """Train a new model, or go on with the checkpoint's. Return the estimator's attributes."""
    device, lags = pick_device(settings.device), _checked_lags(settings, frames)
    x, a = Scaler.fit(frames.x, together=bool(own.keys() - {"transition"})), Scaler.fit(frames.a)
    parents = Parents(int(settings.n_latents), a.width, lags)
    budget = _checked_budget(settings, parents, x, a)
    modules.check(own, x.width, parents)

    actions = torch.zeros(len(frames.x), a.width, device=device)
    actions[torch.from_numpy(frames.followed(by=min(lags, 1)))] = a.apply(frames.a, device)
    data = Windows.of(x.apply(frames.x, device), actions, frames.lengths, lags, config.window)
    seed, state = int(check_random_state(settings.random_state).randint(2**31 - 1)), None
    if checkpoint:
        seed, state = checkpoint.open(_described(settings, config, own, data), seed)

    with seeded(seed, device):
        model = modules.build(x.width, parents, config.architecture, own).to(device).train()
        data, held_out = data.split(config.held_out)
        constraint = None if budget is None else Constraint(model.transition.mask, budget, config)
        automatic = settings.max_edges == "auto"
        phases = recipe(model, config, constraint, held_out if automatic else None)
        trainer = Trainer(model, data, config, phases, constraint)
        if state:
            trainer.load_state_dict(state)
        with checkpoint.guarding() if checkpoint else nullcontext():
            history.train(trainer, held_out, settings.progress, checkpoint)
    model.eval()

    # The model has no column for a past that it lacks, or for an action that never varies.
    present = np.concatenate([np.full(model.d_z, frames.temporal), a.kept])
    edges = np.zeros((len(trainer.log["edges"]), model.d_z, len(present)), np.float32)
    edges[..., present] = np.stack(trainer.log["edges"])
    path = np.array(trainer.log.get("path", []), float)
    return {
        "model_": model,
        "config_": config,
        "x_scaler_": x,
        "a_scaler_": a,
        "history_": pd.DataFrame(trainer.log["history"]).set_index("step"),
        "edge_history_": edges,
        "budget_path_": pd.DataFrame({"edges": np.arange(len(path)), "held_out": path}),
        "max_edges_": constraint and constraint.budget,
        "n_transitions_": frames.n_transitions(lags),
        "overfitting_": overfitting(trainer, held_out),
        "own_modules_": list(own),
    }


def _checked_lags(settings: "MechanismSparsity", frames: Frames) -> int:
    """Return the past frames that a transition reads, if there are enough transitions."""
    d_z = settings.n_latents
    check_count("n_latents", d_z, 1, frames.x.shape[1], "the number of observed columns")
    check_size("latents", d_z, MOST_LATENTS)
    if not frames.temporal and settings.lags != 1:
        raise ValueError(f"lags={settings.lags!r} needs time, but the rows are independent")
    lags = int(settings.lags) * frames.temporal
    if (count := frames.n_transitions(lags)) <= d_z:
        kind = f"transitions, each of {lags + 1} unbroken frames" if lags else "rows"
        raise ValueError(
            f"too few rows: {d_z} latents need more than {d_z} {kind}; there are {count}"
        )
    return lags


def _checked_budget(
    settings: "MechanismSparsity", parents: Parents, x: Scaler, a: Scaler
) -> int | None:
    """Return the budget to start from, if enough columns vary. ``"auto"`` starts from all edges."""
    budget, d_z, columns = settings.max_edges, parents.d_z, parents.shape[1]
    if x.width < d_z:
        raise ValueError(f"n_latents is {d_z}, but only {x.width} observed columns vary")
    if not columns:
        raise ValueError(f"{NOTHING_TO_LEARN}: every action is constant")
    if budget is None:
        return None
    if budget == "auto":
        return d_z * columns
    possible = d_z * (parents.past + len(a.kept))
    check_count("max_edges", budget, 0, possible, 'the number of possible edges, or "auto"')
    return int(min(budget, d_z * columns))


def _described(
    settings: "MechanismSparsity", config: Config, own: modules.Modules, data: Windows
) -> dict[str, Any]:
    """What a checkpoint must share with this fit. Weights are not among it: it has its own."""
    seed = settings.random_state
    return {
        "data": provenance.digest(data.x.cpu(), data.a.cpu(), data.last.cpu()),
        **{name: getattr(settings, name) for name in ("n_latents", "max_edges", "lags")},
        "modules": {name: [w.shape for w in own[name].state_dict().values()] for name in own},
        "config": config,
        "random_state": seed if isinstance(seed, Integral) else None,
        "device": data.x.device.type,
        "the version of the numerics": provenance.NUMERICS,
    }
