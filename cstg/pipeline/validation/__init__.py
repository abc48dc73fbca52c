"""Put a frozen panel to the test in a second cohort. Nothing of the panel is fitted again."""

from cstg.pipeline.validation.cohort import Cohort, cohort_settings, read_cohort
from cstg.pipeline.validation.steps import evaluate, store

__all__ = ["Cohort", "cohort_settings", "evaluate", "read_cohort", "store"]
