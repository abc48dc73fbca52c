"""Temporary folders that last as long as this process."""

import atexit
import shutil
import tempfile
from pathlib import Path

_folders: list[str] = []


def scratch_folder() -> Path:
    """A new empty folder."""
    _folders.append(folder := tempfile.mkdtemp(prefix="cstg-"))
    return Path(folder)


@atexit.register
def remove_scratch_folders() -> None:
    """Call this before `os._exit`. Any other exit does."""
    for folder in _folders:
        shutil.rmtree(folder, ignore_errors=True)
