"""`cstg doctor`."""

from argparse import Namespace
from typing import Any

from cstg.cli import console, flags
from cstg.config import RunSettings
from cstg.messages import progress
from cstg.messages.exit_codes import BROKEN, PASSED
from cstg.workers.checkup import examine, examine_cluster


def doctor(options: Namespace) -> int:
    settings = RunSettings.parse(flags.settings(options))
    device = settings.device if "device" in settings.model_fields_set else None
    with console.working():
        progress.stage("Compiling, checking and timing the engines")
        found = examine_cluster(settings.dask, device) if settings.dask else examine(device)
    notes = _differences(found)
    if options.json:
        console.show_json({"engines": found, "notes": notes})
    else:
        for one in found:
            console.show_pairs(_pairs(one))
        console.show_list("Notes", notes)
    return BROKEN if any("error" in one for one in found) else PASSED


def _pairs(one: dict[str, Any]) -> list[tuple[str, str]]:
    if "error" in one:
        return [("Worker", one["worker"]), ("Error", one["error"])]
    where = "one core" if one["device"] == "cpu" else "the whole GPU"
    return [
        ("Worker", f"{one['worker']}, --device {one['device']}"),
        ("Engine", f"{one['engine']} ({one['build']})"),
        ("Why", one["reason"]),
        ("Speed", f"{one['steps_per_second']:,} steps a second on {where}, for a network of 25 gates"),
    ]


def _differences(found: list[dict[str, Any]]) -> list[str]:
    """What follows where workers differ on one kind of device."""
    notes = []
    for device in ("cpu", "cuda"):
        alike = [one for one in found if one.get("device", "").startswith(device)]
        if len({one["engine"] for one in alike}) > 1:
            notes.append(f"The workers differ in engine on {device}, so an audit will refuse them.")
        elif len({one["build"] for one in alike}) > 1:
            notes.append(
                f"The workers differ in build on {device}, so a repeat may give a slightly different Z."
            )
    return notes
