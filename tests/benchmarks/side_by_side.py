"""Time a default fit on one thread, beside an earlier commit and the authors' configuration.

    python tests/benchmarks/side_by_side.py temporal --commit 2610fa1

Both fits get the true number of latents, and choose their budgets. The authors' configuration is
timed for a slice of its steps and scaled up, so its figure is an extrapolation.
"""

import argparse
import json
import os
import subprocess
import sys
import tempfile
import time
from dataclasses import replace
from pathlib import Path

from mechsparse import MechanismSparsity
from mechsparse.data import named_problem
from mechsparse.studies.sweep import ONE_THREAD
from mechsparse.training import PRESETS

ROOT = Path(__file__).resolve().parents[2]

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
    start = time.perf_counter()
    model.fit(x, actions=a)
    return (time.perf_counter() - start) / steps * config.steps


def fit_with(tree, problem, seed):
    """Start a fit with the library in this tree."""
    environment = os.environ | ONE_THREAD | {"PYTHONPATH": str(Path(tree, "src"))}
    command = [sys.executable, "-c", FIT, problem, str(seed)]
    return subprocess.Popen(command, env=environment, stdout=subprocess.PIPE)


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("problem", choices=["temporal", "actions"])
    parser.add_argument("--commit", default="HEAD")
    parser.add_argument("--seed", type=int, default=0)
    parser.add_argument("--authors-steps", type=int, default=200, help="0 leaves them out")
    args = parser.parse_args()

    with tempfile.TemporaryDirectory() as earlier:
        archive = subprocess.check_output(["git", "archive", args.commit, "src"], cwd=ROOT)
        subprocess.run(["tar", "-x"], input=archive, cwd=earlier, check=True)
        fits = [fit_with(tree, args.problem, args.seed) for tree in (ROOT, earlier)]
        for name, fit in zip(["working tree", args.commit], fits, strict=True):
            seconds, shd, r_con = json.loads(fit.communicate()[0])
            print(f"{name}: {seconds:.1f} CPU seconds, SHD {shd}, R_con {r_con:.4f}")
    if args.authors_steps:
        hours = authors_seconds(args.problem, args.authors_steps) / 3600
        print(f"authors, extrapolated: {hours:.0f} hours")


if __name__ == "__main__":
    main()
