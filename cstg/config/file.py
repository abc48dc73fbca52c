"""Settings from a TOML file and from the caller, with every path made absolute."""

import glob
import os
import re
import tomllib
from collections.abc import Mapping
from pathlib import Path
from typing import Any
from urllib.parse import unquote

from cstg.config import AuditConfig
from cstg.errors import InputError
from cstg.messages.secrets import is_masked

_SQLITE_FILE = re.compile(r"(sqlite(?:\+\w+)?:///)([^?]+)(.*)")


def configure(
    file: str | os.PathLike[str] | None, overrides: Mapping[str, Any], base: Path | None = None
) -> AuditConfig:
    """`overrides` win over `file`. Their paths start at `base`, and the file's at its own folder."""
    settings = anchored(_read(Path(file).expanduser()), Path(file).expanduser().parent) if file else {}
    config = AuditConfig.parse(merged_settings(settings, anchored(overrides, base or Path())))
    for source in config.data:
        if is_masked(source):
            raise InputError(
                f"A URL's credentials and query are never stored, so {source} cannot be read again. "
                "Give the full URL as DATA."
            )
    if is_masked(config.query or ""):
        raise InputError("A URL in the query was masked when it was stored. Give the whole query as --query.")
    return config


def _read(file: Path) -> dict[str, Any]:
    try:
        content = file.read_bytes()
        # Windows editors and shells save with a byte-order mark, or as UTF-16.
        return tomllib.loads(content.decode("utf-16" if content[:1] in b"\xff\xfe" else "utf-8-sig"))
    except OSError as error:
        raise InputError(f"The settings file {file} cannot be read: {error.strerror}.") from error
    except ValueError as error:
        raise InputError(f"The settings file {file} is not valid TOML in UTF-8: {error}.") from error


def merged_settings(settings: Mapping[str, Any], overrides: Mapping[str, Any]) -> dict[str, Any]:
    merged = {**settings, **overrides}
    if isinstance(settings.get("model"), Mapping) and isinstance(overrides.get("model"), Mapping):
        merged["model"] = {**settings["model"], **overrides["model"]}
    return merged


def anchored(settings: Mapping[str, Any], base: Path) -> dict[str, Any]:
    def anchor(path: Any, is_data: bool) -> Any:
        if isinstance(path, list | tuple):
            return [anchor(each, is_data) for each in path]
        if is_data and (file := _SQLITE_FILE.fullmatch(str(path))):
            absolute = anchor(unquote(file[2]), False)
            return file[1] + absolute.replace("%", "%25").replace("?", "%3F") + file[3]
        if not isinstance(path, str | os.PathLike) or path == "" or "://" in str(path):
            return path
        path = os.path.expanduser(path)
        if is_data and glob.has_magic(path) and not os.path.exists(base / path):
            # Brackets in the name of the folder that it starts at are no part of a pattern.
            return os.path.abspath(os.path.join(glob.escape(str(base.absolute())), path))
        return os.path.abspath(base / path)

    for name in ("out", "baseline"):
        if "://" in str(settings.get(name)):
            raise InputError(f'Setting "{name}" must be a folder on this machine, not a URL.')
    return {
        name: anchor(v, name == "data") if name in ("data", "out", "baseline") else v
        for name, v in settings.items()
    }
