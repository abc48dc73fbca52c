"""The one reader of files and databases."""

import re
import tempfile
from collections.abc import Callable
from functools import partial
from pathlib import Path

import pyarrow as pa

from cstg.config.reading import FileSettings
from cstg.errors import InputError
from cstg.io.adat import read_adat
from cstg.io.archives import DAMAGED, damaged, read_blocks, unpack
from cstg.io.combine import combine
from cstg.io.database import read_query, refuse_sqlite_file
from cstg.io.delimited import read_delimited
from cstg.io.formats import read_anndata, read_arff, read_feather, read_parquet
from cstg.io.rfiles import read_r
from cstg.io.sources import Source, find_sources
from cstg.io.statistical import read_statistical
from cstg.io.table import Table, check_size
from cstg.io.transpose import orient
from cstg.io.workbook import read_workbook

# The reader of each format, by a pattern of a file's first bytes. Anything else is delimited text.
_READERS: dict[bytes, Callable[[Path, str, FileSettings], Table]] = {
    rb"PAR1\x15": read_parquet,
    rb"ARROW1|FEA1\0": read_feather,
    rb"\xd0\xcf\x11\xe0|PK\x03\x04": read_workbook,
    rb"\$FL[23]@": partial(read_statistical, kind="sav"),
    rb"(?s).{40,48}ASCII SPSS PORT FILE": partial(read_statistical, kind="por"),
    rb"<stata_dta>|[h-s][\x01\x02]\x01": partial(read_statistical, kind="dta"),
    rb"\0{12}\xc2\xea\x81\x60": partial(read_statistical, kind="sas7bdat"),
    rb"HEADER RECORD\*{7}LIB": partial(read_statistical, kind="xport"),
    rb"(?i)(\xef\xbb\xbf)?(\s|%[^\r\n]*+)*+@relation\s": read_arff,
    rb"(RD[XAB][23]\r?\n)?(X\n\0{3}[\x02\x03]|B\n[\x02\x03]\0{3}|A\s+[23]\s+\d{6}\s+(131840|197888)\s)": read_r,
    rb"(\xef\xbb\xbf)?(!Checksum[^\r\n]*\s+)?\^HEADER\s": read_adat,
    rb"\x89HDF\r\n": read_anndata,
    rb"SQLite format 3\0": refuse_sqlite_file,
}


def read_table(settings: FileSettings) -> Table:
    """Read files as one table.

    Parameters
    ----------
    settings
        `data` names the files. The other settings override what would be guessed, and set limits.

    Returns
    -------
    The files' columns, stacked or joined, with how each file was read.

    Raises
    ------
    InputError
        If a file is no table, could mean two things or is past a limit.
    """
    tables = []
    cells = 0
    for source in find_sources(settings.data):
        if source.filesystem is None:
            table = read_query(source.path, source.label, settings)
        else:
            table = _read_file(source, settings)
        tables.append(table)
        cells += table.rows * len(table.names)
        if cells > settings.max_cells:
            check_size("The data", table.rows, 1, settings, cells)
    table = combine(orient(tables, settings), settings)
    if not table.rows:
        raise InputError(f"{table.label} has column names but no rows. Save it again with its data.")
    check_size(table.label, table.rows, len(table.names), settings)
    return table


def _read_file(source: Source, settings: FileSettings) -> Table:
    """One file, with the columns that its folders stand for."""
    with tempfile.TemporaryDirectory(prefix="cstg-") as folder:
        try:
            path = unpack(source, settings, Path(folder))
            table = _read_format(path, source.label, settings, Path(folder))
        except DAMAGED:
            raise damaged(source.label) from None
    for name, value in source.partition:
        if name not in table.names:
            table.names.append(name)
            table.columns.append(pa.repeat(value, table.rows))
    table.files = [{"name": source.label, "rows": table.rows, "header": table.has_header, **table.files[0]}]
    return table


def _read_format(path: Path, label: str, settings: FileSettings, scratch: Path) -> Table:
    """The content decides the format, and not the file's name."""
    start = next(read_blocks(path), b"")
    for pattern, reader in _READERS.items():
        if re.match(pattern, start):
            return reader(path, label, settings)
    return read_delimited(path, label, settings, scratch)
