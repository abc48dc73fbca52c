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

from fsspec.implementations.local import LocalFileSystem

from cstg.config.reading import is_database
from cstg.errors import CstgError, InputError, TransientError, UnreachableError
from cstg.io.filesystems import open_url
from cstg.io.text import natural_order
from cstg.messages.phrases import printable, quote
from cstg.messages.secrets import link

# In a folder, only the first of these kinds that it holds is read, so that notes and licences are not.
_KINDS = (
    r".*\.(parquet|parq|pq)",
    r".*\.(csv|tsv|xlsx|xlsm|xlsb|xls|ods|feather|arrow)(\.(gz|bz2|xz|zst|lz4|zip))?",
    r".*\.(sav|zsav|por|dta|sas7bdat|xpt|arff|h5ad|rds|rda|rdata|adat)",
    r"(.*/)?(part[^/]*|\d+_\d+)|.*\.(txt|dat|data|tab)",
)
_HIDDEN = re.compile(r"(^|/)([._]|~\$)")
_NO_PARTITION = "__HIVE_DEFAULT_PARTITION__"


@dataclass(frozen=True)
class Source:
    """One file. `label` is safe to show, and `partition` holds the column=value folders above it.

    A database has no `filesystem`, and its URL is the `path`.
    """

    filesystem: Any
    path: str
    label: str
    partition: tuple[tuple[str, str], ...] = ()

    @property
    def is_local(self) -> bool:
        return isinstance(self.filesystem, LocalFileSystem)


def find_sources(locations: Sequence[str]) -> list[Source]:
    """List the files to read.

    Parameters
    ----------
    locations
        Paths, globs, folders and URLs.

    Returns
    -------
    Each file once. Those of a glob or a folder are in natural order.
    """
    if not locations:
        raise InputError("No data is given. Name a file, such as table.csv.")
    found: dict[tuple[int, str], Source] = {}
    for location in locations:
        label = printable(link(location))
        with filesystem_errors(label):
            for source in _expand(location, label):
                found.setdefault((id(source.filesystem), source.path), source)
    return list(found.values())


@contextmanager
def filesystem_errors(label: str) -> Iterator[None]:
    """Turn a filesystem's errors into ours, without their text, which may repeat a URL's password."""
    try:
        yield
    except CstgError:
        raise
    except FileNotFoundError as error:
        # Over HTTP, fsspec says this of any failure, and gives the real one as the cause.
        unanswered = error.__cause__ and getattr(error.__cause__, "status", 500) >= 500
        kind = UnreachableError if unanswered else InputError
        raise kind(f"{label} was not found, or cannot be reached. Check the address.") from None
    except PermissionError:
        raise InputError(f"There is no permission to read {label}. Check its access rights.") from None
    except ImportError as error:
        raise InputError(f"Reading {label} needs another package: {printable(str(error))}") from None
    except ValueError:
        raise InputError(f"{label} is not a path, or a URL of a kind that fsspec knows.") from None
    except Exception as error:
        status = getattr(error, "status", None)
        if status in (401, 403):
            raise InputError(f"There is no permission to read {label}. Check its access rights.") from None
        if isinstance(status, int) and status < 500 and status not in (408, 429):
            raise InputError(
                f"The server refuses {label} with the status {status}. Check the address."
            ) from None
        errno = getattr(error, "errno", None)
        cause = os.strerror(errno) if errno and errno > 0 else type(error).__name__
        cause = "its server fell silent" if "Timeout" in type(error).__name__ else cause
        failure = UnreachableError if label.lower().startswith("http") else TransientError
        raise failure(f"{label} could not be read ({cause}). Check that it can be reached.") from None


def _expand(location: str, label: str) -> list[Source]:
    """The files of one location."""
    if is_database(location):
        return [Source(None, location, label)]
    is_url = "://" in location
    if is_url:
        filesystem, path = open_url(location)
    else:
        location = os.path.expanduser(location)
        filesystem, path = LocalFileSystem(), os.path.abspath(location)
    if location.lower().startswith(("http://", "https://")):
        return [Source(filesystem, path, label)]
    if is_url and _is_object(filesystem, path):
        return [Source(filesystem, path, label)]
    if filesystem.isdir(path):
        return _folder(filesystem, path, label)
    if filesystem.exists(path):
        return [Source(filesystem, path, label)]
    if not glob.has_magic(location):
        raise InputError(f"{label} does not exist.{'' if is_url else _suggest(path)}")
    matches = filesystem.glob(path) if is_url else map(os.path.abspath, glob.glob(location, recursive=True))
    sources = []
    for match in sorted(matches, key=natural_order):
        name = printable(match.rpartition("/")[2])
        if filesystem.isdir(match):
            sources += [] if "**" in location else _folder(filesystem, match, name)
        elif not name.startswith(("~$", ".", "_SUCCESS")):
            sources.append(Source(filesystem, match, name))
    if not sources:
        raise InputError(f"No file matches {label}. Check the pattern.")
    return sources


def _is_object(filesystem: Any, path: str) -> bool:
    """Whether `path` is a file with content. Unlike `isdir`, this needs no right to list its bucket.

    Unlike `isfile`, it lets the error through if the store is down.
    """
    try:
        info = filesystem.info(path)
    except (FileNotFoundError, PermissionError):
        return False
    return info["type"] == "file" and info["size"] != 0  # An empty object may stand for a folder.


def _folder(filesystem: Any, folder: str, label: str) -> list[Source]:
    """The tables in a folder and below it."""
    folder, label = folder.rstrip("/") + "/", label.rstrip("/")
    paths = sorted((path[len(folder) :] for path in filesystem.find(folder)), key=natural_order)
    for kind in _KINDS:
        sources = []
        for path in paths:
            if re.fullmatch(kind, path, re.IGNORECASE) and not _HIDDEN.search(path):
                sources.append(
                    Source(filesystem, folder + path, f"{label}/{printable(path)}", _partition(path))
                )
        if sources:
            return sources
    raise InputError(f"The folder {label} holds no Parquet, CSV or Excel file. Name the file itself.")


def _partition(path: str) -> tuple[tuple[str, str], ...]:
    """The columns and values of folders such as year=2024."""
    pairs = re.findall(r"([^/=]*)=([^/]*)/", path.replace(f"={_NO_PARTITION}/", "=/"))
    return tuple((unquote(name), unquote(value)) for name, value in pairs)


def _suggest(path: str) -> str:
    """The nearest file name, as a sentence."""
    folder, name = os.path.split(path)
    near = difflib.get_close_matches(name, os.listdir(folder), n=1) if os.path.isdir(folder) else []
    return f" Did you mean {quote(near[0])}?" if near else " Check the path."
