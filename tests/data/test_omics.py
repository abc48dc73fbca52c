"""Features in rows, layers, and row names."""

import numpy as np
import pandas as pd
import pytest

from cstg.config import TableSettings
from cstg.io import read_table

IDS = [f"S{k:02}" for k in range(60)]
ROLES = {"id": "sample", "target": "y"}


def measured(seed, features=30):
    values = np.random.default_rng(seed).normal(8, 1, (60, features)).round(3)
    values[3, 4] = np.nan
    return pd.DataFrame(values, pd.Index(IDS, name="sample")).add_prefix("G")


@pytest.fixture
def samples(save):
    outcomes = pd.DataFrame({"sample": IDS, "y": np.random.default_rng(9).normal(size=60).round(2)})
    return save(outcomes, "samples.csv")


def in_rows(frame, **annotations):
    """The frame with a row for each feature, and `annotations` in front."""
    turned = frame.T.rename_axis(index="gene", columns=None)
    return pd.concat([pd.DataFrame(annotations, turned.index), turned], axis=1)


def geo(frame, tissues=("normal", "tumour")):
    about = {f"!Sample_detail_{k}": ["x"] * 60 for k in range(40)} | {"!Sample_geo_accession": IDS}
    about["!Sample_characteristics_ch1"] = [f"tissue: {tissue}" for tissue in np.resize(tissues, 60)]
    lines = ['!Series_title\t"A study, of genes"', ""]
    lines += ["\t".join([name, *(f'"{cell}"' for cell in cells)]) for name, cells in about.items()]
    table = in_rows(frame).rename_axis("ID_REF").to_csv(sep="\t")
    return "\n".join([*lines, "!series_matrix_table_begin", table]) + "!series_matrix_table_end\n"


LAYOUTS = {
    "plain": lambda f: in_rows(f).to_csv(sep="\t"),
    "no corner": lambda f: in_rows(f).to_csv(sep="\t", index_label=False),
    "blank corner": lambda f: in_rows(f).to_csv(index_label=""),
    "the ID in the corner": lambda f: in_rows(f).to_csv(index_label="sample"),
    "counted rows": lambda f: in_rows(f).reset_index().to_csv(),
    "decimal commas": lambda f: in_rows(f).to_csv(sep=";", decimal=","),
    "a word for missing": lambda f: in_rows(f).to_csv(na_rep="#NUM!"),
    "counts of features": lambda f: (
        "# Program:featureCounts v2\n"
        + in_rows(f, Chr="chr1", Start=range(30), Strand="+", Length=range(900, 930)).to_csv(sep="\t")
    ),
    "annotations behind": lambda f: in_rows(f).assign(Score=range(30), Protein="a kinase").to_csv(),
    "gct": lambda f: "#1.2\n30\t60\n" + in_rows(f, Description="na").to_csv(sep="\t"),
    "geo": geo,
    "parquet": lambda f: in_rows(f).to_parquet(),
}


@pytest.mark.parametrize("layout", LAYOUTS)
def test_features_in_rows_give_the_dataset_of_their_transpose(
    layout, samples, save, load, refusal, assert_same
):
    files = [save(LAYOUTS[layout](measured(0)), "genes.tsv"), samples]
    expected = load([save(measured(0).to_csv(), "wide.csv"), samples], **ROLES)
    for transpose in (True, "genes.tsv", files[0], "gen*")[: 4 if layout == "plain" else 1]:
        dataset = load(files, **ROLES, transpose=transpose)
        assert_same(dataset, expected)
        assert dataset.features == expected.features
        assert [finding for finding in dataset.findings if finding.severity != "info"] == []
    assert "--transpose" in refusal(files, **ROLES) and "--transpose" in refusal(files, target="y")


def test_samples_that_are_numbered(save, load):
    numbers = list(range(1001, 1061))
    outcomes = save(pd.DataFrame({"sample": numbers, "y": np.arange(60) / 7}), "samples.csv")
    dataset = load([save(in_rows(measured(0).set_axis(numbers)).to_csv()), outcomes], **ROLES, transpose=True)
    np.testing.assert_array_equal(dataset.x, measured(0).astype(np.float32))


@pytest.mark.parametrize("place", [0, 12, 30])
def test_a_target_that_is_one_of_the_rows(place, save, load, refusal, assert_same):
    frame = measured(0)
    frame.insert(place, "tissue", np.resize(["normal", "tumour", "tumour"], 60))
    path = save(in_rows(frame).to_csv())
    for source in (path, in_rows(frame)):
        assert_same(load(source, target="tissue", transpose=True), load(frame, target="tissue"))
    assert "--transpose" in refusal(path, target="tissue")


def test_any_table_survives_transposing(patients, save, load, assert_same):
    assert_same(load(save(patients.T.to_csv()), transpose=True), load(patients))
    assert_same(load(save(patients.T.to_csv(header=False)), transpose=True), load(patients))


def test_a_geo_series_brings_its_own_target(save, load):
    dataset = load(save(geo(measured(0))), target="tissue", transpose=True)
    assert dataset.classes == ("normal", "tumour") and dataset.features == tuple(measured(0).columns)


def shifted_series(above="", quote='"', end="!series_matrix_table_end\n"):
    """Every third sample has no stage, so its later characteristics stand a line higher."""
    about = [
        [f"y: {k % 2}", *[f"stage: {'I' * (1 + k % 4)}"] * (k % 3 > 0), f"Grade:{k % 5}"] for k in range(60)
    ]
    about[7] = ["grade: 2", "y: 1; stage: IIII"]
    rows = [["!Sample_title", *(f'5" biopsy {k}' for k in range(60))], ["!Sample_protocol", *"ab" * 30]]
    rows += [["!Sample_characteristics_ch1", *([*own, "", ""][line] for own in about)] for line in range(3)]
    lines = [
        "\t".join([name, *(f"{quote}{cell}{quote}" for cell in cells)]).rstrip() for name, *cells in rows
    ]
    table = in_rows(measured(0)).rename_axis("ID_REF").to_csv(sep="\t")
    return above + "\n".join([*lines, "!series_matrix_table_begin", table]) + end


SERIES = {
    "plain": shifted_series(),
    "no quotes": shifted_series(quote=""),
    "no end": shifted_series(end=""),
    "text below": shifted_series(end="!series_matrix_table_end\nDownloaded\t2024\n"),
    "an open quote": shifted_series('!Series_summary\t"A 3" tumour,\nand more; of it\n\n'),
    "a long preamble": shifted_series('!Series_contributor\t"A,,B"\nwrapped\n' * 500),
    "Windows": shifted_series().replace("\n", "\r\n").encode("utf-16"),
}


@pytest.mark.parametrize("way", SERIES)
def test_characteristics_are_read_by_their_own_tags(way, save, load, assert_same):
    number = np.arange(60)
    about = pd.DataFrame({"y": number % 2, "Grade": number % 5}, IDS)
    about["stage"] = np.where(number % 3, ["I" * (1 + k % 4) for k in number], None)
    dataset = load(save(SERIES[way]), target="y", transpose=True)
    assert dataset.features == ("grade", "stage", *measured(0))
    assert_same(dataset, load(about.join(measured(0)), target="y"))


def test_a_series_without_values_describes_the_samples_of_another_file(save, load):
    described = shifted_series().partition("G0\t")[0] + "!series_matrix_table_end\n"
    files = [save(described, "series.txt"), save(in_rows(measured(0)).to_csv(), "counts.csv")]
    assert load(files, **ROLES, transpose=True).features == ("grade", "stage", *measured(0))


def test_a_series_joined_on_its_titles_brings_no_remarks_as_features(save, load, found):
    outcomes = pd.DataFrame({"sample": [f'5" biopsy {k}' for k in range(60)], "days": np.arange(60) / 7})
    dataset = load(
        [save(shifted_series(), "series.txt"), save(outcomes)], id="sample", target="days", transpose=True
    )
    assert dataset.features == tuple(measured(0)) and '"stage"' in found(dataset)["transposed"].message


@pytest.mark.parametrize(
    "beside", [["call"], ["call.{}"], ["{} A/P"], ["Detection Pval"], ["{}_call", "{}_p-value"]]
)
@pytest.mark.parametrize("samples", [38, 150])
def test_numbered_samples_with_calls_beside_them(beside, samples, save, load):
    rng = np.random.default_rng(0)
    values = rng.integers(-500, 9000, (40, samples))
    header, columns = ["Gene Accession Number"], [[f"M{k}_at" for k in range(40)]]
    for sample in range(samples):
        header += [str(sample + 1), *(name.format(sample + 1) for name in beside)]
        columns.append(values[:, sample])
        columns += [
            rng.random(40).round(4) if "val" in name else rng.choice(list("APM"), 40) for name in beside
        ]
    outcomes = pd.DataFrame({"patient": np.arange(samples) + 1, "y": np.arange(samples) % 2})
    files = [
        save(pd.DataFrame(dict(enumerate(columns))).to_csv(header=header, index=False)),
        save(outcomes, "y.csv"),
    ]
    np.testing.assert_array_equal(load(files, id="patient", target="y", transpose=True).x, values.T)


def test_genes_that_share_a_name_are_all_kept(samples, save, load, found):
    frame = measured(0).rename(columns={"G1": "G0", "G2": "G0"})
    dataset = load([save(in_rows(frame).to_csv()), samples], **ROLES, transpose=True)
    assert dataset.features[:4] == ("G0", "G0 (2)", "G0 (3)", "G3") and "duplicate_names" in found(dataset)


def test_transposing_has_limits_and_checks_its_names(samples, save, refusal):
    files = [save(in_rows(measured(0, 100)).to_csv(), "genes.csv"), samples]
    assert "--max-columns" in refusal(files, **ROLES, transpose=True, max_columns=80)
    assert 'files in DATA are "genes.csv", "samples.csv"' in refusal(files, **ROLES, transpose="other.csv")


@pytest.mark.parametrize(
    "names",
    [("rna.csv", "protein.csv"), ("rna/x.csv", "protein/x.csv"), ("rna_2024-05.csv", "protein_2024-05.csv")],
)
@pytest.mark.parametrize("proteins", [30, 8])
def test_layers_are_joined_and_named_for_their_files(names, proteins, samples, save, load):
    layers = {"rna": measured(0), "protein": measured(1, proteins)}
    files = [save(layer[::-1].to_csv(), name) for layer, name in zip(layers.values(), names, strict=True)]
    dataset = load([*files, samples], **ROLES)
    flat = pd.concat([layer.add_prefix(f"{name}:") for name, layer in layers.items()], axis=1)
    assert dataset.features == tuple(flat.columns)
    np.testing.assert_array_equal(dataset.x, flat.astype(np.float32))
    assert [file.get("layer") for file in dataset.describe()["files"]] == ["rna", "protein", None]
    for new_rows in (flat, read_table(TableSettings(data=[*files, samples], **ROLES))):
        np.testing.assert_array_equal(dataset.schema.encode(new_rows)[0], dataset.x)


def test_layers_in_parts_in_rows_or_with_the_target_in_each(samples, save, load):
    rna, protein = measured(0), measured(1)
    expected = load([save(rna.to_csv(), "rna.csv"), save(protein.to_csv(), "protein.csv"), samples], **ROLES)
    y = pd.read_csv(samples).y.to_numpy()
    parts = [
        save(rna[:25].to_csv(), "a.csv"),
        save(protein.to_csv(), "p.csv"),
        save(rna[25:].to_csv(), "b.csv"),
    ]
    mixed = [save(in_rows(rna).to_csv(), "turned.csv"), parts[1]]
    whole = [save(layer.assign(y=y).to_csv(), f"{k}.csv") for k, layer in enumerate((rna, protein))]
    assert load([*parts, samples], **ROLES).digest == expected.digest
    assert load([*mixed, samples], **ROLES, transpose=True).digest == expected.digest
    assert load(whole, **ROLES).digest == expected.digest


def test_visits_of_the_same_subjects_are_stacked(samples, save, load):
    visits = [save(measured(k).to_csv(), f"visit{k}.csv") for k in (1, 2)]
    assert load([*visits, samples], **ROLES, group="sample").x.shape == (120, 30)
    with_targets = [save(measured(k).to_csv(), f"own{k}.csv") for k in (1, 2)]
    assert load(with_targets, id="sample", target="G0").x.shape == (120, 29)


@pytest.mark.parametrize("label", ["", False])
def test_unnamed_row_names_are_the_id(label, samples, save, load, found):
    dataset = load([save(measured(0)[::-1].to_csv(sep="\t", index_label=label)), samples], **ROLES)
    np.testing.assert_array_equal(dataset.x, measured(0).astype(np.float32))
    assert "id_unnamed" in found(dataset)


@pytest.mark.parametrize("label", ["", False])
def test_row_names_beside_a_lone_target(label, samples, save, load):
    outcomes = pd.read_csv(samples, index_col="sample")
    files = [save(in_rows(measured(0)).to_csv()), save(outcomes.to_csv(sep="\t", index_label=label), "y.tsv")]
    np.testing.assert_array_equal(load(files, **ROLES, transpose=True).y, outcomes.y)


def test_row_numbers_are_no_id(save, refusal):
    outcomes = save(pd.DataFrame({"sample": range(60), "y": np.arange(60) / 7}), "samples.csv")
    assert 'Column "sample" is not in' in refusal(
        [save(measured(0).reset_index(drop=True).to_csv()), outcomes], **ROLES
    )
