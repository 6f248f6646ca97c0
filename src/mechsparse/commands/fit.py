"""Fit a model to a file, and write it with its latents, graph and report."""

import argparse
import re
import sys
import tempfile
import warnings
from pathlib import Path
from typing import TYPE_CHECKING, Any, Literal, NamedTuple

from mechsparse import atomic
from mechsparse.commands import arguments
from mechsparse.commands.arguments import CommandError

if TYPE_CHECKING:
    import pandas as pd

    from mechsparse.estimator import MechanismSparsity

LATENTS, GRAPH, REPORT = "latents.csv", "graph.csv", "report.html"
OPTIONS = {"n_latents": "--latents", "max_edges": "--max-edges", "lags": "--lags"}


class Data(NamedTuple):
    """A file, as the arguments of `MechanismSparsity.fit`."""

    x: Any
    options: dict[str, Any]
    keys: "pd.DataFrame | None"
    notes: list[str]


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add, count = parser.add_argument, arguments.positive
    arguments.add_input(parser)
    add("--latents", type=count, required=True, metavar="K", help="how many latents to learn")
    add("--out", type=Path, required=True, metavar="DIR", help="the folder to create")
    add("--overwrite", action="store_true", help="replace an earlier fit in DIR")
    add("--max-edges", type=_budget, default="auto", metavar="N|auto|none", help="default: auto")
    add("--lags", type=count, default=1, metavar="N", help="past frames to read; default: 1")
    add("--seed", type=arguments.seed, default=0, metavar="N", help="default: 0")
    add("--steps", type=count, metavar="N", help="gradient steps, if not the default")
    add("--device", default="auto", help="auto (default), cpu, cuda or cuda:N")

    add = parser.add_argument_group(
        "columns of a table", "Every column that is not named here is an observation."
    ).add_argument
    add("--episode", metavar="COL", help="tells the sequences apart")
    add("--time", metavar="COL", help="orders the rows: numbers or dates")
    for option, meaning in [
        ("--actions", "actions: numbers, or text with one edge for each category"),
        ("--categorical", "actions whose numbers stand for categories"),
        ("--ignore", "columns to leave out"),
    ]:
        add(
            option, type=arguments.columns, action="extend", default=[], metavar="A,B", help=meaning
        )


def main(args: argparse.Namespace) -> int:
    _check_out(args.out, args.file, args.overwrite)
    with arguments.about(args.file):
        data = _read(args)
        arguments.require_device(args.device)
        try:
            model = _fit(data, args)
        except FloatingPointError as error:
            print(f"mechsparse: error: {error}", file=sys.stderr)
            return 1
        out = _save(model, data, args)
    _summarise(model, data)
    return _report(model, data, out, args.file.name)


def _budget(text: str) -> int | Literal["auto"] | None:
    if text.isdecimal():
        return int(text)
    if text.lower() not in ("auto", "none"):
        raise argparse.ArgumentTypeError(f"expected a whole number, auto or none, got {text!r}")
    return "auto" if text.lower() == "auto" else None


def _check_out(out: Path, file: Path, overwrite: bool) -> None:
    """Refuse unless the folder is new or empty, or holds just an earlier fit that may go."""
    if out.resolve() == Path.cwd().resolve() or out.resolve() in file.resolve().parents:
        raise CommandError(f"--out {out} is the working folder or holds the input; name a new one")
    if out.exists() and not out.is_dir():
        raise CommandError(f"{out} is a file; --out must name a folder")
    if held := list(out.iterdir()) if out.exists() else []:
        from mechsparse.storage import ARRAYS, FACTS

        model = {ARRAYS, FACTS}
        ours = {*model, LATENTS, GRAPH, REPORT} if model & {path.name for path in held} else set()
        if others := sorted(p.name for p in held if p.name not in ours or not p.is_file()):
            raise CommandError(
                f"{out} holds {others[0]!r}, which is no part of a fit and is never deleted; "
                "move it, or choose another --out"
            )
        if not overwrite:
            raise CommandError(f"{out} holds a fit; choose another --out, or pass --overwrite")
    arguments.require_writable(out)


def _read(args: argparse.Namespace) -> Data:
    from mechsparse import files

    roles = files.Roles(*(getattr(args, role) for role in files.Roles._fields))
    if args.file.suffix.lower() == ".npz":
        if given := [role for role, value in roles._asdict().items() if value]:
            raise ValueError(f"--{given[0]} is for tables; an .npz file has no named columns")
        x, actions, unused = files.read_npz(args.file)
        notes = [f"the array {name!r} was not used" for name in unused]
        return Data(x, {"actions": actions}, None, notes)
    if not any(roles._replace(ignore=())):
        raise ValueError(
            "there is neither time nor actions to learn from; name columns with --time, "
            "--episode or --actions"
        )
    table = files.read_table(args.file, roles, args.decimal)
    return Data(table.frame, table.roles._asdict(), table.keys, table.notes)


def _fit(data: Data, args: argparse.Namespace) -> "MechanismSparsity":
    from mechsparse.estimator import MechanismSparsity

    folder = Path(f"{args.out.resolve()}.checkpoint")
    model = MechanismSparsity(
        args.latents,
        args.max_edges,
        lags=args.lags,
        checkpoint=folder,
        steps=args.steps,
        device=args.device,
        random_state=args.seed,
        progress=sys.stderr.isatty(),
    )
    if (folder / "checkpoint.pt").exists():
        print(f"Resuming an interrupted fit from {folder}", file=sys.stderr, flush=True)
    try:
        with warnings.catch_warnings(record=True) as caught:
            warnings.simplefilter("default", UserWarning)
            warnings.filterwarnings("ignore", "the model overfits")  # the findings say so
            model.fit(data.x, **data.options)
    except ValueError as error:  # speak of the command's options, not the estimator's
        raise ValueError(re.sub(r"^\w+", lambda w: OPTIONS.get(w[0], w[0]), str(error))) from None
    except KeyboardInterrupt:
        if (folder / "checkpoint.pt").exists():
            print(f"Progress is in {folder}; the same command resumes", file=sys.stderr)
        raise
    data.notes.extend(str(warning.message) for warning in caught)
    return model


def _save(model: "MechanismSparsity", data: Data, args: argparse.Namespace) -> Path:
    """Write all but the report, at once, and return the folder."""
    from mechsparse import files

    latents, out = files.latents_csv(model.transform(data.x), data.keys), args.out
    try:
        _check_out(out, args.file, args.overwrite)
    except CommandError:  # keep both the fit and whatever has appeared there meanwhile
        out = Path(tempfile.mkdtemp(prefix=f"{out.resolve().name}-", dir=out.resolve().parent))
        data.notes.append(f"{args.out} changed during the fit, so the fit is in {out}")
    with atomic.folder(out) as new:
        model.save(new)
        (new / LATENTS).write_bytes(latents)
        graph = files.graph_csv(model.graph_, model.action_names_, model.model_.parents.lags > 0)
        (new / GRAPH).write_bytes(graph)
    return out


def _summarise(model: "MechanismSparsity", data: Data) -> None:
    graph, budget = model.graph_, model.max_edges_
    unit = "transitions" if model.model_.parents.lags else "independent rows"
    how = "chosen from held-out data" if model.max_edges == "auto" else "as given"
    print(
        f"Fitted {graph.d_z} latents to {model.n_transitions_:,} {unit} "
        f"(observed columns: {model.n_features_in_:,}; actions: {graph.d_a})."
    )
    print(
        f"Edges: {graph.n_edges}",
        "(no sparsity)." if budget is None else f"(budget {budget}, {how}).",
    )
    for note in data.notes:
        print(f"Note: {note}")


def _report(model: "MechanismSparsity", data: Data, out: Path, name: str) -> int:
    """The report comes last, so that no failure in it can cost the fit."""
    actions = data.options["actions"] if data.keys is None else None
    try:
        from mechsparse.report import write_report

        findings = write_report(model, data.x, out / REPORT, actions, title=f"A fit of {name}")
    except Exception as error:
        cause = " ".join(f"{type(error).__name__}: {error}".split())
        print(
            f"mechsparse: error: {REPORT} could not be written ({cause}); the model, {LATENTS} "
            f"and {GRAPH} are in {out}",
            file=sys.stderr,
        )
        return 1
    for finding in findings:
        print(finding)
    print(f"Wrote the model, {LATENTS}, {GRAPH} and {REPORT} to {out}")
    return 0
