import numpy as np
import pandas as pd
import pytest
from sklearn.metrics import r2_score, roc_auc_score

import cstg
from cstg.signature.replication import replication, without_winners_curse


def replicated(summary):
    return {feature["name"]: feature["replicated"] for feature in summary["features"]}


def findings(summary):
    return {finding["code"]: finding["message"] for finding in summary["findings"]}


def test_a_panel_that_holds_passes_on_its_own_columns_alone(amounts, cohort):
    fresh = cohort(400, 10)[[*amounts.panel.columns, "y"]]
    summary = cstg.validate(amounts.folder, fresh).summary
    assert (summary["verdict"], summary["rows"], summary["metric"]) == ("pass", 400, "r2")
    assert summary["score"] == pytest.approx(r2_score(fresh.y, amounts.panel.predict(fresh)))
    assert summary["interval"][0] < 0.72 < summary["interval"][1] < summary["interval"][0] + 0.12
    assert summary["development"] == amounts.summary["panel"]["score"]
    assert replicated(summary) == {"dose": True, "weight": True, "gene": True}
    assert not summary["findings"]
    weight = next(feature for feature in summary["features"] if feature["name"] == "weight")
    assert weight["cohort"]["low"] < -0.8 < weight["cohort"]["high"] < -0.6
    north = fresh[fresh.site == "north"]
    assert summary["contexts"][0]["label"] == "site=north"
    assert summary["contexts"][0]["score"] == pytest.approx(r2_score(north.y, amounts.panel.predict(north)))


def test_a_target_that_only_follows_the_context_fails(amounts, cohort):
    fresh = cohort(300, 11, effects=(0, 0, 0))
    # Here a feature also stands in for the context, which must not count in its favour.
    summary = cstg.validate(amounts, fresh.assign(dose=fresh.dose + (fresh.site == "north") - 0.5)).summary
    assert summary["verdict"] == "fail"
    assert set(replicated(summary).values()) == {False}


def test_each_lost_or_reversed_effect_is_named(amounts, cohort):
    summary = cstg.validate(amounts, cohort(400, 12, effects=(2.5, -0.3, 0))).summary
    assert replicated(summary) == {"dose": True, "weight": False, "gene": False}
    assert '"weight"' in findings(summary)["feature_not_replicated"]


def test_small_cohorts_are_seldom_failed_or_passed_wrongly(amounts, cohort):
    holding = [cstg.validate(amounts, cohort(21, seed)).summary for seed in range(100, 130)]
    assert sum(summary["verdict"] == "pass" for summary in holding) >= 24
    assert not any(summary["verdict"] == "fail" or "cohort_units" in findings(summary) for summary in holding)
    gene = [replicated(summary)["gene"] for summary in holding]
    assert None in gene and gene.count(False) <= 1
    null = [cstg.validate(amounts, cohort(21, seed, effects=(0, 0, 0))).verdict for seed in range(200, 230)]
    assert null.count("pass") <= 1


def test_an_effect_that_barely_made_the_list_is_expected_to_shrink():
    assert without_winners_curse(9, 3.5) == pytest.approx(9, abs=0.05)
    assert without_winners_curse(3.7, 3.5) < 1.5
    assert replication(0.2, 0.15, 1.96, expected=1, first_error=0.27) == "not replicated"
    assert replication(0.2, 0.15, 1.96, expected=0.3, first_error=0.27) == "too few rows to tell"
    assert replication(0.0, 0.05, 1.96, expected=0.0, first_error=0.27) == "not replicated"


def test_intervals_are_over_groups(amounts, cohort):
    once = cohort(40, 13).assign(patient=range(40))
    repeated = pd.concat([once] * 8)
    plain = cstg.validate(amounts, repeated.drop(columns="patient")).summary
    grouped = cstg.validate(amounts, repeated, group="patient").summary
    assert grouped["groups"] == 40
    assert grouped["interval"] == pytest.approx(cstg.validate(amounts, once).summary["interval"])
    assert np.ptp(grouped["interval"]) > 2 * np.ptp(plain["interval"])


def test_predictions_that_are_off_are_named_and_far_off_get_no_pass(amounts, cohort):
    fresh = cohort(300, 14)
    summary = cstg.validate(amounts, fresh.assign(y=fresh.y + 0.6)).summary
    assert summary["verdict"] == "pass" and "too low" in findings(summary)["miscalibrated"]
    assert summary["calibration"]["offset"]["estimate"] == pytest.approx(0.6, abs=0.25)
    assert cstg.validate(amounts, fresh.assign(y=fresh.y + 2.5)).verdict != "pass"


@pytest.mark.parametrize(
    "change, code, named",
    [
        (lambda rows: rows.assign(weight=rows.weight * 2.2), "cohort_units", "weight"),
        (lambda rows: rows.assign(dose=rows.dose * 1000), "cohort_units", "dose"),
        (lambda rows: rows.assign(dose=rows.dose / 10), "cohort_units", "dose"),
        (lambda rows: rows.assign(y=rows.y * 7), "cohort_units", "y"),
        (lambda rows: rows.assign(gene=np.nan), "cohort_missing_values", "gene"),
    ],
)
def test_a_broken_column_is_named_and_gives_no_verdict(amounts, cohort, change, code, named):
    summary = cstg.validate(amounts, change(cohort(100, 15))).summary
    assert summary["verdict"] == "inconclusive" and findings(summary)[code].startswith(f'"{named}"')
    assert set(replicated(summary).values()) == {None}


def test_a_new_context_is_named_and_scored_with_the_rest(amounts, cohort):
    summary = cstg.validate(amounts, cohort(100, 16).replace("south", "east")).summary
    assert '"east"' in findings(summary)["cohort_unseen_levels"]
    assert summary["rows"] == 100 and summary["contexts"][1]["rows"] == 0


@pytest.mark.parametrize("saved", ["whole", "panel only", "rounded"])
def test_rows_of_the_audited_table_never_pass(amounts, cohort, saved):
    mixed = pd.concat([cohort(200, 17), cohort(300, 0).head(30)])
    mixed = {"whole": mixed, "panel only": mixed[["y", *amounts.panel.columns]], "rounded": mixed.round(4)}[
        saved
    ]
    summary = cstg.validate(amounts, mixed).summary
    assert summary["verdict"] == "inconclusive"
    assert 16 <= int(findings(summary)["cohort_shared_rows"].split()[1]) <= 30


def test_rows_that_are_alike_by_chance_are_not_shared(audit):
    def survey(seed):
        rng = np.random.default_rng(seed)
        frame = pd.DataFrame(rng.integers(3, size=(300, 3)), columns=["a", "b", "c"])
        return frame.assign(y=rng.choice(["red", "green", "blue"], 300)).pipe(
            lambda rows: rows.assign(y=rows.y.mask((rows.a == 0) & (rows.index % 4 > 0), "red"))
        )

    result = audit(survey(0))
    summary = cstg.validate(result, survey(1)).summary
    assert (summary["verdict"], summary["metric"]) == ("pass", "accuracy")
    assert "cohort_shared_rows" in findings(cstg.validate(result, survey(0).sample(frac=1)).summary)
    more = pd.concat([survey(1), survey(2).head(9).assign(y="pink")])
    assert '"pink"' in findings(cstg.validate(result, more).summary)["cohort_unseen_classes"]


@pytest.mark.parametrize(
    "spelling, settings",
    [
        (("no", "yes"), {}),
        ((" NO", "Yes "), {}),
        ((0, 1), {}),
        ((False, True), {}),
        (("negative", "positive"), {}),
        ((2, 1), {"positive": "1"}),
        (("B", "M"), {"positive": ["M"]}),
    ],
)
def test_the_classes_may_be_spelt_otherwise(classes, cohort, spelling, settings):
    fresh = cohort(150, 18)
    truth = fresh.pop("y") > -1  # so that the positive class is now the commoner one
    summary = cstg.validate(
        classes, fresh.assign(status=np.where(truth, *spelling[::-1])), target="status", **settings
    ).summary
    assert summary["score"] == pytest.approx(roc_auc_score(truth, classes.panel.predict_proba(fresh)[:, 1]))
    assert summary["features"][0]["measure"] == "odds_ratio"


@pytest.mark.parametrize("spelling", [(1, 2), ("B", "M")])
def test_classes_that_could_go_either_way_are_asked_about(classes, cohort, spelling):
    fresh = cohort(50, 19)
    with pytest.raises(cstg.InputError, match="--positive"):
        cstg.validate(classes, fresh.assign(y=np.where(fresh.y > 1, *spelling)))


def test_one_class_alone_cannot_tell(classes, cohort):
    summary = cstg.validate(classes, cohort(30, 20).assign(y="no")).summary
    assert (summary["verdict"], summary["score"]) == ("inconclusive", None)


def test_the_audits_rule_and_missing_codes_carry_over(audit, cohort):
    result = audit(cohort(200, 21).drop(columns="site"), positive="<0.5", missing=["-99", "n3=0"])
    fresh = cohort(100, 22)[["y", *result.panel.columns]]
    fresh.loc[:4, "y"] = fresh.loc[5:9, "dose"] = -99
    summary = cstg.validate(result, fresh).summary
    kept = fresh[5:].replace(-99, np.nan)
    assert (summary["verdict"], summary["rows"]) == ("pass", 95)
    assert summary["score"] == pytest.approx(
        roc_auc_score(kept.y < 0.5, result.panel.predict_proba(kept)[:, 1])
    )


def test_a_file_is_read_with_its_own_layout(amounts, cohort, tmp_path):
    fresh = cohort(60, 23).assign(id=range(60))
    fresh[["id", "y"]].to_csv(tmp_path / "outcome.csv", sep=";", decimal=",", index=False)
    fresh.drop(columns="y")[::-1].to_parquet(tmp_path / "assay.parquet")
    summary = cstg.validate(amounts, [tmp_path / "outcome.csv", tmp_path / "assay.parquet"], id="id").summary
    assert summary["score"] == pytest.approx(cstg.validate(amounts, fresh).summary["score"])


@pytest.mark.parametrize(
    "change, settings, message",
    [
        (
            lambda rows: rows.drop(columns=["gene", "site"]),
            {},
            'lacks 2 of the panel\'s 4 columns: "gene", "site"',
        ),
        (lambda rows: rows.drop(columns="y"), {}, "give that as --target"),
        (lambda rows: rows.head(3), {}, "only 3 rows"),
        (lambda rows: rows.assign(y="high"), {}, "target is a number"),
        (lambda rows: rows, {"context": ["n1"]}, "panel is frozen"),
        (lambda rows: rows, {"positive": ">0"}, "--positive has no part"),
    ],
)
def test_what_cannot_be_validated_is_refused(amounts, cohort, change, settings, message):
    with pytest.raises(cstg.InputError, match=message):
        cstg.validate(amounts, change(cohort(30, 24)), **settings)


def test_a_score_far_under_the_quoted_one_is_no_pass(amounts, cohort):
    fresh = cohort(600, 25)
    summary = cstg.validate(
        amounts, fresh.assign(y=fresh.y + np.random.default_rng(0).normal(0, 2.2, 600))
    ).summary
    assert summary["strength"]["low"] > 0.5
    assert summary["verdict"] == "fail" and "far worse" in summary["reasons"][0]


def test_the_page_shows_names_as_text(audit, cohort, tmp_path):
    names = {"dose": "<script>a</script>", "y": "<i>y"}
    result = audit(cohort(120, 26).rename(columns=names), target="<i>y")
    cstg.validate(result, cohort(50, 27).rename(columns=names), out=tmp_path / "page.html")
    page = (tmp_path / "page.html").read_text()
    assert "&lt;script&gt;a" in page and "<script>a" not in page and "<i>" not in page
    assert all(title in page for title in ("Observed against predicted", "Calibration", "replicate?"))


def test_a_panel_from_half_of_the_labour_patients_holds_in_the_others(audit, shared_data):
    files = [
        pd.read_csv(shared_data / "omics" / "labour" / f"{name}.csv") for name in ("DOS", "ID", "Proteomics")
    ]
    table = files[0].merge(files[1]).merge(files[2])
    rng, verdicts, shuffled = np.random.default_rng(0), [], []
    for _ in range(4):
        first = table.Id.isin(rng.permutation(table.Id.unique())[:27])
        result = audit(table[first], target="DOS", group="Id", id="ID", resamples=20)
        others = table[~first]
        verdicts.append(cstg.validate(result, others).verdict)
        shuffled.append(cstg.validate(result, others.assign(DOS=rng.permutation(others.DOS))).verdict)
    assert verdicts.count("pass") >= 3 and "fail" not in verdicts
    assert "pass" not in shuffled and "fail" in shuffled
