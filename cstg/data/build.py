"""From a table to a Dataset: choose the rows, type the columns, encode them and look for trouble."""

from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa

from cstg.config import TableSettings
from cstg.data.cells import Cells, Levels, Numbers, Rules, read_labels
from cstg.data.checks import check
from cstg.data.contexts import ReferenceContexts, given_values, reference_contexts
from cstg.data.dataset import Dataset, digest
from cstg.data.encoders import MOST_CONTEXTS, context_encoder, feature_encoder, has_few_values
from cstg.data.forms import merge_forms
from cstg.data.groups import read_groups
from cstg.data.lab import find_pressures, split_pressures
from cstg.data.nonfeatures import emptiness, guess_role, names_id, names_subject
from cstg.data.profile import Profile
from cstg.data.references import with_references
from cstg.data.roles import Roles
from cstg.data.schema import CONTEXT_BOUND, Encoder, Schema, side_by_side
from cstg.data.study import complete_study, read_outcome
from cstg.data.times import order_rows, read_steps
from cstg.errors import InputError
from cstg.io import Table, from_frame, read_table
from cstg.io.frames import is_sparse
from cstg.io.numerals import readings
from cstg.io.table import check_size
from cstg.io.text import name_key
from cstg.io.transpose import orient
from cstg.messages.findings import Finding
from cstg.messages.phrases import count, listing, quote

MIN_ROWS = 10


def load_dataset(settings: TableSettings, source: Any = None) -> Dataset:
    """Read a table and encode it for the model.

    Parameters
    ----------
    settings
        The files, how to read them and what their columns are for.
    source
        A DataFrame to use in place of the files.

    Returns
    -------
    The dataset, with its findings.

    Raises
    ------
    InputError
        If the table cannot be read, or cannot be audited with these settings.
    """
    if source is not None:
        return build_dataset(source, settings)
    dataset = _Builder(read_table(settings), settings, trusted=False).build()
    pa.default_memory_pool().release_unused()
    return dataset


def build_dataset(frame: Any, settings: TableSettings, *, trusted: bool = False) -> Dataset:
    """Encode a data frame for the model.

    Parameters
    ----------
    frame
        A DataFrame, which is not changed, or a SciPy sparse matrix, whose columns go by position.
    settings
        What its columns are for.
    trusted
        Take every column without a role as a feature and remark on nothing, as an estimator must.

    Returns
    -------
    The dataset.
    """
    return _Builder(frame_table(frame, settings), settings, trusted).build()


def frame_table(frame: Any, settings: TableSettings) -> Table:
    """A data frame or a sparse matrix as a table, the right way round and within the limits of `settings`."""
    if is_sparse(frame):
        check_size("The matrix", frame.shape[0], frame.shape[1], settings)
    elif (
        settings.transpose and isinstance(frame, pd.DataFrame) and not isinstance(frame.index, pd.RangeIndex)
    ):
        frame = frame.reset_index(allow_duplicates=True)  # The index names the features.
    [table] = orient([from_frame(frame, settings.named_columns)], settings)
    check_size("The data frame", table.rows, len(table.names), settings)
    return table


class _Builder:
    """The steps from one table to its Dataset. `rows` are the n rows in use, or None for all."""

    def __init__(self, table: Table, settings: TableSettings, trusted: bool) -> None:
        self.forms, self.pressures = None, []
        if not trusted:
            table, self.forms = merge_forms(table, settings)
            as_it_is = {
                *map(name_key, settings.drop + settings.keep + settings.categorical + settings.text_columns)
            }
            self.pressures = [name for name in find_pressures(table) if name_key(name) not in as_it_is]
        if self.pressures:
            table = split_pressures(table, self.pressures)
            message = f"Cells such as 120/80 are split into two amounts: {listing(self.pressures)}."
            table.findings.append(Finding("pressures_split", "info", message))
        self.table, self.settings, self.trusted = table, settings, trusted
        self.roles = Roles(table, settings)
        self.profile = Profile(self.roles)
        self.findings: list[Finding] = []
        self.dates: dict[str, Cells] = {}  # left out, and a clue to the order of the rows
        # A row is used only if it has all of these.
        self.required = {
            index: self._read(index) for columns in self.roles.required.values() for index in columns
        }
        self.rows = self._usable_rows()
        self.n = table.rows if self.rows is None else len(self.rows)

    def build(self) -> Dataset:
        """Encode the target, the contexts, the groups and the features, and check the whole."""
        name, cells = self.table.names[self.roles.target], self.required[self.roles.target]
        in_use = {index: column.take(self.rows) for index, column in self.required.items()}
        outcome = read_outcome(self.roles, in_use, self.settings, trusted=self.trusted)
        context_encoders, z, contexts = self._contexts()
        groups, ordering = self._groups(), None
        if self.roles.time is not None:
            time = self.table.names[self.roles.time]
            ordering, groups = order_rows(time, read_steps(time, in_use[self.roles.time]), groups)
        target, design, covariates, w = complete_study(
            self.roles, in_use, outcome, (context_encoders, z), groups
        )
        self.profile.add_target(cells, bool(target.classes))
        self.profile.add_design(self.required, covariates)
        encoders, x = self._features()
        schema = Schema(
            name, target.task, target.classes, encoders, context_encoders, self.roles.shared.decimal
        )
        schema = replace(schema, lab_values=True, pressures=tuple(self.pressures), forms=self.forms)
        schema = replace(schema, covariate_encoders=covariates, design=design)
        schema = with_references(schema, self.settings.references)
        dataset = Dataset(
            x=x,
            feature_of=np.repeat(np.arange(len(encoders), dtype=np.int32), [e.width for e in encoders]),
            features=schema.features,
            columns=tuple(column for encoder in encoders for column in encoder.columns),
            z=z,
            y=target.y,
            task=target.task,
            classes=target.classes,
            groups=groups,
            contexts=contexts,
            schema=schema,
            digest=digest(schema, x, z, target.y, groups, w, ordering),
            w=w,
            ordering=ordering,
            profile=self.profile.as_dict(),
            pooled=self.profile.pooled,
        )
        if self.trusted:
            return dataset
        findings = [*check(dataset, self.dates), *self.table.findings, *self.profile.findings()]
        findings += [*target.findings, *self.findings]
        findings.sort(key=lambda finding: ("error", "warning", "info").index(finding.severity))
        return replace(dataset, findings=tuple(findings))

    def _read(self, index: int) -> Cells:
        """Every row of one column. To an estimator, a blank is always missing."""
        cells = self.roles.read(index)
        return cells if self.trusted else self.roles.read_ticks(index, cells)

    def _usable_rows(self) -> np.ndarray | None:
        """The rows that have a target, a context and the covariates, or None if all have."""
        usable = np.flatnonzero(~np.logical_or.reduce([cells.absent for cells in self.required.values()]))
        fewest = 2 if self.trusted else MIN_ROWS
        if len(usable) < fewest:
            gaps = []
            for index, cells in self.required.items():
                if absent := int(cells.absent.sum()):
                    gaps.append(f"{quote(self.table.names[index])} is missing in {count(absent, 'row')}")
            fix = f"{' and '.join(gaps)}. Check those columns and --missing." if gaps else "Add more rows."
            problem = f"{len(usable)} can be used, and an audit needs at least {fewest}"
            raise InputError(f"There are too few rows in {self.table.label}: {problem}. {fix}")
        dropped = np.zeros(self.table.rows, bool)
        for lacking, columns in self.roles.required.items():
            before = int(dropped.sum())
            dropped |= np.any([self.required[index].absent for index in columns], axis=0)
            self.profile.dropped_rows[lacking] = int(dropped.sum()) - before
        return usable if len(usable) < self.table.rows else None

    def _contexts(self) -> tuple[tuple[Encoder, ...], np.ndarray, ReferenceContexts]:
        """The context columns' encoders, z (n, q) and the reference contexts."""
        names = [self.table.names[index] for index in self.roles.context]
        given = given_values(self.settings.reference_contexts, names)
        encoders, columns, blocks = [], [], []
        for position, index in enumerate(self.roles.context):
            wanted = [values[position] for values in given]
            cells = self.required[index].take(self.rows)
            if isinstance(cells, Levels):
                self._check_context(index, cells)
            elif index not in self.roles.kinds and self._are_levels(cells, wanted):
                cells = cells.as_levels()
            encoder = context_encoder(names[position], cells, wanted, self.roles.rules(index).missing)
            self.profile.add_context(index, self.required[index], cells, encoder)
            encoders.append(encoder)
            columns.append(cells)
            blocks.append(encoder.encode(cells, CONTEXT_BOUND))
        contexts, findings = reference_contexts(
            encoders, columns, self.n, given, self.settings.extend_contexts
        )
        self.findings += findings
        return tuple(encoders), side_by_side(blocks, self.n), contexts

    def _are_levels(self, cells: Numbers, wanted: list[Any]) -> bool:
        """Whether a context's numbers are levels. A reference context between them makes them a scale."""
        if not has_few_values(cells):
            return False
        numbers = [number for value in wanted if (number := readings(str(value)).value(None)) is not None]
        low, high = cells.values.min(), cells.values.max()
        between = sum(low < number < high and number not in cells.values for number in numbers)
        # A few of a baseline's levels may have vanished from this table.
        return between <= (len(numbers) / 2 if self.settings.extend_contexts else 0)

    def _check_context(self, index: int, cells: Levels) -> None:
        """Refuse dates and IDs as a context."""
        name, levels = self.table.names[index], len(cells.keys)
        self._check_levels(name, cells)
        if levels <= MOST_CONTEXTS or self.trusted or index in self.roles.keep:
            return
        dated = guess_role(name, cells) == "date"
        if dated or levels > self.n / 2:
            fix = (
                "Add a column with the year, month or days since the start"
                if dated
                else "Choose a coarser column"
            )
            raise InputError(
                f"The context {quote(name)} has {levels:,} different values in {count(self.n, 'row')}, "
                f"such as {quote(cells.names[0])}. {fix}, and use that as --context."
            )

    def _check_levels(self, name: str, cells: Levels) -> None:
        """Refuse a column with more levels than the limit."""
        if len(cells.keys) > self.settings.max_levels:
            raise InputError(
                f"Column {quote(name)} has {len(cells.keys):,} levels, more than the limit of "
                f"{self.settings.max_levels:,}. Merge its levels, leave it out with --drop, or raise --max-levels."
            )

    def _groups(self) -> np.ndarray | None:
        """(n,) each row's group. Without a group column, the IDs are searched for repeated subjects."""
        table, roles = self.table, self.roles
        if roles.group is None:
            for index in range(0 if self.trusted else len(table.names)):
                if index == roles.id or (index in roles.drop and names_subject(table.names[index])):
                    self.profile.check_subjects(
                        index, read_labels(table.columns[index], Rules(case_sensitive=True))
                    )
            return None
        name, column = table.names[roles.group], table.columns[roles.group]
        column = column if self.rows is None else column.take(self.rows)
        groups, findings = read_groups(name, column, roles.rules(roles.group).missing, self.trusted)
        self.findings += findings
        return groups

    def _features(self) -> tuple[tuple[Encoder, ...], np.ndarray]:
        """The features' encoders, and x (n, p)."""
        roles = self.roles
        min_rows = 1 if self.trusted else self.settings.min_level_rows
        taken = {*self.required, roles.group, roles.id, *roles.drop}
        encoders, blocks, width = [], [], 0
        for index, name in enumerate(self.table.names):
            if index in taken or (cells := self._feature_cells(index)) is None:
                continue
            if isinstance(cells, Levels):
                self._check_levels(name, cells)
                cells = cells if cells.keys else Numbers(np.full(self.n, np.nan))
            encoder = feature_encoder(name, cells, min_rows, roles.rules(index).missing)
            width += encoder.width
            if self.n * width > self.settings.max_cells:
                check_size(f"With a column for each level, {self.table.label}", self.n, width, self.settings)
            encoders.append(encoder)
            blocks.append(encoder.encode(cells))
            self.profile.add_feature(index, cells, encoder)
        if not encoders:
            raise InputError(f"No feature is left in {self.table.label}. {self.profile.why_no_features()}")
        # The raw columns are twice the size of x, so they go before x is laid out.
        self.table.columns.clear()
        pa.default_memory_pool().release_unused()
        return tuple(encoders), side_by_side(blocks, self.n)

    def _feature_cells(self, index: int) -> Cells | None:
        """The rows in use of one column, or None if it is no feature."""
        name, every_row = self.table.names[index], self._read(index)
        cells = every_row.take(self.rows)
        if self.trusted:
            return cells
        reason = emptiness(cells)
        if not reason and index not in self.roles.keep:
            unnamed = name in self.table.unnamed and self.table.has_header
            reason = guess_role(name, every_row, unnamed=unnamed, first=index == 0)
            if not reason and isinstance(cells, Numbers) and cells.whole and names_id(name):
                return cells.as_levels()
        if reason == "date":
            self.dates[name] = cells
        if reason:
            self.profile.add_left_out(index, cells, reason)
        return None if reason else cells
