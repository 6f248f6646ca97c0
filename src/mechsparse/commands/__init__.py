"""The ``mechsparse`` command.

Each subcommand is a module with ``add_arguments(parser)`` and ``main(args)``, and the first line
of its docstring is its help. They import heavy libraries only once they have work to do.
"""

import io
import re
import sys
from collections.abc import Sequence
from importlib import import_module
from importlib.metadata import version

from mechsparse.commands.arguments import CommandError, Failure, Parser

SUBCOMMANDS = ("fit", "encode", "run", "reproduce")


def build_parser() -> Parser:
    """Return the parser of the command and all its subcommands."""
    parser = Parser(
        prog="mechsparse", description="Partial disentanglement via mechanism sparsity."
    )
    parser.add_argument("--version", action="version", version=version("mechsparse"))
    subparsers = parser.add_subparsers(metavar="COMMAND", required=True)
    for name in SUBCOMMANDS:
        module = import_module(f"{__name__}.{name}")
        summary = (module.__doc__ or "").partition("\n")[0]
        subparser = subparsers.add_parser(name, help=summary, description=summary)
        module.add_arguments(subparser)
        subparser.set_defaults(main=module.main)
    return parser


def main(argv: Sequence[str] | None = None) -> int:
    """Run the command. Return 0 on success, 1 if the work failed, and 2 if it was refused."""
    if isinstance(sys.stdout, io.TextIOWrapper):  # a user's names may not fit its encoding
        sys.stdout.reconfigure(errors="backslashreplace")
    try:
        args = build_parser().parse_args(argv)
        args.words = ["mechsparse", *(sys.argv[1:] if argv is None else argv)]
        return args.main(args)
    except (CommandError, Failure, OSError) as error:
        print(f"mechsparse: error: {error}", file=sys.stderr)
        return 1 if isinstance(error, Failure) else 2
    except (MemoryError, RuntimeError) as error:  # torch raises the second
        if isinstance(error, RuntimeError) and not re.search("out of memory|allocate", str(error)):
            raise
        print("mechsparse: error: out of memory; use fewer rows or columns", file=sys.stderr)
        return 1
    except KeyboardInterrupt:
        print("mechsparse: interrupted", file=sys.stderr)
        return 130
