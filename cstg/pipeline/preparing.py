"""Everything that can be checked before training."""

import pandas as pd

from cstg.config import AuditConfig
from cstg.data import Dataset, load_dataset
from cstg.errors import InputError
from cstg.pipeline.problem import problem_of

FEWEST_UNITS = 4


def prepare(config: AuditConfig, source: pd.DataFrame | None = None) -> Dataset:
    dataset = load_dataset(config, source)
    check(dataset, config)
    return dataset


def check(dataset: Dataset, config: AuditConfig) -> None:
    problem = problem_of(dataset)
    if len(problem.units) < FEWEST_UNITS:
        raise InputError(
            f"The table has {len(problem.units)} {'groups' if config.group else 'rows'}, and resampling needs at "
            f"least {FEWEST_UNITS}. A column with a few values, such as a site, belongs in --context."
        )
    if config.selector is not None:
        from cstg.pipeline.selectors import SelectorLearner

        SelectorLearner(config).check(problem)


def engine_name(config: AuditConfig) -> str:
    """Engines round differently, so fits from one are not mixed with fits from another."""
    if config.selector is not None:
        return "scikit-learn"
    from cstg.model.train import StackedEngine, engine_for
    from cstg.pipeline.networks import resolve_device

    device = resolve_device(config.device)
    return f"torch-{device.partition(':')[0]}" if engine_for(device) is StackedEngine else "fused-cpu"
