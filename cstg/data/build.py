"""From a table to a Dataset: choose the rows, type the columns, encode them and look for trouble."""

from contextlib import suppress
from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa

from cstg.config import TableSettings
from cstg.data.association import plain_response
from cstg.data.autocorrelation import serial_dependence
from cstg.data.cells import Cells, Levels, Numbers, Rules, read_labels
from cstg.data.checks import Clues, check
from cstg.data.contexts import ReferenceContexts, given_values, reference_contexts
from cstg.data.dataset import Dataset, digest
from cstg.data.duplicates import first_alike
from cstg.data.encoders import MOST_CONTEXTS, context_encoder, has_few_values
from cstg.data.features import Features, check_levels
from cstg.data.forms import Forms, merge_forms
from cstg.data.groups import FEWEST_GROUPS, read_groups
from cstg.data.lab import find_pressures, split_pressures
from cstg.data.nonfeatures import guess_role, names_subject
from cstg.data.profile import Profile
from cstg.data.references import with_references
from cstg.data.roles import Roles
from cstg.data.schema import CONTEXT_BOUND, Encoder, Schema, side_by_side
from cstg.data.stops import reading, refuse_stops, settled
from cstg.data.study import complete_study, read_outcome
from cstg.data.subjects import repeating_ids, subjects_finding
from cstg.data.times import order_rows, read_steps
from cstg.errors import InputError
from cstg.io import Table, from_frame, read_table
from cstg.io.frames import is_sparse
from cstg.io.long import refuse_long
from cstg.io.numerals import readings
from cstg.io.table import check_size
from cstg.io.text import name_key
from cstg.io.transpose import orient
from cstg.messages.findings import Finding
from cstg.messages.phrases import count, listing, quote

MIN_ROWS = 10


def load_dataset(settings: TableSettings, source: Any = None, *, stop: bool = True) -> Dataset:
    """Read a table and encode it for the model.

    Parameters
    ----------
    settings
        The files, how to read them and what their columns are for.
    source
        A DataFrame to use in place of the files.
    stop
        Refuse a table that would get a wrong answer. Otherwise its findings say why it would.

    Returns
    -------
    The dataset, with its findings.

    Raises
    ------
    InputError
        If the table cannot be read, or cannot be audited with these settings.
    """
    dataset = _build(read_table(settings) if source is None else frame_table(source, settings), settings)
    pa.default_memory_pool().release_unused()
    if stop:
        refuse_stops(dataset.findings)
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
    if trusted:
        return _Builder(frame_table(frame, settings), settings, trusted=True).build()
    return load_dataset(settings, frame)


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


def _build(table: Table, settings: TableSettings) -> Dataset:
    """The dataset of a user's table, with its findings."""
    if "long_table" not in settings.accept:
        refuse_long(table, settings)
    table, forms = merge_forms(table, settings)
    as_it_is = {*map(name_key, settings.drop + settings.keep + settings.categorical + settings.text_columns)}
    if pressures := [name for name in find_pressures(table) if name_key(name) not in as_it_is]:
        table = split_pressures(table, pressures)
        message = f"Cells such as 120/80 are split into two amounts: {listing(pressures)}."
        table.findings.append(Finding("pressures_split", "info", message))
    builder = _Builder(table, settings)
    if (copies := builder.copies()) is not None:
        problem = f"{count(len(copies), 'row')} of {builder.n:,} repeat another row exactly."
        action = "They are dropped, because they would give held-out rows away."
        table.findings.append(reading("duplicate_rows", problem, action, settings.accept))
        if "duplicate_rows" not in settings.accept:
            builder = _Builder(table, settings, copies=copies)
    return builder.build(forms, tuple(pressures))


class _Builder:
    """The steps from one table to its Dataset. `rows` are the n rows in use, or None for all.

    `copies` are rows of the table that are not to be used.
    """

    def __init__(
        self,
        table: Table,
        settings: TableSettings,
        *,
        trusted: bool = False,
        copies: np.ndarray | None = None,
    ) -> None:
        self.table, self.settings, self.trusted = table, settings, trusted
        self.roles = Roles(table, settings)
        self.profile = Profile(self.roles)
        self.findings: list[Finding] = []
        # A row is used only if it has all of these.
        self.required = {
            index: self.roles.read_as(index, trusted)
            for columns in self.roles.required.values()
            for index in columns
        }
        self.rows = self._usable_rows(copies)
        self.n = table.rows if self.rows is None else len(self.rows)
        self.in_use = {index: column.take(self.rows) for index, column in self.required.items()}
        self.outcome = read_outcome(self.roles, self.in_use, settings, trusted=trusted)
        self.context_encoders, self.z, self.contexts = self._contexts()
        self.groups = self._groups()
        self.features = Features(self.roles, self.profile, settings, self.rows, trusted)
        if self._seems_independent:
            self._group_subjects()

    def copies(self) -> np.ndarray | None:
        """The table's rows that repeat an earlier one in all that is used, if there are any to speak of.

        Where equal features also come with other targets, they may be separate observations, and are no copies.
        """
        if not self._seems_independent:
            return None
        design = [
            cells.values if isinstance(cells, Numbers) else cells.codes for cells in self.in_use.values()
        ]
        if (first := first_alike([*design, *self.features.columns])) is None:
            return None
        by_features = first_alike(self.features.columns) if self.roles.time is None else None
        if by_features is not None and (by_features != first).any():
            return None
        copies = np.flatnonzero(first != np.arange(self.n))
        return copies if self.rows is None else self.rows[copies]

    def build(self, forms: Forms | None = None, pressures: tuple[str, ...] = ()) -> Dataset:
        """Put the dataset together and check the whole. The arguments say what was done to the raw columns."""
        clues = Clues(self.features.labels, self.features.raw_counts, self._possible_entries())
        # The raw columns are twice the size of x, so they go before x is laid out.
        self.table.columns.clear()
        pa.default_memory_pool().release_unused()
        x = self.features.lay_out()
        dataset = self._dataset(x, forms, pressures)
        if self._seems_independent and self.roles.time is None:
            self._order_in_time(dataset)
            if self.roles.time is None:
                self._group_replicates(x)
            if self.roles.time is not None or not self._is_ungrouped:
                dataset = self._dataset(x, forms, pressures)
        self.profile.add_target(self.required[self.roles.target], bool(dataset.classes))
        self.profile.add_design(self.required, dataset.schema.covariate_encoders)
        dataset = replace(dataset, profile=self.profile.as_dict(), pooled=self.profile.pooled)
        if self.trusted:
            return dataset
        findings = [*check(dataset, clues), *self.table.findings, *self.profile.findings()]
        findings += [*map(_certain_event, self.outcome[0].findings), *self.findings]
        return replace(dataset, findings=settled(findings, self.settings.accept))

    def _dataset(self, x: np.ndarray, forms: Forms | None, pressures: tuple[str, ...]) -> Dataset:
        """The dataset with the features x (n, p), as yet without its profile and findings."""
        name, z, encoders = self.table.names[self.roles.target], self.z, self.features.encoders
        groups, ordering = self.groups, None
        if self.roles.time is not None:
            time = self.table.names[self.roles.time]
            steps = read_steps(time, self.in_use[self.roles.time])
            ordering, groups = order_rows(time, steps, None if self._is_ungrouped else groups)
        target, design, covariates, w = complete_study(
            self.roles, self.in_use, self.outcome, (self.context_encoders, z), groups
        )
        schema = Schema(
            name,
            target.task,
            target.classes,
            tuple(encoders),
            self.context_encoders,
            self.roles.shared.decimal,
            lab_values=True,
            pressures=pressures,
            forms=forms,
            covariate_encoders=covariates,
            design=design,
            outcome_labels=tuple(self.table.labels.get(design.event or name, {}).items()),
            normalization=self.features.normalization,
            count_encoders=self.features.count_encoders,
        )
        schema = with_references(schema, self.settings.references)
        return Dataset(
            x=x,
            feature_of=np.repeat(np.arange(len(encoders), dtype=np.int32), [e.width for e in encoders]),
            features=schema.features,
            columns=tuple(column for encoder in encoders for column in encoder.columns),
            z=z,
            y=target.y,
            task=target.task,
            classes=target.classes,
            groups=groups,
            contexts=self.contexts,
            schema=schema,
            digest=digest(schema, x, z, target.y, groups, w, ordering, target.competing),
            w=w,
            ordering=ordering,
            competing=target.competing,
        )

    def _usable_rows(self, copies: np.ndarray | None) -> np.ndarray | None:
        """The rows that have a target, a context and the covariates, or None if all have."""
        usable = np.flatnonzero(~np.logical_or.reduce([cells.absent for cells in self.required.values()]))
        usable = usable if copies is None else np.setdiff1d(usable, copies)
        fewest = 2 if self.trusted else MIN_ROWS
        if len(usable) < fewest:
            gaps = []
            for index, cells in self.required.items():
                if absent := int(cells.absent.sum()):
                    gaps.append(f"{quote(self.table.names[index])} is missing in {count(absent, 'row')}")
            fix = f"{' and '.join(gaps)}. Check those columns and --missing." if gaps else "Add more rows."
            fix += "" if copies is None else f" Exact copies of other rows ({len(copies):,}) do not count."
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
        check_levels(name, cells, self.settings)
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

    def _groups(self) -> np.ndarray | None:
        """(n,) each row's group, if there is a group column."""
        table, roles = self.table, self.roles
        if roles.group is None:
            return None
        name, column = table.names[roles.group], table.columns[roles.group]
        column = column if self.rows is None else column.take(self.rows)
        groups, findings = read_groups(name, column, roles.rules(roles.group).missing, self.trusted)
        self.findings += findings
        return groups

    @property
    def _is_ungrouped(self) -> bool:
        return self.groups is None or self.groups.max() + 1 == self.n

    @property
    def _seems_independent(self) -> bool:
        """Whether rows that depend on each other are still to be looked for."""
        return self._is_ungrouped and not self.trusted

    def _group_subjects(self) -> None:
        """Take an ID with repeats as the group, even one that was dropped."""
        table, roles, ids = self.table, self.roles, dict(self.features.ids)
        for index, name in enumerate(table.names):
            if index == roles.id or (index in roles.drop and names_subject(name)):
                ids[name] = read_labels(table.columns[index], Rules(case_sensitive=True)).take(self.rows)
        target, row_id = self.outcome[0], None if roles.id is None else table.names[roles.id]
        if found := repeating_ids(ids, plain_response(target.y, bool(target.classes)), row_id):
            self.findings.append(subjects_finding(found, self.settings.accept))
        if len(found) == 1 and "repeated_subjects" not in self.settings.accept:
            roles.group = table.find(found[0].name)
            self.profile.add_taken(roles.group, "group")
            self.groups = self._groups()

    def _group_replicates(self, x: np.ndarray) -> None:
        """Keep rows with the same features together."""
        if (first := first_alike(list(x.T))) is None:
            return
        groups = np.unique(first, return_inverse=True)[1].astype(np.int64)
        if groups.max() + 1 < FEWEST_GROUPS:
            return
        repeats = count(self.n - int(groups.max()) - 1, "row")
        problem = f"{repeats} of {self.n:,} repeat the features of another row exactly."
        action = "They are kept together, as one subject's rows are."
        self.findings.append(reading("duplicate_rows", problem, action, self.settings.accept))
        if "duplicate_rows" not in self.settings.accept:
            self.groups = groups

    def _order_in_time(self, dataset: Dataset) -> None:
        """Take a date as the time, if the rows depend on each other along it."""
        if dependence := serial_dependence(dataset, self.features.dates):
            self.findings.append(dependence.finding(self.settings.accept))
            if dependence.certain and dependence.column and "serial_dependence" not in self.settings.accept:
                self.roles.time = self.table.find(dependence.column)
                self.in_use[self.roles.time] = self.features.dates[dependence.column]
                self.profile.add_taken(self.roles.time, "time")

    def _possible_entries(self) -> dict[str, Cells]:
        """A survival table's covariates and dropped columns, as far as they can be read."""
        found = {self.table.names[index]: self.in_use[index] for index in self.roles.adjust}
        for index in self.roles.drop if self.roles.event is not None else ():
            with suppress(InputError):
                found[self.table.names[index]] = self.roles.read(index).take(self.rows)
        return found


def _certain_event(finding: Finding) -> Finding:
    """An event that may be the wrong way round would invert every hazard ratio, so a doubt about it stops."""
    in_doubt = finding.code == "event_coding" and finding.severity == "warning"
    return replace(finding, severity="error") if in_doubt else finding
