"""Short fits through every phase, for `same.py`: ``same_cases.py OUT.npz [CASE...]``.

A base commit runs this file too, so it uses only names that the manual shows.
"""

import os
import sys
import warnings
from functools import partial
from pathlib import Path

import numpy as np

import mechsparse
from mechsparse import Graph, MechanismSparsity
from mechsparse.data import PROBLEMS, Problem, named_problem
from mechsparse.metrics import evaluate
from mechsparse.studies.baselines.fitting import fit_baseline
from mechsparse.studies.study import Trial
from mechsparse.training import Config

STEPS = 200
G_Z, G_A = [[1, 0, 0], [1, 1, 0], [0, 1, 1]], [[1, 0], [1, 1], [0, 1]]


def fit(problem, spare=0, categories=False, holes=False, **options):
    (x, a, _), test = problem.sample(4000), problem.sample(500, seed=1)
    actions = test.actions
    if holes:
        x.flat[::7] = test.x.flat[::7] = np.nan
    if categories:  # "no intervention" gets a column too
        a, actions = (np.concatenate([v, 1 - v.sum(-1, keepdims=True)], -1) for v in (a, actions))
    options = {"max_edges": problem.graph.n_edges, "steps": STEPS} | options
    model = MechanismSparsity(problem.graph.d_z + spare, random_state=0, **options)
    z = model.set_params(device="cpu", progress=False).fit(x, actions=a).transform(test.x)
    scores = evaluate(test.z, z, problem.graph)
    return {
        "latents": z,
        "decoded": model.decode(z),
        "score": model.score(test.x, actions=actions),
        "metrics": [scores.mcc, scores.r_con, scores.r],
        "elbos": model.history_.filter(regex="elbo|kl|reconstruction"),
        "bound": model.history_[["expected_edges", "bound"]],
        "edges": model.edge_history_,
        "budget path": model.budget_path_,
        "overfitting": model.overfitting_,
    }


def pixels():
    row = Trial("pictured_scene", "default", 0, 60, module="mechsparse.studies.pixels").run()
    return {name: row[name] for name in ("shd", "mcc", "elbo", "start_mcc")}


def baselines():
    x, a, z = Problem(Graph(G_Z, G_A)).sample(2000)
    arms = {
        "tcvae": (x, None, {"beta": 2}),
        "ivae": (x[:, 1], a[:, 0], {"width": 16}),
        "slowvae": (x, None, {"rate": 3}),
        "pcl": (x, None, {"width": 8}),
        "supervised": (x, z, {}),
    }
    return {
        method: fit_baseline(method, rows, 3, side, config=Config(steps=40), **setting)(rows[:100])
        for method, (rows, side, setting) in arms.items()
    }


def problems():
    return {name: named_problem(name).sample(20).x for name in PROBLEMS}


CASES = {
    "time": partial(fit, named_problem("temporal")),
    "actions": partial(fit, named_problem("actions"), spare=2),
    "automatic budget": partial(fit, Problem(Graph(G_Z, G_A), frames=12), max_edges="auto", lags=2),
    "categories": partial(fit, Problem(Graph(g_a=np.eye(3)), actions="one_hot"), categories=True),
    "poster": partial(fit, Problem(Graph(G_Z, G_A)), config="poster"),
    "penalty": partial(fit, Problem(Graph(G_Z)), config=Config(penalty=0.1)),
    "no sparsity": partial(fit, Problem(Graph(G_Z)), max_edges=None),
    "missing cells": partial(fit, Problem(Graph(G_Z)), holes=True, max_edges=None),
    "pixels": pixels,
    "baselines": baselines,
    "problems": problems,
}

if __name__ == "__main__":
    if not Path(mechsparse.__file__).is_relative_to(os.environ["PYTHONPATH"]):
        sys.exit(f"{mechsparse.__file__} was imported in place of the tree to compare")
    warnings.filterwarnings("ignore", "the model overfits")
    out, *chosen = sys.argv[1:]
    if unknown := set(chosen) - set(CASES):
        sys.exit(f"there is no case {unknown.pop()!r}; choose from {', '.join(CASES)}")
    found = {f"{case}/{k}": v for case in chosen or CASES for k, v in CASES[case]().items()}
    np.savez(out, **{name: np.asarray(values, float) for name, values in found.items()})
