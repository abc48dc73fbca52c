"""Tables that come from a query, on SQLite and on a real PostgreSQL server."""

import sqlite3
import sys
from contextlib import closing
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
import sqlalchemy as sa
from hypothesis import given
from hypothesis import strategies as st

import cstg
from cstg.config import TableSettings
from cstg.config.file import configure
from cstg.config.reading import FileSettings
from cstg.data import load_dataset
from cstg.errors import InputError, TransientError
from cstg.io import read_table
from cstg.messages.secrets import link, redact, source_identity
from cstg.pipeline.direct import run_audit
from cstg.pipeline.series import NothingNew, Series

ALL = "SELECT * FROM visits"


@dataclass
class Database:
    url: str
    engine: sa.Engine

    def put(self, frame, **types):
        frame.to_sql("visits", self.engine, index=False, if_exists="replace", dtype=types)

    def read(self, query, **settings):
        return read_table(FileSettings.parse({"data": self.url, "query": query, **settings}))


@pytest.fixture(params=["sqlite", "postgres"])
def database(request, here):
    if request.param == "postgres":
        server = request.getfixturevalue("postgres")
        return Database(server.url, server.engine)
    url = f"sqlite:///{here}/clinic.db"
    return Database(url, sa.create_engine(url, poolclass=sa.NullPool))


def refusal(data, query=ALL, kind=InputError):
    with pytest.raises(kind) as caught:
        read_table(FileSettings.parse({"data": data, "query": query}))
    assert type(caught.value) is kind
    return str(caught.value)


def test_a_query_has_the_digest_of_the_csv(database, kit, monkeypatch):
    rng, frame = np.random.default_rng(3), kit.table()
    late = frame.index >= 120
    frame = frame.assign(
        patient=2**60 + frame.index // 2,
        price=np.where(late, rng.integers(100, 999, 300), 1.234),
        smoker=pd.Series(rng.random(300) < 0.4, dtype="boolean").where(frame.index % 17 > 0),
        children=pd.Series(rng.integers(0, 5, 300), dtype="Int64").where(late),
        dose=rng.choice(["007", "12", "1.5", "NA", None], 300),
        ward=pd.Series(rng.choice(["east", "west", "Süd", ""], 300)).where(late),
        born=rng.choice(pd.date_range("1950-01-01", periods=4).date, 300),
        seen=pd.date_range("2024-01-01 09:30", periods=300, freq="7h", tz="UTC"),
        unused=None,
    )
    database.put(frame, a=sa.REAL, price=sa.Numeric(8, 3), born=sa.Date)
    frame.assign(b2=frame["c"] * 2, c2=frame["c"]).to_csv("visits.csv", index=False)
    Path("visits.csv").write_text(Path("visits.csv").read_text().replace("b2,c2", "b,c", 1))
    monkeypatch.setattr("cstg.io.database._BATCH_CELLS", 1000)  # so that some batches hold only NULLs
    query = "SELECT *, c * 2 AS b, c FROM visits"
    for roles in ({"group": "patient", "keep": "born"}, {"time": "seen", "drop": "patient"}):
        roles |= {"target": "y", "context": "site"}
        read = load_dataset(TableSettings.parse({"data": database.url, "query": query, **roles}))
        saved = load_dataset(TableSettings.parse({"data": "visits.csv", **roles}))
        assert read.digest == saved.digest and read.features == saved.features
        assert {"price", "smoker", "children", "dose", "ward", "b (2)"} <= set(read.features)


@pytest.mark.parametrize(
    "query",
    [
        "DELETE FROM visits",
        "DELETE FROM visits RETURNING *",
        "DROP TABLE visits",
        "SELECT * INTO copied FROM visits",
        "WITH gone AS (DELETE FROM visits RETURNING *) SELECT * FROM gone",
        "SELECT * FROM visits; DELETE FROM visits",
        "SELECT * FROM visits; COMMIT; BEGIN READ WRITE; DELETE FROM visits; COMMIT",
        "COMMIT; DELETE FROM visits",
        "VACUUM INTO 'copy.db'",
        "ATTACH 'other.db' AS other",
        "PRAGMA journal_mode = WAL",
        "PRAGMA user_version = 7",
    ],
)
def test_a_query_that_writes_changes_nothing(database, kit, query):
    database.put(kit.table(rows=5))
    before = kit.files(".")
    assert "single SELECT" in refusal(database.url, query)
    assert kit.files(".") == before and database.read(ALL).rows == 5
    assert sa.inspect(database.engine).get_table_names() == ["visits"]


def test_a_function_cannot_write_either(postgres):
    with postgres.engine.begin() as connection:
        connection.exec_driver_sql("CREATE SEQUENCE tickets")
    assert "read-only" in refusal(postgres.url, "SELECT nextval('tickets')")
    unlock = "SELECT set_config('transaction_read_only', 'off', false), nextval('tickets')"
    assert "read-write" in refusal(postgres.url.replace("://", "+psycopg2://"), unlock)
    assert Database(postgres.url, None).read("SELECT last_value FROM tickets").columns[0][0].as_py() == 1


def test_the_query_is_text_and_errors_name_their_cause(database, kit):
    database.put(kit.table())
    marks = "100% %s %(a)s :name $1 ? ;"
    table = database.read(f"SELECT '{marks}' AS marks FROM visits WHERE site LIKE 'nor%' ORDER BY a; -- end")
    assert table.columns[0].to_pylist() == [marks] * (kit.table()["site"] == "north").sum()
    assert not table.findings and [one.code for one in database.read(ALL).findings] == ["rows_unordered"]

    assert "vists" in refusal(database.url, "SELECT * FROM vists")
    assert "syntax error" in refusal(database.url, "SELEC 1")
    assert "no rows" in refusal(database.url, f"{ALL} WHERE 1 = 0")
    assert 'needs the setting "query"' in refusal(database.url, " ")
    assert '"query" needs a database' in refusal("table.csv")
    endless = "WITH RECURSIVE t(n) AS (SELECT 1 UNION ALL SELECT n + 1 FROM t) SELECT n, n, n, n, n FROM t"
    with pytest.raises(InputError, match="limit of 50 rows"):
        database.read(endless, max_rows=50)


def test_sqlite_paths(here, kit):
    folder = here / "50% of? these"
    folder.mkdir()
    (folder / "audit.toml").write_text(f'data = "sqlite:///clinic.db"\nquery = "{ALL}"\ntarget = "y"')
    config = configure(folder / "audit.toml", {})
    assert "does not exist" in refusal(config.data) and not (folder / "clinic.db").exists()
    with closing(sqlite3.connect(folder / "clinic.db")) as connection:
        kit.table().to_sql("visits", connection)
    assert read_table(config).rows == 300
    assert "sqlite:///PATH" in refusal(folder / "clinic.db", None)
    assert "not a database" in refusal("sqlite:///table.csv")


def test_databases_and_files_are_stacked_and_joined(here, kit):
    frame = kit.table().rename_axis("id").reset_index()
    for name, part in {"early": frame[:100], "late": frame[100:]}.items():
        with closing(sqlite3.connect(f"{name}.db")) as connection:
            part.drop(columns="y").to_sql("visits", connection, index=False)
    frame[["id", "y"]].to_csv("outcomes.csv", index=False)
    sources = {"data": ["sqlite:///early.db", "sqlite:///late.db", "outcomes.csv"], "query": ALL, "id": "id"}
    whole = load_dataset(TableSettings.parse({"data": "table.csv", "target": "y"}))
    assert load_dataset(TableSettings.parse(sources | {"target": "y"})).digest == whole.digest


def test_a_query_that_was_masked_is_not_run_as_another():
    stored = redact({"data": "sqlite:///clinic.db", "query": f"{ALL} WHERE page = 'https://host/?a=1'"})
    with pytest.raises(InputError, match="whole query"):
        configure(None, stored | {"target": "y"})


def test_connecting_to_postgres(postgres, dead_address, monkeypatch):
    query = "SELECT 'infinity'::date AS until"
    with postgres.engine.connect().execution_options(isolation_level="AUTOCOMMIT") as connection:
        connection.exec_driver_sql("CREATE DATABASE legacy ENCODING 'SQL_ASCII' TEMPLATE template0")
    with_parameter = f"postgres://{postgres.address}/legacy?user=owner&password={postgres.password}"
    assert Database(with_parameter, None).read(query).columns[0].to_pylist() == ["infinity"]
    messages = {
        "password authentication failed": refusal(postgres.url.replace("Zq7", "Zq8")),
        '"clinic" does not exist': refusal(postgres.url.removesuffix("postgres") + "clinic"),
        "must have the form": refusal("postgresql:///postgres?host=127.0.0.1&port=five"),
        "%40": refusal(postgres.url.replace("-Zq7", "@Zq7")),
        "Check that the database is up": refusal(
            postgres.url.replace(postgres.address, dead_address), kind=TransientError
        ),
    }
    for cause, message in messages.items():
        assert cause in message and "Zq" not in message and "tangerine" not in message

    bare = f"postgresql://owner@{postgres.address}/postgres"
    assert "refused the connection" in refusal(bare)
    monkeypatch.setenv("PGPASSWORD", postgres.password)
    assert Database(bare, None).read(query).rows == 1
    monkeypatch.setitem(sys.modules, "psycopg", None)
    assert "cstg[postgres]" in refusal(bare)


@given(st.text("a19 @/:%#?=&'\"", max_size=8), st.sampled_from(["", "Zq", "4/"]), st.booleans())
def test_no_database_password_survives(middle, start, as_parameter):
    password = f"{start}{middle}Zq"
    url = f"postgresql://me:{password}@host:5432/clinic"
    if as_parameter:
        url = f"postgresql://host:5432/clinic?sslmode=require&password={password}"
    assert "Zq" not in redact([url])[0] + link(url)
    assert as_parameter or "Zq" not in source_identity(url)


def test_a_url_without_a_password_can_be_stored_and_shared():
    url = "postgresql://reader@host:5432/clinic?sslmode=require"
    assert redact([url]) == [url] and link(url) == "postgresql://host:5432/clinic"


def test_commands_and_a_series_read_a_database(database, kit, command, reference):
    database.put(kit.table())
    source = [database.url, "--query", ALL]
    checked = command("check", *source, "--target", "y", "--context", "site", "--json")
    assert checked.json["data"]["digest"] == reference.summary["data"]["digest"]

    series = Series(Path("series").absolute())
    config = configure(None, {"data": database.url, "query": ALL, **kit.settings})
    first = run_audit(series.next_inputs(config))
    assert first.summary.run.key == reference.summary["run"]["key"]
    with pytest.raises(NothingNew, match="unchanged"):
        series.next_inputs(config)
    database.put(kit.table(seed=1))
    assert series.next_inputs(config).dataset.digest != first.summary.data.digest

    validated = command("validate", first.folder, *source, "--direct", "--json")
    assert validated.code == 0 and validated.json["rows"] == 300
    assert cstg.load(first.folder).config.query == ALL
    shown = (checked.out + checked.err + validated.out + validated.err).encode()
    assert not any(b"Zq7" in content for content in [shown, *kit.files(".").values()])
