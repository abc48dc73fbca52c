"""The result of a query to PostgreSQL or SQLite, over a connection that cannot write."""

import re
import sqlite3
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress
from decimal import Decimal
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np
import pyarrow as pa

from cstg.config.reading import FileSettings
from cstg.errors import CstgError, InputError, TransientError
from cstg.io.combine import concatenate
from cstg.io.formats import import_extra
from cstg.io.frames import from_cells
from cstg.io.table import Table, check_size, make_table
from cstg.io.text import name_key
from cstg.messages.findings import Finding
from cstg.messages.phrases import printable

if TYPE_CHECKING:
    from sqlalchemy import URL, Connection
    from sqlalchemy.exc import DBAPIError

_BATCH_CELLS = 500_000
_NUMBERS = {int, float, Decimal, type(None)}
# SQLAlchemy would take the rest of such a password for the host, look it up, and name it in its error.
_STRAY_AT_SIGN = re.compile(r"://[^:]*:.*@.*@|\?\w+=.*@")
# A failed connection has no error code, so only its words tell a refusal from an outage.
_REFUSAL = re.compile(r"authentication|password|does not exist|pg_hba|permi|invalid|SSL was required")
_MALFORMED = (
    "The database URL must have the form postgresql://user:password@host:port/name. "
    "In a password, write @ as %40 and ? as %3F, or give it in PGPASSWORD."
)


def read_query(location: str, label: str, settings: FileSettings) -> Table:
    """Run the setting `query` on a database.

    Parameters
    ----------
    location, label
        The database's URL, and its name in messages.
    settings
        With the query, and the limits at which reading stops.

    Returns
    -------
    The rows in the order in which they came, with numbers as numbers and all else as a CSV file has it.

    Raises
    ------
    InputError
        If the database refuses the connection or the query, or there are no rows.
    TransientError
        If it does not answer, or is too busy.
    """
    assert settings.query is not None
    sqlalchemy = import_extra("sqlalchemy", "sql", label)
    kind = "sqlite" if location.startswith("sqlite") else "postgresql"
    connect = _sqlite if kind == "sqlite" else _postgresql
    try:
        with connect(_parse(location), label) as connection:
            table = _fetch(connection, settings.query, label, settings)
    except sqlalchemy.exc.DBAPIError as error:
        raise _explain(error, label) from None
    except sqlalchemy.exc.ArgumentError:
        raise InputError(_MALFORMED) from None
    if not re.search(r"\border\s+by\b", settings.query, re.IGNORECASE):
        message = "The query has no ORDER BY. If its rows come in another order, the audit is a new one."
        table.findings.append(Finding("rows_unordered", "info", message))
    return table.read_as(name=label, rows=table.rows, header=True, format=kind)


def refuse_sqlite_file(path: Path, label: str, settings: FileSettings) -> Table:
    """Say how to read a database that was given as a file."""
    raise InputError(f"{label} is an SQLite database. Give it as sqlite:///PATH, and a SELECT as --query.")


def _parse(location: str) -> "URL":
    """The parts of a URL. SQLAlchemy's own error could repeat some of the password."""
    from sqlalchemy import make_url

    if location.startswith("sqlite") or not _STRAY_AT_SIGN.search(location):
        with suppress(ValueError):
            return make_url(location)
    raise InputError(_MALFORMED)


@contextmanager
def _sqlite(url: "URL", label: str) -> Iterator["Connection"]:
    """A read-only connection, which takes one statement at a time."""
    from sqlalchemy import NullPool, create_engine

    path = Path(url.database or "")
    if url.host or not path.is_file():
        raise InputError(f"{label} does not exist. Write sqlite:///relative.db or sqlite:////absolute.db.")

    def open_file() -> sqlite3.Connection:
        database = sqlite3.connect(f"{path.absolute().as_uri()}?mode=ro", uri=True)
        database.setlimit(sqlite3.SQLITE_LIMIT_ATTACHED, 0)  # ATTACH and VACUUM INTO would create a file
        return database

    with create_engine("sqlite://", creator=open_file, poolclass=NullPool).connect() as connection:
        yield connection


@contextmanager
def _postgresql(url: "URL", label: str) -> Iterator["Connection"]:
    """A read-only transaction that is never committed, in which a query must be one cursor's SELECT."""
    import_extra("psycopg", "postgres", label)
    from psycopg.types.string import TextLoader
    from sqlalchemy import NullPool, create_engine

    # Whatever driver the URL names: others let a second statement follow the cursor's, and so a COMMIT.
    url = url.set(drivername="postgresql+psycopg")
    engine = create_engine(url, client_encoding="utf8", poolclass=NullPool)
    with engine.connect().execution_options(postgresql_readonly=True) as connection:
        driver: Any = connection.connection.driver_connection
        for name in ("date", "timestamp", "timestamptz"):  # Python has no date for 'infinity'
            driver.adapters.register_loader(name, TextLoader)
        # A large table would otherwise be read from wherever the last scan of it has got to.
        connection.exec_driver_sql("SET LOCAL synchronize_seqscans = off; SET LOCAL datestyle = ISO")
        yield connection.execution_options(stream_results=True)


def _fetch(connection: "Connection", query: str, label: str, settings: FileSettings) -> Table:
    """The query's rows, a batch at a time. It goes to the driver as it is, so % and : are text."""
    result = connection.exec_driver_sql(query, execution_options={"no_parameters": True})
    if not result.returns_rows:
        raise InputError(f"The query on {label} gives no table. It must be a single SELECT.")
    names = list(result.keys())
    labels = set(map(name_key, settings.text_columns))
    batches, rows = [], 0
    for batch in result.partitions(max(1, _BATCH_CELLS // max(1, len(names)))):
        rows += len(batch)
        check_size(label, rows, len(names), settings)
        columns = zip(names, zip(*batch, strict=True), strict=True)
        batches.append([_column(cells, name_key(name) in labels) for name, cells in columns])
    if not rows:
        raise InputError(f"The query on {label} gives no rows. Check its conditions.")
    return make_table(label, names, [concatenate(pieces) for pieces in zip(*batches, strict=True)])


def _column(cells: Sequence[Any], is_label: bool) -> Any:
    """Numbers or text. The digits of a label are text, so that a long ID is not rounded."""
    if not is_label and set(map(type, cells)) <= _NUMBERS:
        return pa.array(np.array(cells, np.float64), from_pandas=True)
    return from_cells(cells)


def _explain(error: "DBAPIError", label: str) -> CstgError:
    """Our error for the driver's, whose first line has the cause and never the password."""
    cause = printable(str(error.orig).partition("\n")[0].rstrip("."))
    if isinstance(error.orig, sqlite3.Error):
        is_outage = "locked" in cause
    else:
        is_outage = type(error).__name__ == "OperationalError" and not _REFUSAL.search(cause)
    if is_outage:
        return TransientError(f"{label} could not be read ({cause}). Check that the database is up.")
    if "connection" in cause and error.statement is None:
        return InputError(
            f"{label} refused the connection ({cause}). Check the URL, the user and the password."
        )
    return InputError(f"{label} refused the query ({cause}). It must be a single SELECT that only reads.")
