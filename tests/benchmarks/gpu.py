"""Every check that needs a GPU: ``make gpu``. A wrong result fails; times are only reported.

``--device cpu --steps 50`` rehearses the script itself, and should fail the checks of quality.
"""

import argparse
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import numpy as np
import pandas as pd
from side_by_side import authors_seconds

from mechsparse import MechanismSparsity, load
from mechsparse.data import named_problem
from mechsparse.runtime import pick_device


def command(*arguments):
    start = time.perf_counter()
    subprocess.run([Path(sys.executable).with_name("mechsparse"), *arguments], check=True)
    return time.perf_counter() - start


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--device", default="cuda")
    parser.add_argument("--steps", type=int, help="default: each fit's own")
    args = parser.parse_args()
    device, checks = args.device, {}
    study_steps = ["--steps", str(args.steps)] if args.steps else []
    chapter_steps = ["-p", "steps", str(args.steps)] if args.steps else []
    try:
        pick_device(device)
    except ValueError as error:
        parser.error(str(error))

    with tempfile.TemporaryDirectory() as out:
        x = named_problem("temporal").sample(200_000).x
        start = time.perf_counter()
        model = MechanismSparsity(10, 32, steps=args.steps, device=device, random_state=0).fit(x)
        print(f"default fit: {time.perf_counter() - start:.0f} s (goal on an H100: 20)")
        model.save(f"{out}/model")
        on_cpu = load(f"{out}/model").transform(x[:1000])
        checks["same latents on a CPU"] = np.allclose(on_cpu, model.transform(x[:1000]), atol=1e-2)

        seconds = 0
        for study in ("table1", "table2"):
            seconds += command("reproduce", study, "--device", device, *study_steps, "--out", out)
            runs = pd.read_csv(f"{out}/{study}.csv").query("arm == 'default'")
            checks[study] = runs.shd.mean() <= 1 and runs.r_con.mean() >= 0.993
        print(f"both tables: {seconds:.0f} s (goal: 180)")
        command("run", "temporal", "-p", "device", device, *chapter_steps, "--out", out)

    minutes = authors_seconds("temporal", args.steps or 400, device) / 60
    print(f"authors' configuration, extrapolated: {minutes:.0f} minutes (goal: 30)")
    for name, passed in checks.items():
        print(f"{name}: {'passed' if passed else 'FAILED'}")
    return 0 if all(checks.values()) else 1


if __name__ == "__main__":
    sys.exit(main())
