"""Other methods, on the poster's problems and on problems of their own.

An arm names a method and then its settings, as in ``"tcvae beta=2 steps=1000"``. Without
``steps``, it takes as many as our default fit.
"""

import json
from collections.abc import Callable
from dataclasses import asdict, replace
from typing import Any

from scipy.stats import rankdata

from mechsparse.data import named_problem
from mechsparse.metrics import evaluate, mcc
from mechsparse.provenance import digest
from mechsparse.studies.arms import TRAINING_SIZE
from mechsparse.studies.baselines.problems import HOMES
from mechsparse.studies.study import Study, Trial, timed
from mechsparse.studies.trial import HELD_OUT_SIZE

#: Each method's main setting, and the values that the search tries.
GRID = {
    "fastica": ("fun", ("logcosh", "exp", "cube")),
    "tcvae": ("beta", (1, 2, 4)),
    "ivae": ("width", (24, 64, 192, 512)),
    "slowvae": ("rate", (0.1, 1, 3, 10)),
    "pcl": ("width", (2, 8, 32, 128)),
}
SEARCH_STEPS = 800

#: The methods that apply to each of the poster's problems, with the best R_con of the search.
CHOSEN = {
    "temporal": {"fastica": "logcosh", "tcvae": 1, "slowvae": 0.1, "pcl": 32},
    "actions": {"fastica": "logcosh", "tcvae": 2, "ivae": 192},
}

#: The baseline whose assumptions each small problem meets.
AT_HOME = {
    "linear_mixture": "fastica fun=logcosh",
    "arcs": "tcvae beta=4 steps=800",
    "regimes": "ivae width=64 steps=800",
    "laplace_steps": "slowvae rate=3 steps=800",
    "autoregressions": "pcl width=32 steps=800",
}


def _arm(method: str, value: Any) -> str:
    return f"{method} {GRID[method][0]}={value}"


STUDIES = {
    "baselines_search": Study(
        "a few values of each baseline's main setting, in short fits on a tuning seed",
        tuple(
            (problem, _arm(method, value) + f" steps={SEARCH_STEPS}" * (method != "fastica"))
            for problem, methods in CHOSEN.items()
            for method in methods
            for value in GRID[method][1]
        ),
        __name__,
        seeds=(100,),
    ),
    "baselines": Study(
        "other methods on the poster's problems, between a floor and a ceiling",
        tuple(
            (problem, arm)
            for problem, methods in CHOSEN.items()
            for arm in ("random", *(_arm(*chosen) for chosen in methods.items()), "supervised")
        ),
        __name__,
    ),
    "baselines_at_home": Study(
        "each baseline on a small problem that meets its assumptions, and ours where it applies",
        (
            *AT_HOME.items(),
            *((name, "ours steps=800") for name in ("regimes", "laplace_steps", "autoregressions")),
        ),
        __name__,
    ),
}


def read_arm(arm: str) -> tuple[str, dict[str, Any]]:
    """Split an arm into its method and its settings."""
    method, *words = arm.split()
    pairs = (word.split("=") for word in words)
    return method, {name: text if text.isalpha() else json.loads(text) for name, text in pairs}


def run_trial(trial: Trial) -> dict[str, Any]:
    """Fit on the samples that our own studies draw, and score on their held-out data.

    ``mcc_rank`` is the MCC of ranks. It forgives a monotone bend of each latent, which is as much
    as some of these methods promise. ``r_con_ica`` is R_con after FastICA has turned the learned
    latents; that step is fitted on training data, and is not in the time.
    """
    from mechsparse.studies.baselines.fitting import fit_baseline
    from mechsparse.training import Config

    name, seed = trial.problem, trial.seed
    problem = HOMES[name](seed) if name in HOMES else named_problem(name, seed)
    train, test = problem.sample(TRAINING_SIZE, seed=0), problem.sample(HELD_OUT_SIZE, seed=1)
    graph, (method, setting) = problem.graph, read_arm(trial.arm)
    steps = setting.pop("steps", Config().steps)
    config = replace(Config(), steps=trial.steps or steps)

    encode: Callable[[Any], Any]
    with timed() as times:
        if method == "ours":  # with the true number of edges
            model = trial.estimator(graph.d_z, graph.n_edges, config=config, steps=None)
            encode = model.fit(train.x, actions=train.actions).transform
        else:
            side = train.z if method == "supervised" else train.actions
            setting |= {"config": config, "seed": seed, "device": trial.device}
            encode = fit_baseline(method, train.x, graph.d_z, side, **setting)

    z, z_hat = (values.reshape(-1, graph.d_z) for values in (test.z, encode(test.x)))
    scores = evaluate(z, z_hat, graph)
    turn = fit_baseline("fastica", encode(train.x[:HELD_OUT_SIZE]), graph.d_z, seed=seed)
    return {
        "method": method,
        **{score: getattr(scores, score) for score in ("mcc", "r_con", "r")},
        "mcc_rank": mcc(rankdata(z, axis=0), rankdata(z_hat, axis=0)),
        "r_con_ica": evaluate(z, turn(z_hat), graph).r_con,
        **times,
        "data_digest": digest(train.x, train.actions),
        "config": asdict(config),
    }
