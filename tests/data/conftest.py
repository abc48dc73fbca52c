import numpy as np
import pandas as pd
import pytest

from cstg.config import TableSettings
from cstg.data import load_dataset
from cstg.errors import InputError


@pytest.fixture
def patients():
    """A made-up table of the heart study's kind: numbers, categories, flags and a few blanks."""
    rng = np.random.default_rng(1)
    n = 300
    frame = pd.DataFrame(
        {
            "age": rng.integers(30, 78, n),
            "sex": rng.choice(["male", "female"], n, p=[0.65, 0.35]),
            "pain": rng.choice(["typical", "atypical", "at rest", "None"], n),
            "chol": rng.normal(245, 50, n).round(),
            "platelets": rng.normal(250_000, 40_000, n).round(1),
            "peak": rng.gamma(2, 0.6, n).round(1),
            "sugar": rng.integers(0, 2, n),
            "scan": rng.choice(["normal", "fixed", "reversible"], n),
        }
    )
    frame["disease"] = (frame.peak + (frame.scan == "fixed") + rng.normal(size=n) > 1.6).astype(int)
    frame.loc[[5, 90, 200], "chol"] = np.nan
    frame.loc[[7, 250], "scan"] = None
    return frame


@pytest.fixture
def noise():
    """Five normal features, a context and a target that depends on two of the features."""
    rng = np.random.default_rng(2)
    frame = pd.DataFrame(rng.normal(size=(400, 5)), columns=["weight", "height", "pulse", "salt", "iron"])
    return frame.assign(
        site=rng.choice(["a", "b"], 400), y=frame.weight - frame.height + rng.normal(size=400)
    )


@pytest.fixture
def load():
    """Load a frame or files. The target is `disease` by age and sex, unless one is given."""

    def load(source, *, stop=True, **options):
        if "target" not in options:
            options = {"target": "disease", "context": ["age", "sex"], **options}
        if isinstance(source, pd.DataFrame):
            return load_dataset(TableSettings.parse(options), source, stop=stop)
        return load_dataset(TableSettings.parse({"data": source, **options}), stop=stop)

    return load


@pytest.fixture
def refusal(load):
    def refusal(source, **options):
        with pytest.raises(InputError) as caught:
            load(source, **options)
        return str(caught.value)

    return refusal


@pytest.fixture
def save(tmp_path):
    def save(content, name="table.csv"):
        path = tmp_path / name
        path.parent.mkdir(parents=True, exist_ok=True)
        if isinstance(content, pd.DataFrame):
            content = content.to_csv(index=False)
        path.write_bytes(content.encode() if isinstance(content, str) else content)
        return path

    return save


@pytest.fixture
def assert_same():
    def assert_same(one, other):
        for name in ("x", "z", "y", "feature_of"):
            np.testing.assert_array_equal(getattr(one, name), getattr(other, name), err_msg=name)
        np.testing.assert_array_equal(one.contexts.z, other.contexts.z)
        np.testing.assert_array_equal(one.contexts.assignment, other.contexts.assignment)
        assert one.digest == other.digest

    return assert_same


@pytest.fixture
def found():
    """A dataset's findings by code."""
    return lambda dataset: {finding.code: finding for finding in dataset.findings}
