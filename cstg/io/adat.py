"""SomaScan's ADAT files, through SomaLogic's own library."""

import io
import tempfile
import warnings
from pathlib import Path

import numpy as np
import pyarrow as pa

from cstg.config.reading import FileSettings
from cstg.errors import InputError
from cstg.io.archives import damaged
from cstg.io.decoding import as_utf8
from cstg.io.formats import import_extra
from cstg.io.table import Table, make_table
from cstg.io.text import fold, name_key
from cstg.messages.findings import Finding
from cstg.messages.phrases import count, listing

_CONTROLS = {"calibrator", "buffer", "blank", "qc"}


def read_adat(path: Path, label: str, settings: FileSettings) -> Table:
    """Read the study's samples: their descriptions, and then a column for each analyte, named by its SeqId."""
    somadata = import_extra("somadata", "adat", label)
    with tempfile.TemporaryDirectory(prefix="cstg-") as scratch:
        text_file, encoding = as_utf8(path, label, settings.encoding, Path(scratch))
        with text_file.open(encoding="utf-8-sig") as stream:
            lines = [line for line in stream if not line.isspace()]
    try:
        with warnings.catch_warnings(action="ignore"):
            values, samples, analytes, _ = somadata.parse_file(
                io.StringIO("".join(lines)), compatibility_mode=True
            )
        names = analytes["SeqId"]
    except ValueError as error:
        raise InputError(f"{label} has a value that is no number ({error}). Export it again.") from None
    except Exception:  # It has no one error for a file that breaks off.
        raise damaged(label) from None
    for number, row in enumerate(values, start=1):
        if len(row) != len(names):
            problem = f"In {label}, sample {number:,} has {count(len(row), 'value')}, not {len(names):,}"
            raise InputError(f"{problem}. The file is truncated or was edited. Export it again.")

    kinds = samples.get("SampleType", [""] * len(values))
    wants_controls = "sampletype" in map(name_key, settings.study_columns)
    used = np.array([wants_controls or fold(kind) not in _CONTROLS for kind in kinds], bool)
    matrix = np.array(values, float).reshape(len(values), len(names))[used]
    columns = [pa.array(cells, pa.string()).filter(used) for cells in samples.values()]
    table = make_table(label, [*samples, *names], [*columns, *map(pa.array, np.ascontiguousarray(matrix.T))])
    table.decimal = "."
    if not used.all():
        controls = np.array(kinds, object)[~used]
        message = f"In {label}, the assay's own controls are left out: {count(len(controls), 'row')} "
        message += f"of {listing(dict.fromkeys(controls))}."
        table.findings.append(Finding("controls_left_out", "info", message))
    return table.read_as(format="adat", encoding=encoding)
