"""The level of each category that its other levels are measured against."""

import re
from collections.abc import Mapping, Sequence
from dataclasses import replace

from cstg.data.schema import Encoder, Schema
from cstg.data.spelling import level_key
from cstg.data.target import CODED, polarity
from cstg.errors import InputError
from cstg.io.text import name_key, vocabulary
from cstg.messages.phrases import listing, quote

# From the surest sign of a reference to the least sure. A word for "no" ranks after the first two.
_RANKS = (
    vocabulary("placebo pbo sham vehicle dmso mock saline"),
    vocabulary(
        "control controls ctrl ctl reference ref untreated unexposed obs observation usual standard soc"
    ),
    vocabulary("none never wt wildtype wild normal healthy baseline"),
    vocabulary("lowest minimal"),
    vocabulary("low lower mild small light early young poor"),
)
_ROMAN = {"i": 1, "ii": 2, "iii": 3, "iv": 4, "v": 5}
_FAIR_SHARE = (
    0.2  # of the commonest level's rows: a contrast's error is then at most 1.7 times that against it
)


def reference_level(encoder: Encoder) -> str:
    """The reference level of a categorical column, as `encoder.levels` or `encoder.implied` spells it."""
    levels = _choices(encoder)
    return encoder.reference if encoder.reference in levels else default_level(levels)


def _choices(encoder: Encoder) -> tuple[str, ...]:
    """The levels that are not pooled with others."""
    return (
        (*encoder.implied, *encoder.levels) if encoder.width == len(encoder.implied) == 1 else encoder.levels
    )


def default_level(levels: Sequence[str], rows: Sequence[int] | None = None) -> str:
    """The placebo, the control, the level that means no, or the lowest.

    Plain names have no order but the alphabet's. Of those it is the first that has a fair share of the `rows`.
    """
    keys = [level_key(level) for level in levels]
    rows = rows or [1] * len(keys)
    fewest = _FAIR_SHARE * max(rows)
    merits = [(_rank(key), _size(key), count < fewest, key) for key, count in zip(keys, rows, strict=True)]
    return levels[merits.index(min(merits))]


def _rank(key: str) -> int:
    coded = CODED.fullmatch(key)
    words = set(re.findall(r"[^\W\d_]+", key))
    if len(words) > 1 and "+" in key:  # "placebo + drug" is no placebo
        return len(_RANKS)
    ranks = [rank for rank, known in enumerate(_RANKS) if words & known]
    return min([*ranks, 2 if polarity(coded[2] if coded else key) < 0 else len(_RANKS)])


def _size(key: str) -> tuple[float, int]:
    """The number in a level such as "10 mg", "<50", "G2" or "stage IIb", and the side of it that is meant."""
    side = bool(re.match(r"[>≥]|over|above", key)) - bool(re.match(r"[<≤]|under|below", key))
    if number := re.search(r"(?:(?<![\w-])-)?\d+(?:\.\d+)?", key):
        return float(number[0]), side
    numeral = re.search(r"\b(iv|v|i{1,3})[abc]?$", key)
    return _ROMAN[numeral[1]] if numeral else float("inf"), side


def with_references(schema: Schema, given: Mapping[str, str]) -> Schema:
    """The schema with the levels that the user has `given` for some columns."""
    if schema.task == "multiclass" and schema.outcome_labels:
        schema = replace(schema, reference_class=schema.classes[0])  # that of the lowest code
    for name, level in given.items():
        if name_key(name) == name_key(schema.target):
            schema = replace(schema, reference_class=_target_class(schema, level))
            continue
        roles = {
            role: tuple(
                _with(one, level) if name_key(one.name) == name_key(name) else one for one in encoders
            )
            for role, encoders in vars(schema).items()
            if role.endswith("_encoders")
        }
        if not any(name_key(one.name) == name_key(name) for encoders in roles.values() for one in encoders):
            raise InputError(f"--reference names {quote(name)}, which is no column that the audit uses.")
        schema = replace(schema, **roles)  # type: ignore[arg-type]
    return schema


def _with(encoder: Encoder, level: str) -> Encoder:
    if encoder.kind == "numeric":
        raise InputError(
            f"--reference names {quote(encoder.name)}, which is read as numbers. "
            f"If they are codes, add --categorical {quote(encoder.name)}."
        )
    known = _choices(encoder)
    for one in known:
        if encoder.key(one) == encoder.key(level):
            return replace(encoder, reference=one)
    raise InputError(
        f"--reference is {quote(level)}, but the levels of {quote(encoder.name)} that have enough rows are "
        f"{listing(known, 10)}."
    )


def _target_class(schema: Schema, level: str) -> str:
    if schema.task != "multiclass":
        raise InputError(
            f"--reference names the target {quote(schema.target)}, which takes one only if it has several "
            "unordered classes. For two classes, give the other one as --positive."
        )
    labels = dict(schema.outcome_labels)
    target = Encoder(schema.target, "categorical", codes=tuple(labels), labels=tuple(labels.values()))
    return _with(replace(target, levels=schema.classes), level).reference
