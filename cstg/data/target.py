"""The target: its task, its classes and which of them is positive."""

import operator
import re
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace

import numpy as np

from cstg.config import TableSettings
from cstg.data.cells import Cells, Levels, Numbers
from cstg.data.order import evident_order, in_order
from cstg.data.schema import Encoder, Task
from cstg.data.spelling import FALSE_WORDS, TRUE_WORDS, level_key
from cstg.errors import InputError
from cstg.io.numerals import readings, value_key
from cstg.io.text import number_text, vocabulary
from cstg.messages.findings import Finding
from cstg.messages.phrases import count, listing, quote

_MOST_NUMBERED_CLASSES = 10
_MOST_CLASSES = 1000
_POSITIVE = TRUE_WORDS | vocabulary(
    "positive pos + present case disease diseased sick ill tumor tumour cancer"
)
_POSITIVE |= vocabulary(
    "malignant dead died death deceased event relapse relapsed recurred recurrence progressed"
)
_NEGATIVE = FALSE_WORDS | vocabulary(
    "negative neg - absent control healthy normal benign none alive living censored"
)
_NEGATED = re.compile(r"(?:no|not|non|never|without)[ _-]+(.+)|(.+?)[ _-]?free")
_NEGATION = re.compile(r"no|not|non|never|without|un|in|im|dis|a|free")
_TEST_RESULT = re.compile(r".+[ _-](pos|positive|neg|negative|present|absent)|.+([+-])")
CODED = re.compile(r"(\d+) ?[:=.)_-] ?(\D.*)")
_RULE = re.compile(r"\s*(>=|<=|>|<)(.+)")
_COMPARE = {">": operator.gt, ">=": operator.ge, "<": operator.lt, "<=": operator.le}


@dataclass(frozen=True)
class Target:
    """`y` (n,) holds amounts, or codes into `classes`. `competing` is as in a Dataset."""

    y: np.ndarray
    task: Task
    classes: tuple[str, ...] = ()
    findings: tuple[Finding, ...] = ()
    competing: np.ndarray | None = None


def read_target(name: str, cells: Cells, settings: TableSettings, *, trusted: bool = False) -> Target:
    """Decide the task, and code the target for it.

    Parameters
    ----------
    name, cells
        The target column, with no missing value.
    settings
        `task` and `positive` override what the values suggest.
    trusted
        Accept a constant amount, and classes with few rows.

    Returns
    -------
    The coded target.
    """
    rule = _RULE.fullmatch(settings.positive[0]) if len(settings.positive) == 1 else None
    if isinstance(cells, Levels) and cells.numbered and rule and not _is_label(cells, rule[0]):
        cells = Numbers(cells.map({key: float(key) for key in cells.keys}))
    if isinstance(cells, Numbers):
        if not trusted and cells.values.min() == cells.values.max():
            raise _constant(name, number_text(cells.values[0]))
        if rule:
            return _split_by_rule(name, cells, rule[1], rule[2])
        wants_classes = settings.task is not None or bool(settings.positive)
        if settings.task == "regression" or not (wants_classes or _looks_like_classes(cells)):
            return Target(cells.values + 0.0, "regression")
    levels = cells.as_levels()
    if len(levels.names) < 2:
        raise _constant(name, levels.names[0])
    if settings.task == "ordinal":
        codes, ordered = in_order(name, levels, settings.order)
        return Target(codes, "ordinal", ordered)
    if settings.positive:
        return _split_by_names(name, levels, settings.positive)
    if len(levels.names) == 2 and settings.task != "multiclass":
        return _two_classes(name, levels)
    if settings.task == "binary":
        raise InputError(
            f"The target {quote(name)} has {len(levels.names):,} values ({listing(levels.names)}), so "
            "it is not binary. Say which are positive with --positive, or leave out --task."
        )
    classes, rows = len(levels.names), len(levels.codes)
    if classes > min(_MOST_CLASSES, settings.max_levels) or (not trusted and classes > rows / 2):
        raise InputError(
            f"The target {quote(name)} has {classes:,} different values in {count(rows, 'row')} "
            f"({listing(levels.names, 3)}): too many for classes. Choose another --target, merge its "
            "classes, or give --task regression if it holds numbers."
            + " If the file has its features in rows, give --transpose."
            * (classes == rows)
        )
    findings = []
    if isinstance(cells, Numbers) and settings.task is None:
        message = (
            f"The target {quote(name)} has only the whole numbers {', '.join(levels.names)}, which are read as "
            "unordered classes. Give --task ordinal if they are grades or points on a scale, --task regression if "
            'they are amounts, or a rule such as --positive ">0" for two classes.'
        )
        findings.append(Finding("task_guessed", "info", message))
    elif settings.task is None and (order := evident_order(levels)):
        message = (
            f"The target {quote(name)} is read as unordered classes, but they seem to have an order: "
            f"{listing(order, 10)}. Give --task ordinal for one odds ratio across them, or --task multiclass to keep "
            "them apart."
        )
        findings.append(Finding("order_ignored", "warning", message))
    return Target(levels.codes.astype(np.int64), "multiclass", tuple(levels.names), tuple(findings))


def read_rule(positive: Sequence[str]) -> Callable[[np.ndarray], np.ndarray] | None:
    """If the setting `positive` is a rule such as ">0", the function that says which values meet it."""
    rule = _RULE.fullmatch(positive[0]) if len(positive) == 1 else None
    bound = readings(rule[2]).value(None) if rule else None
    return None if rule is None or bound is None else lambda values: _COMPARE[rule[1]](values, bound)


def find_levels(name: str, levels: Levels, typed: Sequence[str], option: str) -> list[int]:
    """The position among the target's `levels` of each value of `option`, which may be a code or its label."""
    key = Encoder(
        name,
        "categorical",
        numbered=levels.numbered,
        case_sensitive=levels.case_sensitive,
        codes=tuple(levels.labels),
        labels=tuple(levels.labels.values()),
    ).key
    position = {key(level): index for index, level in enumerate(levels.names)}
    for value in typed:
        if key(value) not in position:
            known = [
                f"{code} = {level}" if levels.labels and code != level else level
                for code, level in zip(levels.keys, levels.names, strict=True)
            ]
            raise InputError(
                f"{option} is {quote(value)}, but the target {quote(name)} has only {listing(known, 10)}."
            )
    return [position[key(value)] for value in typed]


def meaning(key: str) -> int:
    """1 for a level's key that means yes, as "1" and "1:deceased" do, -1 for one that means no, and else 0."""
    coded = CODED.fullmatch(key)
    return {"1": 1, "0": -1, "-1": -1}.get(key) or polarity(coded[2] if coded else key)


def _constant(name: str, value: str) -> InputError:
    """The error for a target with one value."""
    problem = f"The target {quote(name)} is {quote(value)} in every usable row"
    return InputError(f"{problem}, so there is nothing to predict. Choose another --target.")


def _looks_like_classes(cells: Numbers) -> bool:
    """Two values, or a short run of whole numbers that each recur. Counts trail off, and classes do not."""
    if len(np.unique(cells.values[:1000])) > _MOST_NUMBERED_CLASSES:
        return False
    values, counts = np.unique(cells.values, return_counts=True)
    if len(values) <= 2:
        return True
    run = cells.whole and values[-1] - values[0] < _MOST_NUMBERED_CLASSES
    trails_off = len(values) > 5 and counts.min() < 0.01 * counts.sum()
    return bool(run and not trails_off and counts.sum() >= 5 * len(values))


def _is_label(levels: Levels, text: str) -> bool:
    """Whether `text` is a value label, as ">65" may be."""
    return value_key(text) in map(value_key, levels.labels.values())


def _two_classes(name: str, levels: Levels) -> Target:
    """A binary target. Value labels have no say in which class is positive, so it is said if they would differ."""
    positive = _positive(levels)
    target = _binary(levels, np.arange(2) == positive)
    no, yes = (polarity(level_key(label)) for label in target.classes)
    if not levels.labels or yes >= no:
        return target
    message = (
        f"The positive class of {quote(name)} goes by its codes, and is {quote(target.classes[1])} "
        f"({levels.keys[positive]}). For the other, give --positive {quote(target.classes[0])}."
    )
    return replace(target, findings=(Finding("positive_by_code", "info", message),))


def _positive(levels: Levels) -> int:
    """Which of two levels is the event.

    It is the larger number, the word that means yes, the word that the other negates, the one with the larger
    code as in "1:DECEASED", or else the rarer.
    """
    if levels.numbered or levels.ticks:
        return 1
    coded = [CODED.fullmatch(key) for key in levels.keys]
    words = [match[2] if match else key for match, key in zip(coded, levels.keys, strict=True)]
    merits = []
    for level, (word, match) in enumerate(zip(words, coded, strict=True)):
        code = int(match[1][:9]) if match and all(coded) else 0
        merits.append((polarity(word), _negates(words[1 - level], word), code, -levels.counts[level]))
    return int(merits[1] >= merits[0])


def polarity(word: str) -> int:
    """1 for a word that means yes, -1 for one that means no, and otherwise 0. "Not healthy" means yes."""
    if negated := _NEGATED.fullmatch(word):
        return 1 if (negated[1] or negated[2]) in _NEGATIVE else -1
    if ending := _TEST_RESULT.fullmatch(word):
        word = ending[1] or ending[2]
    return (word in _POSITIVE) - (word in _NEGATIVE)


def _negates(negation: str, word: str) -> bool:
    """Whether `negation` is `word` with an affix such as those of "notckd" and "unaffected"."""
    negation, word = (re.sub(r"[\W_]", "", text) for text in (negation, word))
    affix = negation.removesuffix(word) if negation.endswith(word) else negation.removeprefix(word)
    return len(word) > 1 and len(affix) < len(negation) and _NEGATION.fullmatch(affix) is not None


def _binary(levels: Levels, positive: np.ndarray) -> Target:
    """Two classes, of which the second holds the levels that the mask `positive` marks."""
    names = np.array(levels.names, object)
    sides = (names[~positive], names[positive])
    classes = tuple(" or ".join(side) if len(side) <= 6 else f"{side[0]} and others" for side in sides)
    return Target(positive[levels.codes].astype(np.int64), "binary", classes)


def _split_by_names(name: str, levels: Levels, chosen: list[str]) -> Target:
    """The `chosen` levels against the others."""
    positive = np.isin(np.arange(len(levels.keys)), find_levels(name, levels, chosen, "--positive"))
    if positive.all():
        raise InputError(f"--positive names every value of {quote(name)}. Leave out the other class.")
    return _binary(levels, positive)


def _split_by_rule(name: str, cells: Numbers, sign: str, text: str) -> Target:
    """The rows beyond a bound against the others."""
    bound = readings(text).value(None)
    if bound is None:
        raise InputError(f'--positive is {quote(sign + text)}. A rule compares with a number, as in ">0".')
    y = _COMPARE[sign](cells.values, bound)
    rule = f"{sign}{number_text(bound)}"
    if y.all() or not y.any():
        raise InputError(
            f'--positive "{rule}" puts every row in one class, because {quote(name)} runs from '
            f"{cells.values.min():g} to {cells.values.max():g}. Choose a bound between them."
        )
    return Target(y.astype(np.int64), "binary", (f"not {rule}", rule))
