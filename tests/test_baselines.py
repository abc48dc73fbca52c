"""The baselines that the benchmarks write themselves solve problems that suit them."""

import importlib
from pathlib import Path

import pytest
import torch


@pytest.fixture
def benchmarks(monkeypatch):
    monkeypatch.syspath_prepend(Path(__file__).resolve().parents[1] / "benchmarks")
    return importlib.import_module("paper_networks"), importlib.import_module("paper_training")


@pytest.mark.parametrize(("name", "setting"), [("ContextualLasso", 0.9), ("INVASE", 0.1), ("AFS", 1)])
def test_the_context_switches_the_feature(benchmarks, name, setting):
    networks, training = benchmarks
    torch.manual_seed(0)
    x, context = torch.randn(900, 6), torch.randint(2, (900,))
    z, y = 2.0 * context[:, None] - 1, x[torch.arange(900), context]
    task = networks.Task(x[:400], z[:400], y[:400], torch.arange(6), False, 400, (32,))
    model = training.fit(getattr(networks, name), task, (setting, training.CHECKS - 1), 0)
    output, selected = model(x[400:], z[400:])
    assert (output - y[400:]).square().mean() < 0.1
    assert (selected == torch.eye(6, dtype=bool)[context[400:]]).float().mean() > 0.98


@pytest.mark.parametrize("radius", [0.1, 1, 100])
def test_the_projection_lands_on_the_ball(benchmarks, radius):
    sizes = torch.rand(50, 8, generator=torch.Generator().manual_seed(0))
    left = (sizes - benchmarks[0].l1_threshold(sizes, radius)).relu()
    assert left.sum(1).mean().item() == pytest.approx(min(radius, sizes.sum(1).mean().item()), rel=1e-4)
