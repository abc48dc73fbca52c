"""What would train on this machine or on each Dask worker, why, and how fast."""

import platform
from typing import Any

from cstg.errors import CstgError
from cstg.workers import cluster
from cstg.workers.threads import serial_libraries

_MEMBERS = {"fused-cpu": 4, "torch-cpu": 32, "fused-cuda": 1000, "torch-cuda": 1000}  # enough to occupy each


def examine(device: str | None) -> list[dict[str, Any]]:
    """The engine for the setting `device` here; without one, those of the CPU and of any GPU."""
    from cstg.model import engines, trial

    found = []
    for place in dict.fromkeys(map(engines.resolve_device, [device] if device else ["cpu", "auto"])):
        choice = engines.choose_engine(place)
        with serial_libraries():
            speed = trial.steps_a_second(choice.engine, place, _MEMBERS[choice.name])
        found.append(
            {
                "worker": platform.node(),
                "device": place,
                "engine": choice.name,
                "build": choice.build,
                "reason": choice.reason,
                "fallback": choice.fallback,
                "steps_per_second": round(speed),
            }
        )
    return found


def examine_cluster(address: str, device: str | None) -> list[dict[str, Any]]:
    """The same for each worker of the Dask scheduler at `address`. One that cannot train has an `error` instead."""
    with cluster.client_of(address) as client:
        answers = cluster.ask(client, examine, device)
    if not answers:
        raise CstgError(f"The Dask cluster has no workers. Start one with `dask worker {address}`.")
    found = []
    for worker, answer in sorted(answers.items()):
        if isinstance(answer, Exception):
            found.append({"worker": worker, "error": str(answer) or repr(answer)})
        else:
            found += [one | {"worker": worker} for one in answer]
    return found
