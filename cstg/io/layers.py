"""Layers: files with the same samples and the same feature names, such as RNA and protein."""

import re
from collections import Counter
from dataclasses import replace
from pathlib import PurePosixPath
from typing import Any

from cstg.config.reading import FileSettings
from cstg.io.table import Table, as_text
from cstg.io.text import label_key, name_key
from cstg.messages.findings import Finding
from cstg.messages.phrases import count, quote


def separate_layers(tables: list[Table], settings: FileSettings) -> list[list[Table]]:
    """Tell the parts of one table from layers, among files that have the same columns.

    Parameters
    ----------
    tables
        Tables with the same columns.
    settings
        Files are layers if most of their rows agree in `id`, and in the target and contexts if they hold
        them. If the group is the ID, a subject is expected in several files, and they are parts.

    Returns
    -------
    The parts of each layer.
    """
    first = tables[0]
    grouped_by_id = len(settings.text_columns) > len(set(map(name_key, settings.text_columns)))
    if len(tables) == 1 or settings.id is None or first.match(settings.id) is None or grouped_by_id:
        return [tables]
    names = [name for name in settings.named_columns if first.match(name) is not None]
    layers: list[tuple[list[Table], set[tuple[str, ...]]]] = []
    for table in tables:
        columns = [map(label_key, as_text(table.column(name)).fill_null("").to_pylist()) for name in names]
        rows = set(zip(*columns, strict=True))
        if len(rows) < table.rows:
            return [tables]
        for parts, seen in layers:
            if len(rows & seen) <= min(len(rows), len(seen)) / 2:
                parts.append(table)
                seen |= rows
                break
        else:
            layers.append(([table], rows))
    return [parts for parts, _ in layers]


def name_layers(tables: list[Table], settings: FileSettings) -> list[Table]:
    """Put the file's name before each feature of a layer, as in "rna:TP53".

    Parameters
    ----------
    tables
        Tables with the same rows in the same order. They are layers if they have different values under
        five of the same names, or under most names of one of them.
    settings
        The columns that they name keep their names, as do those that are equal in every file that has them.

    Returns
    -------
    The tables, of which the layers are renamed.
    """
    first: dict[str, Any] = {}
    holders: Counter[str] = Counter()
    differing = set()
    for table in tables:
        for name, column in zip(table.names, table.columns, strict=True):
            holders[name] += 1
            if first.setdefault(name, column) is not column and not as_text(column).equals(
                as_text(first[name])
            ):
                differing.add(name)
    named = set(map(name_key, settings.named_columns))
    kept = {
        name for name in holders if name_key(name) in named or (holders[name] > 1 and name not in differing)
    }
    clashes = [len(differing.intersection(table.names) - kept - table.unnamed) for table in tables]
    if not any(clash >= min(5, max(2, len(t.names) / 2)) for clash, t in zip(clashes, tables, strict=True)):
        return tables
    numbers = [number for number, clash in enumerate(clashes) if clash >= 2]
    renamed = list(tables)
    for number, layer in zip(
        numbers, _layer_names([tables[n].files[0]["name"] for n in numbers]), strict=True
    ):
        table = tables[number]
        new = {
            name: f"{layer}:{name}" for name in table.names if name not in kept and name not in table.unnamed
        }
        message = (
            f"{table.label} is a layer of {count(len(new), 'column')}, such as {quote(min(new.values()))}."
        )
        renamed[number] = replace(
            table,
            names=[new.get(name, name) for name in table.names],
            categorical={new.get(name, name) for name in table.categorical},
            labels={new.get(name, name): labels for name, labels in table.labels.items()},
            files=[{**file, "layer": layer} for file in table.files],
            findings=[*table.findings, Finding("layer_joined", "info", message)],
        )
    return renamed


def _layer_names(labels: list[str]) -> list[str]:
    """Each file's name, or else its folder's. A date or a batch number that all of them share is left out."""
    paths = [PurePosixPath(label) for label in labels]
    stems = [re.sub(r"(\.[A-Za-z]\w*){1,2}$", "", path.name) for path in paths]
    words = [re.split(r"[_ ]+", stem) for stem in stems]
    batch = {word for word in set(words[0]).intersection(*words) if re.search(r"\d", word)}
    short = ["_".join(word for word in own if word not in batch) for own in words]
    for names in (short, [path.parent.name for path in paths], [path.name for path in paths]):
        if all(names) and len(set(names)) == len(names):
            return names
    return [f"layer{number + 1}" for number in range(len(labels))]
