"""The `fslab` command. It parses and prints; the work is imported only when it is needed."""

import argparse
import ast
import io
import json
import re
import shlex
import sys
import warnings
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Any

from fslab import __version__

_READING = ("sheet", "sep", "encoding", "decimal", "header", "transpose", "missing", "text")
_SELECTING = (
    *("model", "groups", "time", "weights", "task", "scoring", "folds"),
    *("search", "max_features", "keep", "drop", "max_time", "seed"),
)
_KEYWORDS = "|".join((*_READING, *_SELECTING, "target", "jobs", "out", "full", "scheduler"))
_QUOTED = r"""'(?:[^'\\\n]|\\.)*'|"(?:[^"\\\n]|\\.)*\""""
_VALUE = rf"\.\.\.|True|False|{_QUOTED}|\[(?:(?:{_QUOTED})(?:, )?)+\]|\d+(?:\.\d+)?(?:e-?\d+)?"
_OPTION_OR_QUOTE = re.compile(rf"(?<!\w)(?:{_QUOTED}|({_KEYWORDS})=({_VALUE}))")


def main(argv: Sequence[str] | None = None) -> int:
    args = _parser().parse_args(argv)
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(errors="backslashreplace")  # names that the terminal cannot show
    try:
        args.run(args)
    except KeyboardInterrupt:
        print("\nfslab: interrupted", file=sys.stderr)
        return 130
    except (ValueError, OSError, RuntimeError, MemoryError) as error:
        from fslab.evaluation.report.terminal import printable

        message = name_flags(str(error)).strip() or type(error).__name__
        if isinstance(error, OSError) and error.filename:
            message = f"{error.filename}: {error.strerror}"
        print("fslab: error:", "\n".join(map(printable, message.splitlines())), file=sys.stderr)
        return 1
    return 0


def name_flags(message: str) -> str:
    """Turn the library's `groups='id'` into `--groups id`, except within the user's quoted text."""

    def flag(found: re.Match[str]) -> str:
        if not found[1]:
            return found[0]
        name = found[1].replace("_", "-")
        try:
            value = ast.literal_eval(found[2])
        except SyntaxError, ValueError:
            return found[0]
        if value is False:
            return f"--no-{name}"
        if value is True or value is ...:
            return f"--{name}"
        values = value if isinstance(value, list) else [value]
        return " ".join(f"--{name} {shlex.quote(str(each))}" for each in values)

    return _OPTION_OR_QUOTE.sub(flag, message)


def _at_least(low: float, kind: Callable[[str], Any] = int) -> Callable[[str], Any]:
    def number(text: str) -> Any:
        if not low <= (value := kind(text)) < 2**32:
            raise argparse.ArgumentTypeError(f"must be at least {low} and below 2**32, not {text}")
        return value

    return number


def _parser() -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser(prog="fslab", description="Fast feature selection.")
    parser.add_argument("--version", action="version", version=f"fslab {__version__}")
    commands = parser.add_subparsers(required=True, metavar="{select,reproduce}")
    for name, about, add_options, run in (
        ("select", "choose the columns of a table that predict a target", _select_options, _select),
        ("reproduce", "regenerate the papers' tables and figures", _reproduce_options, _reproduce),
    ):
        command = commands.add_parser(name, help=about, description=about.capitalize() + ".")
        command.set_defaults(run=run)
        add_options(command)
    return parser


def _select_options(parser: argparse.ArgumentParser) -> None:
    many: dict[str, Any] = {"action": "extend", "nargs": "+", "default": []}
    add = parser.add_argument
    add(
        "file", type=Path, metavar="FILE", help="delimited text, a workbook, Parquet, ARFF or Stata"
    )
    add("--target", required=True, metavar="COLUMN", help="the column to predict")
    add("--out", type=Path, default="selection", metavar="DIR", help="default: %(default)s")
    add("--json", action="store_true", help="print one JSON object and nothing else")

    scoring = parser.add_argument_group("the held-out score")
    add = scoring.add_mutually_exclusive_group().add_argument
    add("--groups", action="append", metavar="COLUMN", help="rows that share it are never split up")
    add("--no-groups", dest="groups", action="store_const", const=False, help="rows are unrelated")
    add = scoring.add_mutually_exclusive_group().add_argument
    add("--time", default=True, metavar="COLUMN", help="predict each fold from earlier rows")
    add("--no-time", dest="time", action="store_false", help="never split by a date")
    add = scoring.add_argument
    add("--weights", metavar="COLUMN", help="how much each row counts")
    add("--scoring", metavar="NAME", help="a scikit-learn metric, to search by and to report")
    add("--task", choices=["classification", "regression"], help="default: as the target suggests")
    add("--folds", type=_at_least(2), default=5, metavar="N", help="default: %(default)s")

    add = parser.add_argument_group("the search").add_argument
    families = ["linear", "trees", "knn", "svm"]
    add("--model", choices=families, help="default: the best of the first three")
    add("--max-features", type=_at_least(1), metavar="N", help="select at most this many columns")
    add("--keep", metavar="COLUMN", help="always select these", **many)
    add("--drop", metavar="COLUMN", help="never select these", **many)
    add("--search", default="auto", metavar="NAME", help="auto (default), forward, hbgepso, ...")
    add("--max-time", type=_at_least(0.01, float), metavar="SECONDS", help="for all searches")
    add("--jobs", type=int, default=-1, metavar="N", help="cores to use (default: all)")
    add("--seed", type=_at_least(0), default=0, metavar="N", help="default: %(default)s")

    add = parser.add_argument_group("reading the file").add_argument
    add("--sheet", metavar="NAME", help="default: the one that has the target")
    add("--sep", metavar="CHAR", help=r"the separator, such as ';' or '\t' (default: detected)")
    add("--decimal", choices=[".", ","], metavar="CHAR", help="'.' or ',' (default: detected)")
    add("--encoding", metavar="NAME", help="default: UTF-8, UTF-16 or Windows-1252")
    add("--no-header", dest="header", action="store_false", help="name the columns 1, 2, 3 ...")
    add("--transpose", action="store_true", help="each column of the file is one sample")
    add("--missing", metavar="TEXT", help="further cell texts that mean a gap", **many)
    add("--text", metavar="COLUMN", help="read these as categories, not numbers", **many)


def _reproduce_options(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument
    add("notebooks", nargs="*", metavar="NOTEBOOK", help="default: all of them")
    add("--full", action="store_true", help="recompute every run, not a sample of the long ones")
    add("--out", type=Path, default="reproduction", metavar="DIR", help="default: %(default)s")
    add("--jobs", type=int, default=-1, metavar="N", help="cores to use (default: all)")
    add("--scheduler", metavar="ADDRESS", help="run on this Dask cluster")


def _reproduce(args: argparse.Namespace) -> None:
    from fslab.experiments.reproduce import reproduce

    reproduce(
        args.notebooks, full=args.full, out=args.out, jobs=args.jobs, scheduler=args.scheduler
    )


def _select(args: argparse.Namespace) -> None:
    from fslab.evaluation.questions import read
    from fslab.evaluation.report.terminal import describe, printable
    from fslab.evaluation.selection import output_paths, select

    reading = {name: getattr(args, name) for name in _READING}
    options = {name: getattr(args, name) for name in _SELECTING}
    table = read(args.file, args.target, args.drop, reading)
    usual = output_paths(table, args.out, options)
    with warnings.catch_warnings(record=True) as caught:
        selection = select(table, jobs=args.jobs, **options)
        selection.wording = name_flags
        paths = selection.save(args.out)
    messages = [name_flags(str(warning.message)) for warning in caught]
    if paths != usual:
        messages.append(f"{args.out} has files of another run, or that you changed. They stay.")
    for message in dict.fromkeys(messages):
        print("fslab: warning:", printable(message), file=sys.stderr)
    files = {kind: str(path) for kind, path in paths.items()}
    if args.json:
        print(json.dumps(selection.to_dict() | {"files": files}, indent=2))
    else:
        lines = [*describe(selection), *(f"Wrote {path}" for path in files.values())]
        print("\n".join(map(printable, lines)))
