"""A selector as a setting: a name, or a scikit-learn object, live or written down as its class and parameters."""

import inspect
import re
from dataclasses import dataclass
from importlib import import_module
from typing import Annotated, Any
from uuid import uuid4

from pydantic import BeforeValidator, PlainSerializer

from cstg.errors import InputError

GATED = (None, "cstg-plain", "stg")  # None is the default
PENALISED = ("lasso", "elastic-net")
_BY_LETTERS = {
    "cstg": None,
    "default": None,
    "cstgplain": "cstg-plain",
    "plaincstg": "cstg-plain",
    "stg": "stg",
    "shortlist": "shortlist",
    "lasso": "lasso",
    "elasticnet": "elastic-net",
    "enet": "elastic-net",
}
_FORMS = (
    'Give "cstg", "cstg-plain", "stg", "shortlist", "lasso", "elastic-net", a scikit-learn selector or sparse '
    'model, or a table with "class" and "params".'
)


@dataclass(frozen=True)
class LiveSelector:
    estimator: Any
    written: dict[str, Any]


def _validate(value: Any) -> Any:
    if isinstance(value, str):
        if "." in value:
            return {"class": value}
        if (letters := re.sub(r"[-_\s]", "", value.lower())) in _BY_LETTERS:
            return _BY_LETTERS[letters]
    elif isinstance(value, dict):
        if isinstance(value.get("class"), str) and set(value) <= {"class", "params", "unwritten"}:
            return value
    elif value is None or isinstance(value, LiveSelector):
        return value
    elif hasattr(value, "fit") and hasattr(value, "get_params") and not inspect.isclass(value):
        return LiveSelector(value, _write(value))
    raise ValueError(f"{value!r} is not a selector. {_FORMS}")


def _write(value: Any) -> Any:
    """Plain TOML values. What cannot be written gets a unique mark, so that no stored fit is mistaken for it."""
    if isinstance(value, bool | int | str):
        return value
    if isinstance(value, float):
        return float(value) if abs(value) < float("inf") else {"float": str(value)}
    if value is None:
        return {"none": True}
    if hasattr(value, "tolist"):
        return _write(value.tolist())
    if isinstance(value, list | tuple):
        items = [_write(item) for item in value]
        return items if isinstance(value, list) else {"tuple": items}
    if isinstance(value, dict):
        return {"items": [[_write(key), _write(item)] for key, item in value.items()]}
    if inspect.isfunction(value) and value.__module__.startswith("sklearn."):
        return {"function": _path(value)}
    if hasattr(value, "get_params") and not inspect.isclass(value):
        defaults = {name: one.default for name, one in inspect.signature(type(value)).parameters.items()}
        params = {
            name: _write(item)
            for name, item in value.get_params(deep=False).items()
            if name not in defaults or repr(item) != repr(defaults[name])
        }
        written = {"class": _path(type(value)), "params": params}
        local = type(value).__module__ == "__main__" or "." in type(value).__qualname__
        return written | {"unwritten": uuid4().hex} if local else written
    return {"unwritten": uuid4().hex}


def _path(named: Any) -> str:
    """The public path where there is one, since private modules move between releases."""
    public = named.__module__.split("._")[0]
    module = public if getattr(import_module(public), named.__name__, None) is named else named.__module__
    return f"{module}.{named.__qualname__}"


def build(value: Any) -> Any:
    """The live object that a selector setting, or one of its parameters, stands for."""
    if isinstance(value, LiveSelector):
        return value.estimator
    if isinstance(value, list):
        return [build(item) for item in value]
    match value:
        case {"unwritten": _}:
            raise InputError(
                "This selector held Python code that a settings file cannot name. "
                "Pass the object itself to cstg.audit."
            )
        case {"class": str(path)}:
            return _instance(path, build(value.get("params", {})))
        case {"function": str(path)} if path.startswith("sklearn."):
            return _find(path)
        case {"function": path}:
            raise InputError(
                f'The selector names the function "{path}". Settings can only name scikit-learn\'s.'
            )
        case {"none": True}:
            return None
        case {"float": str(text)}:
            return float(text)
        case {"tuple": list(items)}:
            return tuple(build(items))
        case {"items": list(items)}:
            return dict(build(items))
        case dict():
            return {key: build(item) for key, item in value.items()}
    return value


def _find(path: str) -> Any:
    module, _, name = path.rpartition(".")
    try:
        return getattr(import_module(module), name)
    except (ImportError, AttributeError, ValueError, TypeError) as error:
        raise InputError(
            f'The selector names "{path}", which cannot be imported ({error}). '
            'Give a full path, such as "sklearn.feature_selection.SelectKBest".'
        ) from None


def _instance(path: str, params: dict[str, Any]) -> Any:
    kind = _find(path)
    if not (inspect.isclass(kind) and hasattr(kind, "get_params")):
        raise InputError(f'"{path}" is not a scikit-learn estimator. {_FORMS}')
    try:
        return kind(**params)
    except TypeError as error:
        known = ", ".join(inspect.signature(kind).parameters)
        raise InputError(
            f"The selector's params do not fit: {error}. {kind.__name__} takes {known}."
        ) from None


def written(value: Any) -> Any:
    return value.written if isinstance(value, LiveSelector) else value


def name_of(value: Any) -> str:
    """Such as "c-STG", "lasso" or "SelectKBest"."""
    selector = written(value)
    return selector["class"].rpartition(".")[2] if isinstance(selector, dict) else selector or "c-STG"


def _validate_each(values: Any) -> list[Any]:
    """One selector or several, whose names may be joined by commas."""
    given = values if isinstance(values, list | tuple) else [] if values is None else [values]
    parts = (value.split(",") if isinstance(value, str) else [value] for value in given)
    return [_validate(one.strip() if isinstance(one, str) else one) for part in parts for one in part]


Selector = Annotated[Any, BeforeValidator(_validate), PlainSerializer(written)]
Selectors = Annotated[
    list[Any],
    BeforeValidator(_validate_each),
    PlainSerializer(lambda values: [written(value) or "cstg" for value in values]),
]
