"""Time a default fit on one thread, beside an earlier commit and the authors' configuration.

    python tests/benchmarks/side_by_side.py temporal --commit 2610fa1

Both fits get the true number of latents, and choose their budgets. The authors' configuration is
timed for a slice of its steps and scaled up, so its figure is an extrapolation.
"""

import argparse
import json
import sys
import time
from dataclasses import replace
from pathlib import Path

from mechsparse import MechanismSparsity
from mechsparse.data import named_problem
from mechsparse.training import PRESETS

sys.path.append(str(Path(__file__).resolve().parents[2] / "tools"))
from trees import ROOT, exported, start  # noqa: E402

# Earlier commits run this too, so it uses only names that the manual shows.
FIT = """
import json, sys, time
from mechsparse import MechanismSparsity
from mechsparse.data import named_problem
from mechsparse.metrics import evaluate

problem = named_problem(sys.argv[1], int(sys.argv[2]))
(x, a, _), test = problem.sample(200_000), problem.sample(10_000, seed=1)
model = MechanismSparsity(10, device="cpu", random_state=int(sys.argv[2]), progress=False)
start = time.process_time()
model.fit(x, actions=a)
seconds = time.process_time() - start
scores = evaluate(test.z, model.transform(test.x), problem.graph, model.graph_)
print(json.dumps([seconds, int(scores.shd), float(scores.r_con)]))
"""


def authors_seconds(problem_name, steps, device="cpu"):
    """Extrapolate a whole run from this many steps, on batches of 1,024 examples."""
    problem = named_problem(problem_name)
    x, a, _ = problem.sample(20_000)
    config = replace(PRESETS["authors"], batch_frames=1024 * problem.frames)
    # With no edge to cut at the end, the slice holds nothing but steps.
    budget = 10 * (10 * (problem.frames > 1) + problem.graph.d_a)
    model = MechanismSparsity(10, budget, config=config, steps=steps, device=device, progress=False)
    began = time.perf_counter()
    model.fit(x, actions=a)
    return (time.perf_counter() - began) / steps * config.steps


def side_by_side(problem, seed, earlier):
    """Two rows of scores: the working tree's, and the earlier tree's."""
    fits = [start(tree, "-c", FIT, problem, seed) for tree in (ROOT, earlier)]
    return [json.loads(fit.communicate()[0]) for fit in fits]


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("problem", choices=["temporal", "actions"])
    parser.add_argument("--commit", default="HEAD")
    parser.add_argument("--seeds", type=int, nargs="+", default=[0])
    parser.add_argument("--authors-steps", type=int, default=200, help="0 leaves them out")
    args = parser.parse_args()

    with exported(args.commit) as earlier:
        for seed in args.seeds:
            rows = side_by_side(args.problem, seed, earlier)
            for name, (seconds, shd, r_con) in zip(["here", args.commit], rows, strict=True):
                print(f"seed {seed}, {name}: {seconds:.1f} CPU s, SHD {shd}, R_con {r_con:.4f}")
    if args.authors_steps:
        hours = authors_seconds(args.problem, args.authors_steps) / 3600
        print(f"authors, extrapolated: {hours:.0f} hours")


if __name__ == "__main__":
    main()
