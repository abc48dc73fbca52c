"""Which files the `data` setting stands for: paths, globs, folders and URLs."""

import difflib
import glob
import os
import re
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from typing import Any
from urllib.parse import unquote

import fsspec
from fsspec.implementations.local import LocalFileSystem

from cstg.errors import CstgError, InputError
from cstg.messages.phrases import printable, quote

# In a folder, only the first of these kinds that it holds is read, so that notes and licences are not.
_KINDS = (
    re.compile(r".*\.(parquet|parq|pq)", re.IGNORECASE),
    re.compile(
        r".*\.(csv|tsv|xlsx|xlsm|xlsb|xls|ods|feather|arrow)(\.(gz|bz2|xz|zst|lz4|zip))?", re.IGNORECASE
    ),
    re.compile(r"(.*/)?(part[^/]*|\d+_\d+)|.*\.(txt|dat|data|tab)", re.IGNORECASE),
)
_NO_PARTITION = "__HIVE_DEFAULT_PARTITION__"


@dataclass(frozen=True)
class Source:
    """One file. `label` is safe to show, and `partition` holds the column=value folders above it."""

    filesystem: Any
    path: str
    label: str
    partition: tuple[tuple[str, str], ...] = ()

    @property
    def is_local(self) -> bool:
        return isinstance(self.filesystem, LocalFileSystem)


def redact(location: str) -> str:
    """`location` without the user, password and query of a URL, which often hold secrets."""
    if "://" not in location:
        return location
    return re.sub(r"\?[^/]*=.*", "", re.sub(r"(?<=://)([^/]*@|[^/@]*:(?!\d+/).*@)", "", location))


def find_sources(locations: Sequence[str]) -> list[Source]:
    if not locations:
        raise InputError("No data is given. Name a file, such as table.csv.")
    found: dict[tuple[int, str], Source] = {}
    for location in locations:
        with reaching(printable(redact(location))):
            for source in _expand(location):
                found.setdefault((id(source.filesystem), source.path), source)
    return list(found.values())


@contextmanager
def reaching(label: str) -> Iterator[None]:
    """Turn a filesystem's errors into ours, without their text, which may repeat a URL's password."""
    try:
        yield
    except CstgError:
        raise
    except FileNotFoundError:
        raise InputError(f"{label} was not found, or cannot be reached. Check the address.") from None
    except PermissionError:
        raise InputError(f"There is no permission to read {label}. Check its access rights.") from None
    except ImportError as error:
        raise InputError(f"Reading {label} needs another package: {printable(str(error))}") from None
    except ValueError:
        raise InputError(f"{label} is not a path, or a URL of a kind that fsspec knows.") from None
    except Exception as error:
        cause = (
            os.strerror(error.errno) if isinstance(error, OSError) and error.errno else type(error).__name__
        )
        raise CstgError(
            f"{label} could not be read ({cause}). Check that it can be reached, and retry."
        ) from None


def _expand(location: str) -> list[Source]:
    if "://" in location:
        filesystem, path = fsspec.core.url_to_fs(location)
    else:
        filesystem, path = LocalFileSystem(), os.path.abspath(os.path.expanduser(location))
    shown = printable(redact(location))
    if location.lower().startswith(("http://", "https://")):
        return [Source(filesystem, path, shown)]
    if filesystem.exists(path):
        if filesystem.isdir(path):
            return _folder(filesystem, path, shown)
        return [Source(filesystem, path, shown)]
    if not glob.has_magic(location):
        raise InputError(f"{shown} does not exist.{_suggest(path) if '://' not in location else ''}")
    if "://" in location:
        matches = filesystem.glob(path)
    else:
        matches = [
            os.path.abspath(match) for match in glob.glob(os.path.expanduser(location), recursive=True)
        ]
    sources = []
    for match in sorted(matches, key=natural_order):
        name = printable(match.rpartition("/")[2])
        if filesystem.isdir(match):
            sources += [] if "**" in location else _folder(filesystem, match, name)
        elif not name.startswith(("~$", ".", "_SUCCESS")):
            sources.append(Source(filesystem, match, name))
    if not sources:
        raise InputError(f"No file matches {shown}. Check the pattern.")
    return sources


def _folder(filesystem: Any, folder: str, shown: str) -> list[Source]:
    folder = folder.rstrip("/")
    inner = [path[len(folder) + 1 :] for path in filesystem.find(folder)]
    visible = [
        path for path in inner if not any(part.startswith((".", "_", "~$")) for part in path.split("/"))
    ]
    for kind in _KINDS:
        if paths := sorted(filter(kind.fullmatch, visible), key=natural_order):
            return [
                Source(
                    filesystem, f"{folder}/{path}", f"{shown.rstrip('/')}/{printable(path)}", _partition(path)
                )
                for path in paths
            ]
    raise InputError(f"The folder {shown} holds no Parquet, CSV or Excel file. Name the file itself.")


def _partition(path: str) -> tuple[tuple[str, str], ...]:
    pairs = (part.split("=", 1) for part in path.split("/")[:-1] if "=" in part)
    return tuple((unquote(name), "" if value == _NO_PARTITION else unquote(value)) for name, value in pairs)


def natural_order(text: str) -> list[tuple[int, str]]:
    """A sort key that puts part-2 before part-10."""
    parts = re.split(r"([0-9]+)", text)
    return [(len(p.lstrip("0")), p.lstrip("0")) if index % 2 else (0, p) for index, p in enumerate(parts)]


def _suggest(path: str) -> str:
    folder, name = os.path.split(path)
    near = difflib.get_close_matches(name, os.listdir(folder), n=1) if os.path.isdir(folder) else []
    return f" Did you mean {quote(near[0])}?" if near else " Check the path."
