"""From bytes to a table: sources, archives, dialects, layouts and formats."""

from cstg.io.frames import from_frame
from cstg.io.read import read_table
from cstg.io.table import Table

__all__ = ["Table", "from_frame", "read_table"]
