"""How a table is read, and what its columns are for."""

from typing import Any, Literal

from cstg.config.base import Names, Settings


class TableSettings(Settings):
    data: Names = []
    target: str
    context: Names = []
    group: str | None = None
    id: str | None = None
    drop: Names = []
    task: Literal["regression", "binary", "multiclass"] | None = None
    reference_contexts: list[dict[str, Any]] = []
