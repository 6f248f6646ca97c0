"""Every check that needs a GPU: ``make gpu``. A wrong result fails; times are only reported.

It needs only the library, and skips the chapter without the ``book`` extra.
``--device cpu --steps 50`` rehearses the script itself, and should fail the checks of quality.
"""

import argparse
import sys
import tempfile
import time
from contextlib import suppress
from importlib.util import find_spec
from pathlib import Path
from unittest import mock

import numpy as np
import pandas as pd
import torch
from side_by_side import authors_seconds

from mechsparse import MechanismSparsity, commands, load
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
    model, seconds = fit(device, steps)
    print(f"  {seconds:.1f} s (goal on an H100: 5)")
    z = model.transform(TEST.x)
    scores = evaluate(TEST.z, z, PROBLEM.graph, model.graph_)
    print(f"  SHD {scores.shd}, R_con {scores.r_con:.4f}")
    model.save(out / "model")
    write_report(model, TRAIN.x, out / "report.html")
    same_on_cpu = np.allclose(load(out / "model").transform(TEST.x), z, atol=1e-2)
    return same_on_cpu and scores.shd <= 1 and scores.r_con >= 0.99


def resume(device, steps, out):
    """Resuming may change no number."""
    record, steps = history.record, steps or 100

    def interrupt(trainer, *rest):
        if trainer.done > 0.6 * steps:
            raise KeyboardInterrupt
        record(trainer, *rest)

    with mock.patch.object(history, "record", interrupt), suppress(KeyboardInterrupt):
        fit(device, steps, checkpoint=out / "checkpoint")
    stored = (out / "checkpoint" / "checkpoint.pt").exists()
    fits = fit(device, steps, checkpoint=out / "checkpoint"), fit(device, steps)
    return stored and np.allclose(*(model.transform(TEST.x) for model, _ in fits), atol=1e-3)


def other_data(device, steps, out):
    """Counts, missing cells and image networks."""
    runs = [
        ("screen", "auto", steps or 600, "field", 0.8),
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
    """The default on two seeds of each, as a sweep."""
    trials = [
        t for name in ("table1", "table2") for t in STUDIES[name].trials([0, 1], steps, device)
    ]
    outcome = sweep(Trial.run, [t for t in trials if t.arm == "default"], out / "trials")
    means = pd.DataFrame(outcome.finished.values()).groupby("problem")[["shd", "r_con"]].mean()
    print(means.round(4))
    return not outcome.failed and (means.shd <= 1).all() and (means.r_con >= 0.993).all()


def chapter(device, steps, out):
    if not find_spec("papermill"):
        return None
    options = ["-p", "device", device, "-p", "steps", str(steps or 200)]
    return commands.main(["run", "temporal", *options, "--out", str(out)]) == 0


def main():
    checks = {f.__name__: f for f in (default_fit, resume, other_data, tables, chapter)}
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
    minutes = authors_seconds("temporal", args.steps or 400, args.device) / 60
    print(f"authors' configuration, extrapolated: {minutes:.0f} minutes (goal: 30)")
    return int(failed)


if __name__ == "__main__":
    sys.exit(main())
