"""The Python interface: the functions and results that `cstg` exports."""

from cstg.api.functions import audit, compare, load, load_model, load_panel, validate
from cstg.api.results import AuditResult

__all__ = ["AuditResult", "audit", "compare", "load", "load_model", "load_panel", "validate"]
