"""What all settings share: they are frozen, and a wrong one gets a message that names the fix."""

import difflib
from collections.abc import Mapping
from typing import Annotated, Any, Self

from pydantic import BaseModel, BeforeValidator, ConfigDict, ValidationError, model_validator

from cstg.errors import InputError


def _as_list(value: Any) -> Any:
    if value is None:
        return []
    return [value] if isinstance(value, str) else value


Names = Annotated[list[str], BeforeValidator(_as_list)]


class Settings(BaseModel):
    model_config = ConfigDict(frozen=True, extra="forbid", allow_inf_nan=False, protected_namespaces=())

    @model_validator(mode="before")
    @classmethod
    def _refuse_unknown(cls, values: Any) -> Any:
        for key in values if isinstance(values, Mapping) else ():
            if key not in cls.model_fields:
                near = difflib.get_close_matches(str(key), cls.model_fields, n=1)
                hint = f'Did you mean "{near[0]}"?' if near else f"Known: {', '.join(cls.model_fields)}."
                raise ValueError(f'"{key}" is not a setting. {hint}')
        return values

    @classmethod
    def parse(cls, values: Mapping[str, Any]) -> Self:
        """Validate `values`, or raise one InputError that names what is wrong."""
        try:
            return cls.model_validate(dict(values))
        except ValidationError as error:
            raise InputError(" ".join(dict.fromkeys(map(_describe, error.errors())))) from None


def _describe(problem: Mapping[str, Any]) -> str:
    name = ".".join(str(part) for part in problem["loc"])
    if problem["type"] == "missing":
        return f'The setting "{name}" is required.'
    if problem["type"] == "value_error":
        return (f'Setting "{name}": ' if name else "") + str(problem["ctx"]["error"])
    return f'Setting "{name}" is {problem["input"]!r}. {problem["msg"]}.'
