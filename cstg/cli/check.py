"""`cstg check`."""

from argparse import Namespace

from cstg.cli import console, flags
from cstg.cli.audit import configure_table
from cstg.data import load_dataset
from cstg.data.records import Column, File, TableSummary
from cstg.data.stops import is_stop, with_way_out
from cstg.messages.exit_codes import PASSED
from cstg.pipeline.loading import Inputs, check_trainable
from cstg.report import text

_MOST_FEATURES = 60


def check(options: Namespace) -> int:
    with console.working():
        config = configure_table(options.config, flags.settings(options))
        dataset = load_dataset(config, stop=False)
        check_trainable(dataset, config)
    data, findings = Inputs(config, dataset).table, dataset.findings
    stops = [finding for finding in findings if is_stop(finding)]
    if options.json:
        described = [finding.as_dict() for finding in findings]
        console.show_json(
            {"data": data.as_dict(), "findings": described, "stops": [one.code for one in stops]}
        )
        return PASSED
    console.show_pairs([*(("File", _file(file)) for file in data.files[:5]), *_overview(data)])
    _show_columns(data.columns)
    if data.context:
        rows = [(each.label, f"{each.rows:,}", f"{each.weight:.0%}") for each in data.reference_contexts]
        console.show_table(["Reference context", "Rows", "Weight"], rows)
    for severity, title, style in (
        ("error", "Problems that rule out a pass", "bold red"),
        ("warning", "Warnings", "bold yellow"),
        ("info", "Notes", "bold"),
    ):
        own = [each for each in findings if each.severity == severity and each not in stops]
        console.show_list(title, [f"{each.message} [{each.code}]" for each in own], style, 50)
    console.show_list("An audit would stop here", list(map(with_way_out, stops)), "bold red", 50)
    return PASSED


def _file(file: File) -> str:
    details = file.as_dict()
    how = [
        f"{key} {value!r}"
        for key, value in details.items()
        if key not in ("name", "rows", "header", "format")
    ]
    return ", ".join([file.name, *how, *([] if details.get("header", True) else ["no header"])])


def _overview(data: TableSummary) -> list[tuple[str, str]]:
    classes = [f"{name} ({rows:,})" for name, rows in zip(data.classes, data.class_rows, strict=True)]
    positive = f"; positive: {data.positive}" if data.positive else ""
    return [
        (
            "Rows",
            f"{data.rows:,} of {data.rows_read:,}" + (f", in {data.groups:,} groups" if data.groups else ""),
        ),
        ("Features", f"{len(data.features):,}"),
        ("Target", f"{data.target}, {data.task}"),
        *text.design_pairs(data),
        *([("Classes", text.some(classes, 12) + positive)] if classes else []),
        ("Digest", data.digest[:16]),
    ]


def _show_columns(columns: list[Column]) -> None:
    """Every column with a special role, and as many of the rest as a person would read."""
    rows, plain = [], 0
    for column in columns:
        plain += (ordinary := column.role in ("feature", "left out"))
        if not ordinary or plain <= _MOST_FEATURES:
            role = column.role + (f" ({column.reason})" if column.reason else "")
            levels = text.some(column.levels or [], 4)
            rows.append([column.name, role, column.type or "", f"{column.missing or ''}", levels])
    console.show_table(["Column", "Role", "Type", "Missing", "Levels"], rows)
    if plain > _MOST_FEATURES:
        console.show(f"and {plain - _MOST_FEATURES:,} more, which --json lists")
