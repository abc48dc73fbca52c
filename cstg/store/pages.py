"""Where a page goes."""

import os
from pathlib import Path

from cstg.errors import InputError


def page_path(out: str | os.PathLike[str] | None, usual: Path) -> Path:
    """`out` if it is an .html file, the `usual` name inside it if it is a folder, and without it `usual`."""
    if "://" in str(out):
        raise InputError("--out is a URL, but this page goes in a folder or an .html file of this machine.")
    path = Path(out).expanduser().absolute() if out else usual
    if path.suffix.lower() in (".html", ".htm"):
        return path
    if path.is_file() or (path.suffix and not path.is_dir()):
        raise InputError(f"--out is {out}, but it must name a folder or an .html file.")
    return path / usual.name
