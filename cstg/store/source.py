"""A scheduled audit's source: which files it means now, and whether they are still being written."""

import glob
import math
import os
import re
import time
from contextlib import suppress
from dataclasses import dataclass
from datetime import datetime
from pathlib import Path
from typing import Any

import psutil
from fsspec import get_filesystem_class

from cstg.config import AuditConfig
from cstg.config.file import split_chain
from cstg.config.reading import is_database
from cstg.io.filesystems import open_url
from cstg.io.sources import filesystem_errors
from cstg.io.text import natural_order
from cstg.messages.secrets import link
from cstg.store.identity import digest

# What the file systems of fsspec call the time of the last change, and a mark of the content.
_TIMES = ("mtime", "LastModified", "last_modified", "updated", "modify")
_MARKS = (*_TIMES, "ETag", "etag", "Last-Modified", "Content-MD5")
_UNFINISHED = (".part", ".partial", ".tmp", ".crdownload", ".filepart", "._COPYING_")


@dataclass(frozen=True)
class Snapshot:
    """`data` is the source with each glob replaced by what it matches, and `files` is all that those hold."""

    data: list[str]
    files: list[dict[str, Any]]

    @property
    def fingerprint(self) -> str | None:
        """Changes when a file does. None if the file system tells too little to know."""
        if not all(any(file.get(mark) for mark in _MARKS) for file in self.files):
            return None
        return digest(
            [[file.get(key) for key in ("name", "size", "created", *_MARKS)] for file in self.files]
        )

    def seconds_still(self) -> float:
        """How long no file has changed, as far as this machine's clock can tell."""
        if all(map(is_database, self.data)):
            return math.inf  # a query never sees half a transaction
        if any("://" in source for source in self.data):
            return 0
        return max(0, time.time() - max(file["mtime"] for file in self.files))

    def being_written(self) -> bool:
        """Whether a writer has left scratch files in a folder, or has a file open on this machine."""
        names = [file["name"] for file in self.files]
        if any(name.endswith(_UNFINISHED) or "/_temporary/" in name for name in names):
            return True
        paths = {os.path.realpath(name) for name in names}
        for process in psutil.process_iter():
            with suppress(psutil.Error, OSError):
                for file in process.open_files():
                    if file.path in paths and getattr(file, "mode", "r") != "r":
                        return True
        return False


def look(config: AuditConfig) -> Snapshot | None:
    """The source as it is now, or None while some part of it has not arrived."""
    data, files = [], []
    for source in config.data:
        if is_database(source):  # only reading it shows whether it has changed
            data.append(source)
            files.append({"name": link(source), "size": None})
            continue
        with filesystem_errors(link(source)):
            try:
                matches = _matches(source)
            except FileNotFoundError:
                return None
        if not matches or not all(matches.values()):
            return None
        if config.newest:
            newest = max(matches, key=lambda name: (max(map(_changed, matches[name])), natural_order(name)))
            matches = {newest: matches[newest]}
        for name in sorted(matches, key=natural_order):
            data.append(name)
            files += matches[name]
    return Snapshot(data, files)


def _matches(source: str) -> dict[str, list[dict[str, Any]]]:
    """The files of each location that `source` stands for."""
    wrappers, target = split_chain(source)
    if wrappers:  # the files that change are those at the end of the chain
        for protocol in re.findall(r"(\w+cache)(?:://)?::", wrappers):
            get_filesystem_class(protocol).clear_instance_cache()
        return {wrappers + name: files for name, files in _matches(target).items()}
    system, pattern = open_url(source)
    if source.startswith(("http://", "https://")):
        return {source: [system.info(pattern)]}
    if not glob.has_magic(pattern) or system.exists(pattern):
        return {source: _files(system, pattern)}
    # The start of a URL may hold a host and credentials that its path has lost.
    start = source[: source.rfind(pattern)] if pattern in source else None
    return {
        system.unstrip_protocol(path) if start is None else start + path: _files(system, path)
        for path in system.glob(pattern)
        if not Path(path).name.startswith((".", "_", "~$")) and not path.endswith(_UNFINISHED)
    }


def _files(system: Any, path: str) -> list[dict[str, Any]]:
    info = system.info(path)
    found = system.find(path, detail=True) if info["type"] == "directory" else {path: info}
    return [found[name] for name in sorted(found)]


def _changed(info: dict[str, Any]) -> tuple[float, str]:
    value = next((info[key] for key in _TIMES if info.get(key)), 0)
    if isinstance(value, datetime):
        return value.timestamp(), ""
    return (0, value) if isinstance(value, str) else (value, "")
