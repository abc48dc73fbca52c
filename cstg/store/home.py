"""Where state lives when no server and no folder is named. Only its user may enter it."""

import os
import stat
from contextlib import suppress
from pathlib import Path

from cstg.errors import InputError

_USUAL_NAME = ".cstg"


def home(beside: Path | None = None) -> Path:
    """`CSTG_HOME`, or else `.cstg` in the folder `beside` (by default the working directory).

    It is not created, but one that exists is closed to other users.
    """
    folder = _named_home() or ((beside or Path()) / _USUAL_NAME).absolute()
    with suppress(OSError, InputError):  # `make_folder` objects, if anything is to be written there
        _make_private(folder)
    return folder


def make_folder(path: Path) -> None:
    """Make `path` and its parents. A home among them is private before anything is in it."""
    path, named = path.absolute(), _named_home()
    for folder in (*reversed(path.parents), path):
        if folder == named or folder.name == _USUAL_NAME:
            folder.mkdir(0o700, parents=True, exist_ok=True)
            _make_private(folder)
    path.mkdir(parents=True, exist_ok=True)


def _named_home() -> Path | None:
    named = os.environ.get("CSTG_HOME")
    return Path(named).expanduser().absolute() if named else None


def _make_private(folder: Path) -> None:
    mode = folder.stat().st_mode
    if not stat.S_ISDIR(mode) or not mode & 0o077:
        return
    if not mode & stat.S_ISVTX:  # as on /tmp, which root could otherwise close to everyone
        with suppress(PermissionError):
            return folder.chmod(stat.S_IMODE(mode) & ~0o077)
    raise InputError(
        f"{folder} is open to other users, and is not yours alone to close. "
        "Set CSTG_HOME to a folder of your own, or to one that does not exist yet."
    )
