"""The screen and the search with their arrays in torch, against the same code with NumPy's.

Without a GPU the device is torch's "lazy" one. It computes on the CPU, but like CUDA it refuses to mix with the
host's arrays.
"""

from contextlib import contextmanager
from functools import partial

import numpy as np
import pandas as pd
import pytest
import torch
import torch._lazy.ts_backend

import cstg
from cstg.config import AuditConfig
from cstg.model import devices
from cstg.pipeline.loading import load_inputs
from cstg.selection import networks, shortlist
from cstg.selection.fitting import draw
from cstg.selection.jobs import Job
from cstg.selection.marginal import marginal_evidence
from cstg.selection.problem import problem_of

CUDA = pytest.param("cuda", marks=pytest.mark.skipif(not torch.cuda.is_available(), reason="needs a GPU"))
DESIGNS = {
    "amount": {"target": "amount"},
    "two classes": {"target": "ill"},
    "three classes": {"target": "kind"},
    "survival": {"target": "days", "event": "died"},
    "visits": {"target": "amount", "group": "patient"},
    "rows in time": {"target": "amount", "time": "week"},
}
ROLES = ["amount", "ill", "kind", "days", "died", "patient", "week"]
TRUE = {"x0", "x1", "x2", "x3", "x4"}


@pytest.fixture(scope="module", params=["lazy", CUDA])
def put(request):
    if request.param == "lazy":
        torch._lazy.ts_backend.init()
    return partial(devices.shared, device=devices.torch_device(request.param))


@pytest.fixture(autouse=True)
def small_searches_go_to_the_device_too(monkeypatch):
    monkeypatch.setattr(shortlist, "_DEVICE_CELLS", 0)


def study(design, features=12, rows=600):
    """A line with gaps, a bend, a product, and a line at one site."""
    rng = np.random.default_rng(0)
    x = pd.DataFrame(rng.normal(size=(rows, features))).add_prefix("x")
    site = rng.choice(["north", "south"], rows)
    signal = x.x0 + 1.5 * np.abs(x.x1) + x.x2 * x.x3 + 1.5 * x.x4 * (site == "north")
    amount = signal + rng.normal(size=rows)
    table = x.assign(
        x0=x.x0.mask(rng.random(rows) < 0.1),
        site=site,
        amount=amount,
        ill=amount > amount.median(),
        kind=pd.qcut(amount, 3, labels=["low", "middle", "high"]).astype(str),
        days=rng.exponential(100 * np.exp(-signal)),
        died=rng.random(rows) < 0.8,
        patient=np.arange(rows) // 3,
        week=np.arange(rows),
    )
    settings = DESIGNS[design]
    return table.drop(columns=set(ROLES) - set(settings.values())), settings | {"context": ["site"]}


def prepared(table, settings):
    config = AuditConfig.parse(settings)
    dataset = load_inputs(config, table).dataset
    return config, dataset, problem_of(dataset)


@pytest.mark.parametrize("design", ["amount", "three classes"])
def test_the_screen_gives_the_same_evidence(put, design):
    config, _, problem = prepared(*study(design))
    samples = [(problem, problem.distinct_rows(draw(problem, config, Job("resample", k)))) for k in range(3)]
    assert marginal_evidence(samples, put=put) == pytest.approx(marginal_evidence(samples), rel=1e-5)


@pytest.mark.parametrize("design", DESIGNS)
def test_the_search_lists_the_same_features(put, design):
    config, dataset, problem = prepared(*study(design))
    resample, readable = draw(problem, config, Job("resample", 0)), np.ones(len(problem.feature_of), bool)
    here, there = (shortlist.shortlist(problem, resample, readable, put=one) for one in (np.asarray, put))
    true = np.isin(dataset.features, list(TRUE))
    assert there.listed[true].all() and np.array_equal(here.listed, there.listed)
    assert there.uneven[true] == pytest.approx(here.uneven[true], abs=0.25)


@pytest.mark.parametrize("put", ["cpu", CUDA], indirect=True)  # the lazy device would take a minute
def test_an_audit_screens_and_searches_on_its_device(put, monkeypatch):
    table, settings = study("amount", features=1600, rows=400)
    settings |= {"resamples": 2, "threads": 1, "model": {"hidden": [], "steps": 200, "folds": 2}}
    on_host, placed = cstg.audit(table, **settings), set()

    @contextmanager
    def arrays_on(device):
        yield lambda array: placed.add(array.shape) or put(array)

    monkeypatch.setattr(networks, "arrays_on", arrays_on)
    on_device = cstg.audit(table, **settings)
    assert {(400, 1600), (1600, 400)} <= placed
    assert on_device.Z.any(1)[:, 0].all() and (on_device.Z != on_host.Z).sum() <= on_host.Z.sum() / 2


def test_a_search_that_the_gpu_has_no_memory_for_goes_on_with_the_processor(monkeypatch):
    config, _dataset, problem = prepared(*study("amount"))
    learner = networks.NetworkLearner(config.model, config)
    trials = [(learner.simplest(problem, 1), draw(problem, config, Job("resample", k))) for k in range(2)]
    on_host = learner._screen(problem, trials)

    def full(array):
        raise torch.OutOfMemoryError("CUDA out of memory")

    @contextmanager
    def arrays_on(device):
        with devices.using(torch.device("cpu")):
            yield full

    monkeypatch.setattr(networks, "arrays_on", arrays_on)
    learner = networks.NetworkLearner(config.model, config)
    learner.device = "cuda"
    with pytest.warns(UserWarning, match="too little memory"):
        found = learner._screen(problem, trials)
    assert [one.uneven.tolist() for one in found] == [one.uneven.tolist() for one in on_host]
