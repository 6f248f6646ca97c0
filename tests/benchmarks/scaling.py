"""Time, peak memory and scores of default fits on large problems, under a cap on memory.

    python tests/benchmarks/scaling.py [--steps N] [--gigabytes G] [--out FILE] [CASE...]

Each case runs in a process of its own, with the true number of latents and the automatic budget.
Times are CPU seconds; set OMP_NUM_THREADS=1 to keep large fits to one thread.
"""

import argparse
import multiprocessing
import resource
import sys
import time
from concurrent.futures import ProcessPoolExecutor
from functools import partial
from pathlib import Path

import numpy as np

from mechsparse import Graph, MechanismSparsity
from mechsparse.data import Problem, graphs
from mechsparse.data.screens import Screen
from mechsparse.metrics import evaluate
from mechsparse.studies import records


def temporal(d_z, **changes):
    return Problem(graphs.poster(d_z, over="time"), **changes)


def doses(d_a, seed):
    """Ten latents under many continuous actions, all but twenty of which do nothing."""
    return Problem(Graph(g_a=np.tile(np.eye(10), d_a // 10) * (np.arange(d_a) < 20)), seed=seed)


#: How to draw each problem from a seed, and the number of its sequences or rows.
CASES = {
    "screen": (Screen, 25_000),
    "large_screen": (partial(Screen, 20, 500, 2000), 100_000),
    "smooth_50": (partial(temporal, 50, mechanism="bumps", mixing="smooth"), 200_000),
    "sines_50": (partial(temporal, 50), 200_000),
    "rows": (partial(temporal, 10), 2_000_000),
    "wide": (partial(temporal, 10, d_x=1000), 20_000),
    # At the limits.
    "most_columns": (partial(Screen, 10, 20, 20_000), 2000),
    "most_latents": (partial(temporal, 64), 20_000),
    "most_actions": (partial(doses, 1000), 20_000),
}


def measure(case, seed, steps, gigabytes):
    resource.setrlimit(resource.RLIMIT_DATA, (int(gigabytes * 1e9),) * 2)
    draw, size = CASES[case]
    clock = [time.process_time()]
    problem = draw(seed=seed)
    (x, a, _), graph = problem.sample(size, seed=0), problem.graph
    clock.append(time.process_time())
    model = MechanismSparsity(
        graph.d_z, steps=steps, device="cpu", random_state=seed, progress=False
    ).fit(x, actions=a)
    clock.append(time.process_time())
    model.transform(x)
    clock.append(time.process_time())
    peak = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss  # in bytes on macOS, else in kB

    test = problem.sample(min(size, 10_000), seed=1)
    scores = evaluate(test.z, model.transform(test.x), graph, model.graph_)
    return {
        "case": case,
        "seed": seed,
        "steps": model.history_.index[-1],
        **dict(zip(["draw_s", "fit_s", "transform_s"], np.diff(clock).tolist(), strict=True)),
        "peak_mb": peak / (1e6 if sys.platform == "darwin" else 1e3),
        "true_edges": graph.n_edges,
        **{name: getattr(scores, name) for name in ("shd", "mcc", "r_con", "r")},
        **records.environment(),
    }


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("cases", nargs="*", metavar="CASE", help=", ".join(CASES))
    parser.add_argument("--seed", type=int, default=0)
    parser.add_argument("--steps", type=int)
    parser.add_argument("--gigabytes", type=float, default=4)
    parser.add_argument("--jobs", type=int, default=1)
    parser.add_argument("--out", type=Path, default=Path("runs/scaling.csv"))
    args = parser.parse_args()
    run, rows = partial(measure, seed=args.seed, steps=args.steps, gigabytes=args.gigabytes), []
    args.out.parent.mkdir(parents=True, exist_ok=True)
    spawn = multiprocessing.get_context("spawn")
    with ProcessPoolExecutor(args.jobs, spawn, max_tasks_per_child=1) as pool:
        for row in pool.map(run, args.cases or CASES):
            rows.append(row)
            table = records.write(rows, args.out)
    print(table.loc[:, "case":"r"].round(3).to_string(index=False))


if __name__ == "__main__":
    main()
