"""Small real audits, one for each shape that a report has to take."""

import shutil
from dataclasses import replace
from functools import cache
from html.parser import HTMLParser
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from sklearn.feature_selection import SelectKBest, f_regression

import cstg
from cstg.pipeline.summary import rethreshold
from cstg.store.read import read_run

ODD_NAMES = ["<b>", "$x$", "[red]", "=1+1", "血压", "$\\frac{$", "</svg><script>alert(1)</script>", "n" * 300]
QUIET = [
    "--disable-gpu",
    "--disable-quic",
    "--no-first-run",
    "--disable-background-networking",
    "--disable-component-update",
    "--disable-sync",
]
QUICK = {"penalty": 0.03, "hidden": [], "steps": 600, "pooled": False}


def table(seed=0, rows=400, features=8):
    """x0 raises y everywhere. x1 lowers it at site a, and x2 raises it at site b."""
    rng = np.random.default_rng(seed)
    frame = pd.DataFrame(rng.normal(size=(rows, features))).add_prefix("x")
    site = np.resize(["a", "b"], rows)
    y = frame.x0 + np.where(site == "a", -frame.x1, frame.x2) + 0.3 * rng.normal(size=rows)
    return frame.assign(site=site, y=y)


def audit(frame, **settings):
    usual = {"target": "y", "context": ["site"], "resamples": 40, "threads": 1, "model": QUICK}
    return cstg.audit(frame, **usual | settings)._audit


def lasso(frame, **settings):
    return audit(frame, **{"selector": "lasso", "model": {"penalty": 0.15}} | settings)


def _uniform(seed, rows=400):
    return np.random.default_rng(seed).uniform(20, 80, rows)


def _odd():
    frame = table().drop(columns="site").assign(**{"<i>年龄": _uniform(1)})
    frame.columns = [*ODD_NAMES, "<u>$y$", "<i>年龄"]
    frame["<u>$y$"] = frame[ODD_NAMES[:7]].sum(axis=1) + np.random.default_rng(2).normal(size=400)
    return lasso(frame, target="<u>$y$", context=["<i>年龄"], resamples=10, model={"penalty": 0.05})


def _shapes():
    """y bends with x0, follows x1 or its near copy, and has a level for each kind."""
    frame, rng = table(), np.random.default_rng(4)
    frame = frame.assign(x2=frame.x1 + 0.01 * frame.x2, kind=rng.choice(["p", "q", "r"], 400))
    frame["y"] = frame.x0**2 + frame.x1 + 2 * (frame.kind == "q") + rng.normal(size=400)
    return audit(frame, resamples=10, model=QUICK | {"hidden": [16]})


def _wide():
    frame = table(rows=480, features=20_000).assign(site=np.resize([f"s{k}" for k in range(24)], 480))
    return audit(frame, selector=SelectKBest(f_regression, k=60), model={}, resamples=3)


AUDITS = {
    "plain": lambda: audit(table()),
    "drifted": lambda: audit(table(1).rename(columns={"x1": "x5", "x5": "x1"})),
    "tuned": lambda: audit(table(rows=200), resamples=4, model={"steps": 100, "folds": 2}),
    "reread": lambda: rethreshold(audited("plain"), 0.3),
    "format 1": lambda: read_run(Path(__file__).parents[1] / "released" / "format_1" / "series" / "0001"),
    "shapes": _shapes,
    "long labels": lambda: lasso(
        table().assign(
            site=lambda frame: "The university hospital's ward number " + frame.site + ", in the old town"
        ),
        resamples=4,
    ),
    "screened": lambda: audit(table(features=40), resamples=4, model=QUICK | {"screen": 6}),
    "noise": lambda: audit(
        table(rows=60, features=100).assign(y=_uniform(3, 60)),
        context=[],
        drop=["site"],
        resamples=10,
        selector=SelectKBest(f_regression, k=5),
        model={},
    ),
    "nothing": lambda: lasso(table(), resamples=4, model={"penalty": 50.0}),
    "one feature": lambda: audit(table()[["x0", "y"]], context=[], resamples=4),
    "leak": lambda: lasso(table().assign(copy=lambda frame: 2 * frame.y), resamples=6),
    "small context": lambda: lasso(table().assign(site=lambda frame: [*frame.site[:-12], *["tiny"] * 12])),
    "halves": lambda: lasso(
        table().assign(patient=np.arange(400) // 4),
        group="patient",
        scheme="halves",
        resamples=8,
        permutations=2,
        seed_repeats=2,
        model={"tune": "each", "folds": 2},
    ),
    "classes": lambda: lasso(
        table().assign(y=lambda frame: pd.qcut(frame.y, 3, ["low", "mid", "top"]).astype(str)),
        resamples=2,
        model={"penalty": 0.03},
    ),
    "line": lambda: audit(table().assign(age=_uniform(1)), context=["age", "site"], resamples=4),
    "map": lambda: lasso(
        table().assign(lat=_uniform(1), lng=_uniform(2)), context=["lat", "lng"], resamples=4
    ),
    "odd": _odd,
    "wide": _wide,
}


@cache
def audited(name):
    return AUDITS[name]()


@pytest.fixture(scope="session")
def audits():
    """Name -> result. The results are shared, so tests do not change them."""
    return audited


@pytest.fixture(params=AUDITS)
def result(request):
    return audited(request.param)


@pytest.fixture
def frame():
    return table()


@pytest.fixture(scope="session")
def odd_names():
    return ODD_NAMES


@pytest.fixture(scope="session")
def edited():
    return lambda result, **changes: replace(result, summary=result.summary.replace(**changes))


@pytest.fixture(scope="module")
def browser():
    api = pytest.importorskip("playwright.sync_api")
    program = next(filter(None, map(shutil.which, ["chromium", "chromium-browser", "google-chrome"])), None)
    if program is None:
        pytest.skip("no Chromium or Chrome on the PATH")
    with api.sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=program, args=QUIET)


@pytest.fixture
def page(browser):
    with browser.new_page(viewport={"width": 1280, "height": 800}) as page:
        yield page


class Page(HTMLParser):
    """A page's tags, and its text as a whole (`page[None]`) and by id. Badly nested tags fail the test."""

    def __init__(self, html):
        super().__init__()
        self.tags, self.attributes, self._open, self._text = set(), [], [], {None: []}
        self.scripts = html.count("<script")
        self.feed(html)
        assert not self._open

    def handle_starttag(self, tag, attributes):
        self.tags.add(tag)
        self.attributes += attributes
        if tag not in ("meta", "link", "input"):
            self._open.append((tag, dict(attributes).get("id")))

    def handle_endtag(self, tag):
        assert self._open.pop()[0] == tag

    def handle_data(self, data):
        if self._open and self._open[-1][0] not in ("style", "script"):
            for key in {None, *(key for _, key in self._open)}:
                self._text.setdefault(key, []).append(data)

    def __getitem__(self, key):
        return " ".join(" ".join(self._text[key]).split())


@pytest.fixture(scope="session")
def parse():
    return Page
