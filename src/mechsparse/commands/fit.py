"""Fit a model to a file, and write it with its latents, graph and report."""

import argparse
import os
import re
import secrets
import sys
import warnings
from pathlib import Path
from typing import TYPE_CHECKING, Any, Literal, NamedTuple

from mechsparse import atomic
from mechsparse.commands import arguments
from mechsparse.commands.arguments import CommandError, Failure

if TYPE_CHECKING:
    import pandas as pd

    from mechsparse.estimator import MechanismSparsity
    from mechsparse.estimator.checkpoint import Checkpoint
    from mechsparse.files import Table

LATENTS, GRAPH, REPORT = "latents.csv", "graph.csv", "report.html"
OPTIONS = {"n_latents": "--latents", "max_edges": "--max-edges", "lags": "--lags"}
LIKELIHOODS = ("auto", "gaussian", "student", "counts")
LITTER = re.compile(r"\.DS_Store|\._.*|Thumbs\.db|desktop\.ini")  # left by looking at a folder


class Data(NamedTuple):
    """A file, as the arguments of `MechanismSparsity.fit`."""

    x: Any
    options: dict[str, Any]
    keys: "pd.DataFrame | None"
    notes: list[str]


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add, count = parser.add_argument, arguments.positive
    arguments.add_input(parser)
    add("--latents", type=_latents, default="auto", metavar="K|auto", help="default: auto")
    add("--likelihood", choices=LIKELIHOODS, default="auto", help="default: auto")
    add("--out", type=Path, required=True, metavar="DIR", help="the folder to create")
    add("--overwrite", action="store_true", help="replace an earlier fit in DIR")
    add("--max-edges", type=_budget, default="auto", metavar="N|auto|none", help="default: auto")
    add("--lags", type=count, default=1, metavar="N", help="past frames to read; default: 1")
    add("--seed", type=arguments.seed, default=0, metavar="N", help="default: 0")
    add("--repeats", type=count, default=1, metavar="N", help="fit N seeds and compare them")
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
    meaning = "the category of an action that means no action"
    add("--control", action="append", default=[], metavar="[COL=]VALUE", help=meaning)


def main(args: argparse.Namespace) -> int:
    _check_out(args.out, args.file, args.overwrite)
    with arguments.about(args.file):
        data = _read(args)
        arguments.require_device(args.device)
        from mechsparse.estimator.checkpoint import Checkpoint

        checkpoint = Checkpoint(f"{args.out.resolve()}.checkpoint", keep=True)
        if checkpoint.path.exists():
            print(f"Resuming an interrupted fit from {checkpoint.path.parent}", file=sys.stderr)
        try:
            model = _fit(data, args, args.seed, checkpoint)
            out = _save(model, data, args)
            checkpoint.remove()  # only now is the fit safe without it
        except FloatingPointError as error:
            raise Failure(error) from None
        except KeyboardInterrupt, Failure:
            if checkpoint.path.exists():
                folder = checkpoint.path.parent
                print(f"Progress is in {folder}; the same command resumes", file=sys.stderr)
            raise
    _summarise(model, data, args)
    _add_outputs(model, data, out, args)
    return 0


def _latents(text: str) -> int | Literal["auto"]:
    if text.lower() != "auto" and not (text.isdecimal() and int(text)):
        raise argparse.ArgumentTypeError(f"expected a positive integer or auto, got {text!r}")
    return int(text) if text.isdecimal() else "auto"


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
    if out.exists() and (held := [p for p in out.iterdir() if not LITTER.fullmatch(p.name)]):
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
    if out.exists() and not os.access(out, os.W_OK):
        raise CommandError(f"{out} is read-only; choose another --out")
    arguments.require_writable(out)


def _read(args: argparse.Namespace) -> Data:
    from mechsparse import files
    from mechsparse.inputs.names import require

    roles = files.Roles(*(getattr(args, role) for role in files.Roles._fields))
    if args.file.suffix.lower() == ".npz":
        if given := [role for role in (*roles._fields, "control") if getattr(args, role)]:
            raise ValueError(f"--{given[0]} is for tables; an .npz file has no named columns")
        x, actions, unused = files.read_npz(args.file)
        notes = [f"the array {name!r} was not used" for name in unused]
        return Data(x, {"actions": actions}, None, notes)
    if not any(roles._replace(ignore=())):
        raise ValueError(
            "there is neither time nor actions to learn from; name columns with --time, "
            "--episode or --actions"
        )
    named = [text.partition("=")[0] for text in args.control if "=" in text]
    require(named, args.actions + args.categorical, "action column")
    roles = roles._replace(categorical=named + args.categorical)
    if args.file.suffix.lower() == ".h5ad":
        keys = [key for key in (args.episode, args.time) if key]
        table = files.read_h5ad(args.file, roles, keys, args.layer)
    else:
        table = files.read_table(args.file, roles, args.decimal)
    options = table.roles._asdict() | {"control": _control(args.control, table)}
    return Data(table.frame, options, table.keys, table.notes)


def _control(given: list[str], table: "Table") -> dict[str, str]:
    """The control of each column. Those that are named come first among the categorical ones."""
    from mechsparse.inputs.columns import is_categorical

    actions, categorical, *_ = table.roles
    values = [text.partition("=")[2] for text in given if "=" in text]
    pairs = [*zip(categorical, values, strict=False)]
    for value in (text for text in given if "=" not in text):
        kinds = [
            name for name in actions if name in categorical or is_categorical(table.frame[name])
        ]
        if len(kinds) != 1:
            raise ValueError(f"write --control COL={value}, where COL is one of {[*actions]}")
        pairs.append((kinds[0], value))
    if len(dict(pairs)) < len(set(pairs)):
        raise ValueError("--control is given twice for one column; give such rows one label")
    return dict(pairs)


def _fit(
    data: Data, args: argparse.Namespace, seed: int, checkpoint: "Checkpoint | None" = None
) -> "MechanismSparsity":
    from mechsparse.estimator import MechanismSparsity

    model = MechanismSparsity(
        args.latents,
        args.max_edges,
        lags=args.lags,
        likelihood=args.likelihood,
        checkpoint=checkpoint,
        steps=args.steps,
        device=args.device,
        random_state=seed,
        progress=sys.stderr.isatty(),
    )
    try:
        with warnings.catch_warnings(record=True) as caught:
            warnings.simplefilter("default", UserWarning)
            warnings.filterwarnings("ignore", "the model overfits")  # the findings say so
            model.fit(data.x, **data.options)
    except ValueError as error:  # speak of the command's options, not the estimator's
        raise ValueError(re.sub(r"^\w+", lambda w: OPTIONS.get(w[0], w[0]), str(error))) from None
    data.notes.extend(str(warning.message) for warning in caught)
    return model


def _save(model: "MechanismSparsity", data: Data, args: argparse.Namespace) -> Path:
    """Write the model, to a new folder beside ``--out`` if that cannot take it. Return where."""
    try:
        _check_out(args.out, args.file, args.overwrite)
        with atomic.folder(args.out) as new:
            model.save(new)
        return args.out
    except (CommandError, OSError) as error:  # keep both the fit and whatever is there now
        cause, out = error, args.out.resolve()
    out = out.with_name(f"{out.name}-{secrets.token_hex(3)}")
    try:
        model.save(out)
    except OSError:
        raise Failure(f"the model could not be written: {cause}") from None
    data.notes.append(f"the fit is in {out}, since {cause}")
    return out


def _summarise(model: "MechanismSparsity", data: Data, args: argparse.Namespace) -> None:
    graph, budget = model.graph_, model.max_edges_
    unit = "transitions" if model.model_.parents.lags else "independent rows"
    how = "chosen from held-out data" if model.max_edges == "auto" else "as given"
    print(
        f"Fitted {model.n_latents_} latents to {model.n_transitions_:,} {unit} "
        f"(observed columns: {model.n_features_in_:,}; actions: {graph.d_a}), on {model.device_}."
    )
    for name, value, asked in [
        ("Latents", model.n_latents_, args.latents),
        ("Likelihood", model.likelihood_, args.likelihood),
    ]:
        print(f"{name}: {value} ({'chosen from the data' if asked == 'auto' else 'as given'}).")
    print(
        f"Edges: {graph.n_edges}",
        "(no sparsity)." if budget is None else f"(budget {budget}, {how}).",
    )
    for note in data.notes:
        print(f"Note: {note}")


def _add_outputs(
    model: "MechanismSparsity", data: Data, out: Path, args: argparse.Namespace
) -> None:
    """These come after the model, so that no failure in them can cost the fit."""
    from mechsparse import files

    step, temporal = GRAPH, model.model_.parents.lags > 0
    try:
        atomic.write(out / GRAPH, files.graph_csv(model.graph_, model.action_names_, temporal))
        step = LATENTS
        atomic.write(out / LATENTS, files.latents_csv(model.transform(data.x), data.keys))
        step, actions = REPORT, data.options["actions"] if data.keys is None else None
        from mechsparse.report import write_report

        title, repeats = f"A fit of {args.file.name}", []
        for i in range(1, args.repeats):
            print(f"Fit {i + 1} of {args.repeats}, to compare with the first", file=sys.stderr)
            repeats.append(_fit(data._replace(notes=[]), args, (args.seed + i) % 2**32))
        findings = write_report(
            model, data.x, out / REPORT, actions, title, repeats=repeats, command=args.words
        )
    except KeyboardInterrupt:
        print(f"The model is in {out}, without {step}", file=sys.stderr)
        raise
    except Exception as error:
        cause = " ".join(f"{type(error).__name__}: {error}".split())
        raise Failure(f"{step} could not be written ({cause}); the model is in {out}") from None
    for finding in findings:
        print(finding)
    print(f"Wrote the model, {LATENTS}, {GRAPH} and {REPORT} to {out}")
