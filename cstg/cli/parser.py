"""The commands and their arguments."""

import argparse
import difflib
import math
import re
from collections.abc import Sequence
from typing import Any, NoReturn

import cstg
from cstg.cli import flags
from cstg.errors import InputError

_EXIT_CODES = (
    "Exit codes: 0 finished, and passed if a check was asked for; 1 --min-stability or --baseline did not "
    "pass; 2 bad input or settings; 3 anything else broke."
)


class _StoreOnce(argparse.Action):
    """Stores a flag's value, and refuses a second one that differs."""

    given: list[Any] | None = None

    def __call__(self, parser: Any, namespace: Any, value: Any, flag: str | None = None) -> None:
        if flag and self.given not in (None, [value]):
            parser.error(f"{flag} takes one value, but is given twice with different ones. Leave one out")
        self.given = [value]
        setattr(namespace, self.dest, value)


class _Parser(argparse.ArgumentParser):
    def __init__(self, **options: Any) -> None:
        super().__init__(allow_abbrev=False, **options)
        self.register("action", None, _StoreOnce)

    def error(self, message: str) -> NoReturn:
        raise InputError(f"{message[0].upper()}{message[1:].rstrip('.')}. See `{self.prog} --help`.")


def parse(arguments: Sequence[str]) -> argparse.Namespace:
    top, commands = _parsers()
    name, *rest = arguments or ["--help"]
    if name not in commands:
        if not name.startswith("-"):
            top.error(f'"{name}" is not a command{_suggestion(name, list(commands))}')
        top.parse_args([name])
        top.error("give a command")
    parser = commands[name]
    rest = _with_negatives_attached(rest)
    known = re.findall(r"--[\w-]+", parser.format_help())
    for word in rest[: rest.index("--") if "--" in rest else None]:
        if re.match(r"--\w", word) and (flag := word.partition("=")[0]) not in known:
            parser.error(f"{flag} is not a flag of this command{_suggestion(flag, known)}")
        if word.startswith("--no-") and (opposite := word.replace("--no-", "--", 1)) in rest:
            parser.error(f"{opposite} and {word} are both given. Leave one out")
    return parser.parse_intermixed_args(rest)


def _suggestion(word: str, known: list[str]) -> str:
    near = difflib.get_close_matches(word, known, n=1)
    return f" (did you mean {near[0]}?)" if near else ""


def _with_negatives_attached(arguments: list[str]) -> list[str]:
    """argparse takes -200 for a value, but -1e30 for a flag."""
    joined: list[str] = []
    for word in arguments:
        if joined and re.fullmatch(r"--[\w-]+", joined[-1]) and re.match(r"-[\d.]|-inf$", word):
            joined[-1] += f"={word}"
        else:
            joined.append(word)
    return joined


def _parsers() -> tuple[_Parser, dict[str, _Parser]]:
    top = _Parser(prog="cstg", description=cstg.__doc__, epilog=_EXIT_CODES)
    top.add_argument("--version", action="version", version=f"cstg {cstg.__version__}")
    subparsers = top.add_subparsers(title="commands", metavar="COMMAND")

    def command(name: str, module: str, usage: str, summary: str) -> argparse.ArgumentParser:
        usage = f"cstg {name} {usage}".strip() + " [flags]"
        parser = subparsers.add_parser(
            name, prog=f"cstg {name}", usage=usage, help=summary, description=summary
        )
        parser.set_defaults(handler=f"{module}:{name}")
        return parser

    parser = command("demo", "audit", "", "Audit a built-in table whose truth is known.")
    _add_direct(parser)
    _add_outputs(parser)
    flags.add_set(parser)
    flags.add_audit(parser)

    parser = command("audit", "audit", "DATA... --target COL [--context COL]...", "Audit a table.")
    _add_data(parser)
    _add_direct(parser)
    _add_outputs(parser)
    flags.add_table(parser)
    flags.add_audit(parser)

    parser = command("check", "check", "DATA... --target COL", "Show how a table is read, without training.")
    _add_data(parser)
    _add_json(parser)
    flags.add_table(parser)

    parser = command("stability", "stability", "Z.csv", "The statistics for a matrix from any selector.")
    parser.add_argument(
        "matrix", metavar="Z.csv", help="0 or 1: a row for each resample, a column for each feature."
    )
    parser.add_argument(
        "--paired", action="store_true", help="Rows 1 and 2, 3 and 4... are complementary halves."
    )
    parser.add_argument(
        "--measure", action="append", default=[], metavar="NAME", help="Add a measure, such as jaccard."
    )
    _add_json(parser)
    flags.add(
        parser, "the statistics", ["alpha", "min_stability", "stable_frequency", "kappa", "subsets", "seed"]
    )

    flags.add(parser, "reading the file (guessed unless given)", ["separator", "encoding", "header", "sheet"])

    parser = command("compare", "runs", "BEFORE AFTER", "Show what changed between two audits.")
    parser.add_argument("before", metavar="BEFORE", help="A run folder, its URL or runs:/ID.")
    parser.add_argument("after", metavar="AFTER", help="A later run.")
    parser.add_argument("--out", metavar="FILE.html", help="Where the page goes. [in CSTG_HOME/comparisons]")
    _add_json(parser)

    parser = command(
        "validate", "validate", "RUN DATA...", "Test an audit's frozen panel on a second cohort."
    )
    parser.epilog = "Exit codes: 0 the panel holds; 1 it does not, or the cohort cannot tell; 2 bad input."
    parser.add_argument("run", metavar="RUN", help="A run folder, its URL or runs:/ID.")
    parser.add_argument(
        "data", nargs="+", metavar="DATA", help="Files, folders or URLs. Several join on --id."
    )
    parser.add_argument("--out", metavar="FILE.html", help="Where the page goes. [in CSTG_HOME/validations]")
    _add_direct(parser)
    _add_json(parser)
    flags.add(parser, "the cohort (as in the audit unless given)", flags.COHORT)
    flags.add(parser, "reading files (guessed unless given)", flags.FILE)

    parser = command("report", "runs", "RUN", "Rebuild a run's report, or a series' history.")
    parser.add_argument("run", metavar="RUN", help="A run, or the folder or URL of a scheduled series.")
    parser.add_argument("--threshold", type=float, metavar="X", help="Select by another gate threshold.")
    parser.add_argument("--out", metavar="FILE.html", help="Where the page goes. [in RUN, if it is local]")
    _add_json(parser)

    parser = command("log", "runs", "RUN...", "Log finished runs to MLflow, unless they are there.")
    parser.add_argument("runs", nargs="+", metavar="RUN", help="A run folder, its URL or runs:/ID.")
    for flag in ("--experiment", "--register", "--alias"):
        parser.add_argument(flag, metavar="NAME", help="[the one in the run's settings]")

    parser = command("doctor", "doctor", "", "Show which engine trains here, why, and how fast.")
    _add_json(parser)
    flags.add(parser, "where to look (this machine's CPU and any GPU, unless given)", ["device", "dask"])

    parser = command("ui", "ui", "", "Open MLflow on the audits.")
    parser.add_argument("--prefect", action="store_true", help="Open Prefect on the flow runs instead.")
    parser.add_argument("--experiment", default="cstg", metavar="NAME", help="[cstg]")
    parser.add_argument(
        "--port", type=_port, metavar="N", help="[5000, or 4200 for Prefect; else a free one]"
    )
    parser.add_argument("--no-browser", action="store_true", help="Only print the address.")

    parser = command("serve", "serve", "FILE.toml --cron SCHEDULE", "Audit a source whenever it has changed.")
    parser.add_argument(
        "config", metavar="FILE.toml", help="The settings, which are read again for each run."
    )
    when = parser.add_mutually_exclusive_group(required=True)
    when.add_argument("--cron", metavar="SCHEDULE", help='When to look, such as "0 6 * * *".')
    when.add_argument("--interval", type=_seconds, metavar="SECONDS", help="How often to look.")
    when.add_argument("--once", action="store_true", help="Look now, and exit with the audit's exit code.")
    parser.add_argument("--timezone", metavar="ZONE", help="For --cron, such as Europe/Paris. [UTC]")
    parser.add_argument(
        "--port", type=_port, metavar="N", help="For Prefect's UI and API. [4200, else a free one]"
    )
    flags.add_set(parser)
    flags.add(parser, "the audit", ["min_stability", "baseline", "out", "dask", "device", *flags.SCHEDULE])

    parser = command("trigger", "trigger", "FLOW/DEPLOYMENT [DATA...]", "Run a Prefect deployment and wait.")
    parser.epilog = "Paths are those on the worker. Relative ones start at its settings file."
    parser.add_argument("deployment", metavar="FLOW/DEPLOYMENT", help="Such as cstg-audit/ci.")
    _add_data(parser)
    parser.add_argument(
        "--timeout", type=_seconds, default=3600, metavar="SECONDS", help="Then cancel. [3600]"
    )
    _add_outputs(parser)
    flags.add_table(parser)
    flags.add_audit(parser)
    return top, subparsers.choices


def _add_data(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "data", nargs="*", metavar="DATA", help="Files, folders or URLs. Several join on --id."
    )
    flags.add_file(parser)


def _add_direct(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("--direct", action="store_true", help="Use neither Prefect nor MLflow. Same numbers.")


def _add_json(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("--json", action="store_true", help="Print JSON, and nothing else, on stdout.")


def _add_outputs(parser: argparse.ArgumentParser) -> None:
    _add_json(parser)
    parser.add_argument("--junit", metavar="FILE.xml", help="Write the checks as JUnit XML.")
    parser.add_argument("--markdown", metavar="FILE.md", help="Write a summary for a pull request.")


def _seconds(text: str) -> float:
    try:
        if 1 <= float(text) < math.inf:
            return float(text)
    except ValueError:
        pass
    raise argparse.ArgumentTypeError(f'"{text}" is not a number of seconds, 1 or more')


def _port(text: str) -> int:
    if not text.isdecimal() or int(text) > 65535:
        raise argparse.ArgumentTypeError(f'"{text}" is not a port from 0 to 65535')
    return int(text)
