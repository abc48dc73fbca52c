"""The life of a run folder: claimed, filled with checkpoints, then finished in one step."""

import json
import os
import shutil
from contextlib import suppress
from pathlib import Path
from uuid import uuid4

from cstg.errors import InputError
from cstg.results.audit import Audit
from cstg.store.atomic import disk_errors, write_bytes
from cstg.store.checkpoints import Checkpoints
from cstg.store.write import OTHER_THRESHOLD, RUN_FILES, SUMMARY, write_run


class RunFolder:
    """A folder that may also hold other people's files, which are never touched.

    summary.json arrives last, so a folder that has it is finished. Hold `lock` around everything but `check`.
    """

    def __init__(self, path: Path) -> None:
        self.path = path
        self.lock = path / ".cstg.lock"

    @property
    def finished(self) -> bool:
        """Whether summary.json is there and is ours. A damaged one is known by the lock file beside it."""
        try:
            return {"format_version", "verdict"} <= set(json.loads((self.path / SUMMARY).read_bytes()))
        except OSError:
            return False
        except (ValueError, TypeError):
            return self.lock.exists()

    def check(self) -> None:
        """Refuse a place that cannot take a run, or where one would replace somebody else's file."""
        try:
            existing = next(place for place in (self.path, *self.path.parents) if place.exists())
        except OSError as error:
            raise InputError(f"Results cannot go in {self.path}: {error.strerror}.") from error
        if not existing.is_dir():
            raise InputError(f"Results cannot go in {self.path}: {existing} is a file. Choose another --out.")
        if not os.access(existing, os.W_OK | os.X_OK):
            raise InputError(f"Results cannot go in {self.path}: it is not writable. Choose another --out.")
        # Looked at in the order in which another process that is finishing here would make them.
        taken = [name for name in RUN_FILES if os.path.lexists(self.path / name)]
        if taken and not any(self.path.glob("checkpoints/cstg-*/moving")) and not self.finished:
            raise InputError(
                f"{self.path} holds no finished run, but has a {taken[0]} that this audit would replace. "
                "Choose another --out, or move that file."
            )

    def checkpoints(self, key: str) -> Checkpoints:
        return Checkpoints(self._work(key), key)

    def begin(self, key: str) -> str:
        """The ID of the audit with this key here, which stays the same when it is resumed."""
        for marker in self._work(key).glob("id-*"):
            return marker.name.removeprefix("id-")
        run_id = uuid4().hex
        write_bytes(self._work(key) / f"id-{run_id}", b"")
        return run_id

    def unfinished_ids(self) -> list[str]:
        return [marker.name.removeprefix("id-") for marker in self.path.glob("checkpoints/cstg-*/id-*")]

    def finish(self, key: str, result: Audit) -> None:
        """Store `result`. All of it is written before any old file goes, so a full disk costs nothing."""
        staged = self._work(key) / "staged"
        shutil.rmtree(staged, ignore_errors=True)
        stale = list(self.path.glob(OTHER_THRESHOLD.format("*"))) if self.finished else []
        try:
            write_run(staged, result)
            write_bytes(self._work(key) / "moving", b"")
            with disk_errors(self.path):
                for file in [*(self.path / name for name in RUN_FILES), *stale]:
                    file.unlink(missing_ok=True)
                for file in sorted(staged.iterdir(), key=lambda file: file.name == SUMMARY):
                    file.replace(self.path / file.name)
        finally:
            shutil.rmtree(staged, ignore_errors=True)
        self.tidy()

    def tidy(self, key: str = "") -> None:
        """Delete the checkpoints of one key, or of all, and whatever a crash left half written."""
        for work in self.path.glob(f"checkpoints/cstg-{key[:16]}*"):
            shutil.rmtree(work, ignore_errors=True)
            with suppress(OSError):
                work.parent.rmdir()
        for partial in self.path.glob(".cstg-*.partial"):
            partial.unlink(missing_ok=True)

    def _work(self, key: str) -> Path:
        return self.path / "checkpoints" / f"cstg-{key[:16]}"
