"""What a table's columns are for."""

import math
from collections.abc import Mapping
from typing import Any, Literal, Self

from pydantic import Field, field_validator, model_validator

from cstg.config.codes import finding_code
from cstg.config.reading import FileSettings, Text, Texts


class TableSettings(FileSettings):
    target: Text = Field(description="Column to predict.")
    context: Texts = Field([], description="Columns that say for whom a feature matters.")
    group: Text | None = Field(None, description="Column that names the subject, if subjects have many rows.")
    time: Text | None = Field(None, description="Column that orders rows which depend on those before them.")
    treatment: Text | None = Field(
        None,
        description="An arm or an exposure, named beforehand. It is in every model, and always estimated.",
    )
    adjust: Texts = Field(
        [],
        exclude_if=lambda names: not names,
        description="Covariates, such as age or batch. Every result is then beyond these.",
    )
    event: Text | None = Field(
        None, description="For survival: the target is a time, and this column says if it ended in the event."
    )
    entry: Text | None = Field(
        None, description="For survival: the time at which a row comes under observation, or its start."
    )
    exposure: Text | None = Field(None, description="For a count: the time or size over which it was made.")
    drop: Texts = Field([], description="Columns to leave out.")
    keep: Texts = Field([], description="Columns to use although they look like an index, ID, date or text.")
    numeric: Texts = Field([], description="Columns to read as numbers. Words in them count as missing.")
    categorical: Texts = Field([], description="Columns to read as categories, such as numbered codes.")
    case_sensitive: Texts = Field([], description='Columns in which "a" and "A" are different categories.')
    missing: Texts = Field([], description="Further codes for a missing value: -200, or COLUMN=0 for one.")
    not_missing: Texts = Field([], description='Values that are real, such as the category "NA" or 999.')
    task: Literal["regression", "binary", "multiclass", "ordinal", "count", "survival"] | None = Field(
        None, description="Kind of prediction. By default it follows from the target's values."
    )
    order: Texts = Field(
        [], exclude_if=lambda levels: not levels, description="An ordinal target's levels, from low to high."
    )
    positive: Texts = Field(
        [], description='Values that form the positive class or mean the event, or a rule: ">0".'
    )
    normalize: Literal["cpm", "clr", "none"] | None = Field(
        None, description="For counts of reads: counts per million, centred log-ratios, or the raw counts."
    )
    accept: Texts = Field(
        [],
        exclude_if=lambda codes: not codes,
        description="Codes of findings that you have looked into. They neither stop the audit nor hold back a pass.",
    )
    reference: Texts = Field(
        [],
        exclude_if=lambda levels: not levels,
        description="COLUMN=LEVEL: the level that effects are measured against. By default the control or the lowest.",
    )
    reference_contexts: list[dict[str, Any]] = Field(
        [], description="Contexts to report on, each with a value for every context column."
    )
    extend_contexts: bool = Field(
        False, description="Add new levels to the given reference contexts, and skip those that are gone."
    )
    min_level_rows: int = Field(5, ge=1, description="A feature's levels with fewer rows are pooled.")
    max_levels: int = Field(10_000, ge=2, description="Refuse a categorical column with more levels.")

    @field_validator("reference")
    @classmethod
    def _column_and_level(cls, given: list[str]) -> list[str]:
        columns = [text.partition("=")[0].strip() for text in given]
        for text, column in zip(given, columns, strict=True):
            if not (column and text.partition("=")[2].strip()):
                raise ValueError(f'"{text}" needs the form COLUMN=LEVEL, such as arm=placebo.')
            if columns.count(column) > 1:
                raise ValueError(f'"{column}" is named twice. Give one level for it.')
        return given

    @field_validator("accept")
    @classmethod
    def _known_codes(cls, codes: list[str]) -> list[str]:
        return sorted({finding_code(code) for typed in codes for code in typed.split(",")})

    @field_validator("reference_contexts", mode="before")
    @classmethod
    def _plain_values(cls, contexts: Any) -> Any:
        if not isinstance(contexts, list | tuple) or not all(isinstance(c, Mapping) for c in contexts):
            raise ValueError(
                'Give a list with one table for each context, such as [{age = 50, sex = "male"}].'
            )
        return [{str(name): _plain(name, value) for name, value in context.items()} for context in contexts]

    @model_validator(mode="after")
    def _positive_is_binary(self) -> Self:
        if self.positive and self.event is None and self.task not in (None, "binary"):
            raise ValueError(f'"positive" makes the task binary, but "task" is "{self.task}". Leave one out.')
        return self

    @model_validator(mode="after")
    def _order_is_ordinal(self) -> Self:
        if self.order and self.task != "ordinal":
            raise ValueError('"order" is for an ordered target. Set "task" to "ordinal", or leave it out.')
        return self

    @model_validator(mode="after")
    def _design_fits_task(self) -> Self:
        if self.event is not None and self.task not in (None, "survival"):
            raise ValueError(f'"event" makes the task survival, but "task" is "{self.task}". Leave one out.')
        if self.event is None and self.task == "survival":
            raise ValueError(
                'Survival needs "event": the column that says whether a time ended in the event.'
            )
        if self.entry is not None and self.event is None:
            raise ValueError('"entry" is for survival. Give "event" too, or leave it out.')
        if self.exposure is not None and self.task != "count":
            raise ValueError('"exposure" is for counts. Set "task" to "count", or leave it out.')
        return self

    @property
    def study_columns(self) -> list[str]:
        return [
            self.target,
            *self.context,
            *filter(None, (self.event, self.entry, self.exposure, self.time, self.treatment)),
            *self.adjust,
        ]

    @property
    def amount_columns(self) -> list[str]:
        is_amount = self.task in ("regression", "count") or self.event is not None
        return [*self.numeric, *[self.target] * is_amount, *filter(None, [self.entry, self.exposure])]

    @property
    def references(self) -> dict[str, str]:
        """The level that `reference` gives for each column."""
        return {name.strip(): level.strip() for name, _, level in (t.partition("=") for t in self.reference)}

    def missing_codes(self, column: str) -> list[str]:
        return [code.casefold().removeprefix(f"{column.casefold()}=") for code in self.missing]

    @property
    def text_columns(self) -> list[str]:
        return [name for name in (self.id, self.group) if name]


# What may differ in a second cohort. All else is as the audit had it.
_COHORT_COLUMNS = ("target", "event", "entry", "exposure", "time", "group")
COHORT_SETTINGS = (*_COHORT_COLUMNS, "positive", "missing", "not_missing", *FileSettings.model_fields)


def _plain(name: Any, value: Any) -> str | float:
    value = value.item() if hasattr(value, "item") else value
    if isinstance(value, str) or (isinstance(value, int | float) and math.isfinite(value)):
        return value
    raise ValueError(f'The value {value!r} for "{name}" must be a word or a finite number.')
