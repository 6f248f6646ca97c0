"""A fitted estimator as the arrays and JSON values that `storage` keeps, and back."""

import math
from dataclasses import asdict
from numbers import Integral
from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd
import torch

from mechsparse.estimator import modules
from mechsparse.inputs import Layout, Scaler
from mechsparse.model import Parents
from mechsparse.runtime import seeded
from mechsparse.storage import Arrays, Facts
from mechsparse.training import Config

if TYPE_CHECKING:
    from mechsparse.estimator.interface import MechanismSparsity


def pack(fitted: "MechanismSparsity") -> tuple[Arrays, Facts]:
    """The inverse of `unpack`."""
    params = fitted.get_params(deep=False)
    params = {k: v for k, v in params.items() if k not in (*modules.given(params), "checkpoint")}
    params["device"] = str(fitted.device)
    if isinstance(fitted.config, Config):
        params["config"] = asdict(fitted.config)
    if not isinstance(fitted.random_state, Integral):
        params["random_state"] = None
    groups = {
        "model": {name: value.cpu() for name, value in fitted.model_.state_dict().items()},
        "x": fitted.x_scaler_._asdict(),
        "a": fitted.a_scaler_._asdict(),
        "history": fitted.history_.reset_index(),
        "path": fitted.budget_path_,
        "measured": fitted.measured_,
    }
    arrays = {f"{g}.{k}": np.asarray(v) for g, group in groups.items() for k, v in group.items()}
    if fitted.own_modules_:
        arrays["probe"] = modules.probe(fitted.model_).numpy()
    return arrays | {"edges": fitted.edge_history_}, {
        "params": params,
        "config": asdict(fitted.config_),
        "layout": asdict(fitted.layout_),
        "lags": fitted.model_.parents.lags,
        "likelihood": fitted.likelihood_,
        "device": fitted.device_,
        "networks": fitted.own_modules_,
        "history": list(fitted.history_),
        "max_edges": fitted.max_edges_,
        "n_transitions": fitted.n_transitions_,
        "overfitting": None if math.isnan(fitted.overfitting_) else fitted.overfitting_,
    }


def unpack(
    arrays: Arrays, facts: Facts, own: modules.Modules, device: torch.device
) -> tuple[dict[str, Any], dict[str, Any]]:
    """Return the estimator's parameters and its attributes, with copies of the user's modules."""

    def group(prefix: str) -> Arrays:
        return {k.removeprefix(prefix): v for k, v in arrays.items() if k.startswith(prefix)}

    params, config = facts["params"] | own, Config.from_dict(facts["config"])
    if isinstance(params["config"], dict):
        params["config"] = Config.from_dict(params["config"])
    if params["device"].startswith("cuda"):  # which may be absent here, and a refit would need it
        params["device"] = str(device)
    x, a = Scaler(**group("x.")), Scaler(**group("a."))
    parents = Parents(len(arrays["model.basis"]), a.width, facts["lags"])
    with seeded(0, torch.device("cpu")):
        model = modules.build(
            x.width, parents, config.architecture, own, facts["likelihood"]
        ).eval()
    model.load_state_dict({name: torch.tensor(v) for name, v in group("model.").items()})
    if "probe" in arrays and not np.allclose(modules.probe(model), arrays["probe"], 0.01, 0.01):
        raise RuntimeError("with the saved weights, the modules give other outputs than they did")
    return params, {
        "model_": model.to(device),
        "config_": config,
        "layout_": Layout(**facts["layout"] | {"lags": parents.shape[0]}),
        "likelihood_": facts["likelihood"],
        "device_": facts["device"],
        "x_scaler_": x,
        "a_scaler_": a,
        "history_": pd.DataFrame(group("history.")).set_index("step")[facts["history"]],
        "edge_history_": arrays["edges"],
        "budget_path_": pd.DataFrame(group("path."))[["edges", "held_out"]],
        "max_edges_": facts["max_edges"],
        "n_transitions_": facts["n_transitions"],
        "overfitting_": math.nan if facts["overfitting"] is None else facts["overfitting"],
        "own_modules_": facts["networks"],
        "measured_": group("measured."),
    }
