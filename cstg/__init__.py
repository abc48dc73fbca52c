"""Which features matter, for whom, and would we get the same answer again?"""

import sys
from importlib import import_module
from typing import TYPE_CHECKING, Any

from cstg.moved import MovedModules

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
    from cstg.stats import measure, stability

__version__ = "0.1.0"

sys.meta_path.append(MovedModules())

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
    "measure": "stats",
    "stability": "stats",
    "validate": "api",
}


def __getattr__(name: str) -> Any:
    if name not in _HOMES:
        raise AttributeError(f"module 'cstg' has no attribute {name!r}")
    return getattr(import_module(f"cstg.{_HOMES[name]}"), name)


def __dir__() -> list[str]:
    return [*__all__, "__version__"]
