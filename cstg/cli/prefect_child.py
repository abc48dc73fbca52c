"""The process of a local Prefect server: `python -m cstg.cli.prefect_child FOLDER [PORT]`.

Prefect's own ephemeral server is slower to start and to stop, cannot schedule, and outlives a killed parent.
"""

import asyncio
import os
import sys
from pathlib import Path
from typing import Any

from cstg.cli.children import LOOPBACK, Parent, as_child, serve_app
from cstg.store.atomic import create_database, locked

_DISK_ERRORS = tuple(
    f"SQLITE_{name}" for name in ("FULL", "IOERR", "READONLY", "CANTOPEN", "CORRUPT", "NOTADB")
)


def _url(database: Path) -> str:
    return "sqlite+aiosqlite:///" + database.as_posix().replace("%", "%25").replace("?", "%3F")


def _migrate(database: Path) -> None:
    from prefect.server.database import provide_database_interface
    from prefect.server.database.configurations import AioSqliteConfiguration
    from prefect.server.database.dependencies import temporary_database_config

    with temporary_database_config(AioSqliteConfiguration(_url(database))):
        asyncio.run(provide_database_interface().create_db())


def _fail_plainly(context: Any) -> None:
    """Prefect takes a disk's error for a busy database: it logs nothing, and has clients try again for a minute."""
    error = context.original_exception
    if getattr(error, "sqlite_errorname", "").startswith(_DISK_ERRORS):
        print(f"{type(error).__name__}: {error}", file=sys.stderr, flush=True)
        raise OSError(str(error))


def _serve(parent: Parent, folder: Path, port: int | None) -> None:
    listener = parent.listen(port or 0)
    address = f"http://{LOOPBACK}:{listener.getsockname()[1]}"
    database = folder / "prefect.db"
    os.environ.update(
        # Importing Prefect would create its home, which bad input must not leave behind.
        PREFECT_HOME=os.devnull,
        PREFECT_API_URL=f"{address}/api",
        PREFECT_SERVER_UI_ENABLED=str(port is not None),
        PREFECT_SERVER_UI_API_URL="/api",
        PREFECT_SERVER_UI_STATIC_DIRECTORY=str(folder / "ui"),
        PREFECT_SERVER_UI_SHOW_PROMOTIONAL_CONTENT="false",
        # Any web page could otherwise have the user's browser call this server.
        PREFECT_SERVER_API_CORS_ALLOWED_ORIGINS=address,
        PREFECT_SERVER_DATABASE_CONNECTION_URL=_url(database),
        PREFECT_SERVER_DATABASE_MIGRATE_ON_START="false",
        PREFECT_SERVER_DATABASE_TIMEOUT="60",
        PREFECT_SERVER_REGISTER_BLOCKS_ON_START="false",
        PREFECT_SERVER_MEMOIZE_BLOCK_AUTO_REGISTRATION="false",
        PREFECT_SERVER_SERVICES_SCHEDULER_LOOP_SECONDS="10",
    )
    from prefect.context import refresh_global_settings_context
    from prefect.server.api.server import create_app
    from sqlalchemy import Engine, event

    parent.wait_for_release()
    os.environ["PREFECT_HOME"] = str(folder)
    refresh_global_settings_context()
    create_database(database, _migrate)
    with locked(folder / ".upgrade.lock"):
        _migrate(database)
        app = create_app(ephemeral=port is None, final=True)
    event.listen(Engine, "handle_error", _fail_plainly)
    serve_app(parent, app, listener)


if __name__ == "__main__":
    with as_child() as parent:
        _serve(parent, Path(sys.argv[1]), int(sys.argv[2]) if len(sys.argv) > 2 else None)
