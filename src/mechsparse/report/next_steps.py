"""What to type next: shell commands after a fit by the command, and otherwise Python."""

import csv
import io
import shlex
from collections.abc import Sequence
from pathlib import Path
from typing import Any

from mechsparse.estimator import MechanismSparsity
from mechsparse.inputs.frames import depth, is_episodes

MEND, COMPARE = "Fit again, as the warnings advise", "See whether other seeds find the same"
APPLY = "Get the latents of new data"
IMPORTS = "from sklearn import clone\nfrom mechsparse.report import write_report\n"


def in_shell(command: Sequence[str], folder: Path, remedy: dict[str, Any]) -> dict[str, str]:
    """Repeat the command with further options. The last of a kind counts, and --ignore adds up."""
    options = []
    for name, value in remedy.items():
        if name == "ignore":
            csv.writer(cells := io.StringIO(), lineterminator="").writerow(value)
            value = cells.getvalue()
        options.append(f"--{name.removeprefix('n_').replace('_', '-')}={value}")
    steps = {MEND: [*command, *options, f"--out={folder}-mended"]} if remedy else {}
    steps[COMPARE] = [*command, *options, "--repeats=3", f"--out={folder}-repeats"]
    steps[APPLY] = ["mechsparse", "encode", str(folder), "new.csv", "--out", "new_latents.csv"]
    return {purpose: shlex.join(words) for purpose, words in steps.items()}


def in_python(
    model: MechanismSparsity, x: Any, actions: Any, remedy: dict[str, Any]
) -> dict[str, str]:
    """Each step stands alone, given the names ``model``, ``x`` and ``actions``."""
    layout, settings = model.layout_, {k: v for k, v in remedy.items() if k != "ignore"}
    separate = depth(actions) > 1
    data = ", actions=actions" * separate
    roles: dict[str, Any] = {"control": layout.control}
    if layout.by_name and not separate and not is_episodes(x):
        used = {*layout.features, *layout.actions, *layout.keys} - {*remedy.get("ignore", ())}
        roles |= {"actions": layout.actions, "episode": layout.episode, "time": layout.time}
        roles["categorical"] = [*layout.categories]
        roles["ignore"] = [name for name in map(str, getattr(x, "columns", ())) if name not in used]
    fit = f"fit(x{data}{''.join(f', {k}={v!r}' for k, v in roles.items() if v)})"
    changes = ", ".join(f"{name}={value!r}" for name, value in settings.items())
    mend = f"""{IMPORTS}
model = clone(model).set_params({changes}).{fit}
write_report(model, x, "mended.html"{data})"""
    compare = f"""{IMPORTS}
other = clone(model).set_params(random_state=None)
repeats = [clone(other).{fit} for _ in range(2)]
write_report(model, x, "repeats.html"{data}, repeats=repeats)"""
    steps = {MEND: mend} if settings or (remedy and "ignore" in roles) else {}
    return steps | {COMPARE: compare, APPLY: "z = model.transform(new_x)"}
