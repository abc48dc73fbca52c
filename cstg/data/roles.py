"""What the user says that each column is for, and how it is to be read."""

from dataclasses import replace

import pyarrow as pa

from cstg.config import TableSettings
from cstg.data.cells import Cells, Kind, Numbers, Rules, read_cells
from cstg.data.spelling import other_spellings
from cstg.data.ticks import as_ticks
from cstg.errors import InputError
from cstg.io import Table
from cstg.io.text import fold, number_text
from cstg.messages.phrases import listing, quote

_OPTIONS = ("target", "context", "group", "id", "drop", "keep", "numeric", "categorical", "case_sensitive")
_DESIGN = ("event", "entry", "exposure", "treatment", "adjust")
_CLASHES = [("target", other) for other in ("context", "group", "id", "drop", *_DESIGN)]
_CLASHES += [(one, other) for one in _DESIGN for other in ("context", "id", "drop")]
_CLASHES += [("time", other) for other in ("target", "event", "group", "drop", "categorical")]
_CLASHES += [("event", "adjust"), ("event", "group"), ("event", "entry")]
_CLASHES += [("exposure", "categorical"), ("entry", "categorical"), ("entry", "group")]
_CLASHES += [("treatment", other) for other in ("adjust", "event", "entry", "exposure", "time")]
_CLASHES += [("context", "drop"), ("context", "id"), ("keep", "drop"), ("numeric", "categorical")]


class Roles:
    """The columns that the settings name, each by its position in the table.

    Parameters
    ----------
    table
        The table as it was read.
    settings
        Its roles, types and missing codes. A name that is not in the table, or has two roles, is refused.
    """

    def __init__(self, table: Table, settings: TableSettings) -> None:
        self.table = table
        named = {
            option: _positions(table, getattr(settings, option)) for option in (*_OPTIONS, *_DESIGN, "time")
        }
        _check_unambiguous(table, named)
        self.target, self.context = named["target"][0], named["context"]
        self.group = next(iter(named["group"]), None)
        self.id = next(iter(named["id"]), None)
        self.event = next(iter(named["event"]), None)
        self.entry = next(iter(named["entry"]), None)
        self.exposure = next(iter(named["exposure"]), None)
        self.time = next(iter(named["time"]), None)
        self.treatment = next(iter(named["treatment"]), None)
        self.adjust = (
            named["adjust"] + named["treatment"]
        )  # To every model, the treatment is the last covariate.
        self.drop = set(named["drop"])
        self.keep = {*named["keep"], *named["numeric"], *named["categorical"]}
        self.numeric = set(named["numeric"])
        self.case_sensitive = set(named["case_sensitive"])

        declared = [index for index, name in enumerate(table.names) if name in table.categorical]
        self.kinds: dict[int, Kind] = dict.fromkeys(declared + named["categorical"], "categorical")
        if self.time is not None and table.names[self.time] in table.labels:
            self.kinds.pop(self.time, None)  # The codes of labelled visits give their order.
        self.kinds |= dict.fromkeys(named["numeric"], "numeric")
        self.kinds |= dict.fromkeys(_positions(table, settings.amount_columns), "numeric")
        self._numeric_by = {self.target: "--event" if settings.event else f"--task {settings.task}"}
        self._numeric_by |= dict.fromkeys(named["entry"], "--entry")
        self._numeric_by |= dict.fromkeys(named["exposure"], "--exposure")
        self._numeric_by |= dict.fromkeys(named["numeric"], "--numeric")

        # The codes for one column are under its position, and those for all under None.
        self._missing: dict[int | None, tuple[str, ...]] = {None: ()}
        for code in settings.missing:
            name, _, value = code.rpartition("=")
            index = table.find(name) if name.strip("<>= ") and value else None
            self._missing[index] = (*self._missing.get(index, ()), fold(code if index is None else value))
        for name, labels in table.labels.items() if settings.missing else ():
            own = self._missing.get(table.find(name), ())
            self._missing[table.find(name)] = own + other_spellings(own + self._missing[None], labels)
        self.shared = Rules(
            missing=self._missing[None],
            not_missing=tuple(map(fold, settings.not_missing)),
            decimal=settings.decimal_mark or table.decimal,
            strict=settings.decimal_mark is not None,
            point_in_doubt=table.point_in_doubt,
        )

    @property
    def required(self) -> dict[str, list[int]]:
        """The columns without which a row cannot be used, by what such a row is said to lack."""
        outcome = [
            index for index in (self.target, self.event, self.entry, self.exposure) if index is not None
        ]
        optional = {
            "treatment": [index for index in self.adjust if index == self.treatment],
            "covariate": [index for index in self.adjust if index != self.treatment],
            "time": [] if self.time is None else [self.time],
        }
        return {"target": outcome, "context": self.context} | {k: v for k, v in optional.items() if v}

    def rules(self, index: int) -> Rules:
        """How to read the column at `index`."""
        if index not in self.kinds and index not in self._missing and index not in self.case_sensitive:
            return self.shared
        missing = self.shared.missing + self._missing.get(index, ())
        case_sensitive = index in self.case_sensitive
        return replace(
            self.shared, kind=self.kinds.get(index), missing=missing, case_sensitive=case_sensitive
        )

    def read(self, index: int) -> Cells:
        """Every row of the column at `index`, as numbers or as levels."""
        name, column = self.table.names[index], self.table.columns[index]
        if pa.types.is_float32(column.type) and index in (self.target, *self.context):
            column = column.cast(pa.string()).cast(pa.float64())  # Results are to show 2.3, not 2.2999999523.
        cells = read_cells(name, column, self.rules(index)).labelled(self.table.labels.get(name, {}))
        words = cells.strays if isinstance(cells, Numbers) else cells.names
        has_numbers = isinstance(cells, Numbers) and (len(cells.present) > 0 or not words)
        if self.kinds.get(index) == "numeric" and not has_numbers:
            option = self._numeric_by[index]
            raise InputError(
                f"Column {quote(name)} holds no numbers, only {listing(words, 4)}. Leave out {option}."
            )
        return cells

    def read_as(self, index: int, trusted: bool) -> Cells:
        """`read`, with ticks recognised. To an estimator, which is `trusted`, a blank is always missing."""
        cells = self.read(index)
        return cells if trusted else self.read_ticks(index, cells)

    def add_missing(self, index: int, codes: list[float]) -> None:
        """From now on, read the numbers `codes` as missing in the column at `index`."""
        texts = (number_text(code).replace(".", self.shared.decimal or ".") for code in codes)
        self._missing[index] = (*self._missing.get(index, ()), *texts)

    def may_be_missing(self, codes: list[float]) -> list[float]:
        """Those of `codes` that the user has not declared to be real values."""
        return [code for code in codes if number_text(code) not in self.shared.not_missing]

    def read_ticks(self, index: int, cells: Cells) -> Cells:
        """`cells` as ticked or not, if that is what the column at `index` holds, and otherwise as they are."""
        name, rules = self.table.names[index], self.rules(index)
        ticks = (
            None if rules.kind == "numeric" else as_ticks(name, cells, index in (self.target, *self.context))
        )
        if ticks and rules.missing:
            # A value that the user calls missing is no blank.
            uncoded = read_cells(name, self.table.columns[index], replace(rules, missing=()))
            return ticks if (uncoded.absent == cells.absent).all() else cells
        return ticks or cells


def _positions(table: Table, names: str | list[str] | None) -> list[int]:
    """Where the columns of one setting are, each once."""
    return list(dict.fromkeys(map(table.find, [names] if isinstance(names, str) else names or [])))


def _check_unambiguous(table: Table, named: dict[str, list[int]]) -> None:
    """Refuse a column with two roles, and a role whose name two columns share."""
    for one, other in _CLASHES:
        for index in set(named[one]) & set(named[other]):
            name = quote(table.names[index])
            raise InputError(f"Column {name} is given as both --{one} and --{other}. Leave one out.")
    roles = "target", "context", "group", "time", *_DESIGN
    with_role = {table.names[index] for role in roles for index in named[role]}
    for later, name in table.repeated.items():
        if name in with_role and table.match(later) not in named["drop"]:
            raise InputError(
                f"{table.label} has different columns called {quote(name)}. For the first, add "
                f"--drop {quote(later)}. For the later one, use the name {quote(later)}."
            )
