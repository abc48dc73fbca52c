"""The Python interface: the functions and results that `cstg` exports."""

from cstg.api.functions import audit, compare, load, load_model

__all__ = ["audit", "compare", "load", "load_model"]
