"""How much memory the models that train together may take."""

import psutil

_CPU_MB = 1024
_FREE_SHARE = (
    0.6  # the rest is for the table, for other users, and for error in the estimate of a model's needs
)


def memory_budget(device: str, memory_mb: int | None) -> float:
    """The setting `memory_mb` if it is given. Otherwise a GPU gets a share of what is free on it and on its host."""
    if memory_mb or device == "cpu":
        return memory_mb or _CPU_MB
    import torch

    cached = torch.cuda.memory_reserved(device) - torch.cuda.memory_allocated(device)
    free = min(torch.cuda.mem_get_info(device)[0] + cached, psutil.virtual_memory().available)
    return _FREE_SHARE * free / 2**20
