import json
from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
from sklearn.feature_selection import SelectKBest, f_regression

import cstg
from cstg.config import AuditConfig
from cstg.data import simulate
from cstg.pipeline.loading import load_inputs
from cstg.pipeline.summary import rethreshold
from cstg.selection.fitting import draw, fit_batch, tune_table
from cstg.selection.jobs import Job, all_jobs, pack_fits, unpack_fits
from cstg.selection.problem import problem_of
from cstg.selection.tuning import Tuning

QUICK = {"penalty": 0.05, "hidden": [], "steps": 400, "pooled": False}
TABLE = simulate.linear(0, [[1, 1, 0], [1, 0, 1]], rows=300, features=8)


def audit(table=TABLE, model=(), **settings):
    settings = {"target": "y", "context": ["z"], "resamples": 30} | settings
    return cstg.audit(table, model=QUICK | dict(model), **settings)


def prepared(table=TABLE, **settings):
    config = AuditConfig.parse({"target": "y", "context": "z", "resamples": 30, "model": QUICK} | settings)
    dataset = load_inputs(config, table).dataset
    return dataset, config, tune_table(dataset, config)


def codes(result):
    return [one["code"] for one in result.summary["findings"]]


def test_the_summary_is_strict_json_and_agrees_with_z():
    result = audit()
    summary = json.loads(json.dumps(result.summary, allow_nan=False))
    weights = [context["weight"] for context in summary["contexts"]]
    assert summary["stability"]["estimate"] == cstg.stability(result.Z, weights=weights).estimate
    assert list(summary["contexts"][1]["frequency"].values()) == result.Z[:, 1].mean(0).tolist()
    assert summary["verdict"] == "pass"
    assert not {"undecided_gates", "not_converged", "leaky_gates"} & set(codes(result))
    tidy = result.gates_frame().query("resample == 3 and context == 'z=1' and feature == 'x3'")
    assert tidy["gate"].tolist() == [result.selection.gates[3, 1, 2]]
    assert result.features_frame().query("stable")["feature"].tolist() == ["x1", "x2", "x1", "x3"]
    assert result.contexts_frame()["rows"].sum() == 300
    assert "What to measure: 3 features, beside z: x1, " in repr(result)


def test_fits_do_not_depend_on_batches_threads_or_storage():
    dataset, config, tuned = prepared(resamples=6, seed_repeats=2, threads=2)
    jobs = all_jobs(config, dataset)
    together = pack_fits(fit_batch(dataset, config, tuned, jobs))
    single = config.model_copy(update={"threads": 1})
    again = Tuning.from_dict(json.loads(json.dumps(tuned.as_dict())))
    apart = [fit for job in reversed(jobs) for fit in fit_batch(dataset, single, again, [job])]
    np.testing.assert_equal(pack_fits(unpack_fits(pack_fits(apart))), together)
    assert not np.array_equal(audit(resamples=6, seed=1).selection.gates[0], together["resample/0/gates"])


def test_a_fit_learns_nothing_from_rows_outside_its_resample():
    table = simulate.linear(1, [[1, 1]] * 2, rows=100, features=150)
    dataset, config, tuned = prepared(table)
    job = Job("resample", 0)
    x = dataset.x.copy()
    x[draw(problem_of(dataset), config, job).held_out] *= 50
    a, b = (fit_batch(one, config, tuned, [job])[0].arrays for one in (dataset, replace(dataset, x=x)))
    assert len(a["features"]) < 150
    assert np.array_equal(a["features"], b["features"]) and np.array_equal(a["gates"], b["gates"])


def test_tuning_keeps_the_simplest_candidate_unless_another_is_clearly_better():
    rng = np.random.default_rng(0)
    x = pd.DataFrame(rng.normal(size=(600, 6))).add_prefix("x")
    line, product = (
        prepared(x.assign(y=signal + 0.5 * rng.normal(size=600)), context=[], model={})[2]
        for signal in (x.x0 - x.x1, x.x0 * x.x1)
    )
    assert (line.candidate.hidden, line.candidate.shortlist) == ((), True)
    assert product.candidate.hidden and sum(point["chosen"] for point in product.path) == 1


def test_tuning_does_not_depend_on_the_seed():
    first, second = (prepared(model={"steps": 300}, seed=seed)[2] for seed in (0, 1))
    assert first == second and first.path


def test_tuning_inside_each_resample():
    result = audit(model={"penalty": "auto", "tune": "each", "steps": 200, "folds": 2}, resamples=4)
    assert result.summary["features"]["everywhere"] == ["x1"] and "tuned_once" not in codes(result)
    assert "tuned_once" in codes(audit(model={"penalty": "auto", "steps": 200, "folds": 2}, resamples=4))


def test_early_stopping_still_finds_the_features():
    summary = audit(model={"early_stopping": True, "steps": 1500}, resamples=10).summary
    assert [sorted(one["selected"]) for one in summary["contexts"]] == [["x1", "x2"], ["x1", "x3"]]


@pytest.mark.parametrize(
    ("model", "code"),
    [
        ({"steps": 8}, "undecided_gates"),
        ({"steps": 150, "penalty": 0.5, "warmup": 0.7}, "not_converged"),
        ({"steps": 60, "penalty": 1.5, "warmup": 0.5, "refit": 0.02}, "leaky_gates"),
    ],
)
def test_badly_trained_gates_are_flagged(model, code):
    assert code in codes(audit(model=model, resamples=6))


def test_failed_fits_are_counted_kept_out_of_z_and_bar_a_pass():
    def three_diverge(dataset, config, tuned, jobs):
        wild = config.model_copy(update={"model": config.model.model_copy(update={"learning_rate": 1e20})})
        return fit_batch(dataset, wild, tuned, jobs[:3]) + fit_batch(dataset, config, tuned, jobs[3:])

    with pytest.MonkeyPatch.context() as patch:
        patch.setattr("cstg.selection.fitting.fit_batch", three_diverge)
        result = audit(resamples_per_task=100)
    assert (result.summary["resamples"]["failed"], len(result.Z), result.selection.resamples[0]) == (3, 27, 3)
    assert result.verdict == "inconclusive" and "failed_fits" in codes(result)
    with pytest.raises(cstg.CstgError, match="All 4 fits failed.*learning_rate"):
        audit(model={"learning_rate": 1e20}, resamples=4)


def test_too_few_resamples_are_inconclusive_and_say_how_many_would_do():
    summary = audit(resamples=4, min_stability=0.7).summary
    assert summary["verdict"] == "inconclusive"
    assert f"About {summary['resamples']['needed']} resamples" in summary["reasons"][1]
    assert audit(resamples=summary["resamples"]["needed"], min_stability=0.7).verdict == "pass"


def test_selecting_nothing_or_everything_is_undefined_and_no_pass():
    nothing = audit(model={"penalty": 50, "warmup": 0}, resamples=5).summary
    everything = audit(TABLE[["x1", "z", "y"]], resamples=5).summary
    assert (nothing["verdict"], everything["verdict"]) == ("fail", "inconclusive")
    assert nothing["stability"]["estimate"] is everything["stability"]["estimate"] is None


def test_a_context_with_few_rows_gets_no_claim():
    table = TABLE.assign(z=np.where(np.arange(300) < 12, "rare", TABLE["z"].map({0: "a", 1: "b"})))
    result = audit(table)
    rare = result.summary["contexts"][result.contexts.index("z=rare")]
    assert (rare["reliable"], rare["selected"]) == (False, []) and rare["frequency"]["x1"] > 0.8
    assert "few_rows_for_claims" in codes(result)


def test_groups_stop_subjects_from_being_memorised():
    rng = np.random.default_rng(0)
    subjects = pd.DataFrame(rng.normal(size=(30, 13)), columns=[*"abcdefghijkl", "y"])
    table = subjects.loc[subjects.index.repeat(10)].reset_index(names="subject")
    table[table.columns[1:]] += rng.normal(0, 0.05, (300, 13))
    model = {"penalty": 0.002}
    as_rows = audit(table, model, context=[], accept=["repeated_subjects"]).summary
    assert as_rows["prediction"]["skill_interval"][0] > 0
    grouped = audit(table, model, context=[]).summary
    assert grouped["verdict"] != "pass" and grouped["data"]["group"] == "subject"


def test_halves_permutations_and_repeated_seeds():
    summary = audit(scheme="halves", permutations=19, seed_repeats=10, model={"steps": 200}).summary
    assert summary["halves"]["pairs"] == 15 and summary["halves"]["estimate"] > 0.8
    assert summary["contexts"][0]["false_selection_bound"] == pytest.approx(4 / 0.6 / 8, rel=0.3)
    assert summary["permutation"]["p_value"] == 0.05 and max(summary["permutation"]["null_skill"]) < 0.1
    split = summary["instability"]
    assert split["resamples"] == 10 and split["data"] + split["seed"] == pytest.approx(split["total"])


def test_twins_are_named_as_standing_in_for_each_other():
    table = simulate.linear(2, [[1]], rows=300, features=6).drop(columns="z")
    table["x2"] = table["x1"] + np.random.default_rng(0).normal(0, 0.01, 300)
    summary = audit(table, context=[], selector=SelectKBest(f_regression, k=1)).summary
    assert summary["interchangeable"][0]["features"] == ["x1", "x2"]
    assert summary["stability"]["adjusted"] > summary["stability"]["estimate"]


def test_another_threshold_reads_the_same_gates():
    result = audit(model={"steps": 40})
    moved = cstg.AuditResult(rethreshold(result._audit, 0.9))
    assert moved.Z.sum() < result.Z.sum() and "threshold_moved" in codes(moved)
    assert moved.summary["contexts"] == audit(model={"steps": 40}, threshold=0.9).summary["contexts"]
    assert rethreshold(moved._audit, 0.5).summary.contexts == result._audit.summary.contexts


def test_the_saved_model_predicts_from_raw_columns(tmp_path):
    table = TABLE.assign(y=np.where(TABLE["y"] > 0, "yes", "no"), z=TABLE["z"].map({0: "a", 1: "b"}))
    result = audit(table, resamples=2, out=tmp_path / "run")
    model, rows = cstg.load_model(tmp_path / "run"), table.drop(columns="y").iloc[:, ::-1]
    assert (model.predict(rows) == table["y"]).mean() > 0.85
    assert np.array_equal(model.predict_proba(rows), result.model.predict_proba(rows))
    assert (model.gates({"z": "b"}) > 0.5).iloc[0].tolist() == [True, False, True] + [False] * 5


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        ({"model": {"penalty": -1}}, "at least 0"),
        ({"model": {"hiden": [8]}}, 'Did you mean "hidden"'),
        ({"model": {"hidden": 8}}, "list of"),
        ({"scheme": "halves", "resamples": 7}, "even"),
        ({"kappa": 30}, "kappa"),
        ({"device": "cuda:99"}, "--device cpu"),
        ({"selector": "laso"}, "lasso"),
    ],
)
def test_impossible_settings_name_the_fix(settings, message):
    with pytest.raises(cstg.InputError, match=message):
        audit(**settings)
