"""Estimators and results that an earlier release pickled.

A pickle names the module of each class in it. The modules that are gone get a stand-in here. Their records
load as plain values, and `cstg.AuditResult` then has `audit_from` read those as it would read a run folder.
"""

import sys
from dataclasses import replace
from importlib import import_module
from types import ModuleType
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from cstg.results.audit import Audit

_FORMAT_1_CLASSES = {
    "cstg.fitted": {"FittedModel": "cstg.results.model"},
    "cstg.result": {"AuditResult": "cstg.api.results", "Selection": "cstg.selection.matrix"},
    "cstg.stability_selector": {"StabilitySelector": "cstg.estimators.selector"},
}
_FORMAT_2_RECORDS = ("discoveries", "fits", "panel", "stability", "survival", "table")

# The StabilitySelector of format 1 kept no provenance.
_UNKNOWN_RUN: dict[str, Any] = dict.fromkeys(["id", "key", "table", "name", "started", "engine"], "") | {
    "folder": None,
    "flow_run": None,
    "seconds": 0,
    "resumed": 0,
    "settings": {},
    "versions": {},
    "model": False,
}


class StoredRecord:
    """Any record of format 2, with its fields as attributes."""

    def __setstate__(self, state: dict[str, Any]) -> None:
        vars(self).update(state.get("__dict__", state) | (state.get("__pydantic_extra__") or {}))


class _FormerModule(ModuleType):
    def __getattr__(self, name: str) -> Any:
        if name in _FORMAT_1_CLASSES.get(self.__name__, ()):
            records = vars(import_module("cstg.model.records"))
            records["Inputs"] = records["InputColumns"]
            estimators = import_module("cstg.estimators")
            for kind in (estimators.CSTGRegressor, estimators.CSTGClassifier, estimators.StabilitySelector):
                kind.adjust = None  # a parameter that format 1 did not have
            return getattr(import_module(_FORMAT_1_CLASSES[self.__name__][name]), name)
        if self.__name__ in _FORMAT_1_CLASSES or not name[0].isupper():
            raise AttributeError(name)
        return StoredRecord


def register() -> None:
    """Let `pickle.load` find the former modules. This imports nothing."""
    names = [*_FORMAT_1_CLASSES, *(f"cstg.results.{name}" for name in _FORMAT_2_RECORDS)]
    sys.modules.update({name: _FormerModule(name) for name in names})


def audit_from(state: dict[str, Any]) -> "Audit":
    """The audit in the pickled state of an AuditResult of any format."""
    from cstg.config import AuditConfig
    from cstg.data.audited_rows import AuditedRows
    from cstg.results.audit import Audit
    from cstg.results.summary import FORMAT_VERSION, Summary
    from cstg.signature.panel import FrozenPanel, PanelRecord
    from cstg.store.migrations.evidence import migrate_evidence, migrate_panel

    parts = vars(state["_audit"]) if "_audit" in state else state
    if "_audit" in state and parts["summary"].format_version == FORMAT_VERSION:
        return state["_audit"]
    config = AuditConfig.parse(vars(parts["config"]) | {"model": vars(parts["config"].model)})
    summary = Summary.model_validate({"run": _UNKNOWN_RUN} | _plain(parts["summary"]))
    panel = parts.get("panel")
    if isinstance(panel, StoredRecord):
        rows = AuditedRows({str(place): hashes for place, hashes in enumerate(vars(panel)["row_hashes"])})
        panel = migrate_panel(FrozenPanel(PanelRecord.model_validate(_plain(vars(panel)["record"])), rows))
    selection, model = parts["selection"], parts["model"]
    selection = replace(selection, evidence=migrate_evidence(selection.evidence, summary, model))
    return Audit(summary, config, selection, model, parts["folder"], panel, parts.get("url"))


def _plain(value: Any) -> Any:
    """Records as dicts, at every depth."""
    if hasattr(value, "__dict__"):
        value = vars(value) | (getattr(value, "__pydantic_extra__", None) or {})
    if isinstance(value, dict):
        return {key: _plain(item) for key, item in value.items()}
    return [_plain(item) for item in value] if isinstance(value, list | tuple) else value
