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
from cstg.config.run import LATEST, LOGGED
from cstg.errors import InputError
from cstg.messages.secrets import is_masked, link

_WRAPPERS = re.compile(r"((?!https?:|postgres)\w+(://[^:@]*)?::)+(?!\w*\])")  # and no IPv6 address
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
    if is_masked(config.baseline or ""):
        raise InputError(
            f"The baseline {config.baseline} was masked when stored. Give it whole as --baseline."
        )
    if config.out and re.search(rf"^{LOGGED}|https?://|(?<!cache)::\w+://", config.out):
        raise InputError(
            f"Results cannot go in {link(config.out)}. Give a folder, or a URL such as s3://BUCKET/NAME."
        )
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


def split_chain(url: str) -> tuple[str, str]:
    """A chained URL's wrappers, such as "zip://a.csv::", and the path or URL at its end. Others have none."""
    chain = _WRAPPERS.match(url) if "://" in url else None
    return (chain[0], url[chain.end() :]) if chain else ("", url)


def anchored(settings: Mapping[str, Any], base: Path) -> dict[str, Any]:
    def anchor(path: Any, is_data: bool) -> Any:
        if isinstance(path, list | tuple):
            return [anchor(each, is_data) for each in path]
        if is_data and (file := _SQLITE_FILE.fullmatch(str(path))):
            absolute = anchor(unquote(file[2]), False)
            return file[1] + absolute.replace("%", "%25").replace("?", "%3F") + file[3]
        if not isinstance(path, str | os.PathLike) or path == "":
            return path
        if "://" in str(path):
            wrappers, target = split_chain(str(path))
            return wrappers + anchor(target, is_data) if wrappers else path
        path = os.path.expanduser(path)
        if is_data and glob.has_magic(path) and not os.path.exists(base / path):
            # Brackets in the name of the folder that it starts at are no part of a pattern.
            return os.path.abspath(os.path.join(glob.escape(str(base.absolute())), path))
        return os.path.abspath(base / path)

    values = dict(settings)
    if values.get("baseline") == "latest" and not os.path.lexists(base / "latest"):
        values["baseline"] = LATEST
    for name in ("data", "out", "baseline"):
        if name in values and not str(values[name]).startswith(LOGGED):
            values[name] = anchor(values[name], name == "data")
    return values
