"""The one reader of files."""

import os
import tempfile
from pathlib import Path

import numpy as np
import pyarrow as pa

from cstg.config.table import FileSettings
from cstg.data.cells import Numbers, Rules, read_cells
from cstg.data.combine import combine
from cstg.data.delimited import read_delimited
from cstg.data.frames import from_arrow
from cstg.data.sources import Source, find_sources
from cstg.data.spelling import FALSE_WORDS, TRUE_WORDS
from cstg.data.table import Table, as_text, check_size
from cstg.data.unpack import DAMAGED, check_unpacked, damaged, unpack
from cstg.data.workbook import read_workbook
from cstg.errors import InputError
from cstg.messages.phrases import quote


def read_table(settings: FileSettings) -> Table:
    """The files of `settings.data` as one table."""
    tables = []
    cells = 0
    for source in find_sources(settings.data):
        tables.append(_read_file(source, settings))
        cells += tables[-1].rows * len(tables[-1].names)
        if cells > settings.max_cells:
            check_size("The data", tables[-1].rows, 1, settings, cells)
    table = combine(tables, settings)
    if not table.rows:
        raise InputError(f"{table.label} has column names but no rows. Save it again with its data.")
    check_size(table.label, table.rows, len(table.names), settings)
    return table


def _read_file(source: Source, settings: FileSettings) -> Table:
    with tempfile.TemporaryDirectory(prefix="cstg-") as scratch:
        path, kind = unpack(source, settings, Path(scratch))
        if kind == "text":
            table = read_delimited(path, source.label, settings, Path(scratch))
        elif kind == "workbook":
            table = read_workbook(path, source.label, settings)
        else:
            table = _read_columnar(path, kind, source.label, settings)
    for name, value in source.partition:
        if name not in table.names:
            table.names.append(name)
            table.columns.append(pa.repeat(value, table.rows))
    table.files = [{"name": source.label, "rows": table.rows, "header": table.has_header, **table.files[0]}]
    return table


def _read_columnar(path: Path, kind: str, label: str, settings: FileSettings) -> Table:
    # These are slow to import, and CSV files do not need them.
    import pyarrow.dataset
    import pyarrow.feather
    import pyarrow.parquet

    try:
        with pa.OSFile(bytes(path)) as stream:
            if kind == "parquet":
                file = pyarrow.parquet.ParquetFile(stream)
                about = file.metadata
                check_size(label, about.num_rows, about.num_columns, settings)
                size = sum(about.row_group(index).total_byte_size for index in range(about.num_row_groups))
                check_unpacked(label, size, path.stat().st_size, settings)
                arrow = file.read()
            else:
                if stream.read(6) == b"ARROW1":
                    part = pyarrow.dataset.IpcFileFormat().make_fragment(stream)
                    check_size(label, part.count_rows(), len(part.physical_schema), settings)
                arrow = pyarrow.feather.read_table(stream)
    except DAMAGED:
        raise damaged(label) from None
    table = from_arrow(label, arrow)
    table.files = [{"format": kind}]
    return table


def read_matrix(
    path: str | os.PathLike[str], settings: FileSettings | None = None
) -> tuple[np.ndarray, list[str]]:
    """A selection matrix (M, d) of 0/1 or true/false, and its feature names. Row labels are left out."""
    table = read_table((settings or FileSettings()).model_copy(update={"data": [os.fspath(path)]}))
    if table.names[:2] == ["resample", "context"]:
        raise InputError(
            f"{table.label} has a row for each resample and context, as an audit writes it. `cstg report RUN` "
            "shows that audit's stability. Here, give the rows of one context without those two columns."
        )
    names, columns = [], []
    for index, (name, column) in enumerate(zip(table.names, table.columns, strict=True)):
        cells = read_cells(name, column, Rules(decimal=table.decimal))
        if isinstance(cells, Numbers):
            values = cells.values
        else:
            truth = [1 if key in TRUE_WORDS else 0 if key in FALSE_WORDS else np.nan for key in cells.keys]
            values = np.array([*truth, np.nan])[cells.codes]
        wrong = np.flatnonzero((values != 0) & (values != 1))
        unnamed = table.has_header and name in table.unnamed
        if (index == 0 and len(wrong)) or unnamed:
            labels = not isinstance(cells, Numbers) or (
                cells.whole and (unnamed or (np.diff(values) > 0).all())
            )
            if labels and not cells.absent.any() and len(cells.as_levels().keys) == table.rows:
                continue
        if len(wrong):
            cell = as_text(column)[int(wrong[0])].as_py()
            raise InputError(
                f"In {table.label}, column {quote(name)} has {quote(cell) if cell else 'no value'} in "
                f"data row {wrong[0] + 1}. A selection matrix holds only 0 and 1, with a row for each "
                "resample."
            )
        names.append(name)
        columns.append(values == 1)
    if not columns:
        raise InputError(
            f"{table.label} has no column of 0 and 1. Give a matrix with a column for each feature."
        )
    return np.column_stack(columns), names
