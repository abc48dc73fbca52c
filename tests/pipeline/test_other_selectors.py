"""Several selectors on the same resamples."""

import numpy as np
import pandas as pd
import pytest
from sklearn.feature_selection import SelectKBest, f_regression
from sklearn.linear_model import Lasso

import cstg
from cstg.config import AuditConfig
from cstg.data import simulate
from cstg.pipeline import training

TABLE = simulate.linear(0, [[1, 1, 0], [1, 0, 1]], rows=300, features=8)
SETTINGS = {"target": "y", "context": ["z"], "resamples": 8, "threads": 1}
QUICK = SETTINGS | {"selector": "lasso", "model": {"penalty": 0.15}}
NETWORK = {"steps": 300, "hidden": [], "pooled": False, "folds": 2}


@pytest.fixture(scope="module")
def result(tmp_path_factory):
    others = ["c-STG", "cstg_plain", "STG,shortlist", "Elastic Net", SelectKBest(f_regression, k=1)]
    out = tmp_path_factory.mktemp("selectors") / "run"
    return cstg.audit(TABLE, **SETTINGS, model=NETWORK, other_selectors=others, out=out)


def entries(result):
    return {one["name"]: one for one in result.summary["selectors"]}


def test_each_selector_selects_in_its_own_way(result):
    assert list(entries(result)) == ["c-STG", "cstg-plain", "stg", "shortlist", "elastic-net", "SelectKBest"]
    matrices = result.other_Z
    for name in ("cstg-plain", "elastic-net"):
        assert ((matrices[name].mean(0) > 0.7)[:, :3] == [[1, 1, 0], [1, 0, 1]]).all()
    for name in ("stg", "shortlist"):
        assert (matrices[name][:, 0] == matrices[name][:, 1]).all()
        assert matrices[name][:, 0, 0].all() and matrices[name][:, 0, 1:3].mean() > 0.5
        assert (
            entries(result)[name]["differences"]["skill"]["interval"][1] < 0
        )  # gates help where contexts differ
    assert (matrices["SelectKBest"].sum(2) == 1).all()
    assert entries(result)["cstg-plain"]["tuning"].get("shortlist") is None
    # The gates can only shut what the shortlist lets through.
    assert not (result.Z & ~matrices["shortlist"]).any()
    assert (
        entries(result)["c-STG"]["shortlist_kept"]
        == result.Z.any(1).sum() / matrices["shortlist"][:, 0].sum()
    )


def test_figures_are_those_of_an_audit_with_that_selector(result):
    alone = cstg.audit(TABLE, **SETTINGS, model=NETWORK, selector="stg")
    summary, [own] = alone.summary, alone.summary["selectors"]
    assert (result.other_Z["stg"] == alone.Z).all()
    assert own == entries(result)["stg"] | {"differences": {}}
    assert [own[key] for key in ("stability", "overlap", "held_out", "size")] == [
        summary["stability"]["estimate"],
        summary["replication"]["overlap"],
        summary["prediction"]["held_out"],
        len(summary["signature"]["features"]),
    ]


def test_differences_are_from_the_audits_own_selector(result):
    own, *others = result.summary["selectors"]
    for other in others:
        assert set(other["differences"]) == {"stability", "selected", "skill", "score"}
        for name, difference in other["differences"].items():
            assert difference["estimate"] == pytest.approx(other[name] - own[name], abs=2e-3)


def test_the_run_folder_has_every_matrix(result):
    stored = cstg.load(result.folder)
    table = pd.read_csv(
        result.folder / "Z-other-selectors.csv", index_col=["selector", "resample", "context"]
    )
    assert stored.summary == result.summary and list(stored.other_Z) == list(entries(result))[1:]
    for name, Z in result.other_Z.items():
        assert (stored.other_Z[name] == Z).all()
        assert (table.loc[name].to_numpy().reshape(Z.shape) == Z).all()
    page = (result.folder / "report.html").read_text()
    assert "The score against the stability" in page and "shortlist against c-STG" in page
    assert {text.get_text() for text in stored.plot("selectors").axes[0].texts} == set(entries(result))


class Fragile(Lasso):
    """Fails on every resample, since only those have a row twice."""

    def fit(self, X, y, sample_weight=None):
        if len(np.unique(X, axis=0)) < len(X) or (sample_weight is not None and max(sample_weight) > 1):
            raise ValueError("a row is there twice")
        return super().fit(X, y)


def test_a_twin_differs_by_nothing_and_a_failure_costs_only_itself():
    settings = SETTINGS | {"selector": Lasso(0.2)}
    with pytest.raises(cstg.InputError, match="Lasso cannot be fitted"):
        cstg.audit(TABLE, **settings, other_selectors=[Lasso(-1)])
    with pytest.warns(UserWarning, match="Fragile cannot be compared"):
        both = cstg.audit(TABLE, **settings, other_selectors=[Lasso(0.2, max_iter=999), Fragile(0.2)]).summary
    _, twin, broken = both.pop("selectors")
    assert all(one["interval"] == [0, 0] for one in twin["differences"].values()) and twin["differences"]
    assert "twice" in broken["failure"] and broken["stability"] is None
    alone = cstg.audit(TABLE, **settings).summary
    assert all(both[key] == alone[key] for key in both if key != "run")


def test_an_interrupted_selector_resumes(tmp_path, monkeypatch):
    settings = QUICK | {"other_selectors": "elastic-net", "resamples_per_task": 4, "out": tmp_path / "run"}
    fit, trained = training._fit, []

    def counted(dataset, config, engine, tuning, batch):
        trained.append((config.selector, batch[0]))
        if trained.count(("elastic-net", ("resample", 4))) == 1:
            raise KeyboardInterrupt
        return fit(dataset, config, engine, tuning, batch)

    monkeypatch.setattr(training, "_fit", counted)
    with pytest.raises(KeyboardInterrupt):
        cstg.audit(TABLE, **settings)
    resumed = cstg.audit(TABLE, **settings)
    assert len(trained) == len(set(trained)) + 1
    whole = cstg.audit(TABLE, **settings | {"out": None})
    assert resumed.summary["selectors"] == whole.summary["selectors"]


def test_a_penalty_holds_only_for_its_own_kind_of_selector():
    config = AuditConfig.parse(QUICK | {"other_selectors": ["LASSO", "enet", "cstg"]})
    stored = AuditConfig.parse(config.as_dict())
    assert {name: one.model.penalty for name, one in stored.other_audits().items()} == {
        "elastic-net": 0.15,
        "c-STG": "auto",
    }


@pytest.mark.parametrize(("other", "message"), [("laso", "elastic-net"), (SelectKBest(), "f_regression")])
def test_a_wrong_selector_is_refused_before_training(other, message, monkeypatch):
    monkeypatch.delattr(training, "_tune")
    with pytest.raises(cstg.InputError, match=message):
        cstg.audit(TABLE, **QUICK, other_selectors=[other])


@pytest.mark.parametrize("task", ["multiclass", "ordinal", "count", "survival"])
def test_every_outcome_takes_them(task):
    rng, table = np.random.default_rng(0), TABLE.assign(age=np.arange(len(TABLE)) % 7)
    design = {"task": task, "adjust": ["age"], "scheme": "halves", "resamples": 4}
    if task == "survival":
        table, design["event"] = table.assign(y=np.exp(-table.y), died=rng.random(len(table)) < 0.8), "died"
    else:
        table["y"] = (
            rng.poisson(np.exp(table.y / 2)) if task == "count" else pd.qcut(table.y, 3, labels=False)
        )
    model = {"model": NETWORK | {"penalty": 0.01}, "selector": "stg"}
    result = cstg.audit(table, **SETTINGS | design | model, other_selectors=["shortlist", "elastic-net"])
    assert all(one["skill"] > 0.1 and "x1" in one["features"] for one in result.summary["selectors"])
