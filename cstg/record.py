"""The base of everything that is stored as JSON."""

from typing import Any, Self

from pydantic import BaseModel, ConfigDict, Field

Interval = tuple[float, float]


class Record(BaseModel):
    """A frozen part of a stored result, validated when it is made or loaded.

    Keys that this release does not know are kept, so that a loaded record is the whole of its file.
    """

    model_config = ConfigDict(frozen=True, extra="allow", allow_inf_nan=False, protected_namespaces=())

    def as_dict(self) -> dict[str, Any]:
        """The record as strict JSON values."""
        return self.model_dump(mode="json")

    def replace(self, **fields: Any) -> Self:
        """A copy in which `fields` have new values."""
        return self.model_copy(update=fields)


def optional() -> Any:
    """The default of a field that is None where it does not apply, and is then left out of the JSON."""
    return Field(None, exclude_if=lambda value: value is None)
