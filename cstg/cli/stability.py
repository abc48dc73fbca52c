"""`cstg stability`."""

from argparse import Namespace
from contextlib import suppress
from pathlib import Path
from typing import Any

import numpy as np

from cstg.cli import console, flags, summary
from cstg.config import AuditConfig
from cstg.config.reading import FileSettings
from cstg.data import read_matrix
from cstg.errors import InputError
from cstg.messages.exit_codes import DID_NOT_PASS, PASSED
from cstg.report import text
from cstg.reproducibility import nogueira, planning
from cstg.reproducibility.measures import measure
from cstg.reproducibility.records import StabilityRecord


def stability(options: Namespace) -> int:
    given = flags.settings(options)
    reading = FileSettings.parse({name: given.pop(name) for name in flags.FILE if name in given})
    Z, names, contexts = read_matrix(options.matrix, reading)
    # The settings mean what they do in an audit, and have the same limits.
    config = AuditConfig.parse({"target": "", "resamples": min(max(2, len(Z)), 100_000), **given})
    weights, notes = _weights(Path(options.matrix), contexts)
    how: dict[str, Any] = {"weights": weights, "paired": options.paired}
    found = nogueira.stability(
        Z, config.alpha, kappa=config.kappa, subsets=config.subsets, seed=config.seed, **how
    )
    report = found.as_dict() | {"features": len(names), "notes": [*found.notes, *notes]}
    if contexts:
        report["contexts"] = [
            {"label": label, **found.contexts[k].as_dict(), **_lists(Z[:, k], names, config, options.measure)}
            for k, label in enumerate(contexts)
        ]
    else:
        report |= _lists(Z, names, config, options.measure)
    if (minimum := config.min_stability) is not None:
        report["passed"] = found.interval is not None and found.interval[0] >= minimum
        report["resamples_needed"] = planning.resamples_needed(Z, minimum, config.alpha, **how)
    if options.json:
        console.show_json(report)
    else:
        _show(report, minimum)
    return PASSED if report.get("passed", True) else DID_NOT_PASS


def _weights(matrix: Path, contexts: list[str]) -> tuple[list[float] | None, list[str]]:
    """The weights that the audit beside the matrix gave its contexts, or else none and a note."""
    if not contexts:
        return None, []
    from cstg.store.read import read_summary

    with suppress(InputError):
        weights = {context.label: context.weight for context in read_summary(matrix.parent).contexts}
        # A label that starts like a formula was written with an apostrophe in front.
        labels = [label if label in weights else label.removeprefix("'") for label in contexts]
        if set(labels) <= set(weights):
            return [weights[label] for label in labels], []
    return None, ["The contexts count equally, since the matrix is not beside its audit's summary.json."]


def _lists(Z: np.ndarray, names: list[str], config: AuditConfig, measures: list[str]) -> dict[str, Any]:
    """The stable features, the frequencies and the further measures of one context's Z (M, d)."""
    frequency = Z.mean(axis=0)
    ranked = np.argsort(-frequency, kind="stable")
    return {
        "selected": [names[j] for j in ranked if frequency[j] >= config.stable_frequency],
        "frequency": dict(zip(names, frequency.tolist(), strict=True)),
        "measures": {name: measure(Z, name) for name in measures},
    }


def _show(report: dict[str, Any], minimum: float | None) -> None:
    pairs = summary.stability_pairs(StabilityRecord.model_validate(report))
    if report["worst_case"] is not None:
        pairs.append(
            ("Worst case", f"{text.score(report['worst_case'])}, if a rare unseen fit could select anything")
        )
    if report["next_pair"] and report["next_pair"][0] > -1:
        pairs.append(("Next two", f"resamples will agree by {text.span(report['next_pair'])}"))
    pairs += [(name, text.score(value, 3)) for name, value in report.get("measures", {}).items()]
    pairs.append(("Matrix", f"{report['resamples']:,} resamples, {report['features']:,} features"))
    if "selected" in report:
        pairs.append(("Stable", text.some(report["selected"], 30) or "none"))
    if minimum is not None:
        words = (
            f"{minimum:g} is {'met' if report['passed'] else 'not met'} by the guarded interval's lower end"
        )
        if (report["resamples_needed"] or 0) > report["resamples"]:
            words += f". About {report['resamples_needed']:,} resamples would settle it"
        pairs.append(("Minimum", words))
    console.show_pairs(pairs)
    if contexts := report.get("contexts"):
        header = ["Context", "Stability", *contexts[0]["measures"], "Stable features"]
        console.show_table(header, map(_context_row, contexts))
    console.show_list("Notes", report["notes"])


def _context_row(context: dict[str, Any]) -> list[str]:
    measures = [text.score(value, 3) for value in context["measures"].values()]
    stable = text.some(context["selected"], 12) or "none"
    return [context["label"], text.measured(StabilityRecord.model_validate(context)), *measures, stable]
