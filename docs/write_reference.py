"""Rewrite the tables at the end of findings.md and settings.md from cstg/config."""

import json
from collections.abc import Iterator
from pathlib import Path

from cstg.config import AuditConfig, ModelSettings, RunSettings, TableSettings
from cstg.config.codes import CODES
from cstg.config.reading import FileSettings

SETTINGS = {
    "Files": FileSettings,
    "Columns": TableSettings,
    "Where and how it runs": RunSettings,
    "The audit": AuditConfig,
    "The model": ModelSettings,
}


def findings() -> Iterator[str]:
    for title, codes in CODES.items():
        yield f"\n### {title}\n\n| Code | Level | Meaning |\n|---|---|---|\n"
        yield from (f"| `{code}` | {levels} | {meaning} |\n" for code, (levels, meaning) in codes.items())


def settings() -> Iterator[str]:
    listed = {"model"}
    for title, group in SETTINGS.items():
        yield f"\n### {title}\n\n| Setting | Default | Meaning |\n|---|---|---|\n"
        for name, field in group.model_fields.items():
            if name not in listed:
                listed.add(name)
                has_default = not field.is_required() and field.default not in (None, [])
                default = f"`{json.dumps(field.default)}`" if has_default else ""
                yield f"| `{name}` | {default} | {field.description} |\n"


def pages() -> dict[Path, str]:
    """Each page as it should be. What stands above its last heading of the second level is written by hand."""
    texts = {}
    for name, heading, tables in [
        ("findings.md", "## All codes\n", findings),
        ("settings.md", "## All settings\n", settings),
    ]:
        page = Path(__file__).with_name(name)
        texts[page] = page.read_text("utf-8").partition(heading)[0] + heading + "".join(tables())
    return texts


if __name__ == "__main__":
    for page, text in pages().items():
        page.write_text(text, "utf-8")
