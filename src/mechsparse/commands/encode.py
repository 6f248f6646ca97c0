"""Apply a saved model to a file, and write its latents."""

import argparse
from itertools import compress
from pathlib import Path
from typing import Any

from mechsparse import atomic
from mechsparse.commands import arguments
from mechsparse.commands.arguments import CommandError


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("model", type=Path, metavar="DIR", help="a folder that fit or save wrote")
    arguments.add_input(parser)
    parser.add_argument("--out", type=Path, required=True, metavar="OUT.csv")
    parser.add_argument("--overwrite", action="store_true", help="replace OUT.csv if it exists")
    parser.add_argument("--device", default="cpu", help="cpu (default), cuda, cuda:N or auto")


def main(args: argparse.Namespace) -> int:
    _check_out(args)
    with arguments.about(args.file):
        from mechsparse import files
        from mechsparse.estimator import load

        try:
            model = load(args.model, args.device)
        except ValueError as error:
            raise CommandError(error) from None
        x: Any
        notes: list[str]
        if args.file.suffix.lower() == ".npz":
            x, keys, notes = files.read_npz(args.file)[0], None, []
            if x.ndim not in (2, 3):
                raise ValueError(f"x must be (n, T, d_x) or (n, d_x); got shape {x.shape}")
        elif args.file.suffix.lower() == ".h5ad":
            x, keys, _, notes = files.read_h5ad(
                args.file, files.Roles(), model.key_names_, args.layer
            )
        else:
            x, keys = files.read_observations(
                args.file, model.feature_names_, model.key_names_, args.decimal
            )
            notes = x.attrs["notes"]
        z = model.transform(x := model.layout_.observations(x))
    odd = [*compress(model.feature_names_, model.x_scaler_.unlike(x))]
    if odd and model.likelihood_ != "counts":  # counts have no units
        notes.append(
            f"the values of {odd[0]!r} are far from the fitted ones (such columns: {len(odd):,}), "
            "so the latents may mean nothing; check the units"
        )
    for note in notes:
        print(f"Note: {note}")
    atomic.write(args.out, files.latents_csv(z, keys))
    print(f"Wrote {z[..., 0].size:,} rows of {z.shape[-1]} latents to {args.out}")
    return 0


def _check_out(args: argparse.Namespace) -> None:
    out = args.out
    if out.is_dir() or out.suffix.lower() != ".csv":
        raise CommandError(f"--out must name a .csv file; got {out}")
    if out.exists() and args.file.exists() and out.samefile(args.file):
        raise CommandError(f"{out} is the input; choose another --out")
    if out.exists() and not args.overwrite:
        raise CommandError(f"{out} exists; choose another --out, or pass --overwrite")
    arguments.require_writable(out)
