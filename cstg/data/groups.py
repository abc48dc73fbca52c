"""Subjects with several rows."""

import re
from collections.abc import Sequence
from typing import Any

import numpy as np

from cstg.data.cells import distinct_texts
from cstg.errors import InputError
from cstg.io.text import ALWAYS_MISSING, label_key
from cstg.messages.findings import Finding
from cstg.messages.phrases import count, quote

FEWEST_GROUPS = 4
_CUTS = (re.compile(r"(.+)[_./ -](.+)"), re.compile(r"(.+?)[_./ -](.+)"))


def prefixes(labels: Sequence[str]) -> list[str] | None:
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
    """Number the groups in order of appearance. A row without one is a group of its own.

    Parameters
    ----------
    name, column
        The group column, with the rows in use.
    missing
        The user's codes for a missing value.
    trusted
        Take the labels as they are, and accept as few as two groups.

    Returns
    -------
    Each row's group (n,), and the findings.
    """
    texts, codes, _ = distinct_texts(column)
    keys = [label_key(text) for text in texts]
    blank = np.array([key in ALWAYS_MISSING or key == "na" or key in missing for key in keys])[codes]
    findings = []
    if blank.all():
        raise InputError(f"The group column {quote(name)} is empty. Choose another --group.")
    if len(set(keys)) == len(codes) and not trusted:
        all_different = f"Every value of the group column {quote(name)} is different"
        if subjects := prefixes(keys):
            keys = subjects
            example = (
                f"{quote(texts[0])} belongs to {quote(keys[0])}, one of {count(len(set(keys)), 'group')}"
            )
            message = f"{all_different}, so rows are grouped by how it starts: {example}."
            findings.append(Finding("group_from_prefix", "info", message))
        else:
            findings.append(
                Finding("group_all_different", "warning", f"{all_different}, so it groups nothing.")
            )
    number: dict[str, int] = {}
    groups = np.array([number.setdefault(key, len(number)) for key in keys], np.int64)[codes]
    if blank.any():
        groups[blank] = len(number) + np.arange(blank.sum())
        groups = np.unique(groups, return_inverse=True)[1].astype(np.int64)
        message = f"{quote(name)} is missing in {count(int(blank.sum()), 'row')}. Each is a group of its own."
        findings.append(Finding("group_missing", "warning", message))
    if groups.max() + 1 < (2 if trusted else FEWEST_GROUPS):
        raise InputError(
            f"The group column {quote(name)} has only {count(int(groups.max()) + 1, 'group')}, too few to "
            "resample. --group is for subjects with repeated rows. To compare kinds of row, use --context."
        )
    return groups, findings
