"""The final model and the panel in MLflow: what they take, what they give, and what they need."""

import json
import subprocess
import sys
from importlib.metadata import packages_distributions, requires, version

import numpy as np
import pandas as pd
import pytest
from packaging.requirements import Requirement
from packaging.utils import canonicalize_name

import cstg
from cstg.tasks.tracking import packaging

DESIGNS = {
    "regression": {"target": "amount", "adjust": ["age"]},
    "binary": {"target": "ill"},
    "multiclass": {"target": "stage", "task": "multiclass"},
    "count": {"target": "visits", "task": "count", "exposure": "years"},
    "survival": {"target": "days", "event": "died"},
}
TARGETS = ["amount", "ill", "stage", "visits", "days", "died"]
# Nothing can be imported but the standard library and the modules named in the first argument.
ELSEWHERE = """
import json, sys

class Only:
    def find_spec(self, name, *_):
        top = name.partition(".")[0]
        if top not in allowed and not top.startswith(("cstg_", "_sysconfigdata")):
            raise ModuleNotFoundError(f"No module named {name!r}", name=name)

allowed = {*sys.stdlib_module_names, *json.loads(sys.argv[1])}
sys.meta_path.insert(0, Only())
import mlflow, pandas
from mlflow.pyfunc import scoring_server

def host():
    return dict(vars(scoring_server)), dict(vars(pandas)), list(sys.path), list(sys.meta_path)

rows, before = pandas.read_parquet(sys.argv[2]), host()
models = [mlflow.pyfunc.load_model(folder, suppress_warnings=True) for folder in sys.argv[3:]]
print(json.dumps([model.predict(rows).tolist() for model in models]))
assert host() == before, "a model changed its host"
"""


def table(seed, rows=160):
    """A column of each type that pandas has, and a target of each kind."""
    rng = np.random.default_rng(seed)
    dose = rng.normal(size=rows)
    columns = {
        "dose": dose.round(4),
        "age": rng.integers(20, 80, rows),
        "smoker": rng.random(rows) < 0.5,
        "grade": rng.integers(1, 4, rows),
        "ward": pd.Categorical(rng.choice(["east", "west", "0"], rows)),
        "seen": pd.Timestamp("2024-01-01") + pd.to_timedelta(rng.integers(0, 700, rows), "D"),
        "pressure": [f"{high}/{high - rng.integers(30, 50)}" for high in rng.integers(110, 160, rows)],
        "years": rng.uniform(1, 3, rows).round(2),
        "site": rng.choice(["north", "south"], rows),
        "patient_id": [f"P{number:05d}" for number in range(rows)],
    }
    risk = dose + columns["smoker"] + (columns["grade"] == 2) + 0.3 * rng.normal(size=rows)
    targets = [risk.round(4), risk > 0.8, np.digitize(risk, [0, 1.5]), rng.poisson(np.exp(risk / 2))]
    targets += [(rng.exponential(100 * np.exp(-risk)) + 1).round(1), rng.random(rows) < 0.8]
    return pd.DataFrame(columns | dict(zip(TARGETS, targets, strict=True)))


def saved(folder, model, files):
    from mlflow.models import Model

    packaging.save_model(folder, Model(), model.schema, files)
    return folder


def opened(folder):
    import mlflow

    return mlflow.pyfunc.load_model(folder, suppress_warnings=True)


@pytest.fixture(scope="module")
def models(tmp_path_factory):
    """For each task and each of "model" and "panel", the thing itself and its folder as an MLflow model."""
    folder, found = tmp_path_factory.mktemp("models"), {}
    for task, design in DESIGNS.items():
        result = cstg.audit(
            table(0),
            **design,
            context="site",
            drop=[name for name in TARGETS if name not in design.values()],
            categorical="grade",
            keep="seen",
            resamples=2,
            model={"penalty": 0.005, "steps": 100},
            threads=1,
        )
        model, panel = result.model, result._audit.panel
        found[task, "model"] = model, saved(folder / task, model, model.to_files())
        found[task, "panel"] = result.panel, saved(folder / f"{task}-panel", panel, panel.to_files())
    return found


@pytest.fixture(scope="module")
def rows():
    frame = table(1, 12).set_axis(range(100, 112))
    frame.loc[100, ["dose", "ward", "seen", "site", "pressure"]] = None
    return frame


@pytest.mark.parametrize("kind", ["model", "panel"])
@pytest.mark.parametrize("task", DESIGNS)
def test_rows_of_any_type_give_the_model_s_own_predictions(models, rows, task, kind):
    own, folder = models[task, kind]
    served = opened(folder)
    for frame in (rows, rows.convert_dtypes(), rows.astype(object), rows.iloc[:1, ::-1]):
        np.testing.assert_array_equal(served.predict(frame), own.predict(frame))
    [output] = served.metadata.signature.outputs
    assert output.type.to_numpy().kind.replace("U", "O") == own.predict(rows).dtype.kind
    assert np.isfinite(served.predict(served.input_example).astype(float)).all()

    if own.classes:
        chances = served.predict(rows, params={"output": "probability"})
        assert tuple(chances) == own.classes and chances.index.equals(rows.index)
        np.testing.assert_array_equal(chances, own.predict_proba(rows))
    else:
        with pytest.raises(Exception, match='cannot give the output "probability". Ask for "prediction"'):
            served.predict(rows, params={"output": "probability"})
    if task == "survival":
        chances = served.predict(rows, params={"output": "survival", "times": [10, 30]})
        assert list(chances) == ["10", "30"]
        np.testing.assert_array_equal(chances, own.predict_survival(rows, [10, 30]))
    with pytest.raises(Exception, match=r"missing inputs \['site'\]"):
        served.predict(rows.drop(columns="site"))


def test_the_signature_names_only_what_is_needed_and_the_example_is_made_up(models):
    served = opened(models["regression", "model"][1])
    assert set(served.metadata.signature.inputs.input_names()) == set(table(0)) - {*TARGETS, "patient_id"}
    assert served.input_example[["dose", "age", "pressure"]].values.tolist() == [[1, 1, "120/80"]]
    panel, folder = models["regression", "panel"]
    assert opened(folder).metadata.signature.inputs.input_names() == panel.columns


def test_the_server_takes_json_and_parquet_and_explains_a_bad_request(models, rows):
    from fastapi.testclient import TestClient
    from mlflow.pyfunc import scoring_server

    own, folder = models["regression", "model"]
    web = TestClient(scoring_server.init(opened(folder)))
    rows = rows.assign(seen=table(0)["seen"].to_numpy()[: len(rows)])  # dates that the model knows
    as_json = lambda orient: json.loads(rows.to_json(orient=orient, date_format="iso"))  # noqa: E731
    requests = [
        {"json": {"dataframe_split": as_json("split")}},
        {"json": {"dataframe_records": as_json("records")}},
        {"json": {"inputs": as_json("records")}},
        {"json": {"instances": as_json("records")}},
        {"json": {"inputs": rows.astype(str).fillna("").to_dict("list")}},
        {"content": rows.to_parquet(), "headers": {"Content-Type": scoring_server.CONTENT_TYPE_PARQUET}},
    ]
    for request in requests:
        answer = web.post("/invocations", **request).json()
        assert answer.get("predictions", answer) == pytest.approx(own.predict(rows).tolist(), abs=1e-5), (
            request
        )

    answer = web.post("/invocations", json={"dataframe_records": [as_json("records")[1] | {"age": "old"}]})
    assert answer.status_code == 400 and '"age" must hold numbers' in answer.json()["message"]


def test_columns_that_are_all_lists_of_text_are_rows(models, rows):
    own, folder = models["binary", "panel"]
    columns = rows[own.columns].iloc[1:].astype(str).to_dict("list")
    np.testing.assert_array_equal(opened(folder).predict(columns), own.predict(rows.iloc[1:]))


def test_reads_are_normalised_as_they_were_in_the_audit(tmp_path):
    counts = pd.DataFrame(np.random.default_rng(0).poisson(50, (80, 6))).add_prefix("g")
    table = counts.assign(y=counts.g0 + np.arange(80) % 7)
    settings = {"resamples": 2, "model": {"penalty": 0.01, "steps": 100}, "threads": 1}
    model = cstg.audit(table, target="y", normalize="cpm", **settings).model
    served = opened(saved(tmp_path / "model", model, model.to_files()))
    assert model.predict(counts).std() > 3
    np.testing.assert_allclose(served.predict(3 * counts), model.predict(counts), rtol=1e-5)


def test_forms_are_merged_as_they_were_in_the_audit(tmp_path):
    rng = np.random.default_rng(0)
    first = pd.DataFrame(
        {"record_id": range(80), "redcap_event_name": "baseline", "dose": rng.normal(size=80)}
    )
    later = first.assign(
        redcap_event_name="week_4", dose=np.nan, y=2 * first["dose"], noise=rng.normal(size=80)
    )
    export = pd.concat([first, later], ignore_index=True)
    model = cstg.audit(
        export, target="y", resamples=2, model={"penalty": 0.01, "steps": 100}, threads=1
    ).model
    assert model.schema.forms and model.predict(export)[80:].std() > 0.5
    served = opened(saved(tmp_path / "model", model, model.to_files()))
    np.testing.assert_array_equal(served.predict(export), model.predict(export))


def test_models_predict_with_their_requirements_alone_and_leave_their_host_as_it_was(models, rows, tmp_path):
    folders = [folder for _, folder in models.values()]
    pinned = list(map(Requirement, (folders[0] / "requirements.txt").read_text().split()))
    assert all(str(one.specifier) == f"=={version(one.name)}" for one in pinned)
    installed, waiting = set(), pinned
    while waiting:
        one = waiting.pop()
        name = canonicalize_name(one.name)
        if name not in installed and (not one.marker or one.marker.evaluate({"extra": ""})):
            installed.add(name)
            waiting += map(Requirement, requires(name) or [])
    assert not installed & {"cstg", "torch", "prefect"}
    owners = packages_distributions()
    modules = [module for module in owners if installed & set(map(canonicalize_name, owners[module]))]

    rows.to_parquet(tmp_path / "rows.parquet")
    command = [sys.executable, "-I", "-c", ELSEWHERE, json.dumps(modules), "rows.parquet", *folders]
    done = subprocess.run(command, cwd=tmp_path, capture_output=True, text=True)
    assert done.returncode == 0, done.stderr
    assert json.loads(done.stdout) == [own.predict(rows).tolist() for own, _ in models.values()]
