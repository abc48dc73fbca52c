"""gates.parquet: a row for each resample, context and feature, which can be tens of millions."""

from collections.abc import Sequence
from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.parquet as pq

from cstg.selection.matrix import Selection

_GROUP_ROWS = 1 << 20
_NAMES = pa.dictionary(pa.int32(), pa.string())
_VALUES = ("gate", "weight", "effect")
_SCHEMA = pa.schema(
    [
        ("resample", pa.int32()),
        ("context", _NAMES),
        ("feature", _NAMES),
        ("gate", pa.float32()),
        ("weight", pa.float32()),
        ("selected", pa.bool_()),
        ("effect", pa.float32()),
    ]
)


def write_gates(
    path: Path, selection: Selection, contexts: Sequence[str], features: Sequence[str], threshold: float
) -> None:
    count, cells = len(selection.resamples), len(contexts) * len(features)
    labels, names = pa.array(contexts, pa.string()), pa.array(features, pa.string())
    context_of, feature_of = np.divmod(np.arange(cells, dtype=np.int32), len(features) or 1)
    step = max(1, _GROUP_ROWS // max(cells, 1))
    with pq.ParquetWriter(
        path,
        _SCHEMA,
        compression="zstd",
        compression_level=1,
        use_dictionary=["resample", "context", "feature"],
        write_statistics=["resample"],
        write_page_checksum=True,
    ) as writer:
        for start in range(0, count, step):
            part = slice(start, start + step)
            resamples = selection.resamples[part]
            columns = [
                np.repeat(resamples, cells),
                pa.DictionaryArray.from_arrays(np.tile(context_of, len(resamples)), labels),
                pa.DictionaryArray.from_arrays(np.tile(feature_of, len(resamples)), names),
                selection.gates[part].ravel(),
                selection.weights[part].ravel(),
                selection.gates[part].ravel() > threshold,
                selection.effects[part].ravel(),
            ]
            writer.write_batch(pa.record_batch(columns, schema=_SCHEMA))


def read_gates(
    path: Path, resamples: np.ndarray, contexts: Sequence[str], features: Sequence[str]
) -> list[np.ndarray]:
    """Gates, weights and effects, each (M, K, d). Raises ValueError unless every cell has exactly one row.

    Rows are placed by their labels, so a file that another tool has sorted still reads right.
    """
    shape = (len(resamples), len(contexts), len(features))
    axes = {
        "resample": pa.array(resamples, pa.int32()),
        "context": pa.array(contexts, pa.string()),
        "feature": pa.array(features, pa.string()),
    }
    with pq.ParquetFile(
        path, read_dictionary=["context", "feature"], page_checksum_verification=True, pre_buffer=False
    ) as source:
        if source.metadata.num_rows != np.prod(shape):
            raise ValueError(f"it has {source.metadata.num_rows:,} rows instead of {np.prod(shape):,}")
        values = [np.empty(shape, np.float32) for _ in _VALUES]
        seen = np.zeros(shape, bool)
        for batch in source.iter_batches(_GROUP_ROWS, columns=[*axes, *_VALUES]):
            cell = np.ravel_multi_index([_positions(batch[name], axes[name]) for name in axes], shape)
            seen.ravel()[cell] = True
            for name, array in zip(_VALUES, values, strict=True):
                array.ravel()[cell] = batch[name].to_numpy(zero_copy_only=False)
    if not seen.all():
        raise ValueError("some of its rows are repeated")
    return values


def _positions(column: pa.Array, known: pa.Array) -> np.ndarray:
    if pa.types.is_dictionary(column.type):
        found = pc.index_in(column.dictionary.cast(pa.string()), known).take(column.indices)
    else:
        found = pc.index_in(column, known)
    if found.null_count:
        raise ValueError("its labels are not those of summary.json")
    return found.to_numpy()
