"""A folder at an fsspec URL, such as a prefix in an object store."""

import re
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Any
from uuid import uuid4

from cstg.errors import CstgError, InputError, TransientError
from cstg.io.filesystems import open_url
from cstg.messages.phrases import printable
from cstg.messages.secrets import link
from cstg.store.atomic import replacing

# Files are copied to this machine anyway, and a cache would hide what another machine has written.
_CACHES = re.compile(r"^((simple|file|block)cache(://)?::)+")
_REFUSALS = re.compile("Permission|Credential|Authentication|error_perm")


@dataclass(frozen=True, repr=False)
class Remote:
    """The folder `within` the one at `url`. Names are relative to it, and are never taken as patterns."""

    url: str
    within: str = ""

    @property
    def address(self) -> str:
        """Without credentials, to be shown and stored."""
        return f"{link(self.url).rstrip('/')}/{self.within}".rstrip("/")

    def child(self, name: str) -> "Remote":
        return Remote(self.url, f"{self.within}{name}/")

    def files(self, folder: str = "") -> list[str]:
        """The names of all files below `folder`. A web server lists none."""
        with self._opened(folder) as (system, path), suppress(FileNotFoundError):
            if "://" in path:
                return []
            # A folder that cannot be listed must not pass for an empty one.
            found = system.find(path) if _is_object(path) else system.find(path, on_error="raise")
            return sorted(f"{folder}/{name[len(path) :].lstrip('/')}".strip("/") for name in found)
        return []

    def download(self, name: str, file: Path) -> None:
        """Copy `name` to `file`, if there is such a file."""
        with suppress(FileNotFoundError), self._opened(name) as (system, path):
            content = system.cat_file(path)
            with replacing(file) as partial:
                partial.write_bytes(content)

    def upload(self, name: str, content: bytes) -> None:
        """Write the file `name` wholly or not at all."""
        try:
            with self._opened(name) as (system, path):
                if _is_object(path):  # making its folders would make a misspelt bucket
                    return system.pipe_file(path, content)
                folder = path.rpartition("/")[0]
                system.makedirs(folder, exist_ok=True)
                system.pipe_file(partial := f"{folder}/.cstg-{uuid4().hex}.partial", content)
                system.mv(partial, path)
        except FileNotFoundError:
            raise InputError(
                f"Results cannot go in {self.address}: its bucket does not exist. Create it, or choose another --out."
            ) from None

    def remove(self, name: str) -> None:
        with suppress(FileNotFoundError), self._opened(name) as (system, path):
            system.info(path)  # file systems differ in what they raise on removing nothing
            system.rm_file(path)

    @contextmanager
    def _opened(self, name: str) -> Iterator[tuple[Any, str]]:
        """The file system and the path of `name`. Its errors lose their text, which may repeat a password."""
        try:
            # fsspec keeps a connection for each thread.
            system, root = open_url(_CACHES.sub("", self.url))
            root, mark, query = root.partition("?") if "://" in root else (root, "", "")
            yield system, "/".join([root.rstrip("/"), self.within + name]).rstrip("/") + mark + query
        except (CstgError, FileNotFoundError):
            raise
        except Exception as error:
            raise _explained(error, self.address) from None


def _is_object(path: str) -> bool:
    """Whether `path` starts with a bucket, in a store that has no folders and writes each file in one step."""
    return not path.startswith("/")


def _explained(error: Exception, address: str) -> CstgError:
    """The error to show for what a file system raised. Their own classes go by name, since few are installed."""
    kind = type(error).__name__
    if isinstance(error, ImportError):
        return InputError(f"{address} needs another package: {printable(str(error))}")
    if _REFUSALS.search(kind) or getattr(error, "status", 0) in (401, 403):
        return InputError(
            f"Access to {address} was refused. Check the credentials, and their rights to list, read and write there."
        )
    if isinstance(error, ValueError | NotImplementedError) or "Validation" in kind:
        return InputError(
            f"{address} is not a URL that fsspec can use for this. Check it, and give an object store's "
            "credentials in its environment variables."
        )
    return TransientError(
        f"The store of {address} is down, or failed ({kind}). Nothing stored was damaged. "
        "Once it works, the same command resumes."
    )
