import numpy as np
import pandas as pd

from cstg.config import TableSettings
from cstg.data.build import build_dataset
from cstg.data.fingerprints import row_fingerprints, shared_rows


def fingerprints(frame, features=None):
    dataset = build_dataset(frame, TableSettings(target="y"))
    return row_fingerprints(dataset.schema, dataset.x, dataset.y, features)


def test_rows_are_known_again_among_others_and_in_another_order_of_columns():
    rng = np.random.default_rng(0)
    frame = pd.DataFrame(rng.normal(size=(300, 3)), columns=list("aby"))
    frame = frame.assign(a=frame.a.where(frame.a > -1), kind=np.resize(list("pqr"), 300))
    frame.loc[250:, "kind"] = "new"
    earlier = fingerprints(frame[:200])
    assert shared_rows(earlier, fingerprints(frame.iloc[:119:-1, ::-1])) == 80
    assert shared_rows(earlier, fingerprints(frame[200:])) == 0
    assert shared_rows(earlier, fingerprints(frame.assign(b=-frame.b))) == 0
    assert shared_rows(fingerprints(frame[:200], ["a"]), fingerprints(frame.drop(columns="b"), ["a"])) == 200


def test_rows_that_agree_by_chance_are_not_shared():
    rng = np.random.default_rng(0)
    for kinds in (8, 1000, 5000):
        earlier, fresh = rng.integers(kinds, size=(2, 400))
        assert np.isin(fresh, earlier).any() and shared_rows(earlier, fresh) == 0
    assert abs(shared_rows(earlier, np.concatenate([earlier, fresh])) - 400) < 30
