"""scikit-learn's X, y and groups as a Dataset."""

from numbers import Integral
from typing import Any

import numpy as np
import pandas as pd
from sklearn.utils import check_consistent_length, check_random_state
from sklearn.utils.validation import check_array, column_or_1d, validate_data

from cstg.config import AuditConfig
from cstg.config.table import FileSettings
from cstg.data import Dataset, build_dataset
from cstg.errors import InputError
from cstg.io.frames import is_sparse
from cstg.io.table import check_size


def named_frame(estimator: Any, X: Any, *, fitting: bool) -> pd.DataFrame:
    """X under the names that scikit-learn gives its columns. Only a DataFrame may hold categories."""
    if isinstance(X, pd.DataFrame):
        validate_data(estimator, X, reset=fitting, skip_check_array=True)
    else:
        rows = 2 if fitting else 1
        X = validate_data(
            estimator,
            X,
            reset=fitting,
            accept_sparse="csr",
            ensure_all_finite="allow-nan",
            ensure_min_samples=rows,
        )
        if is_sparse(X):
            check_size("X", X.shape[0], X.shape[1], FileSettings())
            X = X.toarray()
    names = getattr(estimator, "feature_names_in_", [f"x{j}" for j in range(estimator.n_features_in_)])
    return pd.DataFrame(X).set_axis(list(names), axis=1)


def checked_target(estimator: Any, y: Any) -> np.ndarray:
    if y is None:
        raise InputError(f"{type(estimator).__name__} requires y to be passed, but the target y is None.")
    return check_array(column_or_1d(y, warn=True), ensure_2d=False, dtype=None, input_name="y")


def context_names(context: Any, names: list[str]) -> list[str]:
    """`context` holds names or positions."""
    given = [] if context is None else [context] if isinstance(context, str | Integral) else list(context)
    for one in given:
        if one not in names and not (isinstance(one, Integral) and -len(names) <= int(one) < len(names)):
            raise InputError(
                f"The context {one!r} is not among the {len(names)} columns of X. Pass a DataFrame that has it "
                '(in a Pipeline, use set_output(transform="pandas")), or give its position.'
            )
    return [one if isinstance(one, str) else names[one] for one in given]


def dataset_of(
    estimator: Any, frame: pd.DataFrame, y: np.ndarray, groups: Any, settings: dict[str, Any]
) -> tuple[Dataset, AuditConfig]:
    """Every column is taken as it is: none is left out for looking like an ID or a constant."""
    check_consistent_length(frame, y, groups)
    names = list(frame.columns)
    target, group = (_unused(stem, names) for stem in ("target", "group"))
    extra = {target: y} if groups is None else {target: y, group: np.asarray(groups)}
    state = estimator.random_state
    config = AuditConfig.parse(
        settings
        | {
            "target": target,
            "group": None if groups is None else group,
            "context": context_names(estimator.context, names),
            "seed": int(state)
            if isinstance(state, Integral)
            else check_random_state(state).randint(2**31 - 1),
            "device": estimator.device,
            "threads": estimator.threads,
        }
    )
    table = pd.concat([frame.reset_index(drop=True), pd.DataFrame(extra)], axis=1)
    return build_dataset(table, config, trusted=True), config


def _unused(stem: str, names: list[str]) -> str:
    taken = {name.strip().lower() for name in names}
    while stem in taken:
        stem += "_"
    return stem
