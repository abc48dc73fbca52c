"""Typed sources: DataFrames, and the Arrow tables of Parquet and Feather files."""

import datetime
from collections.abc import Iterable
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa

from cstg.errors import InputError
from cstg.io.table import Table, as_text, is_numeric, make_table
from cstg.io.text import number_text, tidy
from cstg.messages.phrases import quote


def from_frame(frame: Any, wanted: Iterable[str] = (), label: str = "the data frame") -> Table:
    """Take a data frame as a table, without changing it.

    Parameters
    ----------
    frame
        A pandas DataFrame, or any frame that Arrow can take, such as one of polars. Or a SciPy
        sparse matrix, whose columns go by position as those of a file without a header do.
    wanted
        Names of columns. A level of the index is used only if it has one of them.
    label
        Names the frame in messages.

    Returns
    -------
    The frame's columns as numbers, text or dates.
    """
    if is_sparse(frame):
        dense = _from_block(frame.T.astype(np.float64).toarray(order="C"))
        return make_table("the matrix", [""] * len(dense), dense, has_header=False)
    if not isinstance(frame, pd.DataFrame):
        if hasattr(frame, "__arrow_c_stream__") and not isinstance(frame, pd.Series):
            return from_arrow(label, pa.table(frame))
        raise InputError(f"The data must be a DataFrame or a path, not {type(frame).__name__}.")
    names = [_name(name) for name in frame.columns]
    columns: list[Any] = [None] * len(names)
    by_type: dict[Any, list[int]] = {}
    for position, dtype in enumerate(frame.dtypes):
        by_type.setdefault(dtype, []).append(position)
    for dtype, positions in by_type.items():
        # Taking a wide frame apart column by column costs far more than one copy of its numbers.
        if isinstance(dtype, np.dtype) and dtype.kind in "iuf" and len(positions) > len(frame):
            arrays = _from_block(frame.iloc[:, positions].to_numpy().T)
        else:
            arrays = [_from_series(frame.iloc[:, position]) for position in positions]
        for position, array in zip(positions, arrays, strict=True):
            columns[position] = array
    for level, name in enumerate(map(_name, frame.index.names)):
        if name and name in wanted and name not in names:
            names.append(name)
            columns.append(_from_series(frame.index.get_level_values(level).to_series()))
    table = make_table(label, names, columns)
    declared = [positions for dtype, positions in by_type.items() if dtype.name == "category"]
    table.categorical = {tidy(names[position]) for positions in declared for position in positions}
    return table


def is_sparse(data: Any) -> bool:
    """Whether `data` is a SciPy sparse matrix. Asking SciPy would load it for every table."""
    return hasattr(data, "nnz") and not isinstance(data, pd.DataFrame | pd.Series) and data.ndim == 2


def from_arrow(label: str, arrow: Any) -> Table:
    """Take an Arrow table, which messages call `label`, as a table."""
    table = make_table(label, arrow.column_names, [_simplify(column) for column in arrow.columns])
    table.categorical = {tidy(field.name) for field in arrow.schema if pa.types.is_dictionary(field.type)}
    return table


def from_cells(cells: Iterable[Any]) -> Any:
    """One column of Python values of any mix of types."""
    cells = [None if _is_blank(cell) else cell for cell in cells]
    if all(cell is None or type(cell) is float for cell in cells):
        return pa.array(cells, pa.float64())
    return pa.array([None if cell is None else cell_text(cell) for cell in cells], pa.large_string())


def dates_from(counts: np.ndarray, origin: str, unit_seconds: float) -> Any:
    """A pandas array of the dates that lie so many units after `origin`. One outside the years 1 to 9999 is missing."""
    with np.errstate(over="ignore", invalid="ignore"):
        milliseconds = np.rint(counts * (1000.0 * unit_seconds)) + np.datetime64(origin, "ms").astype(float)
    first, last = np.array(["0001-01-01", "9999-12-31T23:59:59"], "datetime64[ms]").astype(float)
    valid = (milliseconds >= first) & (milliseconds <= last)
    whole = np.where(valid, milliseconds, 0).astype(np.int64)
    dates = pa.array(whole, pa.timestamp("ms"), mask=~valid)
    is_daily = unit_seconds >= 86_400 or not (whole % 86_400_000).any()
    return pd.arrays.ArrowExtensionArray(dates.cast(pa.date32()) if is_daily else dates)


def cell_text(cell: Any) -> str:
    """A Python value as text that reads back as that value."""
    if isinstance(cell, bool | np.bool_):
        return "true" if cell else "false"
    if isinstance(cell, float | np.floating):
        text = number_text(float(cell)) if float(cell).is_integer() else str(cell)
        # A fourth decimal says that the point of a true number is no thousands mark.
        return text + "0" if text[-4:-3] == "." and text[-3:].isdigit() else text
    if isinstance(cell, datetime.timedelta):
        return cell_text(cell.total_seconds())
    if isinstance(cell, bytes):
        return cell.decode(errors="backslashreplace")
    return str(cell).encode(errors="backslashreplace").decode()


def unambiguous_text(column: Any) -> Any:
    """An Arrow column as text in which no decimal point can pass for a thousands mark."""
    if not pa.types.is_floating(column.type):
        return as_text(column)
    cells = [None if cell is None else cell_text(cell) for cell in column.to_pylist()]
    return pa.array(cells, pa.large_string())


def _is_blank(cell: Any) -> bool:
    """Whether a Python value stands for an empty cell."""
    return cell is None or cell is pd.NA or cell is pd.NaT or (isinstance(cell, str) and not cell)


def _name(label: Any) -> str:
    """A column's label as text. The levels of a MultiIndex are joined."""
    if isinstance(label, tuple):
        return " ".join(_name(part) for part in label)
    return "" if label is None else str(label)


def _from_numbers(values: np.ndarray) -> Any:
    """An array of numbers, in a type that Arrow can compute with."""
    return pa.array(values.astype(np.float64) if values.dtype in (np.float16, np.longdouble) else values)


def _from_block(block: np.ndarray) -> list[Any]:
    """(p, n) numbers as p columns."""
    cells, rows = _from_numbers(block.ravel()), block.shape[1]
    return [cells.slice(column * rows, rows) for column in range(len(block))]


def _from_series(series: pd.Series) -> Any:
    """A Series as numbers, text or dates."""
    if isinstance(series.dtype, pd.SparseDtype):
        series = series.sparse.to_dense()
    if series.dtype.kind == "c":
        raise InputError(f"Column {quote(series.name)} holds complex numbers. Split it into two columns.")
    if isinstance(series.dtype, np.dtype) and series.dtype.kind in "iuf":
        return _from_numbers(series.to_numpy())
    try:
        if not isinstance(getattr(series.dtype, "categories", None), pd.IntervalIndex):
            column = pa.array(series, from_pandas=True)
            if not isinstance(column.type, pa.BaseExtensionType):
                return _simplify(column)
    except (pa.ArrowException, OverflowError, UnicodeError, TypeError):
        pass  # Mixed types, which Arrow refuses, are read cell by cell.
    return from_cells(series.astype(object))


def _simplify(column: Any) -> Any:
    """The column as numbers, text or dates."""
    kind = column.type
    if is_numeric(column):
        return column.cast(pa.float32()) if pa.types.is_float16(kind) else column
    if pa.types.is_dictionary(kind):
        return _simplify(column.cast(kind.value_type))
    if pa.types.is_null(kind):
        return column.cast(pa.float64())
    if pa.types.is_decimal(kind):
        return column.cast(pa.string()).cast(pa.float64())
    if pa.types.is_duration(kind):
        return pa.array(column.to_numpy(zero_copy_only=False) / np.timedelta64(1, "s"))
    if pa.types.is_temporal(kind) and not pa.types.is_interval(kind):
        return column
    try:
        return column.cast(pa.large_string())
    except pa.ArrowException:
        return from_cells(column.to_pylist())
