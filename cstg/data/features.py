"""The columns that have no role: which of them are features, and their encoding."""

from dataclasses import replace

import numpy as np

from cstg.config import TableSettings
from cstg.data.cells import Cells, Levels, Numbers
from cstg.data.encoders import feature_encoder
from cstg.data.nonfeatures import emptiness, guess_role, names_id
from cstg.data.outliers import certain_codes
from cstg.data.plain import plain_columns
from cstg.data.profile import Profile
from cstg.data.reads import Normalization, count_columns, may_count
from cstg.data.roles import Roles
from cstg.data.schema import Encoder, side_by_side
from cstg.data.subjects import may_name_subjects
from cstg.errors import InputError
from cstg.io.table import check_size
from cstg.messages.phrases import quote

_MOST_LABELS = 15


class Features:
    """The features of `roles.table`, encoded for the `rows` in use (None for all), and recorded in `profile`.

    Attributes
    ----------
    encoders
        One for each feature.
    normalization, count_encoders
        As in a Schema.
    ids, dates
        The columns that are left out as such, by name. They are clues to rows that depend on each other.
    labels, raw_counts
        As in Clues.
    """

    def __init__(
        self, roles: Roles, profile: Profile, settings: TableSettings, rows: np.ndarray | None, trusted: bool
    ) -> None:
        self._roles, self._profile, self._settings = roles, profile, settings
        self._rows, self._trusted = rows, trusted
        self._n = roles.table.rows if rows is None else len(rows)
        self._blocks: list[np.ndarray] = []
        self._width = 0
        self.encoders: list[Encoder] = []
        self.normalization: Normalization | None = None
        self.count_encoders: tuple[Encoder, ...] = ()
        self.ids: dict[str, Cells] = {}
        self.dates: dict[str, Cells] = {}
        self.labels: dict[str, Cells] = {}
        self.raw_counts: list[str] = []

        taken = {roles.group, roles.id, *roles.drop}.union(*roles.required.values())
        free = [index for index in range(len(roles.table.names)) if index not in taken]
        if settings.normalize in ("cpm", "clr"):
            self._add_normalized(free)
        else:
            self._add_in_turn(free)
        if not self.encoders and roles.treatment is None:
            raise InputError(f"No feature is left in {roles.table.label}. {profile.why_no_features()}")

    @property
    def columns(self) -> list[np.ndarray]:
        """The p encoded columns, each (n,), until they are laid out."""
        return [column for block in self._blocks for column in block]

    def lay_out(self) -> np.ndarray:
        """x (n, p), which from then on is the only copy."""
        blocks, self._blocks = self._blocks, []
        return side_by_side(blocks, self._n)

    def _add_in_turn(self, indices: list[int]) -> None:
        """Columns are read one by one, to save memory."""
        plain = plain_columns(self._roles, indices, self._rows)
        for index in indices:
            if index in plain:
                self._admit(Encoder(self._roles.table.names[index], "numeric"))
                self._blocks.append(plain[index])
                self._profile.add_plain(index)
            elif (cells := self._feature(index)) is not None:
                self._add(index, cells, None)

    def _add_normalized(self, indices: list[int]) -> None:
        """All columns are read first, since each row's total is needed."""
        read = ((index, self._feature(index)) for index in indices)
        columns = {
            index: self._without_codes(index, cells, below=0) for index, cells in read if cells is not None
        }
        normalized = self._normalize(columns)
        for index, cells in columns.items():
            self._add(index, cells, normalized.get(index))

    def _feature(self, index: int) -> Cells | None:
        """As `_cells`, within the limit on levels."""
        cells = self._cells(index)
        if not isinstance(cells, Levels):
            return cells
        check_levels(self._roles.table.names[index], cells, self._settings)
        return cells if cells.keys else Numbers(np.full(self._n, np.nan))

    def _cells(self, index: int) -> Cells | None:
        """The rows in use of one column, or None if it is no feature."""
        table, every_row = self._roles.table, self._roles.read_as(index, self._trusted)
        name, cells = table.names[index], every_row.take(self._rows)
        if self._trusted:
            return cells
        reason = emptiness(cells)
        if not reason and index not in self._roles.keep:
            unnamed = name in table.unnamed and table.has_header
            reason = guess_role(name, every_row, unnamed=unnamed, first=index == 0)
            if not reason and isinstance(cells, Numbers) and cells.whole and names_id(name):
                return cells.as_levels()
        if reason in ("id", "date"):
            (self.ids if reason == "id" else self.dates)[name] = cells
        if reason:
            self._profile.add_left_out(index, cells, reason)
        return None if reason else cells

    def _normalize(self, columns: dict[int, Cells]) -> dict[int, np.ndarray]:
        """The normalised values (n,) of those `columns` that are counts of reads."""
        roles, method = self._roles, self._settings.normalize
        assert method in ("cpm", "clr")
        numbers = {
            index: cells
            for index, cells in columns.items()
            if isinstance(cells, Numbers) and index not in roles.numeric
        }
        chosen = set(count_columns({roles.table.names[index]: cells for index, cells in numbers.items()}))
        places = [index for index in numbers if roles.table.names[index] in chosen]
        if len(places) < max(2, len(numbers) / 10):
            raise InputError(
                f"--normalize {method} is for raw counts of reads, but only {len(places):,} of the "
                f"{len(columns):,} features in {roles.table.label} hold such numbers from 0 up. If they are "
                "logarithms or normalised already, leave it out."
            )
        counts = np.array([numbers[index].values for index in places])
        self.normalization = Normalization.fit(method, counts)
        self.count_encoders = tuple(
            Encoder(roles.table.names[index], "numeric", missing=roles.rules(index).missing)
            for index in places
        )
        others = [index for index, cells in columns.items() if isinstance(cells, Numbers)]
        self._profile.add_normalized(method, len(places), sorted(set(others).difference(places)))
        return dict(zip(places, self.normalization.apply(counts), strict=True))

    def _add(self, index: int, cells: Cells, normalized: np.ndarray | None) -> None:
        """Encode one feature, with its `normalized` values if it has any."""
        roles, settings, name = self._roles, self._settings, self._roles.table.names[index]
        cells = self._without_codes(index, cells) if normalized is None else cells
        if (
            settings.normalize is None
            and isinstance(cells, Numbers)
            and cells.whole
            and may_count(name, cells)
        ):
            self.raw_counts.append(name)
        values = cells if normalized is None else Numbers(normalized)
        min_rows = 1 if self._trusted else settings.min_level_rows
        encoder = feature_encoder(name, values, min_rows, roles.rules(index).missing)
        self._admit(encoder)
        self._blocks.append(encoder.encode(values))
        self._profile.add_feature(index, cells, encoder, is_count=normalized is not None)
        room = _MOST_LABELS * (
            2 if isinstance(values, Levels) else 1
        )  # Many counts must not crowd out a label.
        if not self._trusted and len(self.labels) < room and may_name_subjects(values):
            self.labels[name] = values

    def _admit(self, encoder: Encoder) -> None:
        """Take a feature's encoder, unless its columns make the table too large."""
        self._width += encoder.width
        if self._n * self._width > self._settings.max_cells:
            label = f"With a column for each level, {self._roles.table.label}"
            check_size(label, self._n, self._width, self._settings)
        self.encoders.append(encoder)

    def _without_codes(self, index: int, cells: Cells, below: float = np.inf) -> Cells:
        """`cells` with a blank for each value that can only be a code for one. New rows are read likewise."""
        if isinstance(cells, Levels) or self._trusted or "possible_missing_code" in self._settings.accept:
            return cells
        codes = self._roles.may_be_missing([code for code in certain_codes(cells) if code < below])
        if not codes:
            return cells
        self._roles.add_missing(index, codes)
        self._profile.add_missing_codes(index, codes, cells)
        return replace(cells, values=np.where(np.isin(cells.values, codes), np.nan, cells.values))


def check_levels(name: str, cells: Levels, settings: TableSettings) -> None:
    """Refuse a column with more levels than the limit."""
    if len(cells.keys) > settings.max_levels:
        raise InputError(
            f"Column {quote(name)} has {len(cells.keys):,} levels, more than the limit of "
            f"{settings.max_levels:,}. Merge its levels, leave it out with --drop, or raise --max-levels."
        )
