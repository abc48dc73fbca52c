"""An audit as MLflow's metrics, parameters and tags.

Keys never hold a column name or a context label: they are the same in every run, so that runs can be
compared, and MLflow refuses most characters in a key.
"""

import json
from typing import Any

from cstg.config import AuditConfig
from cstg.config.selector import PENALISED
from cstg.config.table import TableSettings
from cstg.messages.phrases import first_few
from cstg.report import story, text
from cstg.report.exports import escaped, markdown
from cstg.results.audit import Audit
from cstg.results.selectors import SelectorSummary
from cstg.results.summary import Summary
from cstg.selection.records import Hyperparameters
from cstg.store.identity import numeric_settings
from cstg.store.tracking.server import AUDIT_ID, LONGEST_TAG
from cstg.store.write import stored_settings

_IN_THE_NAME = ("target", "context", "selector", "other_selectors")
_OF_A_TREATMENT = ("estimate", "low", "high", "p", "heterogeneity_p")
_METRIC_OF = {"score": "score_panel", "selected": "features_selected"}
_LASSO_SETTINGS = ("model.penalty", "model.folds", "model.tune")


def metrics(summary: Summary) -> dict[str, float]:
    """Undefined values are left out, because NaN matches no filter."""
    stability, prediction = summary.stability, summary.prediction
    by_context = [context.stability.estimate for context in summary.contexts]
    stable = [set(context.selected) for context in summary.contexts]
    values = {
        "stability": stability.estimate,
        "stability_worst_context": min((value for value in by_context if value is not None), default=None),
        "score_held_out": prediction.held_out,
        "score_baseline": prediction.baseline,
        "skill": prediction.skill,
        "features_stable_anywhere": len(set.union(*stable)),
        "features_stable_everywhere": len(summary.features.everywhere),
        "resamples_failed": summary.resamples.failed,
        "passed": summary.verdict == "pass",
    }
    if summary.discoveries is not None:
        values["discoveries"] = len(summary.discoveries)
        values["discoveries_differing"] = sum(one.differs for one in summary.discoveries)
    if summary.panel:
        values["score_panel"] = summary.panel.score.held_out if summary.panel.score else None
    if signature := summary.signature:
        low, high = signature.interval or (None, None)
        values |= {
            "signature_size": len(signature.features),
            "score_panel_low": low,
            "score_panel_high": high,
        }
    if forecast := summary.replication:
        values |= {"overlap": forecast.overlap, "overlap_with_copies": forecast.with_copies}
        values["overlap_low"], values["overlap_high"] = forecast.interval
    if summary.selectors:
        values["features_selected"] = summary.selectors[0].selected
    for number, effect in enumerate(summary.treatment or []):
        name = f"treatment_{number + 1}" if number else "treatment"
        values |= {f"{name}_{key}": getattr(effect, key) for key in _OF_A_TREATMENT}
        values[f"{name}_plain"] = effect.plain.estimate
    intervals = {
        "": stability.interval,
        "_conformal": stability.conformal,
        "_asymptotic": stability.asymptotic,
    }
    for suffix, interval in intervals.items():
        low, high = interval or (None, None)
        values |= {f"stability_low{suffix}": low, f"stability_high{suffix}": high}
    return {name: float(value) for name, value in values.items() if value is not None}


def selector_metrics(other: SelectorSummary) -> dict[str, float]:
    """Those of `metrics` that one of the other selectors has, and how it differs from the audit's own."""
    values = {
        "stability": other.stability,
        "features_selected": other.selected,
        "score_held_out": other.held_out,
        "skill": other.skill,
        "signature_size": other.size,
        "score_panel": other.score,
        "overlap": other.overlap,
    }
    intervals = {
        "stability": other.stability_interval,
        "score_panel": other.score_interval,
        "overlap": other.overlap_interval,
    }
    for name, difference in other.differences.items():
        key = f"{_METRIC_OF.get(name, name)}_difference"
        values[key], intervals[key] = difference.estimate, difference.interval
    for name, interval in intervals.items():
        values[f"{name}_low"], values[f"{name}_high"] = interval or (None, None)
    return {name: float(value) for name, value in values.items() if value is not None}


def selector_tags(summary: Summary, other: SelectorSummary) -> dict[str, str]:
    """Without the audit's ID or a verdict, so that the run is never taken for a baseline."""
    return {
        "mlflow.source.name": "cstg: other selector",
        "mlflow.note.content": other.failure or f"Run beside {summary.selector}, on the same resamples.",
        "signature": text.some(other.features, 30) or "none",
        "score_metric": summary.prediction.metric,
        "data_digest": summary.data.digest,
    }


def run_name(result: Audit) -> str:
    """Such as "heart: disease by age, sex · seed=1, penalty=0.05 · pass #3f9a"."""
    summary = result.summary
    parts = [summary.run.name, changed_settings(result.config), summary.verdict]
    return f"{' · '.join(filter(None, parts))} #{summary.run.id[:4]}"


def changed_settings(config: AuditConfig) -> str:
    """The settings that can change a result and are not at their defaults, the statistical ones first."""
    given, usual = (_flat(numeric_settings(one)) for one in (config, AuditConfig(target=config.target)))
    changed = [name for name, value in given.items() if value != usual.get(name) and name not in _IN_THE_NAME]
    changed.sort(key=lambda name: name in TableSettings.model_fields)
    words = [f"{name.rpartition('.')[2]}={text.short(_shown(given[name]), 30)}" for name in changed]
    return text.some(words, 8)


def parameters(result: Audit) -> dict[str, str]:
    """Every setting that had an effect, with the value that it had, and what tuning chose."""
    return selector_parameters(result.summary, result.config, result.summary.tuning)


def selector_parameters(summary: Summary, config: AuditConfig, tuning: Hyperparameters) -> dict[str, str]:
    """The `parameters` of the audit's own selector, or with its `config` and `tuning`, of another."""
    settings = _flat(stored_settings(config))
    settings |= {"rows": summary.data.rows, "features": len(summary.data.features), "task": summary.data.task}
    settings |= {"selector": config.selector_name, "min_stability": summary.criteria.min_stability}
    settings |= {f"tuned.{name}": value for name, value in tuning.as_dict().items() if name != "path"}
    settings["other_selectors"] = list(config.other_audits())
    if not config.gated:
        used = _LASSO_SETTINGS if config.selector in PENALISED else ()
        settings = {name: value for name, value in settings.items() if name[:6] != "model." or name in used}
        written = stored_settings(config)["selector"]
        settings["selector_settings"] = written if isinstance(written, dict) else None
    return {
        name: _shown(value)
        for name, value in settings.items()
        if value is not None and (value != [] or "." in name) and not name.startswith("selector.")
    }


def _flat(settings: dict[str, Any]) -> dict[str, Any]:
    """With the model's settings as "model.NAME", and a selector's as "selector.NAME"."""
    flat = {name: value for name, value in settings.items() if name != "model"}
    flat |= {f"model.{name}": value for name, value in settings["model"].items()}
    if isinstance(selector := settings.get("selector"), dict):
        flat |= {f"selector.{name}": value for name, value in selector.get("params", {}).items()}
    return flat


def tags(result: Audit) -> dict[str, str]:
    summary, folder = result.summary, str(result.address)
    run, drift = summary.run, summary.drift
    stable = dict.fromkeys(name for context in summary.contexts for name in context.selected)
    values = {
        AUDIT_ID: run.id,
        "verdict": summary.verdict,
        # MLflow's own view of the runs has no tags, and it returns to that view. It does have this column.
        "mlflow.source.name": f"cstg: {summary.verdict}",
        "score_metric": summary.prediction.metric,
        "stable_features": text.some(list(stable), 30) or "none",
        "data_digest": summary.data.digest,
        "cstg.folder": folder,
        "cstg.engine": run.engine,
        **{f"version.{name}": version for name, version in run.versions.items()},
    }
    if summary.signature:
        values["signature"] = text.some(summary.signature.names, 30) or "none"
    if summary.discoveries is not None:
        rows = [f"{row.features} (q {row.q}, {row.stability})" for row in story.rows(summary)]
        values["discovered"] = first_few(rows, 30) or "none"
    if drift:
        values |= {"drifted": str(drift.drifted).lower(), "cstg.baseline": drift.baseline}
    footer = f"\nThe full report is report.html under Artifacts. The run folder is {escaped(folder)}."
    if flow_run := run.flow_run:
        values |= {"prefect.flow_run_id": flow_run.id, "prefect.flow_run_url": flow_run.url}
        footer += f" [Open the Prefect flow run]({flow_run.url})."
    # The first two lines are the name of the run, which MLflow shows already.
    body = markdown(summary).split("\n", 2)[2][: LONGEST_TAG - len(footer)]
    values["mlflow.note.content"] = body[: body.rfind("\n") + 1] + footer
    return {name: str(value) for name, value in values.items()}


def _shown(value: Any) -> str:
    if isinstance(value, list) and all(isinstance(item, str) for item in value):
        return ", ".join(value) or "[]"
    return value if isinstance(value, str) else json.dumps(value, ensure_ascii=False)
