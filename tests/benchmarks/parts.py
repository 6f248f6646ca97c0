"""Time what surrounds a fit, on a short table and a long one: ``python tests/benchmarks/parts.py``.

The fits are as short as can be, so their times are those of reading, searching and writing.
"""

import subprocess
import sys
import tempfile
import time
from functools import partial
from pathlib import Path

import pandas as pd

from mechsparse import load
from mechsparse.data import graphs, named_problem
from mechsparse.data.field import FIELD
from mechsparse.report import write_report


def python(code, *arguments):
    command = [sys.executable, "-c", code, *map(str, arguments)]
    return partial(subprocess.run, command, check=True, capture_output=True)


mechsparse = partial(python, "from mechsparse.commands import main; raise SystemExit(main())")


def jobs_on_a_table(rows, folder):
    """The plant's 24 sensors, in episodes of 100 frames."""
    x = FIELD["plant"].problem(seed=0).sample(rows // 100).x
    table = pd.DataFrame(x.reshape(rows, -1)).add_prefix("x").assign(run=lambda t: t.index // 100)
    table.to_csv(file := folder / "table.csv", index=False, float_format="%.5f")
    run = folder / f"run{rows}"
    options = "--episode run --latents 6 --steps 1".split()
    yield "mechsparse fit", mechsparse("fit", file, *options, "--out", run)
    yield "mechsparse encode", mechsparse("encode", run, file, "--out", folder / f"{rows}.csv")
    model = load(run)
    yield "transform", partial(model.transform, table)
    yield "score", partial(model.score, table)
    yield "write_report", partial(write_report, model, table, folder / "report.html")


def jobs(folder):
    yield "mechsparse --help", mechsparse("--help")
    yield "import MechanismSparsity", python("from mechsparse import MechanismSparsity")
    yield "draw 200,000 sequences", partial(named_problem("temporal").sample, 200_000)
    yield "consistency mask, 1,000 latents", graphs.random(1000, p=0.01).consistency_mask
    for rows in (3000, 300_000):
        for name, job in jobs_on_a_table(rows, folder):
            yield f"{name}, {rows:,} rows", job


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as folder:
        for name, job in jobs(Path(folder)):
            start = time.perf_counter()
            job()
            print(f"{name:36} {time.perf_counter() - start:.2f} s")
