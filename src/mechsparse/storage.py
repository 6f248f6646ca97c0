"""The folder of a saved model: arrays as safetensors, and everything else as versioned JSON."""

import hashlib
import json
from pathlib import Path
from typing import Any

import numpy as np
import safetensors.numpy

from mechsparse import atomic

FORMAT = 5  # It adds the arrays "measured.*" to format 4, whose models open without them.
ARRAYS, FACTS = "model.safetensors", "model.json"

Arrays = dict[str, np.ndarray]
Facts = dict[str, Any]


def write(folder: Path, arrays: Arrays, facts: Facts, overwrite: bool) -> None:
    """Write a folder that never holds half a model."""
    if folder.exists():
        if not folder.is_dir() or {path.name for path in folder.iterdir()} - {ARRAYS, FACTS}:
            raise FileExistsError(f"{folder} holds something other than a saved model")
        if any(folder.iterdir()) and not overwrite:
            raise FileExistsError(f"{folder} holds a model; pass overwrite=True to replace it")
    data = safetensors.numpy.save({name: value.copy(order="C") for name, value in arrays.items()})
    facts = json.loads(json.dumps({"format": FORMAT, **facts}, default=lambda n: n.item()))
    sums = {"sha256": hashlib.sha256(data).hexdigest()}
    text = json.dumps(facts | sums | {"facts_sha256": _checksum(facts | sums)}, indent=1)
    with atomic.folder(folder) as new:
        (new / ARRAYS).write_bytes(data)
        (new / FACTS).write_bytes(f"{text}\n".encode())


def read(folder: Path) -> tuple[Arrays, Facts]:
    """Return the arrays and the facts in today's format, or say why they cannot be trusted."""
    if missing := [name for name in (FACTS, ARRAYS) if not (folder / name).is_file()]:
        raise FileNotFoundError(f"{folder} is not a saved model: it has no {missing[0]}")
    try:
        facts = json.loads((folder / FACTS).read_bytes())
        newer = facts["format"] > FORMAT
    except (ValueError, KeyError, TypeError) as error:
        raise ValueError(f"{folder / FACTS} is damaged, or is not from mechsparse") from error
    if newer:
        raise ValueError(
            f"{folder} has format {facts['format']}, and this version reads up to {FORMAT}; "
            "upgrade mechsparse"
        )
    stated = facts.pop("facts_sha256", None)  # formats 1 and 2 have none
    if (stated or facts["format"] > 2) and stated != _checksum(facts):
        raise ValueError(f"{folder / FACTS} is damaged, or was edited after it was saved")
    data = (folder / ARRAYS).read_bytes()
    if hashlib.sha256(data).hexdigest() != facts.get("sha256"):
        raise ValueError(f"{folder / ARRAYS} is truncated or damaged, or belongs to another model")
    arrays = safetensors.numpy.load(data)
    try:
        for upgrade in (_from_format_1, _from_format_2, _from_format_3)[facts["format"] - 1 :]:
            arrays, facts = upgrade(arrays, facts)
    except (KeyError, TypeError) as error:
        raise ValueError(f"{folder / FACTS} is damaged") from error
    return arrays, facts


def _checksum(facts: Facts) -> str:
    """It covers the values, so that other line ends or indents do no harm."""
    return hashlib.sha256(json.dumps(facts, sort_keys=True).encode()).hexdigest()


def _from_format_1(arrays: Arrays, facts: Facts) -> tuple[Arrays, Facts]:
    """Format 1 had unnamed columns, all of which reached the model, one lag and a given budget."""
    kept = {f"{name}.kept": np.ones(len(arrays[f"{name}.mean"]), np.bool_) for name in "xa"}
    path = {"path.edges": np.zeros(0, int), "path.held_out": np.zeros(0)}
    features, actions = ([f"{n}{i}" for i in range(len(kept[f"{n}.kept"]))] for n in "xa")
    return arrays | kept | path, facts | {
        "layout": {"features": features, "actions": actions},
        "lags": 1,
        "networks": [],
        "max_edges": facts["params"]["max_edges"],
        "n_transitions": None,
        "overfitting": None,
    }


def _from_format_2(arrays: Arrays, facts: Facts) -> tuple[Arrays, Facts]:
    """In format 2, the weights of the emission and of the transition were the model's own."""
    for old, new in {
        "model.decoder.": "model.emission.decoder.",
        "model.log_x_variance": "model.emission.log_variance",
        "model.mechanisms.": "model.transition.mechanisms.",
        "model.mask.": "model.transition.mask.",
        "model.log_z_variance": "model.transition.log_variance",
    }.items():
        arrays = {new + k[len(old) :] if k.startswith(old) else k: v for k, v in arrays.items()}
    return arrays, facts | {"lags": facts["lags"] * facts["temporal"]}


def _from_format_3(arrays: Arrays, facts: Facts) -> tuple[Arrays, Facts]:
    """Format 3 had Gaussian noise or a user's, an independent first frame, and two searches."""
    first = {
        "model.first.whiten": np.eye(len(arrays["model.basis"]), dtype=np.float32).ravel(),
        "model.first.correlated": np.array(False),
    }
    for config in (facts["config"], facts["params"]["config"]):
        if isinstance(config, dict):
            config.update(early_stopping=False, likelihood="gaussian", searches=2)
            search = config.get("search", {})
            search.pop("strict_share", None)
            search["rival"] = search.pop("rival_floor", True) is not None
    facts["params"]["likelihood"] = "gaussian"
    law = "own" if "likelihood" in facts["networks"] else "gaussian"
    return arrays | first, facts | {"likelihood": law, "device": None}
