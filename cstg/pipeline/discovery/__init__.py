"""From a dataset to its discoveries. The statistics are in `cstg.stats.discovery`."""

from cstg.pipeline.discovery.steps import discover, select

__all__ = ["discover", "select"]
