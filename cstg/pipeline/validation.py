"""The steps of a validation: read the cohort, evaluate the panel on it, and store what came of it."""

import os
from dataclasses import replace
from pathlib import Path

from cstg.store.atomic import write_json, write_text
from cstg.store.identity import slug
from cstg.store.pages import page_path
from cstg.validation.cohort import cohort_settings, read_cohort
from cstg.validation.records import Validation
from cstg.validation.steps import evaluate

__all__ = ["cohort_settings", "evaluate", "read_cohort", "store"]


def store(validation: Validation, out: str | os.PathLike[str] | None, home: Path) -> Validation:
    """Write the page to `out`, a folder or an .html file, or else under `home`, and the summary beside it."""
    from cstg.report.validation import render_validation  # its libraries are slow to load

    summary = validation.summary
    name = f"{slug(summary.audit.name)}-{summary.audit.id[:4]}-{summary.digest[:8]}"
    page = page_path(out, home / "validations" / name / "validation.html")
    write_text(page, render_validation(validation))
    write_json(
        page.with_name("validation.json" if page.stem == "validation" else f"{page.stem}.validation.json"),
        summary.as_dict(),
    )
    return replace(validation, page=page)
