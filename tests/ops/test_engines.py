"""Which engine trains, what an audit says when that changes, and how a GPU's work is dealt out."""

import json
from types import SimpleNamespace

import numpy as np
import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st

import cstg
from cstg.cli import entry
from cstg.config import AuditConfig
from cstg.model import engines
from cstg.pipeline.direct import run_audit
from cstg.pipeline.loading import load_inputs
from cstg.selection import fitting, networks
from cstg.workers import pacing
from cstg.workers.memory import memory_budget


def interrupt(monkeypatch, audit):
    """Run `audit` until it has stored its first four fits."""
    fit_batch = fitting.fit_batch

    def stopping(dataset, config, tuning, batch):
        if batch[0].index >= 4:
            raise KeyboardInterrupt
        return fit_batch(dataset, config, tuning, batch)

    with monkeypatch.context() as patch, pytest.raises(KeyboardInterrupt):
        patch.setattr(fitting, "fit_batch", stopping)
        audit()


def pretend(monkeypatch, **changes):
    choice = engines.choose_engine("cpu")._replace(**changes)
    monkeypatch.setattr(engines, "_choice", lambda device: choice)


def test_resuming_on_another_build_says_so_and_records_both(here, kit, monkeypatch):
    def audit():
        return cstg.audit(kit.table(), out="run", resamples_per_task=2, **kit.settings)

    first = engines.choose_engine("cpu").build
    interrupt(monkeypatch, audit)
    pretend(monkeypatch, build="Z80")
    with pytest.warns(UserWarning, match="mixes fits from builds") as caught:
        run = audit().summary["run"]
    assert len(caught) == 1 and run["resumed"] == 4 and run["versions"]["engine"] == f"{first}; Z80"


@pytest.mark.parametrize("out", ["run", None])
def test_resuming_on_another_engine_says_that_it_begins_again(here, kit, monkeypatch, out):
    config = AuditConfig.parse(kit.settings | {"resamples_per_task": 2, "out": out})

    def audit():
        return run_audit(load_inputs(config, kit.table()), here / "runs")

    first = fitting.engine_name(config)
    interrupt(monkeypatch, audit)
    pretend(monkeypatch, name="torch-cuda")
    with pytest.warns(UserWarning, match=f"was begun with {first}, but now trains with torch-cuda"):
        assert audit().summary.run.resumed == 0


def test_paced_batches_and_shared_permutations_change_no_number(kit, monkeypatch):
    settings = kit.settings | {"resamples": 12, "permutations": 2, "threads": 1}
    apart = cstg.audit(kit.table(), resamples_per_task=1, **settings)
    stacks, train = [], networks.train
    monkeypatch.setattr(
        networks, "train", lambda *arguments: stacks.append(len(arguments[2])) or train(*arguments)
    )
    monkeypatch.setattr(engines, "_FUSED_STACK", 1000)
    pretend(monkeypatch, name="fused-cuda")
    together = cstg.audit(kit.table(), **settings)
    assert stacks[-4:] == [
        8,
        4 + 5,
        30,
        1,
    ]  # a trial, the other resamples with the folds, the shuffles, the final
    np.testing.assert_array_equal(together.selection.gates, apart.selection.gates)
    assert together.summary["permutation"] == apart.summary["permutation"]


@given(st.integers(0, 3000), st.integers(0, 200), st.integers(1, 4), st.floats(0, 5), st.floats(1e-4, 3))
def test_a_paced_batch_takes_under_a_minute_and_little_time_is_lost(resamples, nulls, slots, fixed, each):
    jobs, clock, dealt, rounds = [1] * resamples + [10] * nulls, SimpleNamespace(now=0.0), [], 0
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(pacing, "time", SimpleNamespace(monotonic=lambda: clock.now))
        for batches in pacing.paced(jobs, int, slots):
            seconds = fixed + each * max(map(sum, batches))
            assert seconds <= 60 and len(batches) <= slots
            clock.now, rounds = clock.now + seconds, rounds + 1
            dealt += [job for batch in batches for job in batch]
    assert dealt == jobs and rounds <= 8 + clock.now / 20


def test_a_gpus_budget_follows_its_free_memory_unless_one_is_given(monkeypatch):
    free = {
        "mem_get_info": (900 * 2**20, 2**40),
        "memory_reserved": 150 * 2**20,
        "memory_allocated": 50 * 2**20,
    }
    for name, value in free.items():
        monkeypatch.setattr(torch.cuda, name, lambda device, value=value: value)
    assert memory_budget("cuda", None) == pytest.approx(600)
    assert (memory_budget("cuda", 64), memory_budget("cpu", None), memory_budget("cpu", 64)) == (64, 1024, 64)


def test_doctor_names_the_engine_that_an_audit_records(reference, capfd):
    assert entry.run(["doctor", "--json", "--device", "cpu"]) == 0
    (found,) = json.loads(capfd.readouterr().out)["engines"]
    run = reference.summary["run"]
    assert run["engine"].startswith(found["engine"]) and run["versions"]["engine"] == found["build"]
    assert found["steps_per_second"] > 0 and not found["fallback"]
    assert entry.run(["doctor", "--device", "cuda:99"]) == 2
    assert "CUDA devices here" in capfd.readouterr().err
