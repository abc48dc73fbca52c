"""Peak memory of a piece of work."""

import threading

import psutil


def peak_memory(work, device="cpu"):
    """The result of `work()`, and the most MiB that it added to this process, or to a CUDA device."""
    if device != "cpu":
        import torch

        torch.cuda.reset_peak_memory_stats(device)
        before = torch.cuda.memory_allocated(device)
        return work(), (torch.cuda.max_memory_allocated(device) - before) / 2**20
    process, done = psutil.Process(), threading.Event()
    samples = [process.memory_info().rss]

    def watch():
        while not done.wait(0.02):
            samples.append(process.memory_info().rss)

    watcher = threading.Thread(target=watch)
    watcher.start()
    try:
        result = work()
    finally:
        done.set()
        watcher.join()
    return result, (max(*samples, process.memory_info().rss) - samples[0]) / 2**20
