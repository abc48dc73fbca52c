"""Simulated tables for benchmarks/stops.py. Each function takes a generator, and gives a table and its settings."""

import numpy as np
import pandas as pd
from scipy.signal import lfilter
from scipy.spatial.distance import cdist

from cstg.data import simulate


def frame(x, y):
    return pd.DataFrame(x).add_prefix("m").assign(y=y)


def plain(rng, rows=300, columns=10):
    x = rng.normal(size=(rows, columns)).round(2)
    return frame(x, (2 * x[:, 0] + x[:, 1] + 0.5 * rng.normal(size=rows)).round(2))


def seed_of(rng):
    return int(rng.integers(2**31))


def visits(rng, subjects=40, each=10, spread=0.2):
    subject = rng.permutation(np.repeat(np.arange(subjects), each))
    values = rng.normal(size=(subjects, 21))[subject] + spread * rng.normal(size=(len(subject), 21))
    return frame(values[:, 1:].round(2), values[:, 0].round(2)), subject


def series(rng, memory, rows=365):
    values = lfilter([1], [1, -memory], rng.normal(size=(rows, 21)), axis=0).round(2)
    return frame(values[:, 1:], values[:, 0])


def dated(table):
    return table.assign(date=pd.date_range("2021-01-01", periods=len(table)))


def shuffled(rng, table):
    return table.iloc[rng.permutation(len(table))]


def follow_up(rng, time, event, rows=400):
    table = plain(rng, rows).drop(columns="y")
    happens, leaves = rng.exponential(400 * np.exp(-table.m0)), rng.uniform(300, 900, rows)
    return table.assign(**{time: np.ceil(np.minimum(happens, leaves)), event: 1 * (happens < leaves)})


def reads(rng, genes=20, rows=200, deeper=2.0, level=4.0, changed=0, dispersion=0.2):
    y = np.arange(rows) % 2
    means = np.outer(rng.lognormal(0, 0.3, rows) * deeper**y, rng.lognormal(level, 1, genes))
    means[y == 1, :changed] *= 3
    return frame(rng.poisson(means * rng.gamma(1 / dispersion, dispersion, means.shape)), y)


# Tables that are sound as they stand.


def sorted_by_target(rng):
    return plain(rng).sort_values("y"), {}


def sorted_by_class(rng):
    table = plain(rng)
    return table.assign(y=table.y > 0).sort_values("y"), {}


def sorted_by_a_feature(rng):
    table = plain(rng)
    return table.assign(m2=table.m2 + 2 * table.m0, y=table.y + table.m0**2).sort_values("m0"), {}


def sorted_by_site_and_class(rng):
    table, site = plain(rng), rng.integers(8, size=300)
    table = table.assign(m3=table.m3 + site, site=[f"s{one}" for one in site], y=table.y + site / 2 > 2)
    return table.sort_values(["site", "y"]), {}


def sorted_by_target_with_dates(rng):
    dates = pd.Timestamp("2021-01-01") + pd.to_timedelta(rng.integers(30, size=300), "D")
    return plain(rng).assign(date=dates).sort_values("y"), {}


def noise_free_xor1(rng):
    return simulate.xor1(seed_of(rng)), {"context": "z"}


def noise_free_xor2(rng):
    return simulate.xor2(seed_of(rng)), {"context": "z"}


def noise_free_sum(rng):
    x = rng.normal(size=(300, 10))
    return frame(x, x[:, 0] + 2 * x[:, 1]), {}


def noise_free_threshold(rng):
    x = rng.random((300, 10))
    return frame(x, x[:, 0] > 0.5), {}


def noise_free_grid(rng):
    x = rng.integers(2, size=(600, 6))
    return frame(x, x[:, 0] ^ x[:, 1]), {}


def small_table(rng):
    return plain(rng, 50, 200), {}


def questionnaire(rng):
    trait = rng.normal(size=400)
    items = (3 + trait[:, None] + rng.normal(size=(400, 25))).round().clip(1, 5)
    return frame(items, trait + rng.normal(size=400)), {}


def marks_and_blood_tests(rng):
    trait = rng.normal(size=400)
    values = rng.lognormal(4.5, 0.7, 12) * (1 + 0.12 * (trait[:, None] + rng.normal(size=(400, 12))))
    return frame(values.round(), trait + rng.normal(size=400)), {}


def independent_counts(rng):
    x = rng.poisson(rng.lognormal(2, 1, 30), (300, 30))
    return frame(x, x[:, :5].sum(1) + rng.normal(0, 5, 300)), {}


def reads_of_equal_depth(rng):
    return reads(rng, deeper=1, changed=1), {}


def sparse_reads_of_equal_depth(rng):
    return reads(rng, 1000, 100, deeper=1, level=-1, changed=5, dispersion=5), {}


def skewed_whole_numbers(rng):
    return plain(rng).join(
        pd.DataFrame(rng.lognormal(rng.uniform(0, 4, 8), 1.2, (300, 8)).round()).add_prefix("n")
    ), {}


def survival_with_age_at_entry(rng):
    return follow_up(rng, "y", "died").assign(age_at_entry=rng.integers(40, 80, 400)), {"event": "died"}


def survival_of_both_eyes(rng):
    return follow_up(rng, "y", "died").assign(patient=np.arange(400) // 2), {
        "event": "died",
        "group": "patient",
    }


def length_of_stay_with_flags(rng):
    table = plain(rng).assign(surgery=rng.integers(2, size=300), smoker=rng.integers(2, size=300))
    return table.assign(days=rng.poisson(4 * 3**table.surgery)).drop(columns="y"), {"target": "days"}


SOUND = [
    sorted_by_target,
    sorted_by_class,
    sorted_by_a_feature,
    sorted_by_site_and_class,
    sorted_by_target_with_dates,
    noise_free_xor1,
    noise_free_xor2,
    noise_free_sum,
    noise_free_threshold,
    noise_free_grid,
    small_table,
    questionnaire,
    marks_and_blood_tests,
    independent_counts,
    reads_of_equal_depth,
    sparse_reads_of_equal_depth,
    skewed_whole_numbers,
    survival_with_age_at_entry,
    survival_of_both_eyes,
    length_of_stay_with_flags,
]


# Tables that would get a wrong answer.


def subjects_with_an_id(rng):
    table, subject = visits(rng, 100, 3, 1.0)
    return table.assign(patient_id=subject), {}


def subjects_under_another_name(rng):
    table, subject = visits(rng, 100, 3, 0.5)
    return table.assign(pt=subject), {}


def subjects_without_an_id(rng):
    return visits(rng)[0], {}


def noisy_subjects_without_an_id(rng):
    return visits(rng, spread=0.7)[0], {}


def a_tenth_of_the_rows_twice(rng):
    table = plain(rng)
    return shuffled(rng, pd.concat([table, table[:30]])), {}


def walks_with_dates(rng):
    return shuffled(rng, dated(series(rng, 1))), {}


def walks_without_dates(rng):
    return series(rng, 1), {}


def walks_with_two_classes(rng):
    table = series(rng, 1)
    return dated(table.assign(y=table.y > table.y.median())), {}


def walks_side_by_side(rng):
    return pd.concat([dated(series(rng, 1, 80)).assign(shop=shop) for shop in "abcde"]).sort_values(
        ["date", "shop"]
    ), {}


def growing_totals(rng):
    totals = rng.exponential(size=(365, 11)).cumsum(0).round(2)
    return dated(frame(totals[:, 1:], totals[:, 0])), {}


def autocorrelation_of_06(rng):
    return series(rng, 0.6), {}


def time_as_the_target(rng):
    return follow_up(rng, "months", "relapsed"), {"target": "months"}


def event_as_the_target(rng):
    return follow_up(rng, "time", "DEATH_EVENT"), {"target": "DEATH_EVENT"}


def event_under_another_name(rng):
    week = rng.exponential(80, 400).clip(max=52).round()
    return plain(rng, 400).drop(columns="y").assign(week=week, arrest=1 * (week < 52)), {"target": "week"}


def oversampled(rng, columns=30, digits=6):
    x = rng.normal(size=(300, columns))
    ends, share = rng.integers(30, size=(2, 240)), rng.random((240, 1))
    made_up = share * x[ends[0]] + (1 - share) * x[ends[1]]
    return shuffled(
        rng, frame(np.vstack([x, made_up]).round(digits), np.repeat([1, 0, 1], [30, 270, 240]))
    ), {}


def oversampled_narrow_and_rounded(rng):
    return oversampled(rng, 6, 2)


def rare_class_tripled_by_smote(rng):
    x = rng.normal(size=(1000, 10))
    neighbours = np.argsort(cdist(x[:30], x[:30]), axis=1)[:, 1:6]
    one, share = rng.integers(30, size=60), rng.random((60, 1))
    made_up = share * x[one] + (1 - share) * x[neighbours[one, rng.integers(5, size=60)]]
    return shuffled(rng, frame(np.vstack([x, made_up]).round(3), np.repeat([1, 0, 1], [30, 970, 60]))), {}


def with_code(rng, values, code):
    return plain(rng).assign(m0=np.where(rng.random(300) < 0.05, code, values)), {}


def minus_99(rng):
    return with_code(rng, rng.normal(size=300).round(2), -99)


def nines_within_the_range(rng):
    return with_code(rng, rng.lognormal(7, 1, 300).round(), 999)


def nine_on_a_scale_of_five(rng):
    return with_code(rng, rng.integers(1, 6, 300), 9)


def impossible_zero(rng):
    return with_code(rng, rng.normal(240, 40, 300).round(), 0)


def entry_at_an_age(rng):
    table, joined = follow_up(rng, "y", "died"), rng.uniform(40, 70, 400).round(1)
    return table.assign(age=joined, y=joined + table.y / 50), {"event": "died"}


def start_and_stop_rows(rng):
    table = pd.DataFrame({"id": np.repeat(range(150), rng.integers(1, 6, 150))})
    last, begins = ~table.id.duplicated(keep="last"), 30 * table.groupby("id").cumcount()
    ends = begins + 30 - last * rng.integers(1, 30, len(table))
    table = table.assign(
        marker=rng.normal(size=len(table)), t0=begins, y=ends, event=last & (rng.random(len(table)) < 0.6)
    )
    return table, {"event": "event"}


def twice_as_deep(rng):
    return reads(rng), {}


def a_fifth_deeper(rng):
    return reads(rng, 500, deeper=1.2), {}


def sparse_and_twice_as_deep(rng):
    return reads(rng, 1000, 100, level=-1, dispersion=5), {}


FAULTY = {
    "repeated_subjects": [
        subjects_with_an_id,
        subjects_under_another_name,
        subjects_without_an_id,
        noisy_subjects_without_an_id,
    ],
    "duplicate_rows": [a_tenth_of_the_rows_twice],
    "serial_dependence": [
        walks_with_dates,
        walks_without_dates,
        walks_with_two_classes,
        walks_side_by_side,
        growing_totals,
        autocorrelation_of_06,
    ],
    "survival_pair": [time_as_the_target, event_as_the_target, event_under_another_name],
    "interpolated_rows": [oversampled, oversampled_narrow_and_rounded, rare_class_tripled_by_smote],
    "possible_missing_code": [minus_99, nines_within_the_range, nine_on_a_scale_of_five, impossible_zero],
    "late_entry": [entry_at_an_age, start_and_stop_rows],
    "sequencing_depth": [twice_as_deep, a_fifth_deeper, sparse_and_twice_as_deep],
}
