"""Restart a Dask worker whose CUDA context has died: `dask worker --preload cstg.workers.cuda_watch`.

After an illegal address, every CUDA call of that process fails. A probe from outside would get a context of
its own, and find nothing wrong.
"""

from typing import Any

import torch
from distributed import Worker, WorkerPlugin

from cstg.model import devices


class CudaWatch(WorkerPlugin):
    """Tries the context after each failed task. The nanny or Kubernetes replaces a worker that has closed."""

    def setup(self, worker: Worker) -> None:
        self._worker = worker

    def transition(self, key: Any, start: Any, finish: Any, **_: Any) -> None:
        if finish == "error" and torch.cuda.is_initialized() and devices.fault_of("cuda"):
            self._worker.loop.add_callback(self._worker.close, nanny=False, reason="cuda-context-lost")


async def dask_setup(worker: Worker) -> None:
    await worker.plugin_add(CudaWatch(), name="cstg-cuda-watch")
