"""Time, peak memory and scores of a default fit as one size changes at a time.

    python tests/benchmarks/scaling.py [--steps N] [--out FILE] [CASE...]

Each case is the temporal problem on seed 0, with the true budget, in a process of its own.
Times are CPU seconds, so other work on the machine does not count.
"""

import argparse
import multiprocessing
import resource
import sys
import time
from concurrent.futures import ProcessPoolExecutor
from pathlib import Path

import numpy as np

from mechsparse import Graph
from mechsparse.data import Problem, graphs
from mechsparse.metrics import evaluate
from mechsparse.studies import records

BASE = {"d_z": 10, "d_x": 20, "n": 200_000, "frames": 2}
CASES = {
    "d_z=50": {"d_z": 50, "d_x": 100},
    "d_x=1000": {"d_x": 1000, "n": 20_000},
    "d_z=20": {"d_z": 20, "d_x": 40},
    "d_z=5": {"d_z": 5, "d_x": 10},
    "base": {},
    "n=20000": {"n": 20_000},
    "n=2000000": {"n": 2_000_000},
    "T=50": {"frames": 50, "n": 8000},
}


def measure(case, steps):
    from mechsparse import MechanismSparsity

    size = BASE | CASES[case]
    d_z = size["d_z"]
    g_z = np.eye(d_z, dtype=int)  # an odd latent out follows its own past
    g_z[: d_z // 2 * 2, : d_z // 2 * 2] = graphs.poster(d_z // 2 * 2).g_z
    graph = Graph(g_z)
    clock = [time.process_time()]
    problem = Problem(graph, d_x=size["d_x"], frames=size["frames"])
    x = problem.sample(size["n"], seed=0).x
    clock.append(time.process_time())
    model = MechanismSparsity(
        d_z, graph.n_edges, steps=steps, device="cpu", random_state=0, progress=False
    ).fit(x)
    clock.append(time.process_time())
    model.transform(x)
    clock.append(time.process_time())
    peak = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss  # in bytes on macOS, else in kB

    test = problem.sample(20_000 // size["frames"], seed=1)
    scores = evaluate(test.z, model.transform(test.x), graph, model.graph_)
    return {
        "case": case,
        **size,
        "edges": graph.n_edges,
        "steps": model.config_.steps,
        **dict(zip(["sample_s", "fit_s", "transform_s"], np.diff(clock).tolist(), strict=True)),
        "peak_mb": peak / (1e6 if sys.platform == "darwin" else 1e3),
        **{name: getattr(scores, name) for name in ("shd", "r_con", "r")},
        **records.environment(),
    }


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("cases", nargs="*", metavar="CASE", help=", ".join(CASES))
    parser.add_argument("--steps", type=int)
    parser.add_argument("--jobs", type=int, default=1)
    parser.add_argument("--out", type=Path, default=Path("runs/scaling.csv"))
    args = parser.parse_args()
    cases, rows = args.cases or list(CASES), []
    args.out.parent.mkdir(parents=True, exist_ok=True)
    spawn = multiprocessing.get_context("spawn")
    with ProcessPoolExecutor(args.jobs, spawn, max_tasks_per_child=1) as pool:
        for row in pool.map(measure, cases, [args.steps] * len(cases)):
            rows.append(row)
            table = records.write(rows, args.out)
    print(table.loc[:, "case":"r"].round(3).to_string(index=False))


if __name__ == "__main__":
    main()
