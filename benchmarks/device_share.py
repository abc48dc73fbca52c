"""How much of an audit's time is in work that a GPU worker runs on its device. It needs no GPU.

    python benchmarks/device_share.py [--rows 20000] [--columns 500] [--resamples 1000]

The same audit runs twice on one core. The first is as usual. In the second, the arrays that would go to a GPU are
torch's on the CPU, and the time in torch and in the training kernel is taken off. What is left is the host's part.
"""

import argparse
import time
from contextlib import contextmanager
from functools import partial
from unittest.mock import patch

import torch
from torch.overrides import TorchFunctionMode

import cstg
from cstg.data import simulate
from cstg.model import devices
from cstg.model.fused import FusedEngine
from cstg.selection import networks
from cstg.workers.threads import serial_libraries

SLOPES = [[1, 1, 0, 0], [0, 0, 1, 1]]


class Stopwatch(TorchFunctionMode):
    """Adds up the CPU seconds in torch's functions and in the kernel, and counts the calls."""

    seconds, calls = 0.0, 0

    def timed(self, work, *arguments, **options):
        start = time.process_time()
        result = work(*arguments, **options)
        self.seconds += time.process_time() - start
        self.calls += 1
        return result

    def __torch_function__(self, function, types, arguments=(), options=None):
        return self.timed(function, *arguments, **options or {})

    @contextmanager
    def arrays_on(self, device):
        with self:
            yield partial(devices.shared, device=torch.device("cpu"))

    @contextmanager
    def as_the_device(self):
        launch = FusedEngine._launch
        with (
            patch.object(networks, "arrays_on", self.arrays_on),
            patch.object(FusedEngine, "_launch", lambda *arguments: self.timed(launch, *arguments)),
        ):
            yield


def audit_seconds(table, resamples):
    start = time.process_time()
    cstg.audit(table, target="y", context=["z"], resamples=resamples, threads=1, device="cpu")
    return time.process_time() - start


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    for name, default in {"rows": 20_000, "columns": 500, "resamples": 1000}.items():
        parser.add_argument(f"--{name}", type=int, default=default)
    options = parser.parse_args()
    table, device = simulate.linear(0, SLOPES, options.rows, options.columns), Stopwatch()
    with serial_libraries():
        audit_seconds(simulate.linear(0, SLOPES, 100, 5), 2)
        whole = audit_seconds(table, options.resamples)
        with device.as_the_device():
            host = audit_seconds(table, options.resamples) - device.seconds
    print(
        f"The audit takes {whole:.0f} s. The host keeps {host:.0f} s, and makes {device.calls:,} calls to the device, "
        f"whose share is {1 - host / whole:.0%} (target 85%)"
    )


if __name__ == "__main__":
    main()
