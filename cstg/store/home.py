"""Where state lives when no server and no folder is named."""

import os
from pathlib import Path


def home(beside: Path | None = None) -> Path:
    """`CSTG_HOME`, or else `.cstg` in the folder `beside` (by default the working directory). Not created."""
    named = os.environ.get("CSTG_HOME")
    return (Path(named).expanduser() if named else (beside or Path()) / ".cstg").absolute()
