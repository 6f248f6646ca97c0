"""Check that the working tree computes exactly what a base commit does.

    python tools/same.py                  # against HEAD
    python tools/same.py main~3 poster    # against another commit, and in one case only

Both trees run the short fits of `same_cases.py`, side by side. The exit status is 1 if any number
differs while `NUMERICS` has not been raised.
"""

import argparse
import re
import sys
from pathlib import Path

import numpy as np
from trees import ROOT, exported, start


def numerics(tree: Path) -> int:
    """The version of a tree's numerics. It is 1 for commits from before there was one."""
    path = tree / "src" / "mechsparse" / "provenance.py"
    return int(re.findall(r"^NUMERICS = (\d+)", path.read_text(), re.M)[0]) if path.exists() else 1


def differences(base: dict[str, np.ndarray], new: dict[str, np.ndarray]) -> list[str]:
    """The names of the results that one side lacks, or that differ in any bit."""

    def bits(values: np.ndarray | None) -> tuple | None:
        return None if values is None else (values.dtype, values.shape, values.tobytes())

    return [name for name in base | new if bits(base.get(name)) != bits(new.get(name))]


def results(trees: list[Path], cases: list[str], scratch: Path) -> list[dict[str, np.ndarray]]:
    """Run the cases on each tree's library."""
    files = [scratch / f"{number}.npz" for number in range(len(trees))]
    script = ROOT / "tools" / "same_cases.py"
    runs = [start(tree, script, file, *cases) for tree, file in zip(trees, files, strict=True)]
    if any([run.wait() for run in runs]):
        sys.exit("a case failed, so nothing was compared")
    return [dict(np.load(file)) for file in files]


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__.partition("\n")[0])
    parser.add_argument("base", nargs="?", default="HEAD")
    parser.add_argument("cases", nargs="*", metavar="case", help="default: all")
    args = parser.parse_args()
    with exported(args.base) as base:
        old, new = results([base, ROOT], args.cases, base)
        before, now = numerics(base), numerics(ROOT)
    changed = differences(old, new)
    for case in dict.fromkeys(name.partition("/")[0] for name in new):
        parts = [name.partition("/")[2] for name in changed if name.startswith(f"{case}/")]
        print(f"{case}: {'DIFFERS in ' + ', '.join(parts) if parts else 'same'}")
    if changed and now <= before:
        print("If that is meant, raise NUMERICS in src/mechsparse/provenance.py.")
        return 1
    print(f"NUMERICS is {before} at {args.base}, and {now} here.")
    return 0


if __name__ == "__main__":
    sys.exit(main())
