"""GEO's series matrices: lines that describe the samples, and then a table between two markers."""

import re
from collections import Counter
from collections.abc import Iterable, Iterator
from pathlib import Path

from cstg.io.text import name_key, tidy

_BEGIN = re.compile(r'"?!series_matrix_table_begin', re.IGNORECASE)
_END = re.compile(r'"?!series_matrix_table_end', re.IGNORECASE)
_CHARACTERISTICS = re.compile(r"!Sample_characteristics(?:_ch(\d+))?", re.IGNORECASE)
_TAGGED = re.compile(r"([^:]*[^\W\d][^:]*):(?!//)(.*)", re.DOTALL)


def cut_series_matrix(path: Path, copy: Path) -> tuple[int, list[str]] | None:
    """If `path` is a series matrix, copy its table to `copy`, with blank lines for those above it.

    Returns
    -------
    The number of those lines, and the ones among them that describe the samples. None for any other file.
    """
    with path.open(encoding="utf-8-sig", newline="") as stream:
        if not re.search(r'(?im)^"?!(Series|Sample)_', stream.read(4096)):
            return None
        stream.seek(0)
        described, above = [], 0
        for line in stream:
            above += 1
            if _BEGIN.match(line):
                break
            described += [line] * line.startswith(("!Sample_", '"!Sample_'))
        else:
            return None
        with copy.open("w", encoding="utf-8", newline="") as out:
            out.write("\n" * above)
            for line in stream:
                if _END.match(line):
                    break
                out.write(line)
    return above, described


def split_tabs(line: str) -> list[str]:
    """The cells of a line about the samples. GEO puts quotes round each, and escapes none within it."""
    return [cell.strip().removeprefix('"').removesuffix('"') for cell in line.split("\t")]


def by_tag(rows: Iterable[tuple[str, list[str]]]) -> list[tuple[str, list[str]]]:
    """Rows above a table, each a name and the samples' cells, with one row for each tag of the characteristics.

    GEO lists each sample's own "tag: value" cells from the top, so after a tag that it lacks they are out of line.
    """
    others: list[tuple[str, list[str]]] = []
    tagged: dict[tuple[str, int], tuple[str, list[str]]] = {}
    seen: Counter[tuple[str, int]] = Counter()
    for name, cells in rows:
        if not (match := _CHARACTERISTICS.fullmatch(name)):
            others.append((name, cells))
            continue
        for sample, cell in enumerate(cells):
            for tag, value in _pairs(cell):
                tag += f" (ch{match[1]})" if match[1] not in (None, "1") else ""
                key = name_key(tag)
                seen[key, sample] += 1
                times = seen[key, sample]
                tag, row = tagged.setdefault(
                    (key, times), (tag + f" ({times})" * (times > 1), [""] * len(cells))
                )
                row[sample] = f"{tag}: {value}"
    return [*(("!Sample_characteristics", row) for _, row in tagged.values()), *others]


def _pairs(cell: str) -> Iterator[tuple[str, str]]:
    """The tags and values of one cell. Old series have several in one, or text without a tag."""
    parts = [part for part in cell.split(";") if part.strip()]
    for part in parts if all(map(_TAGGED.fullmatch, parts)) else [cell]:
        match = _TAGGED.fullmatch(part)
        yield (tidy(match[1]), tidy(match[2])) if match else ("characteristics", tidy(part))
