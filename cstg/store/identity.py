"""What makes two audits the same one, and what an audit is called."""

import hashlib
import json
import platform
import re
from importlib.metadata import version
from typing import Any

import cstg
from cstg.config import AuditConfig, RunSettings
from cstg.data import Dataset
from cstg.drift.line import LineEnd
from cstg.errors import InputError
from cstg.messages.secrets import link
from cstg.results.audit import Audit

_LIMITS = "max_rows", "max_columns", "max_cells", "max_megabytes"  # they refuse a table, or do nothing


def digest(value: Any) -> str:
    return hashlib.sha256(json.dumps(value, sort_keys=True, default=str).encode()).hexdigest()


def numeric_settings(config: AuditConfig) -> dict[str, Any]:
    """The settings that can change a number. The table and the device are keyed apart."""
    apart = {*RunSettings.model_fields, "data", "query", *_LIMITS}
    return {name: value for name, value in config.as_dict().items() if name not in apart}


def table_key(dataset: Dataset) -> str:
    """The data's digest leaves out names, but a result holds only under the names that it was made with."""
    return digest([dataset.digest, dataset.columns, dataset.classes, dataset.contexts.labels])


def run_key(config: AuditConfig, dataset: Dataset, baseline: Audit | None, engine: str) -> str:
    """Stored work is reused only under the same key. `engine` includes the version of the algorithm."""
    baseline_key = baseline.summary.run.key if baseline else None
    if isinstance(baseline, LineEnd) and baseline.start.summary.run.key != baseline_key:
        baseline_key = digest([baseline_key, baseline.start.summary.run.key])
    return digest([table_key(dataset), numeric_settings(config), engine, baseline_key])


def request_key(config: AuditConfig, dataset: Dataset) -> str:
    """Stands for a command whose baseline is `latest`, whichever run that is and whichever contexts it has."""
    request = [dataset.digest, dataset.columns, numeric_settings(config), config.experiment]
    return digest([*request, config.new_normal] if config.new_normal else request)


def require_same(stored: Audit, config: AuditConfig, dataset: Dataset, key: str) -> None:
    """Raise unless `stored` is the very audit that is asked for."""
    if stored.summary.run.key == key:
        return
    old, new = numeric_settings(stored.config), numeric_settings(config)
    if changed := sorted(name for name in old | new if old.get(name) != new.get(name)):
        difference = f"other settings ({', '.join(changed)})"
    elif stored.summary.run.table != table_key(dataset):
        difference = "other data"
    else:
        difference = "another baseline, device or release of cstg"
    raise InputError(
        f"{stored.address} holds a finished audit with {difference}. "
        "Choose another --out, or add --overwrite to replace it."
    )


def table_name(config: AuditConfig) -> str:
    if not config.data:
        return "table"
    path = link(config.data[0])
    file = re.split(r"[/\\]", path.rstrip("/\\"))[-1]
    return re.sub(r"(\.[A-Za-z]\w*){1,2}$", "", file) or "table"


def run_name(config: AuditConfig) -> str:
    """Such as "heart: disease by age, sex"."""
    context = f" by {', '.join(config.context)}" if config.context else ""
    # Early in the name, because lists of runs cut it short.
    selector = f" ({config.selector_name})" if config.selector else ""
    return f"{table_name(config)}{selector}: {config.target}{context}"[:120]


def folder_name(config: AuditConfig, key: str) -> str:
    """The same for the same command, so that it resumes without --out."""
    return f"{slug(table_name(config))}-{slug(config.target)}-{key[:10]}"


def slug(text: str) -> str:
    return re.sub(r"\W+", "-", text)[:30].strip("-") or "x"


def versions() -> dict[str, str]:
    libraries = {name: version(name) for name in ("numpy", "pandas", "scikit-learn", "scipy", "torch")}
    return {"cstg": cstg.__version__, "python": platform.python_version(), **libraries}
