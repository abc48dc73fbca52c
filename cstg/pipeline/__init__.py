"""An audit as plain functions: prepare, tune, fit batches of jobs, summarise."""

from cstg.pipeline.fitting import fit_batch, tune
from cstg.pipeline.jobs import Fit, Job, pack_fits, plan, unpack_fits
from cstg.pipeline.preparing import engine_name, prepare
from cstg.pipeline.summary import rethreshold, summarise
from cstg.pipeline.tuning import Tuning

# Raise this whenever the same data, settings and seed would give other fits: stored ones are keyed on it.
ALGORITHM_VERSION = 1

__all__ = [
    "ALGORITHM_VERSION",
    "Fit",
    "Job",
    "Tuning",
    "engine_name",
    "fit_batch",
    "pack_fits",
    "plan",
    "prepare",
    "rethreshold",
    "summarise",
    "tune",
    "unpack_fits",
]
