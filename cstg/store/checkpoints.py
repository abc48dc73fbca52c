"""The work that an unfinished audit has done so far."""

import hashlib
import json
from collections.abc import Callable, Iterator, Mapping
from pathlib import Path
from typing import Any

import numpy as np
from safetensors import SafetensorError, safe_open
from safetensors.numpy import save

from cstg.store.atomic import write_bytes

Arrays = dict[str, np.ndarray]


class Checkpoints:
    """The tuning and the finished batches of the audit with this `key`.

    Each file is signed with the key and its own content. One that is damaged, or was copied from another
    audit, is deleted when it is met, and its work is done again. `send` is given each new file.
    """

    def __init__(self, path: Path, key: str, send: Callable[[list[Path]], None] = lambda _: None) -> None:
        self.path = path
        self._key, self._send = key, send

    def tuning(self) -> dict[str, Any] | None:
        stored = self._read(self.path / "tuning.safetensors")
        return stored[0] if stored else None

    def save_tuning(self, tuning: Mapping[str, Any]) -> None:
        self._write(self.path / "tuning.safetensors", tuning, {})

    def batches(self) -> Iterator[Arrays]:
        for path in sorted(self.path.glob("batch-*.safetensors")):
            if stored := self._read(path):
                yield stored[1]

    def save_batch(self, name: str, arrays: Arrays) -> None:
        self._write(self.path / f"batch-{name}.safetensors", None, arrays)

    def _write(self, path: Path, header: Any, arrays: Arrays) -> None:
        text = json.dumps(header, allow_nan=False)
        arrays = {name: np.asarray(array, order="C") for name, array in arrays.items()}
        write_bytes(path, save(arrays, {"header": text, "signature": self._sign(text, arrays)}))
        self._send([path])

    def _read(self, path: Path) -> tuple[Any, Arrays] | None:
        try:
            with safe_open(path, framework="numpy") as stored:
                metadata = stored.metadata() or {}
                names = stored.keys()
                arrays = {name: stored.get_tensor(name) for name in names}
            if metadata["signature"] == self._sign(metadata["header"], arrays):
                return json.loads(metadata["header"]), arrays
        except (SafetensorError, OSError, KeyError, TypeError, ValueError):
            pass
        path.unlink(missing_ok=True)
        return None

    def _sign(self, header: str, arrays: Arrays) -> str:
        digest = hashlib.sha256(f"{self._key}\n{header}".encode())
        for name, array in sorted(arrays.items()):
            digest.update(f"\n{name} {array.dtype} {array.shape}\n".encode())
            digest.update(array.tobytes())
        return digest.hexdigest()
