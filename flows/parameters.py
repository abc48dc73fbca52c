"""The two parameters of a flow: a settings file, and settings that override it."""

import json
from pathlib import Path
from typing import Any

from pydantic import SecretStr

from cstg.config import AuditConfig
from cstg.config.file import configure
from cstg.messages.secrets import redact
from cstg.store.home import home

# Prefect takes 512 KiB for all parameters together, and a list of columns can be longer.
_LONGEST_SHOWN = 16_000


def read_parameters(config: str | None, settings: dict[str, Any] | None) -> tuple[AuditConfig, Path]:
    """The settings of a flow run, and its home.

    A worker runs a flow in a temporary folder, so paths start at the settings file, or else at ~.
    """
    base = (Path(config).expanduser().parent if config else Path.home()).absolute()
    return configure(config, with_secrets_shown(settings), base), home(base)


def with_secrets_shown(settings: dict[str, Any] | None) -> dict[str, Any]:
    """The settings that `with_secrets_hidden` was given."""
    given = {}
    for name, value in (settings or {}).items():
        given[name] = json.loads(value.get_secret_value()) if isinstance(value, SecretStr) else value
    return given


def with_secrets_hidden(settings: dict[str, Any]) -> dict[str, Any]:
    """Settings for a flow run in this process. Prefect stores a mask for one with credentials, or a long one."""
    hidden = dict(settings)
    for name, value in settings.items():
        text = json.dumps(value, default=str)
        if len(text) > _LONGEST_SHOWN or redact([value]) != [value]:  # in a list, a URL is taken as a whole
            # Prefect masks a SecretStr, but would store the inside of any other Secret.
            hidden[name] = SecretStr(text)
    return hidden
