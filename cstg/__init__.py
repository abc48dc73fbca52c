"""Which features matter, for whom, and would we get the same answer again?"""

from importlib import import_module
from typing import TYPE_CHECKING, Any

from cstg.store.migrations import pickles

if TYPE_CHECKING:
    from cstg.api import AuditResult, audit, compare, load, load_model, load_panel, validate
    from cstg.errors import CstgError, InputError
    from cstg.estimators import (
        CSTGClassifier,
        CSTGCountRegressor,
        CSTGRegressor,
        CSTGSurvival,
        StabilitySelector,
    )
    from cstg.reproducibility.measures import measure
    from cstg.reproducibility.nogueira import stability

__version__ = "0.1.0"

pickles.register()

__all__ = [
    "AuditResult",
    "CSTGClassifier",
    "CSTGCountRegressor",
    "CSTGRegressor",
    "CSTGSurvival",
    "CstgError",
    "InputError",
    "StabilitySelector",
    "audit",
    "compare",
    "load",
    "load_model",
    "load_panel",
    "measure",
    "stability",
    "validate",
]

# Names load on first use, so that `import cstg` pulls in no heavy library.
_HOMES = {
    "AuditResult": "api",
    "CSTGClassifier": "estimators",
    "CSTGCountRegressor": "estimators",
    "CSTGRegressor": "estimators",
    "CSTGSurvival": "estimators",
    "CstgError": "errors",
    "InputError": "errors",
    "StabilitySelector": "estimators",
    "audit": "api",
    "compare": "api",
    "load": "api",
    "load_model": "api",
    "load_panel": "api",
    "measure": "reproducibility.measures",
    "stability": "reproducibility.nogueira",
    "validate": "api",
}


def __getattr__(name: str) -> Any:
    if name not in _HOMES:
        raise AttributeError(f"module 'cstg' has no attribute {name!r}")
    return getattr(import_module(f"cstg.{_HOMES[name]}"), name)


def __dir__() -> list[str]:
    return [*__all__, "__version__"]
