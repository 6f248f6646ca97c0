"""Rerun a recorded study and print its table."""

import argparse
import sys
from pathlib import Path

from mechsparse.commands import arguments
from mechsparse.commands.arguments import CommandError, Failure


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("study", nargs="?", metavar="STUDY", help="a name from --list, or all")
    parser.add_argument("--list", action="store_true", help="describe the studies, and run none")
    parser.add_argument(
        "--seeds", nargs="+", type=arguments.seed, metavar="N", help="default: the study's own"
    )
    parser.add_argument(
        "--out", type=Path, default=Path("runs"), metavar="DIR", help="default: runs"
    )
    parser.add_argument(
        "--steps", type=arguments.positive, metavar="N", help="default: the study's own"
    )
    parser.add_argument("--device", default="cpu", help="cpu (default), cuda, cuda:N or auto")
    parser.add_argument(
        "--data", type=Path, metavar="FOLDER", help="the measurements, for a study that needs them"
    )
    where = parser.add_mutually_exclusive_group()
    where.add_argument(
        "--jobs", type=arguments.positive, metavar="N", help="runs at a time; default: one a core"
    )
    where.add_argument("--scheduler", metavar="ADDRESS", help="run on this Dask cluster")


def main(args: argparse.Namespace) -> int:
    from mechsparse.studies import records
    from mechsparse.studies.catalogue import STUDIES
    from mechsparse.studies.study import Trial
    from mechsparse.studies.sweep import sweep

    if args.list:
        width = max(map(len, STUDIES))
        for name, study in STUDIES.items():
            print(f"{name:{width}}  {study.description}{' (needs --data)' * study.needs_data}")
        return 0
    if args.study not in (*STUDIES, "all"):
        problem = f"there is no study {args.study!r}" if args.study else "name a study"
        raise CommandError(f"{problem}; choose from {', '.join(STUDIES)}, all")
    if args.seeds and len(set(args.seeds)) < len(args.seeds):
        raise CommandError("a seed is given twice, which would count one run twice")
    if args.scheduler is None:
        arguments.require_device(args.device)
        if args.data and not args.data.is_dir():
            raise CommandError(f"--data: there is no folder {str(args.data)!r}")
    else:  # the workers have the devices and the data, and this machine may have neither
        arguments.require_extra("cluster", "distributed")

    data, plans = args.data and str(args.data.absolute()), {}
    for name in STUDIES if args.study == "all" else [args.study]:
        if data or not STUDIES[name].needs_data:
            plans[name] = STUDIES[name].trials(args.seeds, args.steps, args.device, data)
        elif args.study == "all":
            print(f"Skipping {name}, which needs --data FOLDER", file=sys.stderr)
        else:
            raise CommandError(f"the study {name} needs its measurements: give --data FOLDER")
    outcome = sweep(
        Trial.run,
        [trial for trials in plans.values() for trial in trials],
        args.out / "trials",
        jobs=args.jobs,
        scheduler=args.scheduler,
        report=lambda line: print(line, file=sys.stderr, flush=True),
    )
    for name, trials in plans.items():
        if rows := [outcome.finished[trial] for trial in trials if trial in outcome.finished]:
            path = args.out / f"{name}.csv"
            table = records.summarise(records.write(rows, path))
            text = table.to_string(line_width=100)
            print(f"{name}: {STUDIES[name].description}\n{text}\nWrote {path}\n")
    if outcome.failed:
        raise Failure(
            f"{len(outcome.failed)} of the runs failed and are missing from the table; "
            f"their tracebacks are the .log files in {args.out / 'trials'}"
        )
    return 0
