"""One writer at a time in a remote folder, where there is no lock that dies with its process."""

import random
import re
import threading
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from uuid import uuid4

from cstg.errors import CstgError
from cstg.store.remote import Remote

_MARKS = ".cstg-writers"
_MARK = re.compile(rf"{_MARKS}/(\w+)-(\d+)")
RENEWAL_SECONDS, EXPIRY_SECONDS = 4.0, 20.0


class Lease:
    """A writer keeps an empty file whose name has the time, and renews it. One that expires is taken for dead.

    Each writer makes its mark before it looks for others, so two cannot both find themselves alone.
    """

    def __init__(self, remote: Remote) -> None:
        self._remote, self._id = remote, uuid4().hex

    @contextmanager
    def held(self, waiting: Callable[[], None]) -> Iterator[None]:
        """Hold the lease. If another writer has it, call `waiting` and wait for it."""
        if not self._take():
            waiting()
            while not self._take():
                time.sleep(RENEWAL_SECONDS * random.uniform(0.1, 0.5))
        done = threading.Event()
        keeper = threading.Thread(target=self._keep, args=[done], daemon=True)
        keeper.start()
        try:
            yield
        finally:
            done.set()
            keeper.join(RENEWAL_SECONDS)  # if the store does not answer, the mark is left to expire

    def confirm(self) -> list[str]:
        """This writer's marks. Raises if another writer took it for dead."""
        own = [name for name in self._marks() if self._id in name]
        if not own:
            raise CstgError(
                f"Another audit took over {self._remote.address} while this one was out of touch, or its "
                "machine's clock is wrong. Run the same command, which waits for it."
            )
        return own

    def _take(self) -> bool:
        """Try once to become the only writer."""
        if self._has_rival():
            return False
        mark = self._mark()
        if rival := self._has_rival():
            self._remote.remove(mark)
        return not rival

    def _has_rival(self) -> bool:
        """Whether another writer is alive. The marks of dead ones are removed."""
        others = {name: age for name, age in self._marks().items() if self._id not in name}
        for name, age in others.items():
            if age > EXPIRY_SECONDS:
                self._remote.remove(name)
        return any(age <= EXPIRY_SECONDS for age in others.values())

    def _keep(self, done: threading.Event) -> None:
        """Renew the mark until `done`, and then remove it. The writer meets any error at its next upload."""
        while not done.wait(RENEWAL_SECONDS):
            with suppress(CstgError):
                earlier = self.confirm()
                self._mark()
                for name in earlier:
                    self._remote.remove(name)
        with suppress(CstgError):
            for name in self.confirm():
                self._remote.remove(name)

    def _mark(self) -> str:
        name = f"{_MARKS}/{self._id}-{time.time_ns()}"
        self._remote.upload(name, b"")
        return name

    def _marks(self) -> dict[str, float]:
        """Each mark's name, with its age in seconds."""
        marks = filter(None, map(_MARK.fullmatch, self._remote.files(_MARKS)))
        return {mark[0]: time.time() - int(mark[2]) / 1e9 for mark in marks}
