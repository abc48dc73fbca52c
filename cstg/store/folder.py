"""The life of a run folder: claimed, filled with checkpoints, then finished in one step."""

import json
import os
import shutil
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from uuid import uuid4

from cstg.errors import InputError
from cstg.results.audit import Audit
from cstg.store.atomic import disk_errors, write_bytes
from cstg.store.checkpoints import Checkpoints
from cstg.store.place import LOCK, Place
from cstg.store.write import OTHER_THRESHOLD, RUN_FILES, SUMMARY, write_run

_WORK = "checkpoints/cstg-"  # and the start of an audit's key
_CHOICE = ".cstg-latest.json"


def checkpoint_files(place: Place, key: str = "") -> list[str]:
    """The stored work of the unfinished audit with this key, or of any."""
    return place.files(f"{_WORK}{key[:16]}*/*")


class RunFolder:
    """A folder that may also hold other people's files, which are never touched.

    summary.json arrives last, so a folder that has it is finished. Everything that writes needs `held`.
    """

    def __init__(self, place: Place) -> None:
        self.place, self.path = place, place.path

    @property
    def finished(self) -> bool:
        """Whether summary.json is there and is ours. A damaged one is known by the lock file beside it."""
        try:
            return {"format_version", "verdict"} <= set(json.loads((self.path / SUMMARY).read_bytes()))
        except OSError:
            return False
        except (ValueError, TypeError):
            return (self.path / LOCK).exists()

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
        if taken and not any(self.path.glob(f"{_WORK}*/moving")) and not self.finished:
            raise InputError(
                f"{self.place.address} holds no finished run, but has a {taken[0]} that this audit would replace. "
                "Choose another --out, or move that file."
            )

    @contextmanager
    def held(self) -> Iterator[None]:
        """Be the only audit at work here, with all that is stored at hand."""
        self.check()
        with self.place.held():
            self.place.fetch([LOCK, *RUN_FILES, *checkpoint_files(self.place)])
            self.check()  # again, since whoever was here before has been at work
            yield

    def checkpoints(self, key: str) -> Checkpoints:
        return Checkpoints(self._work(key), key, self.place.send)

    def begin(self, key: str) -> str:
        """The ID of the audit with this key here, which stays the same when it is resumed."""
        for marker in self._work(key).glob("id-*"):
            return marker.name.removeprefix("id-")
        run_id = uuid4().hex
        self.place.write(f"{_WORK}{key[:16]}/id-{run_id}", "")
        return run_id

    def keep_baseline(self, request: str, key: str, baseline: str | None) -> None:
        """Note what `latest` meant when the audit with this key began. `request` stands for its command."""
        self.place.write(_CHOICE, json.dumps({"request": request, "key": key, "baseline": baseline}))

    def kept_baseline(self, request: str, overwrite: bool, otherwise: str | None) -> str | None:
        """What `latest` meant for the audit that this request would resume or show again, if there is one."""
        self.place.fetch([_CHOICE, SUMMARY])
        with suppress(OSError, ValueError, LookupError, TypeError):
            choice = json.loads((self.path / _CHOICE).read_bytes())
            shown_again = self.finished and not overwrite
            begun = shown_again or checkpoint_files(self.place, choice["key"])
            if begun and choice["request"] == request:
                return choice["baseline"]
        return otherwise

    def unfinished_ids(self) -> list[str]:
        return [marker.name.removeprefix("id-") for marker in self.path.glob(f"{_WORK}*/id-*")]

    def finish(self, key: str, result: Audit) -> None:
        """Store `result`. All of it is written before any old file goes, so a full disk costs nothing."""
        staged, moving = self._work(key) / "staged", self._work(key) / "moving"
        shutil.rmtree(staged, ignore_errors=True)
        stale = list(self.path.glob(OTHER_THRESHOLD.format("*"))) if self.finished else []
        try:
            write_run(staged, result)
            write_bytes(moving, b"")
            names = sorted(os.listdir(staged), key=lambda name: name == SUMMARY)
            with disk_errors(self.path):
                for file in [*(self.path / name for name in RUN_FILES), *stale]:
                    file.unlink(missing_ok=True)
                for name in names:
                    (staged / name).replace(self.path / name)
                (self.path / LOCK).touch()
        finally:
            shutil.rmtree(staged, ignore_errors=True)
        self.place.send([moving, self.path / LOCK])
        self.place.remove(RUN_FILES)
        self.place.send(self.path / name for name in names)
        self.tidy()

    def tidy(self, key: str = "") -> None:
        """Delete the checkpoints of one key, or of all, and whatever a crash left half written."""
        for work in self.path.glob(f"{_WORK}{key[:16]}*"):
            shutil.rmtree(work, ignore_errors=True)
            with suppress(OSError):
                work.parent.rmdir()
        for partial in self.path.glob(".cstg-*.partial"):
            partial.unlink(missing_ok=True)
        self.place.remove(checkpoint_files(self.place, key))

    def _work(self, key: str) -> Path:
        return self.path / f"{_WORK}{key[:16]}"
