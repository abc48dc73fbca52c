"""R's .rds and .RData files, through rdata. It only parses them, and runs none of their code."""

import warnings
from collections.abc import Callable, Mapping
from contextlib import suppress
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from cstg.config.reading import FileSettings
from cstg.errors import InputError
from cstg.io.formats import import_extra
from cstg.io.frames import dates_from, from_frame
from cstg.io.labels import add_labels
from cstg.io.table import Table, check_size
from cstg.io.text import fold, name_key
from cstg.messages.findings import Finding
from cstg.messages.phrases import listing, quote

_AS_CSV = "Save a data frame with saveRDS() or write.csv()."


@dataclass
class _Labelled:
    """A column of the package haven."""

    codes: np.ndarray
    labels: dict[Any, str]


@dataclass
class _Frame:
    """A data frame or a matrix. Row names are a column without a name, as in a CSV file from R."""

    names: list[str]
    columns: list[Any]
    labels: dict[str, dict[Any, str]] = field(default_factory=dict)
    problem: str = ""


def read_r(path: Path, label: str, settings: FileSettings) -> Table:
    """Read the data frame or the matrix in a file. Of several, `sheet` or else the columns in use choose one."""
    rdata = import_extra("rdata", "r", label)
    # It warns of every class that it does not know, such as a tibble's, and then takes the next.
    with warnings.catch_warnings(action="ignore"):
        try:
            stored = rdata.parser.parse_data(path.read_bytes()).object
        except Exception:  # Whatever its parser stumbles on comes out as it is.
            problem = f"{label} is truncated, or holds an R object that cannot be read"
            raise InputError(f"{problem}. {_AS_CSV}") from None
        converter = rdata.conversion.SimpleConverter(_CLASSES, default_encoding=settings.encoding or "utf-8")
        frames = _frames(stored, converter.convert)
    name = _choose(frames, label, settings)
    frame = frames[name]
    if frame.problem:
        raise InputError(f"In {label}, {frame.problem}.")
    check_size(label, len(frame.columns[0]), len(frame.names), settings)
    columns = pd.DataFrame(dict(enumerate(frame.columns))).set_axis(frame.names, axis=1)
    table = add_labels(from_frame(columns, label=label), frame.labels, settings)
    table.has_header = any(frame.names)
    if len(frames) > 1 and settings.sheet is None:
        others = listing(other for other in frames if other != name)
        message = f"{label} is read from the object {quote(name)}, not {others}. Choose with --sheet."
        table.findings.append(Finding("sheet_chosen", "info", message))
    return table.read_as(format="R", **{"sheet": name} if name else {})


def _frames(stored: Any, convert: Callable[[Any], Any]) -> dict[str, _Frame]:
    """The tables by name: those of a workspace or a list, or the one without a name that saveRDS() wrote."""
    objects = {} if stored.info.type.name == "LIST" else {"": stored}
    while stored.info.type.name == "LIST":  # A workspace is a linked list.
        objects[str(convert(stored.tag))], stored = stored.value
    values: dict[str, Any] = {}
    for name, parsed in objects.items():
        with suppress(Exception):  # It fails on many a function and fitted model, which are no tables.
            value = convert(parsed)
            values |= value if isinstance(value, dict) and not name else {name: value}
    return {str(name): frame for name, value in values.items() if (frame := _as_frame(value))}


def _choose(frames: dict[str, _Frame], label: str, settings: FileSettings) -> str:
    """The name of the object to read."""
    if not frames:
        raise InputError(f"{label} holds no data frame or matrix that can be read. {_AS_CSV}")
    if settings.sheet is not None and "" not in frames:
        names = {str(number): name for number, name in enumerate(frames, start=1)}
        names |= {fold(name): name for name in frames}
        if settings.sheet not in frames and fold(settings.sheet) not in names:
            raise InputError(
                f"{label} has no table {quote(settings.sheet)}. Give --sheet one of {listing(frames, 20)}."
            )
        return settings.sheet if settings.sheet in frames else names[fold(settings.sheet)]
    wanted = set(map(name_key, settings.named_columns))
    hits = {name: len(wanted.intersection(map(name_key, frame.names))) for name, frame in frames.items()}
    best = [name for name in frames if hits[name] == max(hits.values())]
    if len(best) > 1:
        raise InputError(f"Several objects in {label} could be the table: {listing(best, 20)}. Give --sheet.")
    return best[0]


def _as_frame(value: Any) -> _Frame | None:
    """`value` if it is a data frame or a matrix with columns."""
    if getattr(value, "ndim", 0) == 2:
        # With names for its rows or columns, a matrix is an xarray.
        names = {axis: list(map(str, own.values)) for axis, own in getattr(value, "coords", {}).items()}
        rows, columns = (names.get(axis) for axis in getattr(value, "dims", "01"))
        matrix = _plain(value)
        value = _Frame(columns or [""] * matrix.shape[1], list(matrix.T))
        if rows:
            value = _Frame(["", *value.names], [rows, *value.columns])
    return value if isinstance(value, _Frame) and (value.columns or value.problem) else None


def _plain(vector: Any) -> np.ndarray:
    """An R vector without its names, and with NaN for NA."""
    if np.ma.isMaskedArray(vector):
        return np.ma.filled(vector.astype(float), np.nan)
    return np.asarray(vector)


def _data_frame(columns: Any, attributes: Mapping[str, Any]) -> _Frame:
    """A data frame. A column that is a matrix, as scale() and Surv() make, gives one for each of its own."""
    if len(columns) != len(attributes.get("names", ())):
        return _Frame([], [], problem="several columns have one name. Rename them with make.unique()")
    frame, row_names = _Frame([], []), attributes["row.names"]
    if row_names.dtype.kind in "UO":
        frame = _Frame([""], [row_names])
    for name, column in zip(map(str, columns), dict(columns).values(), strict=True):
        if isinstance(column, _Labelled):
            frame.labels[name], column = column.labels, column.codes
        if inner := _as_frame(column):
            parts = list(zip(inner.names, inner.columns, strict=True))
            parts = [part for part in parts if part[0]] or parts[isinstance(parts[0][1], list) :]
            for number, (own, values) in enumerate(parts, start=1):
                frame.names.append(name if len(parts) == 1 else f"{name}.{own or number}")
                frame.columns.append(values)
        elif getattr(column, "ndim", 0) == 1:
            frame.names.append(name)
            frame.columns.append(
                column if isinstance(column, pd.api.extensions.ExtensionArray) else _plain(column)
            )
        else:
            frame.problem = (
                f"the column {quote(name)} is a list. Unnest or remove it, and save the table again"
            )
    return frame


def _factor(codes: Any, attributes: Mapping[str, Any]) -> pd.Categorical:
    return pd.Categorical(
        np.array([None, *attributes["levels"]], object)[np.nan_to_num(_plain(codes)).astype(int)]
    )


def _labelled(codes: Any, attributes: Mapping[str, Any]) -> _Labelled:
    """haven keeps SPSS's declared missing codes as values."""
    codes, labels = pd.Series(_plain(codes)), attributes.get("labels")
    missing = codes.isin(_plain(attributes.get("na_values", [])))
    if "na_range" in attributes:
        missing |= codes.between(*attributes["na_range"])
    names = [str(name) for own in getattr(labels, "coords", {}).values() for name in own.values]
    pairs = zip(_plain(labels).tolist(), names, strict=True) if names else ()
    return _Labelled(codes.mask(missing).to_numpy(), dict(pairs))


def _integer64(bits: Any, _: Mapping[str, Any]) -> Any:
    """The package bit64, and so data.table, keeps long whole numbers in the bits of doubles."""
    values = np.asarray(bits, np.float64).view(np.int64)
    return pd.arrays.IntegerArray(values, values == np.iinfo(np.int64).min)


_CLASSES = {
    "data.frame": _data_frame,
    "factor": _factor,
    "Date": lambda days, _: dates_from(_plain(days), "1970-01-01", 86_400),
    "POSIXct": lambda seconds, _: dates_from(_plain(seconds), "1970-01-01", 1),
    "haven_labelled": _labelled,
    "integer64": _integer64,
}
