"""SPSS, Stata, SAS, ARFF, AnnData and sparse matrices."""

import gzip
import sys

import anndata
import arff
import numpy as np
import pandas as pd
import pyreadstat
import pytest
import scipy.sparse

import cstg


def coded(frame):
    """The frame with numbers for its words, and their labels."""
    frame, labels = frame.copy(), {}
    for name in frame.select_dtypes(exclude="number"):
        labels[name] = dict(enumerate(sorted(frame[name].dropna().unique(), key=str.lower), start=1))
        frame[name] = frame[name].map({word: code for code, word in labels[name].items()}).astype(float)
    return frame, labels


def write_spss(frame, path, **options):
    """With value labels, and with -9 declared to mean missing."""
    frame, labels = coded(frame)
    gaps = frame.columns[frame.isna().any()]
    labels |= {name: labels.get(name, {}) | {-9: "Refused"} for name in gaps}
    ranges = {name: [-9] for name in gaps}
    pyreadstat.write_sav(
        frame.fillna(-9), str(path), variable_value_labels=labels, missing_ranges=ranges, **options
    )


def write_stata(frame, path, version):
    types = {name: pd.CategoricalDtype(list(own.values())) for name, own in coded(frame)[1].items()}
    types |= {name: "float32" for name in ("peak", "oldpeak") if name in frame}
    frame.astype(types).to_stata(path, write_index=False, version=version)


def write_arff(frame, path):
    words = frame.select_dtypes(exclude="number")
    attributes = [
        (name, list(words[name].dropna().unique()) if name in words else "NUMERIC") for name in frame
    ]
    rows = frame.astype(object).where(frame.notna(), None).to_numpy().tolist()
    path.write_text(
        arff.dumps({"description": "A study", "relation": "r", "attributes": attributes, "data": rows})
    )


def write_anndata(frame, path, matrix):
    """X takes the first column, and obs the others."""
    objects = dict.fromkeys(frame.select_dtypes(exclude="number"), object)
    obs = frame.iloc[:, 1:].astype(objects).set_axis(pd.Index([f"c{row}" for row in frame.index], object))
    for name in objects:
        obs[name] = pd.Categorical(obs[name], pd.Index(obs[name].dropna().unique(), object))
    var = pd.DataFrame(index=pd.Index(frame.columns[:1], object))
    anndata.AnnData(matrix(frame.iloc[:, :1].to_numpy(float)), obs=obs, var=var).write_h5ad(path)


FORMATS = {
    "sav": write_spss,
    "zsav": lambda frame, path: write_spss(frame, path, compress=True),
    "por": lambda frame, path: pyreadstat.write_por(frame.rename(columns=lambda name: name[:8]), str(path)),
    "old dta": lambda frame, path: write_stata(frame, path, 114),
    "dta": lambda frame, path: write_stata(frame, path, 118),
    "xpt": lambda frame, path: pyreadstat.write_xport(frame, str(path)),
    "arff": write_arff,
    "h5ad": lambda frame, path: write_anndata(frame, path, np.asarray),
    "sparse h5ad": lambda frame, path: write_anndata(frame, path, scipy.sparse.csr_matrix),
}


@pytest.fixture
def load_as_csv(save, load):
    """A frame by way of a CSV file. In place of value labels, that holds their codes."""

    def load_as_csv(frame, kind):
        if not kind.endswith(("sav", "dta")):
            return load(save(frame))
        codes, labels = coded(frame)
        codes[list(labels)] -= kind.endswith("dta")  # pandas counts from 0
        return load(save(codes), categorical=list(labels))

    return load_as_csv


@pytest.mark.parametrize("kind", FORMATS)
def test_each_format_gives_the_dataset_of_the_csv(
    kind, patients, tmp_path, save, load, load_as_csv, refusal, assert_same
):
    path = tmp_path / "saved"
    FORMATS[kind](patients, path)
    dataset = load(path)
    assert_same(dataset, load_as_csv(patients, kind))
    assert dataset.columns == load(patients).columns or kind == "por"
    assert [finding for finding in dataset.findings if finding.severity != "info"] == []
    assert load(save(gzip.compress(path.read_bytes()))).digest == dataset.digest
    assert "--max-rows" in refusal(path, max_rows=100)
    if kind not in ("xpt", "por"):  # These do not say how many rows they have.
        assert "ave " in refusal(save(path.read_bytes()[: path.stat().st_size // 2]))


@pytest.mark.parametrize("kind", FORMATS)
def test_heart_keeps_its_digest_in_each_format(kind, shared_data, tmp_path, load, load_as_csv):
    heart = pd.read_csv(shared_data / "heart" / "heart.csv")
    FORMATS[kind](heart, tmp_path / "heart")
    assert load(tmp_path / "heart").digest == load_as_csv(heart, kind).digest


def test_labels_make_categories_only_if_every_value_has_one(noise, tmp_path, load):
    frame = noise.assign(scale=np.resize([1, 2, 3, 4, 5], 400), answer=np.resize([1, 2, 3, 9], 400))
    labels = {"scale": {1: "never", 5: "always"}, "answer": {1: "a", 2: "b", 3: "c", 9: "refused"}}
    pyreadstat.write_sav(frame, str(path := tmp_path / "t.sav"), variable_value_labels=labels)
    assert load(path, target="y").columns[-5:] == (
        "scale",
        "answer=a",
        "answer=b",
        "answer=c",
        "answer=refused",
    )
    assert load(path, target="y", missing="answer=9").columns[-1] == "answer=c"
    as_numbers = load(path, target="y", numeric="answer", not_missing=9)
    np.testing.assert_array_equal(as_numbers.x[:, -1], frame.answer)


def test_statas_own_missing_codes(noise, tmp_path, load):
    frame = noise.assign(visits=[row % 20 if row else "a" for row in range(400)])
    pyreadstat.write_dta(frame, str(tmp_path / "t.dta"), missing_user_values={"visits": ["a"]})
    np.testing.assert_array_equal(load(tmp_path / "t.dta", target="y").x[:3, -1], [np.nan, 1, 2])


def test_a_sparse_arff_file_with_dates(save, load):
    head = '@RELATION r\n@attribute a real\n@attribute "seen on" DATE "yyyy-MM-dd"\n@attribute y {no,yes}\n@data\n'
    rows = [
        f"{{0 {row}.5, 1 2020-01-{row + 10}, 2 yes}}" if row % 2 else "{1 2020-02-02}" for row in range(20)
    ]
    dataset = load(save(head + "\n".join(rows)), target="y")
    assert dataset.x[:4, 0].tolist() == [0, 1.5, 0, 3.5] and dataset.y[:2].tolist() == [0, 1]
    assert dataset.describe()["left_out"] == {"seen on": "date"}


@pytest.mark.parametrize(
    ("kind", "module", "extra"), [("sav", "pyreadstat", "readstat"), ("h5ad", "anndata", "anndata")]
)
def test_a_missing_extra_is_named(kind, module, extra, patients, tmp_path, refusal, monkeypatch):
    FORMATS[kind](patients, tmp_path / "saved")
    monkeypatch.setitem(sys.modules, module, None)
    assert f'pip install "cstg[{extra}]"' in refusal(tmp_path / "saved")


@pytest.mark.parametrize("kind", [scipy.sparse.csr_matrix, scipy.sparse.coo_array])
def test_a_sparse_matrix_is_its_dense_table(kind):
    rng = np.random.default_rng(0)
    x = rng.poisson(0.5, (200, 6)).astype(float)
    y = 2 * x[:, 1] + rng.normal(size=200)
    quick = {"resamples": 4, "threads": 1, "model": {"penalty": 0.05, "steps": 200, "hidden": []}}
    result = cstg.audit(kind(np.column_stack([x, y])), target=-1, **quick)
    dense = cstg.audit(pd.DataFrame(x).assign(y=y), target="y", **quick)
    np.testing.assert_array_equal(result.Z, dense.Z)
    np.testing.assert_array_equal(result.model.predict(kind(x)), dense.model.predict(pd.DataFrame(x)))

    selector = cstg.StabilitySelector(**quick).fit(kind(x), y)
    assert selector.get_support()[1]
    np.testing.assert_array_equal(selector.transform(kind(x)).toarray(), x[:, selector.get_support()])
    one, other = (cstg.CSTGRegressor(**quick["model"], random_state=0).fit(data, y) for data in (kind(x), x))
    np.testing.assert_array_equal(one.predict(kind(x)), other.predict(x))


def test_a_huge_sparse_matrix_is_refused_before_it_is_made_dense():
    with pytest.raises(cstg.InputError, match="--max-cells"):
        cstg.audit(scipy.sparse.coo_array((1_000_000, 100_000)), target=-1)


@pytest.mark.parametrize(
    "name", ["visit_date", "VisitDate", "Date of birth", "RANDDT", "dob", "Geburtsdatum", "date_to"]
)
def test_a_spreadsheets_serial_dates_are_dates(name, noise, load):
    days = np.random.default_rng(0).integers(12_000, 46_000, 400)
    for serial in (days, days + 0.25, np.r_[days[:390], [0] * 10]):
        assert load(noise.assign(**{name: serial}), target="y").describe()["left_out"] == {name: "date"}
    assert name in load(noise.assign(**{name: days}), target="y", keep=name).features


@pytest.mark.parametrize(
    "name", ["income", "sales_to_date", "survival_time", "steps_day", "candidate", "age_at_date"]
)
def test_amounts_of_that_size_are_no_dates(name, noise, load):
    assert name in load(noise.assign(**{name: np.arange(45_000, 45_400)[::-1]}), target="y").features
