"""`cstg stability`."""

from argparse import Namespace
from typing import Any

import numpy as np

from cstg import stats
from cstg.cli import console, flags, summary
from cstg.config import AuditConfig
from cstg.config.table import FileSettings
from cstg.data import read_matrix
from cstg.messages.exit_codes import DID_NOT_PASS, PASSED
from cstg.report import text
from cstg.results.stability import Stability


def stability(options: Namespace) -> int:
    given = flags.settings(options)
    reading = FileSettings.parse({name: given.pop(name) for name in flags.FILE if name in given})
    Z, names = read_matrix(options.matrix, reading)
    # The settings mean what they do in an audit, and have the same limits.
    config = AuditConfig.parse({"target": "", "resamples": min(max(2, len(Z)), 100_000), **given})
    found = stats.stability(
        Z, config.alpha, paired=options.paired, kappa=config.kappa, subsets=config.subsets, seed=config.seed
    )
    frequency = Z.mean(axis=0)
    ranked = np.argsort(-frequency, kind="stable")
    report: dict[str, Any] = found.as_dict() | {
        "features": len(names),
        "selected": [names[j] for j in ranked if frequency[j] >= config.stable_frequency],
        "frequency": dict(zip(names, frequency.tolist(), strict=True)),
        "measures": {name: stats.measure(Z, name) for name in options.measure},
    }
    if (minimum := config.min_stability) is not None:
        report["passed"] = found.interval is not None and found.interval[0] >= minimum
        report["resamples_needed"] = stats.resamples_needed(Z, minimum, config.alpha, paired=options.paired)
    if options.json:
        console.show_json(report)
    else:
        _show(report, minimum)
    return PASSED if report.get("passed", True) else DID_NOT_PASS


def _show(report: dict[str, Any], minimum: float | None) -> None:
    pairs = summary.stability_pairs(Stability.model_validate(report))
    if report["worst_case"] is not None:
        pairs.append(
            ("Worst case", f"{text.score(report['worst_case'])}, if a rare unseen fit could select anything")
        )
    if report["next_pair"] and report["next_pair"][0] > -1:
        pairs.append(("Next two", f"resamples will agree by {text.span(report['next_pair'])}"))
    pairs += [(name, text.score(value, 3)) for name, value in report["measures"].items()]
    pairs.append(("Matrix", f"{report['resamples']:,} resamples, {report['features']:,} features"))
    pairs.append(("Stable", text.some(report["selected"], 30) or "none"))
    if minimum is not None:
        words = (
            f"{minimum:g} is {'met' if report['passed'] else 'not met'} by the guarded interval's lower end"
        )
        if (report["resamples_needed"] or 0) > report["resamples"]:
            words += f". About {report['resamples_needed']:,} resamples would settle it"
        pairs.append(("Minimum", words))
    console.show_pairs(pairs)
    console.show_list("Notes", report["notes"])
