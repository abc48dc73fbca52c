"""Files whose columns have types. Each library is imported when it is needed, as some are slow to load.

Every reader takes the local file, its name in messages and the settings, and returns a Table.
"""

import contextlib
import importlib
import re
import tempfile
from pathlib import Path
from typing import Any

import pandas as pd
import pyarrow as pa

from cstg.config.reading import FileSettings
from cstg.errors import InputError
from cstg.io.archives import check_unpacked
from cstg.io.decoding import as_utf8
from cstg.io.frames import from_arrow, from_frame
from cstg.io.table import Table, check_size
from cstg.messages.phrases import quote

# The library has no type for dates, and they are recognised in text.
_ARFF_DATE = re.compile(
    r"""^(\s*@attribute\s+(?:'[^']*'|"[^"]*"|\S+))\s+date\b.*""", re.IGNORECASE | re.MULTILINE
)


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


def read_arff(path: Path, label: str, settings: FileSettings) -> Table:
    """Read a file of Weka or OpenML, dense or sparse. Nominal attributes are categories."""
    import arff

    with tempfile.TemporaryDirectory(prefix="cstg-") as scratch:
        text_file, encoding = as_utf8(path, label, settings.encoding, Path(scratch))
        text = _ARFF_DATE.sub(r"\1 string", text_file.read_text("utf-8-sig"))
    rows: list[list[Any]] = []
    try:
        content = arff.loads(text, return_type=arff.DENSE_GEN)
        attributes = content["attributes"]
        for row in content["data"]:
            rows.append(row)
            check_size(label, len(rows), len(attributes), settings)
    except arff.ArffException as error:
        cause = quote(str(error).replace("line -1", f"row {len(rows) + 1}"), 200)
        raise InputError(f"{label} is not valid ARFF: {cause}. Correct it, or save it as CSV.") from None
    frame = pd.DataFrame(rows, columns=[name for name, _ in attributes])
    frame = frame.astype({name: "category" for name, kind in attributes if isinstance(kind, list)})
    return from_frame(frame, label=label).read_as(format="arff", encoding=encoding)


def read_anndata(path: Path, label: str, settings: FileSettings) -> Table:
    """Read an h5ad file: the samples' names, the matrix X and the columns of `obs`."""
    anndata = import_extra("anndata", "anndata", label)
    try:
        stored = anndata.read_h5ad(path, backed="r")
    except (KeyError, TypeError, ValueError, AttributeError):
        raise InputError(
            f"{label} is an HDF5 file, but not AnnData. Save it as h5ad, Parquet or CSV."
        ) from None
    with contextlib.closing(stored.file):
        check_size(label, stored.n_obs, stored.n_vars, settings)
        parts = [stored.obs_names.to_frame(name=""), stored.obs]
        if "X" in stored.file:
            parts.insert(1, stored.to_memory().to_df())
    frame = pd.concat([part.reset_index(drop=True) for part in parts], axis=1)
    return from_frame(frame, label=label).read_as(format="anndata")


def import_extra(module: str, extra: str, label: str) -> Any:
    """A library that is installed only on request."""
    try:
        return importlib.import_module(module)
    except ImportError:
        raise InputError(
            f'Reading {label} needs {module}. Install it with: pip install "cstg[{extra}]"'
        ) from None
