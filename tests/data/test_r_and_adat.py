"""R's files, which r/write.R wrote, and SomaScan's, which its own library writes."""

import gzip
import io
import sys
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
import somadata

from cstg.config import TableSettings
from cstg.io import read_table

R = Path(__file__).with_name("r")


@pytest.mark.parametrize(
    "name", ["study.rds", "study-v2-xz.rds", "study-ascii.rds", "study-data-table.rds", "workspace.RData"]
)
def test_an_r_data_frame_is_the_csv_that_r_writes_of_it(name, load, assert_same):
    dataset, expected = load(R / name, target="y"), load(R / "study.csv", target="y")
    assert_same(dataset, expected)
    assert dataset.features == ("dose", "visits", "smoker", "city", "arm", "grade", "stay", "scaled")
    assert "city=Zürich" in dataset.columns
    assert {"seen": "date", "drawn": "date"}.items() <= dataset.describe()["left_out"].items()


def test_an_r_matrix_joins_on_row_names(load, assert_same):
    options = {"target": "y", "id": "sample", "transpose": True}
    expected = load([R / "genes.csv", R / "study.csv"], **options)
    assert expected.features[:3] == ("TP53", "EGFR", "MYC")
    assert_same(load([R / "genes.rds", R / "study.rds"], **options), expected)
    assert len(load(R / "workspace.RData", sheet="genes", transpose=True, target="MYC").y) == 24


def test_havens_labels_and_long_whole_numbers(load):
    dataset = load(R / "haven.rds", target="outcome", positive=1, id="key")
    assert dataset.classes == ("Home", "Admitted") and dataset.columns == ("dose", "answer=No")
    np.testing.assert_array_equal(dataset.x[:4, 1], [0, 1, np.nan, np.nan])
    assert (
        read_table(TableSettings(data=R / "haven.rds", target="dose")).column("key")[0].as_py() == 2**53 + 1
    )


def test_r_files_that_are_no_table(save, refusal):
    assert "holds no data frame or matrix" in refusal(R / "function.rds", target="y")
    assert "make.unique" in refusal(R / "same-names.rds", target="y")
    assert '"genes", "study". Give --sheet' in refusal(R / "workspace.RData", target="other")
    assert "Give --sheet one of" in refusal(R / "workspace.RData", target="y", sheet="twice")
    assert "truncated" in refusal(save(gzip.decompress((R / "study.rds").read_bytes())[:900]), target="y")
    assert "--max-rows" in refusal(R / "study.rds", target="y", max_rows=20)


SEQ_IDS = [f"{10000 + k}-{k + 1}" for k in range(8)]
RFU = np.random.default_rng(0).lognormal(7, 0.5, (36, 8)).round(1)


@pytest.fixture(scope="module")
def adat():
    """30 samples and six controls, whose IDs repeat."""
    samples = {
        "PlateId": ["Set A"] * 36,
        "Subarray": [str(1 + k % 8) for k in range(36)],
        "SampleId": [*(f"S{k}" for k in range(30)), *["170261"] * 3, *["170255"] * 2, "0"],
        "SampleType": [*["Sample"] * 30, *["Calibrator"] * 3, *["QC"] * 2, "Buffer"],
        "NormScale_0_5": [f"{1 + k / 97:.4f}" for k in range(36)],
        "Sex": [*"FM" * 15, *[""] * 6],
    }
    analytes = {"SeqId": SEQ_IDS, "SeqIdVersion": ["3"] * 8, "Target": ["IL-6", "IL-6", *"ABCDEF"]}
    table = somadata.Adat.from_features(
        RFU.tolist(), samples, analytes, {"!Version": "1.2", "!Title": "A, study"}
    )
    table.to_adat(text := io.StringIO(newline=""))
    return text.getvalue()


SAVED = {
    "as written": str,
    "Unix lines": lambda text: text.replace("\r\n", "\n") + "\n\n",
    "old Mac lines": lambda text: text.replace("\r\n", "\r"),
    "padded by a spreadsheet": lambda text: "\n".join(
        line + "\t" * (14 - line.count("\t")) for line in text.splitlines()
    ),
    "no checksum": lambda text: "\ufeff" + text.partition("\n")[2],
    "packed": lambda text: gzip.compress(text.encode()),
    "version 3 names": lambda text: text.replace(
        "\t".join(SEQ_IDS), "\t".join(f"{one}_3" for one in SEQ_IDS)
    ),
}


@pytest.mark.parametrize("way", SAVED)
def test_an_adat_file_gives_its_samples_and_analytes(way, adat, save, load, found):
    dataset = load(save(SAVED[way](adat), "t.adat"), target="Sex")
    assert dataset.features == tuple(SEQ_IDS) and "6 rows" in found(dataset)["controls_left_out"].message
    np.testing.assert_array_equal(dataset.x, RFU[:30].astype(np.float32))


def test_an_adat_file_joins_and_is_checked(adat, save, load, refusal):
    path, outcomes = (
        save(adat, "t.adat"),
        pd.DataFrame({"SampleId": [f"S{k}" for k in range(30)], "y": RFU[:30, 0] % 7}),
    )
    dataset = load([path, save(outcomes)], target="y", id="SampleId", keep="Subarray")
    assert dataset.features == ("Subarray", "Sex", *SEQ_IDS) and len(dataset.y) == 30
    for end in (60, len(adat) // 10, len(adat) - 20):
        assert "again" in refusal(save(adat[:end]), target="Sex")
    assert "no number" in refusal(save(adat.replace(str(RFU[3, 3]), "high")), target="Sex")


def test_somalogics_own_example(load):
    dataset = load(Path(somadata.__file__).parent / "data" / "example_data.adat", target="Sex")
    assert len(dataset.y) == 170 and dataset.features[:3] == ("PlateId", "Age", "10000-28")
    assert len(dataset.features) == 2 + 5284


def test_a_missing_extra_is_named(adat, save, refusal, monkeypatch):
    for module, extra, path in (("rdata", "r", R / "study.rds"), ("somadata", "adat", save(adat))):
        monkeypatch.setitem(sys.modules, module, None)
        assert f'pip install "cstg[{extra}]"' in refusal(path)
