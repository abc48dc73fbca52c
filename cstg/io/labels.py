"""Value labels, as SPSS, Stata, SAS and R's haven keep them: a column holds codes, and shows words."""

from collections import Counter
from collections.abc import Mapping
from typing import Any

import pandas as pd

from cstg.config.reading import FileSettings
from cstg.io.frames import cell_text
from cstg.io.numerals import value_key
from cstg.io.table import Table
from cstg.io.text import tidy


def add_labels(table: Table, labels: Mapping[str, Mapping[Any, str]], settings: FileSettings) -> Table:
    """Give the columns of `table` their value labels.

    Parameters
    ----------
    table
        It is changed, and returned. Its columns keep their codes, so the labels change no number.
    labels
        For each labelled column, the label of each code.
    settings
        A column is a category if every value has a label, but for their missing codes. So an age with a label for 99
        alone stays an amount, and so does a scale with two for its ends.
    """
    for name, own in labels.items():
        if (index := table.match(name)) is None:
            continue
        name = table.names[index]
        codes = table.columns[index].unique().to_pylist()
        present = {value_key(cell_text(code)) for code in codes if code != "" and not pd.isna(code)}
        named = {value_key(cell_text(code)): tidy(label) for code, label in own.items() if tidy(label)}
        if named := {code: label for code, label in named.items() if code in present}:
            table.labels[name] = _unambiguous(named, present)
            if present - set(map(value_key, settings.missing_codes(name))) <= named.keys():
                table.categorical.add(name)
    return table


def _unambiguous(labels: dict[str, str], codes: set[str]) -> dict[str, str]:
    """The labels, with its code after any that two codes share or that reads as another code."""
    uses = Counter(map(value_key, labels.values()))
    return {
        code: f"{label} ({code})" if uses[key] > 1 or (key in codes and key != code) else label
        for code, label in labels.items()
        for key in [value_key(label)]
    }
