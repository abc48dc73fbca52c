"""Files whose columns have types. Each library is imported when it is needed, as some are slow to load.

Every reader takes the local file, its name in messages and the settings, and returns a Table.
"""

from pathlib import Path

import pyarrow as pa

from cstg.config.table import FileSettings
from cstg.io.archives import check_unpacked
from cstg.io.frames import from_arrow
from cstg.io.table import Table, check_size


def read_parquet(path: Path, label: str, settings: FileSettings) -> Table:
    """Read a Parquet file, unless its metadata shows that it is past a limit."""
    import pyarrow.parquet

    with pa.OSFile(bytes(path)) as stream:
        file = pyarrow.parquet.ParquetFile(stream)
        metadata = file.metadata
        check_size(label, metadata.num_rows, metadata.num_columns, settings)
        size = sum(metadata.row_group(index).total_byte_size for index in range(metadata.num_row_groups))
        check_unpacked(label, size, path.stat().st_size, settings)
        return from_arrow(label, file.read()).read_as(format="parquet")


def read_feather(path: Path, label: str, settings: FileSettings) -> Table:
    """Read a Feather or Arrow file."""
    import pyarrow.dataset
    import pyarrow.feather

    with pa.OSFile(bytes(path)) as stream:
        if stream.read(6) == b"ARROW1":
            fragment = pyarrow.dataset.IpcFileFormat().make_fragment(stream)
            check_size(label, fragment.count_rows(), len(fragment.physical_schema), settings)
        return from_arrow(label, pyarrow.feather.read_table(stream)).read_as(format="feather")
