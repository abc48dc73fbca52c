"""Code a cohort's target as the audit coded its own."""

import numpy as np

from cstg.config import TableSettings
from cstg.data.cells import Cells, Levels
from cstg.data.roles import Roles
from cstg.data.spelling import level_key
from cstg.data.study import read_outcome
from cstg.data.target import meaning, read_rule, read_target
from cstg.errors import InputError
from cstg.io.numerals import readings
from cstg.io.text import number_text
from cstg.messages.findings import Finding
from cstg.messages.phrases import count, listing, quote
from cstg.signature.panel import FrozenPanel

_UNKNOWN = -1


def read_known_target(
    roles: Roles, panel: FrozenPanel, settings: TableSettings, findings: list[Finding]
) -> tuple[np.ndarray, np.ndarray]:
    """Read the target of a cohort.

    Parameters
    ----------
    roles
        The cohort's table, and which column is its target.
    panel
        Its classes, and the audit's setting `positive`, say how the target is coded.
    settings
        The cohort's own `positive` wins over that.
    findings
        Remarks are added here.

    Returns
    -------
    y as a Dataset has it but without strata, and the n rows of the table that it is for.
    """
    name, columns = roles.table.names[roles.target], {}
    for index in roles.required["target"]:
        has_ticks = index == roles.event or bool(panel.schema.classes)
        columns[index] = roles.read_ticks(index, roles.read(index)) if has_ticks else roles.read(index)
    used = np.flatnonzero(~np.any([column.absent for column in columns.values()], axis=0))
    if blank := roles.table.rows - len(used):
        names = " or ".join(quote(roles.table.names[index]) for index in columns)
        message = f"{names} is missing in {count(blank, 'row')}, which cannot be scored."
        findings.append(Finding("cohort_target_missing", "info", message))
    if not len(used):
        return np.zeros(0), used
    columns = {index: column.take(used) for index, column in columns.items()}
    cells = columns[roles.target]
    if panel.schema.task in ("count", "survival"):
        if roles.event is not None and not settings.positive:
            settings = settings.model_copy(update={"positive": _event_values(columns[roles.event], panel)})
        target = read_outcome(roles, columns, settings, trusted=True)[0]
        findings += target.findings
        return target.y, used
    if panel.schema.classes:
        codes = _class_codes(name, cells, panel, settings, findings)
        return codes[codes != _UNKNOWN], used[codes != _UNKNOWN]
    if isinstance(cells, Levels):
        raise InputError(
            f"The audit's target is a number, but {quote(name)} holds {listing(cells.names, 4)}. "
            "Choose another --target, or give those words as --missing."
        )
    return cells.values, used


def _event_values(cells: Cells, panel: FrozenPanel) -> list[str]:
    """What the audit was told means the event, as far as these `cells` have it. Else the usual codings apply."""
    positive, present = list(panel.record.positive), set(map(_key, cells.as_levels().names))
    return positive if read_rule(positive) else [value for value in positive if _key(value) in present]


def _class_codes(
    name: str, cells: Cells, panel: FrozenPanel, settings: TableSettings, findings: list[Finding]
) -> np.ndarray:
    """(n,) each row's class in the panel, or _UNKNOWN."""
    if settings.positive:
        return read_target(name, cells, settings, trusted=True).y
    classes, positive = panel.schema.classes, panel.record.positive
    if rule := read_rule(positive):
        if isinstance(cells, Levels):
            raise InputError(
                f"The audit's positive class is {quote(classes[1])}, but {quote(name)} holds "
                f"{listing(cells.names, 4)}. Say which of them are positive with --positive."
            )
        return rule(cells.values).astype(np.int64)
    levels, known = cells.as_levels(), _known_levels(panel)
    codes = np.array([known.get(_key(level), _UNKNOWN) for level in levels.names])
    if len(set(classes)) > len(set(map(_key, classes))):  # Letter case tells these classes apart.
        codes = np.array([classes.index(level) if level in classes else _UNKNOWN for level in levels.names])
    if (codes == _UNKNOWN).any():
        codes = _other_spellings(name, levels, codes, panel, findings)
    return codes[levels.codes]


def _key(level: str) -> str:
    """A level without its letter case or its way of writing a number."""
    number = readings(level).value(None)
    return level_key(level) if number is None else number_text(number)


def _known_levels(panel: FrozenPanel) -> dict[str, int]:
    """The class of each value that the audit's target had, as far as the panel names them."""
    classes, positive = panel.schema.classes, panel.record.positive
    if not positive:
        return {_key(level): code for code, level in enumerate(classes)}
    negative = [classes[0], *classes[0].removesuffix(" and others").split(" or ")]
    return dict.fromkeys(map(_key, negative), 0) | dict.fromkeys(map(_key, positive), 1)


def _other_spellings(
    name: str, levels: Levels, codes: np.ndarray, panel: FrozenPanel, findings: list[Finding]
) -> np.ndarray:
    """`codes` for `levels`, with those that the audit did not have read by their meaning, or else left out."""
    classes, known = panel.schema.classes, _known_levels(panel)
    unknown = [level for level, code in zip(levels.names, codes, strict=True) if code == _UNKNOWN]
    by_meaning = {meaning(key): code for key, code in known.items()}
    meanings = [meaning(_key(level)) for level in levels.names]
    if len(known) == 2 and set(by_meaning) == {-1, 1} and all(meanings):
        codes = np.array([by_meaning[each] for each in meanings])
        pairs = [
            f"{quote(level)} as {quote(classes[code])}"
            for level, code in zip(levels.names, codes, strict=True)
        ]
        findings.append(
            Finding("cohort_classes_respelt", "info", f"{quote(name)} is read: {', '.join(pairs)}.")
        )
        return codes
    rows = int(levels.counts[codes == _UNKNOWN].sum())
    if classes[0].endswith(" and others") and 1 in codes:
        return codes.clip(0)
    # Codes such as 1, 2, 3 against 0, 1, 2 overlap by accident, and then a class of the audit is absent.
    lacks_a_class = len(set(codes) - {_UNKNOWN}) < len(classes)
    if lacks_a_class and (levels.numbered or len(classes) == 2 or 2 * rows > len(levels.codes)):
        fix = "Say which are positive with --positive" if len(classes) == 2 else "Spell them alike"
        raise InputError(
            f"The audit's classes are {listing(classes, 10)}, "
            f"but {quote(name)} holds {listing(levels.names, 10)}. {fix}."
        )
    message = (
        f"{quote(name)} has classes that the audit never saw: {listing(unknown)}. "
        f"The panel cannot predict them, so {count(rows, 'row')} had to be left out."
    )
    findings.append(Finding("cohort_unseen_classes", "warning", message))
    return codes
