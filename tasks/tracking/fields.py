"""An audit as MLflow's metrics, parameters and tags.

Keys never hold a column name or a context label: they are the same in every run, so that runs can be
compared, and MLflow refuses most characters in a key.
"""

import json
from typing import Any

from cstg.report import text
from cstg.report.exports import escaped, markdown
from cstg.results.audit import Audit
from cstg.results.summary import Summary
from cstg.store.write import stored_settings

AUDIT_ID = "cstg.id"
# These would push the settings that people vary out of the first screen of a comparison.
_CLUTTER = ("max_", "memory_mb", "experiment", "extend_contexts", "baseline")
_LONGEST_PARAMETER, _LONGEST_TAG = 6000, 5000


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
        "features_stable_anywhere": len(set.union(*stable)),
        "features_stable_everywhere": len(summary.features.everywhere),
        "resamples_failed": summary.resamples.failed,
        "passed": summary.verdict == "pass",
    }
    intervals = {
        "": stability.interval,
        "_conformal": stability.conformal,
        "_asymptotic": stability.asymptotic,
    }
    for suffix, interval in intervals.items():
        low, high = interval or (None, None)
        values |= {f"stability_low{suffix}": low, f"stability_high{suffix}": high}
    return {name: float(value) for name, value in values.items() if value is not None}


def parameters(result: Audit) -> dict[str, str]:
    settings = stored_settings(result.config)
    data, tuning = result.summary.data, result.summary.tuning.as_dict()
    settings |= {"rows": data.rows, "features": len(data.features), "task": data.task}
    settings = {name: value for name, value in settings.items() if not name.startswith(_CLUTTER)}
    model = settings.pop("model")
    if selector := settings.get("selector"):
        settings["selector_settings"] = selector if isinstance(selector, dict) else {}
    else:
        settings |= {f"model.{name}": value for name, value in model.items()}
        settings |= {f"tuned.{name}": value for name, value in tuning.items() if name in model}
    settings["selector"] = result.config.selector_name
    return {
        name: _shown(value)[:_LONGEST_PARAMETER]
        for name, value in settings.items()
        if value not in ([], {}, None)
    }


def tags(summary: Summary, folder: str) -> dict[str, str]:
    run, drift = summary.run, summary.drift
    stable = dict.fromkeys(name for context in summary.contexts for name in context.selected)
    values = {
        AUDIT_ID: run.id,
        "verdict": summary.verdict,
        "score_metric": summary.prediction.metric,
        "stable_features": text.some(list(stable), 30) or "none",
        "data_digest": summary.data.digest,
        "cstg.folder": folder,
        "cstg.engine": run.engine,
        **{f"version.{name}": version for name, version in run.versions.items()},
    }
    if drift:
        values |= {"drifted": str(drift.drifted).lower(), "cstg.baseline": drift.baseline}
    footer = f"\nThe full report is report.html under Artifacts. The run folder is {escaped(folder)}."
    if flow_run := run.flow_run:
        values |= {"prefect.flow_run_id": flow_run.id, "prefect.flow_run_url": flow_run.url}
        footer += f" [Open the Prefect flow run]({flow_run.url})."
    # The first two lines are the name of the run, which MLflow shows already.
    body = markdown(summary).split("\n", 2)[2][: _LONGEST_TAG - len(footer)]
    values["mlflow.note.content"] = body[: body.rfind("\n") + 1] + footer
    return {name: str(value)[:_LONGEST_TAG] for name, value in values.items()}


def _shown(value: Any) -> str:
    if isinstance(value, list) and all(isinstance(item, str) for item in value):
        return ", ".join(value)
    return value if isinstance(value, str) else json.dumps(value, ensure_ascii=False)
