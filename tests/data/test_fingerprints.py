import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st

from cstg.config import TableSettings
from cstg.data.build import build_dataset
from cstg.data.fingerprints import fingerprint, shared_rows
from cstg.data.row_hashes import RowHashes, hash_rows


def of_table(frame):
    data = build_dataset(frame, TableSettings(target="y"))
    return fingerprint(hash_rows(data.schema.feature_encoders, data.x, data.y, data.classes, data.pooled))


def of_hashes(values, subjects=None):
    return fingerprint(RowHashes(values, 64), subjects)


def random_hashes(seed, rows):
    return np.random.default_rng(seed).integers(2**64, size=rows, dtype=np.uint64)


@pytest.fixture(scope="module")
def frame():
    rng = np.random.default_rng(0)
    frame = pd.DataFrame(rng.normal(size=(300, 3)), columns=list("aby"))
    return frame.assign(a=frame.a.where(frame.a > -1), kind=rng.choice(list("pq"), 300))


def test_rows_are_known_again_among_others_and_in_another_order_of_columns(frame):
    earlier = of_table(frame[:200])
    assert shared_rows(earlier, of_table(frame.iloc[120:, ::-1])) == 80
    assert shared_rows(earlier, of_table(frame[200:])) == 0
    assert shared_rows(earlier, of_table(frame.assign(b=3 * frame.b))) == 0


@pytest.mark.parametrize(
    "tail",
    [["r"] * 4, ["r"] * 30, ["r", "s", "t"] * 4, [None] * 9],
    ids=["rare", "common", "pooled", "blank"],
)
def test_the_coding_of_a_category_has_no_say(frame, tail):
    kind = [*frame.kind[:100], *tail[:2], *frame.kind[102 : 300 - len(tail)], *tail]
    whole = frame.assign(kind=kind, flag=1 * (frame.index >= 280))
    for rows in (100, 150):
        assert shared_rows(of_table(whole), of_table(whole[:rows].sample(frac=1, random_state=0))) == rows


def test_rows_that_agree_by_chance_are_not_shared():
    def survey(seed):
        return pd.DataFrame(np.random.default_rng(seed).integers(3, size=(400, 5)), columns=list("abcdy"))

    assert not shared_rows(of_table(survey(0)), of_table(survey(1)))
    assert shared_rows(of_table(survey(0)), of_table(survey(0)[::-1])) == 400


def test_scattered_shared_rows_are_counted_roughly():
    counts = []
    for seed in range(10):
        values = random_hashes(seed, 400)
        later = np.random.default_rng(seed).permutation(values[100:])
        counts.append(shared_rows(of_hashes(values[:300]), of_hashes(later)))
    assert abs(np.mean(counts) - 200) < 4 and np.std(counts) < 8


@given(st.integers(0, 1000), st.integers(20, 120), st.integers(1, 4))
def test_a_few_rows_cannot_tell_whether_they_were_there(seed, rows, known):
    values, others = random_hashes(seed, rows), random_hashes(seed + 1, 20)
    stored, probe = of_hashes(values), of_hashes(np.concatenate([others[:10], values[:known], others[10:]]))
    assert shared_rows(stored, probe) == 0
    assert not any(np.isin(values, array).any() for array in stored.values())


def test_all_rows_of_one_subject_cannot_tell_either():
    values, subjects = random_hashes(0, 400), np.arange(400) // 20
    assert not shared_rows(of_hashes(values, subjects), of_hashes(values[:20]))
    assert shared_rows(of_hashes(values, subjects), of_hashes(values[:300], subjects[:300])) > 285
