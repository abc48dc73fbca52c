import numpy as np
from hypothesis import given
from hypothesis import strategies as st

from cstg.data.resample import Units, shuffled_within
from cstg.selection.scaling import learn_scaling, thinned

seeds = st.integers(0, 10**6).map(np.random.default_rng)


@given(seeds, st.integers(6, 80), st.integers(2, 4))
def test_a_bootstrap_keeps_the_size_of_every_class(rng, rows, classes):
    y = rng.integers(classes, size=rows)
    units = Units.of(y, None, rows)
    assert np.array_equal(np.bincount(y[units.rows(units.bootstrap(rng))]), np.bincount(y))


@given(seeds, st.integers(2, 5))
def test_bootstraps_and_folds_take_groups_whole(rng, folds):
    groups = rng.integers(15, size=90) * 3
    units = Units.of(rng.integers(2, size=90), groups, 90)
    counts = units.bootstrap(rng)
    copies = np.bincount(units.rows(counts), minlength=90)
    assert counts.sum() == len(set(groups)) and all(len(set(copies[groups == one])) == 1 for one in groups)
    fold = units.folds(rng, folds, counts > 0)
    assert (
        np.array_equal(fold >= 0, counts > 0) and np.ptp(np.bincount(fold[fold >= 0], minlength=folds)) <= 1
    )


@given(seeds, st.booleans())
def test_a_shuffle_stays_within_contexts(rng, grouped):
    context, y = rng.integers(3, size=60), rng.normal(size=60)
    shuffled = shuffled_within(y, context, Units.of(None, np.arange(60) // 3 if grouped else None, 60), rng)
    assert not np.array_equal(shuffled, y)
    assert all(sorted(shuffled[context == k]) == sorted(y[context == k]) for k in range(3))


@given(seeds)
def test_a_shuffle_moves_a_groups_target_whole(rng):
    groups = np.r_[:20, rng.integers(20, size=60)]
    y = rng.normal(size=20)[groups]
    shuffled = shuffled_within(y, np.zeros(80, int), Units.of(None, groups, 80), rng)
    assert len(set(zip(groups, shuffled, strict=True))) == 20 and not np.array_equal(shuffled, y)


@given(seeds)
def test_scaling_is_plain_on_ordinary_columns_and_ignores_a_wild_value(rng):
    x = np.c_[rng.normal(5, 2, (200, 2)), np.full(200, 0.1), np.full(200, np.nan)].astype(np.float32)
    x[0, 1] = 1e15
    centre, scale = learn_scaling(x, np.arange(4))
    np.testing.assert_allclose([centre[0], 1 / scale[0]], [x[:, 0].mean(), x[:, 0].std()], rtol=1e-4)
    assert 1.5 < 1 / scale[1] < 3 and scale[2] == scale[3] == 0


def test_thinning_does_not_lock_onto_a_period():
    rows = thinned(np.arange(24_000), 1000)
    assert len(set(rows)) == 1000 and np.bincount(rows % 24).min() > 30
