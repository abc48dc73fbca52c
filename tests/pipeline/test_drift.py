"""Comparisons of real audits: false alarms, power, and the name of each change."""

import json
import shutil
from functools import cache
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from sklearn.linear_model import Lasso

import cstg
from cstg.data import simulate

WEAK = [0.25, 0.2, 0.15]
USUAL, SWAPPED = [[1, 1, 0, 0, *WEAK], [1, 0, 1, 0, *WEAK]], [[1, 1, 0, 0, *WEAK], [1, 0, 0, 1, *WEAK]]
EVERYWHERE = ["z=0", "z=1"]


def table(seed, slopes=USUAL, rows=300):
    return simulate.linear(seed, slopes, rows=rows, features=8, noise=1)


def audit(frame, **settings):
    model = {"penalty": 0.015, "hidden": [], "steps": 400, "pooled": False}
    usual = {"target": "y", "context": ["z"], "resamples": 8, "threads": 1, "model": model}
    return cstg.audit(frame, **usual | settings)


@cache
def usual(seed):
    return audit(table(seed))


def alarms(before, after):
    """(feature, kind) of each alarm but the skill's."""
    summary = cstg.compare(before, after).summary
    assert summary["drifted"] == bool(summary["alarms"]) and json.dumps(summary, allow_nan=False)
    return {(one["feature"], one["kind"]) for one in summary["alarms"] if one["feature"]}


def significant(comparison):
    changes = comparison.summary["changes"]
    return {(one["context"], one["feature"], one["change"]) for one in changes if one["significant"]}


def broken(frame, kind):
    rng, x = np.random.default_rng(0), frame.x1
    spared = rng.random(len(frame)) < 0.05
    faults = {
        "lost": rng.permutation(x),
        "missing": x.where(spared),
        "stuck": x.where(spared, 0),
        "units": 18 * x + 90,
        "reversed": -x,
    }
    return frame.assign(x1=faults[kind])


def test_fresh_tables_rarely_drift():
    pairs = [cstg.compare(usual(a), usual(b)) for a in range(7) for b in range(a)]
    assert sum(one.drifted for one in pairs) <= 1
    assert np.mean([one.summary["conclusive"] for one in pairs]) > 0.8


@pytest.mark.parametrize("kind", ["lost", "missing", "stuck", "units", "reversed"])
def test_a_broken_feature_is_named_for_the_whole_table(kind):
    after = audit(broken(table(50), kind))
    for seed in range(4):
        assert alarms(usual(seed), after) == {("x1", kind)}
        first = cstg.compare(usual(seed), after).summary["alarms"][0]
        assert list(first) == ["feature", "kind", "contexts", "message"] and first["contexts"] == EVERYWHERE


@pytest.mark.parametrize("kind", ["lost", "stuck", "units"])
def test_old_rows_do_not_hide_a_change_in_the_new_ones(kind):
    frame = table(0, rows=3200)
    after = audit(pd.concat([frame[:3000], broken(frame[3000:], kind)]))
    assert alarms(long_table(), after) == {("x1", kind)}
    assert cstg.compare(long_table(), after).summary["new_rows"] == 200


@cache
def long_table():
    return audit(table(0, rows=3200)[:3000])


def test_a_sliding_window_drifts_only_if_its_new_rows_do():
    frame = table(0, rows=3200)
    assert not cstg.compare(long_table(), audit(frame[200:])).drifted
    window = pd.concat([frame[200:3000], broken(frame[3000:], "reversed")]).sample(frac=1, random_state=0)
    assert alarms(long_table(), audit(window)) == {("x1", "reversed")}


def test_half_a_delivery_has_no_new_row_and_alarms_but_a_smaller_table_of_new_rows_does_not():
    trace = np.r_[np.random.default_rng(0).choice(["normal", "raised"], 296), ["flat"] * 4]
    frame = table(0).assign(trace=trace)
    whole = audit(frame)
    for half in (frame[:150], frame.sample(150, random_state=0)):
        summary = cstg.compare(whole, audit(half)).summary
        assert summary["new_rows"] == 0 and [one["kind"] for one in summary["alarms"]] == ["rows"]
    summary = cstg.compare(whole, audit(table(1, rows=150).assign(trace=trace[:150]))).summary
    assert summary["new_rows"] == 150 and not summary["drifted"]


def test_a_column_shuffled_in_place_has_lost_its_effect():
    frame = table(0).assign(x1=lambda frame: np.sign(frame.x1))
    assert alarms(audit(frame), audit(broken(frame, "lost"))) == {("x1", "lost")}


def test_a_halved_effect_is_weaker_and_a_slight_change_is_a_note():
    def scaled(factor, rows):
        return table(1, [[factor, *slopes[1:]] for slopes in USUAL], rows)

    assert alarms(long_table(), audit(scaled(0.5, 1000))) == {("x1", "weaker")}
    before, frame = audit(table(2, rows=10_000)), scaled(0.88, 10_000)
    slight = cstg.compare(before, audit(frame))
    assert not slight.drifted and 'less than min_change (0.1): "x1"' in repr(slight)
    assert alarms(before, audit(frame, min_change=0.02)) == {("x1", "weaker")}


def test_a_swap_in_one_context_is_placed_there():
    comparison = cstg.compare(usual(0), audit(table(50, SWAPPED)))
    placed = {(one["feature"], one["kind"], *one["contexts"]) for one in comparison.summary["alarms"]}
    assert {("x3", "lost", "z=1"), ("x4", "new", "z=1")} <= placed
    assert significant(comparison) == {("z=1", "x3", "went"), ("z=1", "x4", "came")}
    assert "x3 went (z=1)" in repr(comparison)
    change = comparison.summary["signature"]
    assert "x4" in change["entered"] and "x3" in change["left"] and {"x1", "x2"} <= set(change["kept"])
    assert "entered the signature" in comparison.sentences()[1]


def test_a_swap_for_a_near_copy_is_no_change():
    def with_copy(seed, true, copy):
        frame = table(seed, [[2, 0, 0, 0]] * 2)
        return audit(frame.assign(**{true: frame.x1, copy: frame.x1 + 0.2 * frame.x2}), panel_size=1)

    comparison = cstg.compare(with_copy(0, "x1", "x2"), with_copy(1, "x2", "x1"))
    assert comparison.summary["signature"] == {
        "entered": [],
        "left": [],
        "kept": [],
        "swapped": [["x1", "x2"]],
    }
    assert comparison.sentences()[1].startswith("The signature is the same")


def test_a_feed_that_broke_in_one_context_is_placed_there():
    frame = table(50).assign(x2=lambda frame: frame.x2.where(frame.z == 0, 0.1 * frame.x8))
    first = cstg.compare(usual(0), audit(frame)).summary["alarms"][0]
    assert (first["feature"], first["kind"], first["contexts"]) == ("x2", "stuck", ["z=1"])


def test_other_rows_and_a_shift_that_does_not_matter_are_notes():
    frame = table(50, rows=3000).assign(x8=lambda frame: 5 * frame.x8 + 20)
    frame = frame[(frame.x1 > 0) & ((frame.z == 0) | (np.arange(3000) % 10 < 2))]
    comparison = cstg.compare(long_table(), audit(frame))
    assert not comparison.drifted
    for note in ('not drift: "x1" shifted', 'not found to matter: "x8"', "mix of contexts changed"):
        assert note in repr(comparison)


def test_another_mix_of_contexts_neither_alarms_nor_hides_a_change():
    def skewed(seed, factor):
        frame = table(seed, [[factor, *slopes[1:]] for slopes in USUAL], 3000)
        return audit(frame[(frame.z == 0) | (np.arange(3000) % 10 < 1)])

    assert alarms(long_table(), skewed(1, 1)) == set()
    assert alarms(long_table(), skewed(2, 0.7)) == {("x1", "weaker")}


def test_a_rare_flag_and_a_mostly_blank_column_are_not_broken_by_chance():
    def sparse(seed, flagged):
        frame = table(seed, [USUAL[0]] * 6).assign(x8=1.0 * (np.arange(300) < flagged))
        seen = np.random.default_rng(seed).random(300) < 0.1
        return audit(frame.assign(x2=frame.x2.where(seen), y=frame.y + 5 * frame.x8 + 4 * frame.x2 * seen))

    before = sparse(0, 8)
    assert {"x2", "x8"} <= set(cstg.compare(before, before).summary["before"]["found"])
    for seed in (1, 2):
        assert not {kind for _, kind in alarms(before, sparse(seed, 4))} & {"units", "stuck"}


def test_a_companion_of_a_broken_feature_is_not_blamed():
    def linked(seed):
        frame = table(seed, rows=1500)
        return frame.assign(x5=frame.x5 + frame.x1, y=frame.y + 0.25 * frame.x1)

    assert alarms(audit(linked(0)), audit(broken(linked(1), "lost"))) == {("x1", "lost")}


def shapes(seed, curve=1, groups=(1, 0, -1), partner="x4"):
    rng = np.random.default_rng(seed)
    frame = pd.DataFrame(rng.normal(size=(600, 5)), columns=["x1", "x2", "x3", "x4", "x5"])
    level = rng.integers(3, size=600)
    y = curve * frame.x1**2 + np.array(groups)[level] + frame.x3 * frame[partner] + rng.normal(size=600)
    return audit(frame.assign(kind=np.array(list("pqr"))[level], y=y), context=[])


def test_curves_categories_and_interactions_are_tested():
    before = shapes(0)
    assert alarms(before, shapes(1)) == set()
    assert alarms(before, shapes(2, curve=0, groups=(-1, 0, 1))) == {("x1", "lost"), ("kind", "reversed")}
    assert {("x4", "lost"), ("x5", "new")} <= alarms(before, shapes(3, partner="x5"))


def test_more_noise_is_a_loss_of_skill_and_other_units_are_the_targets():
    frame = table(50, rows=1000)
    noisy = audit(frame.assign(y=frame.y + np.random.default_rng(0).normal(0, 2, 1000)))
    [alarm] = cstg.compare(long_table(), noisy).summary["alarms"]
    assert (alarm["feature"], alarm["kind"]) == (None, "skill")
    assert alarms(long_table(), audit(frame.assign(y=1000 * frame.y))) == {("y", "units")}


def test_classes_are_matched_by_name():
    def classes(frame, *names, **settings):
        return audit(frame.assign(y=pd.qcut(frame.y, len(names), names).astype(str)), **settings)

    before = classes(table(0), "no", "yes")
    assert alarms(before, classes(table(1), "no", "yes", positive="no")) == set()
    before, after = table(0, rows=600), broken(table(1, rows=600), "reversed")
    assert alarms(classes(before, *"abc"), classes(after, *"abc")) == {("x1", "reversed")}


def test_repeated_rows_of_one_subject_are_no_further_evidence():
    def repeated(seed):
        frame = table(seed, rows=80).rename_axis("subject").reset_index()
        return audit(frame.loc[frame.index.repeat(10)], group="subject")

    audits = [repeated(seed) for seed in range(4)]
    assert not any(cstg.compare(audits[a], audits[b]).drifted for a in range(4) for b in range(a))


def test_the_winners_curse_is_not_drift():
    audits = [
        audit(simulate.linear(seed, [[0.5] * 4] * 2, rows=100, features=500, noise=1)) for seed in range(3)
    ]
    assert any(one.summary["features"]["somewhere"] or one.summary["discoveries"] for one in audits)
    assert not any(cstg.compare(before, after).drifted for before in audits for after in audits)


def test_a_small_table_says_what_could_have_been_seen():
    comparison = cstg.compare(usual(0), audit(table(50, rows=14)))
    assert not comparison.drifted and not comparison.summary["conclusive"]
    assert "too small to tell" in comparison.sentences()[0] and "times the effect of x1" in repr(comparison)


def test_a_shuffled_main_feature_is_never_called_no_drift():
    for rows in (20, 40, 80):
        after = audit(broken(table(rows, rows=rows), "lost"))
        answers = [cstg.compare(usual(seed), after).summary for seed in range(7)]
        assert all(one["drifted"] or one["conclusion"].startswith("Cannot tell") for one in answers)
    assert "would have been seen four times in five" in repr(cstg.compare(usual(0), usual(1)))


def test_a_baseline_that_found_nothing_settles_nothing():
    before, after = (audit(table(seed, [[0], [0]]), model={"penalty": 0.2}) for seed in (0, 1))
    comparison = cstg.compare(before, after)
    assert not comparison.drifted and not comparison.summary["conclusive"]
    assert "the earlier audit found no feature" in comparison.sentences()[0]
    assert cstg.compare(before, before).summary["conclusive"]


def test_other_settings_or_another_target_are_said_first():
    for settings in ({"seed": 1}, {"drop": ["x1"]}):
        comparison = cstg.compare(usual(0), audit(table(0), **settings))
        assert not comparison.drifted and "same data" in comparison.sentences()[0]
    comparison = cstg.compare(usual(0), audit(table(0), target="x1"))
    assert not comparison.drifted and comparison.sentences()[0].startswith(
        "The audits have different targets"
    )


def test_a_harsher_penalty_is_not_drift():
    comparison = cstg.compare(audit(table(0), selector=Lasso(0.01)), audit(table(1), selector=Lasso(0.5)))
    assert comparison.summary["changes"] and not comparison.drifted
    assert any("selector" in note for note in comparison.summary["notes"])


def test_a_baseline_and_two_folders_give_one_answer_from_files_that_do_not_grow_with_the_rows(tmp_path):
    audit(table(0), out=tmp_path / "a")
    after = audit(broken(table(50), "units"), baseline=tmp_path / "a", out=tmp_path / "b")
    assert (
        after.summary["drift"]["alarms"]
        == cstg.compare(tmp_path / "a", tmp_path / "b").summary["alarms"]
        != []
    )
    short, long = usual(0).selection.evidence, long_table().selection.evidence
    growing = {name for name in long if long[name].shape != short[name].shape}
    assert all(name.startswith("fingerprint.") and len(long[name]) <= 2**14 for name in growing)


@pytest.mark.parametrize("kind", ["missing", "stuck", "units", "reversed"])
def test_a_baseline_of_format_1_still_serves(kind, tmp_path):
    stored = shutil.copytree(Path(__file__).parents[1] / "released" / "format_1", tmp_path / "stored")
    frame = broken(pd.read_csv(stored / "table.csv").rename(columns={"a": "x1"}), kind)
    after = audit(frame.rename(columns={"x1": "a"}), context=["site"])
    assert alarms(stored / "series" / "0001", after) == {("a", kind)}


def test_columns_and_levels_are_matched_by_name_and_their_changes_named():
    later = table(1, [*USUAL, USUAL[0]]).rename(columns={"x8": "new", "x1": "X1"}).iloc[:, ::-1]
    summary = cstg.compare(usual(0), audit(later)).summary
    assert summary["columns"] == {"added": ["new"], "removed": ["x8"], "reordered": True}
    assert summary["contexts"]["added"] == ["z=2"] and not summary["drifted"]
    without = audit(table(1).drop(columns="x2").assign(x1=0.0, x3=np.nan))
    assert alarms(usual(0), without) == {("x1", "stuck"), ("x2", "removed"), ("x3", "missing")}
    assert ("z=0", "x2", "went") in significant(cstg.compare(usual(0), without))


def test_points_of_a_continuous_context_are_paired_with_the_nearest():
    before, same, changed = (simulate.switch(seed, 600) for seed in range(3))
    before = audit(before)
    comparison = cstg.compare(before, audit(same))
    assert not comparison.drifted and len(comparison.summary["contexts"]["matched"]) == len(before.contexts)
    assert cstg.compare(before, audit(changed.rename(columns={"x2": "x3", "x3": "x2"}))).drifted


def test_a_point_between_earlier_ones_is_compared_and_one_far_outside_is_new():
    def at(seed, *points):
        return audit(simulate.switch(seed, 600), reference_contexts=[{"z": z} for z in points])

    contexts = cstg.compare(at(0, 0.1, 0.25), at(1, 0.175, 0.3, 0.35)).summary["contexts"]
    assert [later for _, later in contexts["matched"]] == ["z=0.175", "z=0.3"]
    assert contexts["added"] == ["z=0.35"] and not contexts["removed"]


def test_a_swap_inside_an_interaction_is_drift():
    model = {"penalty": 0.02, "hidden": [32], "steps": 600, "pooled": False}
    before, after = simulate.xor1(0), simulate.xor1(1).rename(columns={"x4": "x5", "x5": "x4"})
    comparison = cstg.compare(audit(before, model=model), audit(after, model=model))
    assert significant(comparison) == {("z=2", "x4", "went"), ("z=2", "x5", "came")}


def test_audits_with_nothing_in_common_are_refused():
    with pytest.raises(cstg.InputError, match="no context in common"):
        cstg.compare(usual(0), audit(table(0), context=[]))


def test_a_context_that_does_not_matter_is_rarely_said_to():
    results = [audit(table(seed, [USUAL[0]] * 4, 400), resamples=20) for seed in range(12)]
    assert sum(bool(result.summary["features"]["context_dependent"]) for result in results) <= 2
