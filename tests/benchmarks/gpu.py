"""Every check that needs a GPU: ``make gpu``. A wrong result fails; times are only reported.

It needs only the library, and skips the chapter without the ``book`` extra.
``--device cpu --steps 50`` rehearses the script itself, and should fail the checks of quality.
"""

import argparse
import math
import sys
import tempfile
import time
from importlib.util import find_spec
from pathlib import Path
from unittest import mock

import numpy as np
import pandas as pd
import torch
from side_by_side import authors_seconds

from mechsparse import MechanismSparsity, commands, load, replay
from mechsparse.data import named_problem
from mechsparse.estimator import history
from mechsparse.metrics import evaluate
from mechsparse.report import write_report
from mechsparse.runtime import pick_device
from mechsparse.studies.catalogue import STUDIES
from mechsparse.studies.study import Trial
from mechsparse.studies.sweep import sweep

PROBLEM = named_problem("temporal")
TRAIN, TEST = PROBLEM.sample(200_000), PROBLEM.sample(10_000, seed=1)


def fit(device, steps, **options):
    model = MechanismSparsity(10, 32, steps=steps, device=device, random_state=0, progress=False)
    start = time.perf_counter()
    return model.set_params(**options).fit(TRAIN.x), time.perf_counter() - start


def default_fit(device, steps, out):
    for name in ("first", "second"):  # the first also starts CUDA
        model, seconds = fit(device, steps)
        print(f"  {name} fit: {seconds:.1f} s (goal on an H100: 5)")
    z = model.transform(TEST.x)
    scores = evaluate(TEST.z, z, PROBLEM.graph, model.graph_)
    print(f"  SHD {scores.shd}, R_con {scores.r_con:.4f}")
    model.save(out / "model")
    write_report(model, TRAIN.x, out / "report.html")
    same_on_cpu = np.allclose(load(out / "model").transform(TEST.x), z, atol=1e-2)
    return same_on_cpu and scores.shd <= 1 and scores.r_con >= 0.99


def replay_and_resume(device, steps, out):
    """Neither replaying a step nor resuming may change a number."""
    record, steps = history.record, steps or 200

    def interrupt(trainer, *rest):
        if trainer.done > 0.6 * steps:
            raise KeyboardInterrupt
        record(trainer, *rest)

    fits = {"replayed": fit(device, steps)}
    with mock.patch.object(replay, "WARM_CALLS", math.inf):
        fits["launched one by one"] = fit(device, steps)
    try:
        with mock.patch.object(history, "record", interrupt):
            fit(device, steps, checkpoint=out / "checkpoint")
    except KeyboardInterrupt:
        fits["resumed"] = fit(device, steps, checkpoint=out / "checkpoint")
    latents = [model.transform(TEST.x) for model, _ in fits.values()]
    gaps = [abs(z - latents[0]).max() for z in latents]
    for (name, (_, seconds)), gap in zip(fits.items(), gaps, strict=True):
        print(f"  {name}: {seconds:.1f} s, largest difference {gap:.2g}")
    return len(gaps) == 3 and max(gaps) < 1e-3


def other_data(device, steps, out):
    """Counts, missing cells and image networks."""
    runs = [
        ("screen", "auto", steps, "field", 0.9),
        ("plant_missing", "auto", steps or 400, "field", 0.95),
        ("pictured_scene", "default", steps, "pixels", 0.9),
    ]
    passed = True
    for problem, arm, length, study, least in runs:
        row = Trial(problem, arm, 0, length, device, module=STUDIES[study].module).run()
        print(f"  {problem}: {row['seconds']:.1f} s, SHD {row['shd']}, R_con {row['r_con']:.3f}")
        passed &= row["r_con"] >= least
    return passed


def tables(device, steps, out):
    """The default's ten runs, as a sweep."""
    trials = [t for name in ("table1", "table2") for t in STUDIES[name].trials(None, steps, device)]
    start = time.perf_counter()
    outcome = sweep(Trial.run, [t for t in trials if t.arm == "default"], out / "trials")
    print(f"  {time.perf_counter() - start:.0f} s (goal: 60)")
    means = pd.DataFrame(outcome.finished.values()).groupby("problem")[["shd", "r_con"]].mean()
    print(means.round(4))
    return not outcome.failed and (means.shd <= 1).all() and (means.r_con >= 0.993).all()


def chapter(device, steps, out):
    if not find_spec("papermill"):
        return None
    options = ["-p", "device", device, *["-p", "steps", str(steps)] * bool(steps)]
    return commands.main(["run", "temporal", *options, "--out", str(out)]) == 0


def main():
    checks = {f.__name__: f for f in (default_fit, replay_and_resume, other_data, tables, chapter)}
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--device", default="cuda")
    parser.add_argument("--steps", type=int, help="default: each fit's own")
    parser.add_argument("--only", nargs="+", choices=checks, default=list(checks))
    args = parser.parse_args()
    try:
        device = pick_device(args.device)
    except ValueError as error:
        parser.error(str(error))
    name = torch.cuda.get_device_name(device) if device.type == "cuda" else "CPU"
    print(f"{name}, torch {torch.__version__}")

    failed = False
    with tempfile.TemporaryDirectory() as out:
        for name in args.only:
            print(name)
            start, passed = time.perf_counter(), checks[name](args.device, args.steps, Path(out))
            outcome = "skipped" if passed is None else "passed" if passed else "FAILED"
            print(f"  {outcome}, in {time.perf_counter() - start:.0f} s")
            failed |= outcome == "FAILED"
    minutes = authors_seconds("temporal", args.steps or 2000, args.device) / 60
    print(f"authors' configuration, extrapolated: {minutes:.0f} minutes (goal: 30)")
    return int(failed)


if __name__ == "__main__":
    sys.exit(main())
