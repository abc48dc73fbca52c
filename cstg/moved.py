"""The former homes of public classes. Estimators that were pickled by an earlier release name them."""

import sys
from importlib import import_module
from importlib.machinery import ModuleSpec
from types import ModuleType

_MOVED = {
    "cstg.fitted": "cstg.results.model",
    "cstg.result": "cstg.api.results",
    "cstg.stability_selector": "cstg.estimators.selector",
}


class MovedModules:
    """An importer that answers a former name with the module that took its place."""

    def find_spec(self, name: str, *_: object) -> ModuleSpec | None:
        return ModuleSpec(name, self) if name in _MOVED else None  # type: ignore[arg-type]

    def create_module(self, spec: ModuleSpec) -> None:
        """Python's empty module will do, since it is replaced at once."""

    def exec_module(self, module: ModuleType) -> None:
        sys.modules[module.__name__] = import_module(_MOVED[module.__name__])
