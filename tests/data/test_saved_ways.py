"""One table, saved in every way that people save tables, is one dataset."""

import bz2
import csv
import gzip
import io
import lzma
import zipfile

import pandas as pd
import pyarrow as pa
import pytest
import xlwt


def text(frame, **options):
    return frame.to_csv(index=False, **options)


def lines(frame, at, *extra):
    rows = text(frame).splitlines()
    return "\n".join(rows[:at] + list(extra) + rows[at:]) + "\n"


def written(write):
    buffer = io.BytesIO()
    write(buffer)
    return buffer.getvalue()


def zipped(frame):
    def write(buffer):
        with zipfile.ZipFile(buffer, "w", zipfile.ZIP_DEFLATED) as archive:
            archive.writestr("table.csv", text(frame))
            archive.writestr("__MACOSX/._table.csv", "\0\5")

    return written(write)


def xls(frame):
    book = xlwt.Workbook()
    sheet = book.add_sheet("data")
    for row, cells in enumerate([frame.columns, *frame.astype(object).to_numpy()]):
        for column, cell in enumerate(cells):
            if not pd.isna(cell):
                sheet.write(row, column, cell)
    return written(book.save)


def titled_workbook(frame):
    def write(buffer):
        with pd.ExcelWriter(buffer, engine="openpyxl") as book:
            pd.DataFrame({"name": frame.columns, "meaning": "a column"}).to_excel(book, sheet_name="codebook")
            frame.to_excel(book, sheet_name="data", index=False, startrow=3, startcol=1)
            book.sheets["data"]["A1"] = "Study of disease"
            book.sheets["data"].cell(len(frame) + 6, 2, "Source: the clinic")

    return written(write)


def respelt(frame, spell):
    """Every number as text, from its English spelling with thousands marks."""
    numbers = frame.select_dtypes("number").map(lambda value: spell(f"{value:,}"), na_action="ignore")
    return frame.assign(**numbers)


def untidy(frame):
    spell = [str.upper, str.title, " {} ".format, str, "{}\xa0".format]
    words = {
        name: [cell if pd.isna(cell) else spell[row % 5](cell) for row, cell in enumerate(frame[name])]
        for name in frame.select_dtypes(exclude="number")
    }
    return frame.assign(**words)


def with_total(frame):
    sums = frame.select_dtypes("number").sum()
    return text(frame) + ",".join(["Total", *(str(sums.get(name, "")) for name in frame.columns[1:])]) + "\n"


GERMAN = str.maketrans(",.", ".,")
WAYS = {
    "plain": text,
    "tabs": lambda f: text(f, sep="\t"),
    "semicolons": lambda f: text(f, sep=";"),
    "pipes": lambda f: text(f, sep="|"),
    "spaces": lambda f: text(f, sep=" ", na_rep="NA"),
    "aligned": lambda f: text(f, sep="|", na_rep="NA", quoting=csv.QUOTE_NONNUMERIC).replace("|", "   "),
    "space after comma": lambda f: text(f, quoting=csv.QUOTE_NONNUMERIC).replace(",", ", "),
    "all quoted": lambda f: text(f, quoting=csv.QUOTE_ALL),
    "single quotes": lambda f: text(f, quoting=csv.QUOTE_NONNUMERIC, quotechar="'"),
    "header as a comment": lambda f: "# a long, long preamble\n" * 500 + "# " + text(f),
    "a very long note": lambda f: text(
        f.assign(note=["so it went " * (20_000 if r == 3 else r) for r in f.index])
    ),
    "separator hint": lambda f: "sep=;\r\n" + text(f, sep=";"),
    "decimal commas": lambda f: text(f, sep=";", decimal=","),
    "quoted decimal commas": lambda f: text(f, decimal=","),
    "english thousands": lambda f: text(respelt(f, str)),
    "german thousands": lambda f: text(respelt(f, lambda s: s.translate(GERMAN)), sep=";"),
    "french thousands": lambda f: text(respelt(f, lambda s: s.translate({44: "\u202f", 46: ","})), sep=";"),
    "swiss thousands": lambda f: text(respelt(f, lambda s: s.replace(",", "’")), sep=";"),
    "exponents": lambda f: text(f, float_format="%.10E"),
    "byte-order mark": lambda f: text(f).encode("utf-8-sig"),
    "utf-16": lambda f: text(f, sep="\t").encode("utf-16"),
    "utf-16 without a mark": lambda f: text(f).encode("utf-16-be"),
    "utf-32": lambda f: text(f).encode("utf-32"),
    "windows": lambda f: text(f.rename(columns={"chol": "chol µg/L"})).encode("cp1252"),
    "chinese": lambda f: text(f.rename(columns={"chol": "胆固醇"})).encode("gbk"),
    "crlf": lambda f: text(f, lineterminator="\r\n"),
    "cr": lambda f: text(f, lineterminator="\r"),
    "no last line end": lambda f: text(f).rstrip(),
    "dos end of file": lambda f: text(f) + "\x1a",
    "title": lambda f: "Heart study, 1988\n\n" + text(f),
    "padded title": lambda f: "disease,,,,,,,,\nExported,2024-01-01,,,,,,,\n,,,,,,,,\n" + text(f),
    "comments": lambda f: "# made by hand, twice\n" + lines(f, 50, "# second ward") + "# end\n",
    "units": lambda f: lines(f, 1, "years,,,mg/dL,per µL,mm,,,"),
    "blank rows": lambda f: lines(f, 9, "", "   ", ",,,,,,,,") + "\n\n",
    "repeated header": lambda f: lines(f, 120, ",".join(f.columns)),
    "total": with_total,
    "footer": lambda f: text(f) + "\nSource: the clinic\n",
    "trailing separator": lambda f: text(f, lineterminator=",\n"),
    "trailing separator in rows": lambda f: text(f, lineterminator=",\n").replace(",\n", "\n", 1),
    "index": lambda f: f.to_csv(),
    "row names": lambda f: f.to_csv(sep="\t", index_label=False),
    "shouted names": lambda f: text(f.rename(columns=lambda name: f" {name.upper()} ")),
    "untidy categories": lambda f: text(untidy(f)),
    "full stops": lambda f: text(f).replace("female", "female.", 9),
    "true and false": lambda f: text(f.astype({"sugar": bool, "disease": bool})),
    "yes and no": lambda f: text(f.assign(disease=f.disease.map({0: "No", 1: "Yes"}))),
    "repeated column": lambda f: text(pd.concat([f, f[["chol", "disease"]]], axis=1)),
    **{
        f"missing as {code}": lambda f, code=code: text(f, na_rep=code)
        for code in ("?", "NA", "#N/A", "NULL")
    },
    "gzip": lambda f: gzip.compress(text(f).encode()),
    "bzip2": lambda f: bz2.compress(text(f).encode()),
    "xz": lambda f: lzma.compress(text(f).encode()),
    "zstd": lambda f: pa.compress(text(f).encode(), "zstd", asbytes=True),
    "zip": zipped,
    "parquet": lambda f: f.to_parquet(),
    "parquet with an index": lambda f: f.set_axis(f.index[::-1].tolist()).to_parquet(index=True),
    "parquet of small types": lambda f: f.astype({"peak": "float32", "sex": "category"}).to_parquet(),
    "feather": lambda f: written(f.to_feather),
    "xlsx": lambda f: written(lambda buffer: f.to_excel(buffer, index=False, engine="openpyxl")),
    "xlsx with a title and a codebook": titled_workbook,
    "xls": xls,
}


@pytest.mark.parametrize("way", WAYS)
def test_a_saved_table_is_the_same_dataset(way, patients, load, save, assert_same):
    dataset = load(save(WAYS[way](patients)))
    assert_same(dataset, load(patients))
    assert [finding for finding in dataset.findings if finding.severity != "info"] == []


def test_the_real_heart_table_in_every_way(shared_data, load, save, assert_same):
    path = shared_data / "heart" / "heart.csv"
    heart, clean = pd.read_csv(path), load(path)
    tied_to_the_made_up_table = ("padded", "units", "true and", "parquet of")
    for way, write in WAYS.items():
        if not way.startswith(tied_to_the_made_up_table):
            assert_same(load(save(write(heart))), clean)


def test_without_a_header_columns_go_by_position_or_given_names(patients, load, save, assert_same, refusal):
    path = save(text(patients, header=False))
    assert_same(load(path, target="column_9", context=["column_1", "2"]), load(patients))
    assert_same(load(path, target="-1", context=[1, 2], header=False), load(patients))
    assert load(path, names=list(patients.columns)).features == load(patients).features
    assert "--names" in refusal(path)
    assert "9 columns" in refusal(path, names=["age", "sex", "disease"])


@pytest.mark.parametrize("names", [range(4), range(1, 5), [2019, 2020, 2021, 2022], ["id", 2020, 2021, 2022]])
def test_numbers_as_column_names(names, noise, load, save):
    frame = noise.iloc[:, :4].set_axis(list(names), axis=1)
    dataset = load(save(frame), target=frame.columns[-1])
    assert dataset.features == tuple(map(str, frame.columns[:3]))
    assert len(dataset.y) == len(frame)


def test_own_missing_codes(patients, load, save, assert_same, found):
    path = save(text(patients, na_rep="−200"))
    assert_same(load(path, missing="-200.0"), load(patients))
    assert '"chol" (-200 in 3 rows)' in found(load(path))["possible_missing_code"].message
    only_peak = load(patients.assign(peak=patients.peak.mask(patients.index < 9, 0)), missing="peak=0")
    missing = {column["name"]: column["missing"] for column in only_peak.describe()["columns"]}
    assert missing["peak"] >= 9 and missing["sugar"] == 0


def test_options_override_what_is_guessed(patients, load, save, assert_same):
    content = "a;b;c;d;e;f;g;h;i\n" + text(
        patients.rename(columns={"chol": "холестерин"}), sep=";", decimal=","
    )
    dataset = load(save(content.encode("koi8-r")), encoding="koi8-r", separator=";", decimal=",", skip_rows=1)
    assert_same(dataset, load(patients))
    assert "холестерин" in dataset.features


@pytest.mark.parametrize(
    ("encoding", "levels"),
    [
        ("gbk", ["男", "女"]),
        ("gb18030", ["典型心绞痛", "无症状"]),
        ("big5", ["典型心絞痛", "沒有症狀的病人"]),
        ("cp932", ["典型的な狭心症", "症状なし"]),
        ("cp1251", ["мужчина", "женщина"]),
        ("cp1252", ["männlich", "größer"]),
        ("cp1252", ["µg/L", "°C – €"]),
    ],
)
def test_legacy_encodings_are_recognised_and_the_guess_is_shown(encoding, levels, noise, load, save, found):
    frame = noise.assign(site=noise.site.map(dict(zip("ab", levels, strict=True))))
    dataset = load(save(text(frame).encode(encoding)), target="y", context="site")
    assert {values["site"] for values in dataset.contexts.values} == set(levels)
    assert "--encoding" in found(dataset)["encoding_guessed"].message


def test_the_digest_follows_values_and_roles(patients, load):
    def changed(name, value):
        frame = patients.copy()
        frame.loc[299, name] = value
        return load(frame).digest

    flipped = 1 - patients.disease[299]
    digests = [
        load(patients).digest,
        changed("chol", 100.001),
        changed("chol", 100.002),
        changed("age", 99),
        changed("scan", None),
        changed("disease", flipped),
        load(patients.assign(age=patients.age + 1)).digest,
        load(patients.replace({"pain": {"typical": "usual"}})).digest,
        load(patients[:-1]).digest,
        load(patients, drop="peak").digest,
        load(patients, context="age").digest,
        load(patients, task="regression").digest,
        load(patients, positive="0").digest,
    ]
    assert len(set(digests)) == len(digests)
