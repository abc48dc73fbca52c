"""How files become a table."""

import codecs
import os
import re
from collections.abc import Iterable, Mapping
from numbers import Real
from typing import Annotated, Any, Literal, Self

from pydantic import BeforeValidator, Field, field_validator, model_validator

from cstg.config.base import Settings

_SEPARATORS = {"tab": "\t", "\\t": "\t", "space": " ", "comma": ",", "semicolon": ";", "pipe": "|"}


def is_database(location: str) -> bool:
    """Whether `location` is the URL of a database that cstg can hold to reading."""
    return re.match(r"(postgres|postgresql|sqlite)(\+\w+)?://", location) is not None


def _as_text(value: Any) -> Any:
    """Paths, and the numbers that frames use as column names or missing codes, are kept as text."""
    if isinstance(value, os.PathLike):
        return os.fspath(value)
    return str(value) if isinstance(value, Real) else value


def _as_texts(value: Any) -> Any:
    if value is None:
        return []
    several = isinstance(value, Iterable) and not isinstance(value, str | bytes | Mapping)
    return [_as_text(item) for item in (value if several else [value])]


Text = Annotated[str, BeforeValidator(_as_text)]
Texts = Annotated[list[str], BeforeValidator(_as_texts)]


class FileSettings(Settings):
    """How files become a table. Whatever is not given is worked out from the file."""

    data: Texts = Field([], description="Files, globs, folders or URLs that hold the table.")
    query: str | None = Field(None, description="The SELECT that reads the table from a database URL.")
    id: Text | None = Field(None, description="Column that identifies a row. Several files are joined on it.")
    sheet: Text | None = Field(
        None, description="Worksheet, or object in an R file, by name or by number from 1."
    )
    separator: str | None = Field(None, description='Character between cells, or "tab" or "space".')
    decimal: Literal[".", ","] | None = Field(None, description="Decimal mark.")
    thousands: Literal[",", ".", " ", "'"] | None = Field(None, description="Mark between thousands.")
    encoding: str | None = Field(None, description="Text encoding, such as utf-8, cp1252 or gb18030.")
    header: bool | None = Field(None, description="Whether a row of column names comes before the data.")
    skip_rows: int | None = Field(None, ge=0, description="Lines above the header, such as a title.")
    names: Texts = Field([], description="Column names, in order, for a file without a header.")
    transpose: bool | list[Text] | None = Field(
        None, description="The file has its features in rows. With several files, name each one that does."
    )
    names_from: Text | None = Field(
        None, description="In a long table, with a row for each ID and feature: the column of feature names."
    )
    values_from: Text | None = Field(None, description="In a long table: the column of values.")
    max_rows: int = Field(20_000_000, ge=1, description="Refuse a table with more rows.")
    max_columns: int = Field(250_000, ge=1, description="Refuse a table with more columns.")
    max_cells: int = Field(1_000_000_000, ge=1, description="Refuse a table with more rows times columns.")
    max_megabytes: int | None = Field(
        None,
        ge=1,
        description="Refuse a file that unpacks to more. By default 8,000, "
        "and above 250 no more than 200 times its packed size.",
    )

    @field_validator("query")
    @classmethod
    def _blank_is_none(cls, value: str | None) -> str | None:
        return value if value and not value.isspace() else None

    @field_validator("separator")
    @classmethod
    def _one_character(cls, value: str | None) -> str | None:
        if value is None:
            return None
        value = _SEPARATORS.get(value.lower(), value)
        if len(value) != 1 or not value.isascii() or value.isalnum() or value in '"\r\n\0':
            raise ValueError(f'{value!r} cannot separate cells. Give one mark, such as ";", or "tab".')
        return value

    @field_validator("transpose", mode="before")
    @classmethod
    def _all_or_names(cls, value: Any) -> Any:
        """A bare --transpose arrives as [True]."""
        if value is None or isinstance(value, bool):
            return value or None
        given = value if isinstance(value, list | tuple) else [value]
        return [name for name in given if not isinstance(name, bool)] or any(given) or None

    @field_validator("encoding")
    @classmethod
    def _known_encoding(cls, value: str | None) -> str | None:
        if value is None:
            return None
        try:
            "a".encode(value)
        except (LookupError, ValueError):
            raise ValueError(f"{value!r} is not a text encoding. Try utf-8, cp1252 or gb18030.") from None
        return codecs.lookup(value).name

    @model_validator(mode="after")
    def _distinct_marks(self) -> Self:
        if self.decimal is not None and self.decimal == self.thousands:
            raise ValueError(f'"decimal" and "thousands" are both "{self.decimal}". Change one of them.')
        return self

    @model_validator(mode="after")
    def _long_has_both(self) -> Self:
        if (self.names_from is None) != (self.values_from is None):
            raise ValueError(
                "A long table needs both --names-from, its column of feature names, and --values-from, "
                "its column of values."
            )
        return self

    @model_validator(mode="after")
    def _query_has_database(self) -> Self:
        has_database = any(map(is_database, self.data))
        if has_database and self.query is None:
            raise ValueError(
                'A database needs the setting "query", such as "SELECT * FROM visits ORDER BY id".'
            )
        if self.query is not None and self.data and not has_database:
            raise ValueError(
                '"query" needs a database as the data: postgresql://HOST/NAME or sqlite:///PATH. '
                "Give one, or leave the query out."
            )
        return self

    @property
    def decimal_mark(self) -> str | None:
        """The decimal mark that the user gave, or implied by the thousands mark."""
        return self.decimal or {",": ".", ".": ","}.get(self.thousands or "")

    @property
    def named_columns(self) -> list[str]:
        """Names that the table should hold, which help to find its header and its sheet."""
        return [*self.study_columns, *self.text_columns, *filter(None, (self.names_from, self.values_from))]

    @property
    def study_columns(self) -> list[str]:
        """The target, and then the contexts and the other columns of the design, where there are any."""
        return []

    @property
    def amount_columns(self) -> list[str]:
        """Columns that are to be numbers, even if a file has labels for them."""
        return []

    def missing_codes(self, column: str) -> list[str]:
        """The user's codes for a missing value in `column`, which its labels must not hide."""
        return []

    @property
    def text_columns(self) -> list[str]:
        """Columns whose digits are labels, so that a long ID is not rounded."""
        return [self.id] if self.id else []
