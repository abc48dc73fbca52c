"""The quick screen for plain measurements, against reading every column by itself."""

from unittest.mock import patch

import numpy as np
import pandas as pd
import pytest

from cstg.config import AuditConfig
from cstg.data import features, load_dataset

ODD_CELLS = [np.nan, np.inf, -0.0, 0, -1, -9, -99, 99, 999, 99.9, -999.9, 9.99999999, 1e6, -1e30, 1e308]
NAMES = ["x", "visit_date", "NormScale_", "patient_id", "row"]


def odd_table(rng, rows, columns=400):
    """Measurements of any size and precision, of which many have a few odd cells."""
    table = {}
    for number in range(columns):
        values = rng.choice([rng.normal(size=rows), rng.lognormal(size=rows), rng.random(rows)])
        values = values * rng.choice([1, 1, 1, 60, 5000, 1e-13, 1e14]) + rng.choice([0, 0, 0, 5, 40_000, 1e9])
        values = values.round(rng.choice([0, 1, 30, 30])).astype(rng.choice([np.float32, np.float64]))
        with np.errstate(over="ignore"):
            values[rng.choice(rows, rng.choice([0, 0, 1, 3, 12]))] = rng.choice(ODD_CELLS)
        table[f"{rng.choice(NAMES)}_{number}"] = values
    return pd.DataFrame(table | {"y": rng.normal(size=rows)})


@pytest.mark.parametrize("rows", [25, 150, 1200])
@pytest.mark.parametrize("unlabelled", [0, 0.2])
@pytest.mark.parametrize("accept", [[], ["possible_missing_code"]])
def test_the_dataset_is_the_same_without_the_screen(rows, unlabelled, accept):
    rng = np.random.default_rng([rows, len(accept), unlabelled > 0])
    table, config = odd_table(rng, rows), AuditConfig(target="y", accept=accept)
    table["y"] = table.y.mask(rng.random(rows) < unlabelled)
    with patch.object(
        features.Features, "_cells", autospec=True, side_effect=features.Features._cells
    ) as read:
        screened = load_dataset(config, table, stop=False)
    with patch.object(features, "plain_columns", return_value={}):
        one_by_one = load_dataset(config, table, stop=False)
    assert 100 < read.call_count < 370
    assert screened.x.tobytes() == one_by_one.x.tobytes()
    assert screened.schema == one_by_one.schema
    assert screened.describe() == one_by_one.describe()
    assert screened.findings == one_by_one.findings
