"""Where results are kept: in a folder of this machine, or at a URL that a temporary folder stands in for."""

import os
import re
from collections.abc import Iterable, Iterator
from contextlib import AbstractContextManager, contextmanager
from fnmatch import fnmatchcase
from pathlib import Path

from cstg.messages import progress
from cstg.store.atomic import locked, write_text
from cstg.store.lease import Lease
from cstg.store.remote import Remote
from cstg.store.scratch import scratch_folder

LOCK = ".cstg.lock"


class Place:
    """A local folder. All work is done on the files in `path`, so there is nothing to fetch, send or remove.

    Attributes
    ----------
    path : Path
    url : str or None
        What `path` is a copy of, without credentials.
    """

    def __init__(self, path: Path, url: str | None = None) -> None:
        self.path, self.url = path, url

    @property
    def address(self) -> str:
        """What users call it."""
        return self.url or str(self.path)

    @property
    def location(self) -> str:
        """What `place_of` takes. It may hold credentials."""
        return str(self.path)

    def child(self, name: str) -> "Place":
        return Place(self.path / name)

    def held(self) -> AbstractContextManager[None]:
        """Be the only writer for the length of a block."""
        return locked(self.path / LOCK, self._say_waiting)

    def files(self, pattern: str) -> list[str]:
        """The stored files that match a glob."""
        return [file.relative_to(self.path).as_posix() for file in self.path.glob(pattern)]

    def fetch(self, names: Iterable[str]) -> None:
        """Bring into `path` those of these files that are stored."""

    def send(self, files: Iterable[Path]) -> None:
        """Store these files of `path`, in their order."""

    def remove(self, names: Iterable[str]) -> None:
        """Delete the stored twins of files that `path` no longer has, in their order."""

    def write(self, name: str, text: str) -> None:
        """Write one file, and store it."""
        write_text(self.path / name, text)
        self.send([self.path / name])

    def _say_waiting(self) -> None:
        progress.note(f"Waiting for the audit in {self.address}.")


class Mirror(Place):
    """The store alone counts. `path` starts empty, and lasts as long as this process."""

    def __init__(self, path: Path, remote: Remote, lease: Lease | None = None) -> None:
        super().__init__(path, remote.address)
        self._remote, self._lease = remote, lease

    @property
    def location(self) -> str:
        return f"{self._remote.url.rstrip('/')}/{self._remote.within}"

    def child(self, name: str) -> "Mirror":
        return Mirror(self.path / name, self._remote.child(name), self._lease)

    @contextmanager
    def held(self) -> Iterator[None]:
        self._lease = Lease(self._remote)
        with self._lease.held(self._say_waiting):
            yield

    def files(self, pattern: str) -> list[str]:
        top = pattern.partition("*")[0].rpartition("/")[0]
        found = [name for name in self._remote.files(top) if name.count("/") == pattern.count("/")]
        return [name for name in found if fnmatchcase(name, pattern) and ".." not in name.split("/")]

    def fetch(self, names: Iterable[str]) -> None:
        for name in names:
            self._remote.download(name, self.path / name)

    def send(self, files: Iterable[Path]) -> None:
        for file in files:
            self._confirm_lease()
            self._remote.upload(file.relative_to(self.path).as_posix(), file.read_bytes())

    def remove(self, names: Iterable[str]) -> None:
        self._confirm_lease()
        for name in names:
            self._remote.remove(name)

    def _confirm_lease(self) -> None:
        assert self._lease, "only its holder writes to a place"
        self._lease.confirm()


def place_of(location: str | os.PathLike[str]) -> Place:
    """The place that a path or an fsspec URL names. Nothing is asked of a store yet."""
    location = re.sub(r"^(file|local)://", "", os.fspath(location))
    if "://" in location:
        return Mirror(scratch_folder(), Remote(location))
    return Place(Path(location).expanduser())
