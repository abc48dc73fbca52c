"""scikit-learn's X, y and groups as a Dataset."""

from collections.abc import Sequence
from numbers import Integral
from typing import Any

import numpy as np
import pandas as pd
from sklearn.utils import check_consistent_length, check_random_state
from sklearn.utils.validation import check_array, column_or_1d, validate_data

from cstg.config import AuditConfig
from cstg.config.reading import FileSettings
from cstg.data import Dataset, build_dataset
from cstg.errors import InputError
from cstg.io.frames import is_sparse
from cstg.io.table import check_size

Columns = Sequence[str | int] | str | int | None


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


def is_survival(y: Any) -> bool:
    """Whether `y` is a structured array, as scikit-survival's targets are."""
    return isinstance(y, np.ndarray) and y.dtype.names is not None


def survival_target(y: Any) -> tuple[np.ndarray, np.ndarray]:
    """The events and the times of a structured array or a DataFrame. They may come in either order."""
    frame = pd.DataFrame(y) if is_survival(y) or isinstance(y, pd.DataFrame) else pd.DataFrame()
    flags = [place for place in range(frame.shape[1]) if frame.iloc[:, place].isin([0, 1]).all()]
    if frame.shape[1] != 2 or len(flags) != 1:
        raise InputError(
            "For survival, y must be a structured array or a DataFrame with two columns: the event, as "
            "True/False or 1/0 in every row, and the time."
        )
    time = check_array(frame.iloc[:, 1 - flags[0]], ensure_2d=False, input_name="y")
    return frame.iloc[:, flags[0]].to_numpy(int), time


def column_names(role: str, columns: Any, names: list[str]) -> list[str]:
    """`columns` holds names or positions."""
    given = [] if columns is None else [columns] if isinstance(columns, str | Integral) else list(columns)
    for one in given:
        if one not in names and not (isinstance(one, Integral) and -len(names) <= int(one) < len(names)):
            raise InputError(
                f"The {role} {one!r} is not among the {len(names)} columns of X. Pass a DataFrame that has it "
                '(in a Pipeline, use set_output(transform="pandas")), or give its position.'
            )
    return [one if isinstance(one, str) else names[one] for one in given]


def dataset_of(
    estimator: Any, frame: pd.DataFrame, y: np.ndarray, groups: Any, settings: dict[str, Any], **design: Any
) -> tuple[Dataset, AuditConfig]:
    """Every column is taken as it is: none is left out for looking like an ID or a constant.

    `design` may have the values of the `event` and of the `exposure`.
    """
    given = {
        role: values
        for role, values in ({"target": y, "group": groups} | design).items()
        if values is not None
    }
    check_consistent_length(frame, *given.values())
    names = list(frame.columns)
    roles = {role: _unused(role, names) for role in given}
    extra = {roles[role]: np.asarray(values) for role, values in given.items()}
    state = estimator.random_state
    config = AuditConfig.parse(
        settings
        | roles
        | {
            "context": column_names("context", estimator.context, names),
            "adjust": column_names("covariate", estimator.adjust, names),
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
