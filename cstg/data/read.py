"""The one reader of files."""

import pyarrow.csv
import pyarrow.parquet

from cstg.config.table import FileSettings
from cstg.data.frames import from_arrow
from cstg.data.table import Table


def read_table(settings: FileSettings) -> Table:
    path = settings.data[0]
    read = pyarrow.parquet.read_table if path.endswith(".parquet") else pyarrow.csv.read_csv
    return from_arrow(path, read(path))
