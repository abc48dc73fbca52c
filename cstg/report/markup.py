"""The templates, and what they may call."""

import base64
import hashlib
from collections.abc import Sequence
from functools import cache
from importlib.resources import files
from typing import Any

import numpy as np
from jinja2 import Environment, PackageLoader, StrictUndefined
from markupsafe import Markup

from cstg.messages.phrases import count, level, printable
from cstg.report import charts, signature, text
from cstg.report.charts import Facet, Point
from cstg.report.text import places


def fill_in(template: str, **values: Any) -> str:
    return _environment().get_template(template).render(values)


@cache
def _environment() -> Environment:
    environment = Environment(
        loader=PackageLoader("cstg.report"),
        autoescape=True,
        undefined=StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
        finalize=lambda value: printable(value) if type(value) is str else value,
    )
    words = "amount", "design_pairs", "measured", "percent", "rival", "score", "short", "some", "span"
    environment.filters |= {name: getattr(text, name) for name in words}
    environment.filters |= {
        "file_name": text.file_name,
        "level": level,
        "counted": count,
        "typed": _typed,
        "stretches": _stretches,
    }
    environment.globals |= {name: getattr(charts, name) for name in ("COLOURS", "DASHES", "fill", "ink")}
    environment.globals |= {"signature": signature, "places": places, "outline": _outline, "band": _band}
    # The browser runs no script but this one, whatever a name may hold.
    script = files("cstg.report").joinpath("templates/script.js").read_text("utf-8")
    digest = base64.b64encode(hashlib.sha256(script.encode()).digest()).decode()
    environment.globals |= {"script": Markup(script), "script_hash": Markup(digest)}
    return environment


def _typed(sentence: str) -> Markup:
    parts = enumerate(sentence.split("`"))
    return Markup().join(Markup("<code>{}</code>").format(part) if i % 2 else part for i, part in parts)


def _stretches(selected: np.ndarray) -> str:
    """An SVG path through the stretches of True."""
    edges = np.flatnonzero(np.diff(selected, prepend=False, append=False)).tolist()
    return "".join(f"M{start} 1H{stop}" for start, stop in zip(edges[::2], edges[1::2], strict=True))


def _outline(panel: Facet, points: Sequence[Point]) -> str:
    return " ".join(f"{panel.x.place(point.x)},{100 - panel.y.place(point.y):.2f}" for point in points)


def _band(panel: Facet, points: Sequence[Point]) -> str:
    low, high = ([Point(point.x, point.band[end]) for point in points if point.band] for end in (0, 1))
    return _outline(panel, low + high[::-1])
