"""Repeated audits of one source, each in a numbered folder and compared with the line before it."""

import json
import os
import time
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from cstg.config import AuditConfig
from cstg.config.run import LATEST
from cstg.drift.line import is_accepted, starts_a_line
from cstg.errors import InputError
from cstg.messages import progress
from cstg.messages.secrets import link, redact, source_identity
from cstg.pipeline.loading import Inputs, in_line, load_inputs, question
from cstg.pipeline.storing import drawing
from cstg.results.audit import Audit
from cstg.results.summary import Summary
from cstg.store import identity
from cstg.store.place import Place, place_of
from cstg.store.read import read_run, read_summary
from cstg.store.source import Snapshot, look
from cstg.store.write import SUMMARY

STATE, HISTORY = "series.json", "history.html"


class NothingNew(Exception):
    """There is nothing to audit now. The message says why."""


def series_folder(config: AuditConfig, file: str | None, home: Path) -> Path | str:
    """`out`, or else a folder of its own for each settings file, which stays when the project is moved."""
    if config.out:
        return config.out
    if file:
        name, origin = Path(file).stem, [os.path.relpath(Path(file).expanduser(), home)]
    else:
        name, origin = identity.table_name(config), [*map(source_identity, config.data), config.target]
        origin += [config.query] if config.query else []
    return home / "series" / f"{identity.slug(name)}-{identity.digest(origin)[:6]}"


class Series:
    """Only its holder writes to it. Without series.json, audits are announced again, but not lost or repeated."""

    def __init__(self, location: Path | str) -> None:
        self.place = place_of(location)
        self.delivery: str | None = None  # the sizes and times of the files that were last read

    @contextmanager
    def held(self) -> Iterator[None]:
        with self.place.held():
            self.place.fetch([STATE])
            yield

    def runs(self) -> list[Place]:
        """The finished audits, oldest first."""
        folders = [name.partition("/")[0] for name in self.place.files(f"*/{SUMMARY}")]
        return [self.place.child(name) for name in sorted(filter(str.isdecimal, folders), key=int)]

    def summary(self, run: Place) -> Summary:
        run.fetch([SUMMARY])
        return read_summary(run.path)

    def state(self) -> dict[str, Any]:
        try:
            return dict(json.loads((self.place.path / STATE).read_bytes()))
        except (OSError, ValueError, TypeError):
            return {}

    def remember(self, **facts: Any) -> None:
        self.place.write(STATE, json.dumps(self.state() | facts, indent=2) + "\n")

    def next_inputs(self, config: AuditConfig, home: Path | None = None) -> Inputs:
        """Read the source for the next audit, or raise NothingNew."""
        if not config.data:
            raise InputError('A scheduled audit needs the setting "data": a file, a glob, a folder or a URL.')
        runs = self.runs()
        snapshot = look(config)
        if snapshot is None:
            raise NothingNew(f"Waiting for data: nothing is at {', '.join(map(link, config.data))}.")
        asked = [identity.numeric_settings(config), config.baseline and source_identity(config.baseline)]
        settings = identity.digest([*asked, config.new_normal] if config.new_normal else asked)
        self.delivery = snapshot.fingerprint
        seen = [snapshot.fingerprint, settings, runs[-1].path.name if runs else None]
        if snapshot.fingerprint and self.state().get("seen") == seen:
            raise NothingNew(f"The data is unchanged since audit {seen[-1]}.")
        time.sleep(max(0, config.settle_seconds - snapshot.seconds_still()))
        _require_complete(snapshot, config)

        last = read_run(runs[-1]) if runs else None
        if last and question(last.config) != question(config):
            progress.note(
                "The target, the context or the design has changed, so there is nothing to compare with."
            )
            last = None
        number = int(runs[-1].path.name) + 1 if runs else 1
        out = self.place.child(f"{number:04d}")
        line = self._line(runs, config.new_normal) if last and not config.baseline else []
        baseline = line[-1].location if line else config.baseline
        chosen = {"data": snapshot.data, "out": out.location, "baseline": baseline}
        try:
            inputs = load_inputs(config.model_copy(update=chosen), home=home)
        finally:
            # A file that changed under the reader is not bad input, whatever the reader made of it.
            _require_complete(snapshot, config)
        if (
            last
            and _same_audit(last, inputs)
            and redact(config.baseline) in (None, LATEST, last.config.baseline)
            and not (
                last.summary.drift
                and last.summary.drift.drifted
                and config.new_normal != last.config.new_normal
            )
        ):
            self.remember(seen=seen)
            raise NothingNew(f"The data is unchanged since audit {seen[-1]}.")
        # The folders of later audits may have been deleted, and their numbers come round again.
        done = {name: min(self.state().get(name, 0), number - 1) for name in ("announced", "logged")}
        # This only matches once `out` is the last finished run, so an audit that breaks is tried again.
        self.remember(seen=[*seen[:2], out.path.name], **done)
        return in_line(inputs, read_run(line[0]) if line[1:] else None) if line else inputs

    def _line(self, runs: list[Place], new_normal: str | None) -> list[Place]:
        """The start of the latest line, and the audits since then that did not drift."""
        if new_normal and not any(is_accepted(self.summary(run), new_normal) for run in reversed(runs)):
            raise InputError(
                f'new_normal is "{new_normal}", but the series in {self.place.address} has no audit with that ID. '
                "Correct the setting, or remove it."
            )
        line: list[Place] = []
        for run in reversed(runs):
            summary = self.summary(run)
            if starts_a_line(summary, new_normal):
                return [run, *line]
            if summary.drift and not summary.drift.drifted:
                line.insert(0, run)
        return line or runs[:1]  # The start's folder was deleted.

    def draw_history(self) -> None:
        with drawing(self.place):
            from cstg.report.history import render_history

            summaries = [self.summary(run) for run in self.runs()]
            self.place.write(HISTORY, render_history(summaries, self.state().get("stopped")))


def _require_complete(snapshot: Snapshot, config: AuditConfig) -> None:
    now = look(config)
    if now is None or _sizes(now) != _sizes(snapshot) or now.being_written():
        raise NothingNew(f"{', '.join(map(link, snapshot.data))} is still being written.")


def _sizes(snapshot: Snapshot) -> tuple[Any, ...]:
    return snapshot.fingerprint, [(file["name"], file["size"]) for file in snapshot.files]


def _same_audit(last: Audit, inputs: Inputs) -> bool:
    old, new = identity.numeric_settings(last.config), identity.numeric_settings(inputs.config)
    if new.get("extend_contexts"):
        # These were taken from the baseline, and were not set by the user.
        for name in ("reference_contexts", "extend_contexts"):
            old[name] = new[name]
    return last.summary.run.table == identity.table_key(inputs.dataset) and old == new
