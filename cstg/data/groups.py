"""Subjects with several rows."""

import re
from collections.abc import Sequence
from typing import Any

import numpy as np

from cstg.data.cells import distinct_texts
from cstg.data.spelling import ALWAYS_MISSING, fold
from cstg.errors import InputError
from cstg.messages.findings import Finding
from cstg.messages.phrases import count, quote

_FEWEST_GROUPS = 4
_WHOLE_NUMBER = re.compile(r"0*([0-9]+?)(?:[.,](?!000$)0+)?")
_CUTS = (re.compile(r"(.+)[_./ -](.+)"), re.compile(r"(.+?)[_./ -](.+)"))


def label_key(text: str) -> str:
    """The form in which labels are equal although a spreadsheet has respelt them: 007, 7 and 7.0."""
    key = fold(text)
    match = _WHOLE_NUMBER.fullmatch(key)
    return match[1] if match else key


def stems(labels: Sequence[str]) -> list[str] | None:
    """The subjects behind unique labels such as 309_1, 309_2 and 310_1, if they have that form."""
    for cut in _CUTS:
        if not all(map(cut.fullmatch, labels[:20])):
            return None
        parts = [match.groups() if (match := cut.fullmatch(label)) else (label, "") for label in labels]
        subjects, visits = len({stem for stem, _ in parts}), len({end for _, end in parts})
        if 8 <= subjects <= len(labels) / 1.5 and visits <= len(labels) / 2:
            return [stem for stem, _ in parts]
    return None


def read_groups(
    name: str, column: Any, missing: Sequence[str], trusted: bool
) -> tuple[np.ndarray, list[Finding]]:
    """Each row's group, numbered in order of appearance. A row without one is a group of its own."""
    texts, codes, _ = distinct_texts(column)
    keys = [label_key(text) for text in texts]
    blank = np.array([key in ALWAYS_MISSING or key == "na" or key in missing for key in keys])[codes]
    findings = []
    if blank.all():
        raise InputError(f"The group column {quote(name)} is empty. Choose another --group.")
    if len(set(keys)) == len(codes) and not trusted:
        subjects = stems(keys)
        if subjects:
            keys = subjects
            message = (
                f"Every value of the group column {quote(name)} is different, so rows are grouped by how it "
                f"starts: {quote(texts[0])} belongs to {quote(keys[0])}, one of "
                f"{count(len(set(keys)), 'group')}."
            )
            findings.append(Finding("group_from_prefix", "info", message))
        else:
            message = f"Every value of the group column {quote(name)} is different, so it groups nothing."
            findings.append(Finding("group_all_different", "warning", message))
    number: dict[str, int] = {}
    groups = np.array([number.setdefault(key, len(number)) for key in keys], np.int64)[codes]
    if blank.any():
        groups[blank] = len(number) + np.arange(blank.sum())
        groups = np.unique(groups, return_inverse=True)[1].astype(np.int64)
        message = (
            f"{quote(name)} is missing in {count(int(blank.sum()), 'row')}. Each counts as a group of "
            "its own."
        )
        findings.append(Finding("group_missing", "warning", message))
    if groups.max() + 1 < (2 if trusted else _FEWEST_GROUPS):
        raise InputError(
            f"The group column {quote(name)} has only {count(int(groups.max()) + 1, 'group')}, too few to "
            "resample. --group is for subjects with repeated rows. To compare a few kinds of row, use "
            "--context."
        )
    return groups, findings
