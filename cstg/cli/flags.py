"""A flag for every setting, made from the settings themselves so that the two cannot part ways."""

import argparse
import os
import tomllib
from collections.abc import Iterable
from typing import Any, Literal, get_args, get_origin

from pydantic.fields import FieldInfo

from cstg.config import AuditConfig, ModelSettings, RunSettings, TableSettings
from cstg.config.reading import FileSettings
from cstg.config.table import COHORT_SETTINGS
from cstg.errors import InputError

_DESIGN = ("treatment", "event", "entry", "exposure", "adjust")
_ROLES = ("target", "context", *_DESIGN, "time", "group", "id", "drop")
_COLUMNS = (*_ROLES, "keep", "numeric", "categorical", "case_sensitive")
_PLACEHOLDERS = dict.fromkeys(_COLUMNS, "COL") | {
    "experiment": "NAME",
    "register": "NAME",
    "alias": "NAME",
    "out": "DIR",
    "baseline": "RUN",
    "new_normal": "ID",
    "dask": "ADDRESS",
    "query": "SQL",
    "reference": "COL=LEVEL",
    "order": "LEVEL",
    "other_selectors": "SELECTOR",
}
_WITHOUT_FLAG = ("data", "model", "reference_contexts", "extend_contexts")
_PREFIX = "setting:"

FILE = [name for name in FileSettings.model_fields if name != "id"]
COHORT = [name for name in COHORT_SETTINGS if name not in FILE]
SCHEDULE = ["settle_seconds", "newest"]


def add_table(parser: argparse.ArgumentParser) -> None:
    add(parser, "columns", _ROLES)
    add(parser, "types and values", [n for n in TableSettings.model_fields if n not in (*FILE, *_ROLES)])
    add(parser, "reading files (guessed unless given)", FILE)


def add_audit(parser: argparse.ArgumentParser) -> None:
    others = {*TableSettings.model_fields, *RunSettings.model_fields}
    add(parser, "the audit", [name for name in AuditConfig.model_fields if name not in others])
    add(parser, "where and how it runs", [name for name in RunSettings.model_fields if name not in SCHEDULE])
    add(parser, "the model", [f"model.{name}" for name in ModelSettings.model_fields])


def add(parser: argparse.ArgumentParser, title: str, names: Iterable[str]) -> None:
    group = parser.add_argument_group(title)
    for name in names:
        if name not in _WITHOUT_FLAG:
            table, _, key = name.rpartition(".")
            field = (ModelSettings if table else AuditConfig).model_fields[key]
            flag = f"--{key.replace('_', '-')}"
            group.add_argument(flag, dest=_PREFIX + name, default=argparse.SUPPRESS, **_options(key, field))


def add_file(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("--config", metavar="FILE.toml", help="Settings. Flags win over the file.")
    add_set(parser)


def add_set(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "--set",
        action="append",
        default=[],
        type=_assignment,
        metavar="KEY=VALUE",
        help="Any setting as a line of TOML, such as 'reference_contexts=[{age=40},{age=60}]'.",
    )


def settings(options: argparse.Namespace) -> dict[str, Any]:
    """The settings that were given on the command line. Text is left for validation to convert."""
    given = [(k.removeprefix(_PREFIX), v) for k, v in vars(options).items() if k.startswith(_PREFIX)]
    values: dict[str, Any] = {"data": options.data} if getattr(options, "data", None) else {}
    assignments = getattr(options, "set", [])
    for name, value in assignments:
        if dict(assignments)[name] != value:
            raise InputError(f'--set gives "{name}" twice with different values. Leave one out.')
    for name, value in [*assignments, *given]:
        if name.startswith("model.") and isinstance(values.setdefault("model", {}), dict):
            values["model"][name.removeprefix("model.")] = value
        else:
            values[name] = value
    if _PREFIX + "transpose" in options and not (getattr(options, "config", None) or assignments):
        # In `--transpose genes.tsv samples.csv`, the flag has taken one of the files.
        names = set(map(os.path.basename, options.data))
        files = [name for name in values["transpose"] if isinstance(name, str) and os.path.isfile(name)]
        values["data"] = [name for name in files if os.path.basename(name) not in names] + options.data
    return values


def _options(name: str, field: FieldInfo) -> dict[str, Any]:
    kinds = _kinds(field.annotation)
    default = "" if field.is_required() or field.default in (None, [], ()) else field.default
    shown = ",".join(map(str, default)) if isinstance(default, list | tuple) else default
    text = f"{field.description or ''} {f'[{shown}]' if shown != '' else ''}".replace("%", "%%")
    if name == "transpose":
        return {"action": "append", "nargs": "?", "const": True, "metavar": "FILE", "help": text}
    if bool in kinds:
        return {
            "action": "store_true" if name == "overwrite" else argparse.BooleanOptionalAction,
            "help": text,
        }
    if list[str] in kinds or list[Any] in kinds:
        return {
            "action": "append",
            "metavar": _PLACEHOLDERS.get(name, "VALUE"),
            "help": f"{text} Repeatable.",
        }
    if any(get_origin(kind) in (list, tuple) for kind in kinds):
        return {"type": _widths, "metavar": "N,N", "help": text}
    words = [
        word for kind in kinds if get_origin(kind) is Literal for word in get_args(kind) if word.isalpha()
    ]
    forms = ["N"] * (int in kinds) + ["X"] * (float in kinds) + words
    return {"metavar": _PLACEHOLDERS.get(name) or "|".join(forms) or name.upper(), "help": text}


def _kinds(annotation: Any) -> list[Any]:
    """The alternatives of a union, without their constraints."""
    if hasattr(annotation, "__metadata__"):
        return _kinds(annotation.__origin__)
    if get_origin(annotation) in (None, list, tuple, dict, Literal):
        return [annotation]
    return [kind for member in get_args(annotation) for kind in _kinds(member)]


def _widths(text: str) -> list[str] | str:
    """ "32,16" for two layers and "" for none. A word such as "auto" stays a word."""
    return text if text.isalpha() else text.strip("[]").replace(",", " ").split()


def _assignment(text: str) -> tuple[str, Any]:
    name, equals, value = text.partition("=")
    if not equals:
        raise argparse.ArgumentTypeError(f'"{text}" needs the form KEY=VALUE')
    try:
        return name.strip(), tomllib.loads(f"value = {value}")["value"]
    except tomllib.TOMLDecodeError:
        return name.strip(), value.strip()
