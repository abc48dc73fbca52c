"""Compile the C files beside this one for this processor, once, and load them."""

import ctypes
import hashlib
import os
import platform
import shlex
import subprocess
import tempfile
from functools import cache
from pathlib import Path

_FLAGS = ("-O3", "-shared", "-fPIC", "-fno-math-errno", "-fwrapv", "-fno-trapping-math", "-fopenmp-simd")
_TARGETS = (("-march=native",), ("-mcpu=native",), ())  # the first that the compiler takes


@cache
def library(stem: str = "kernel/step") -> ctypes.CDLL | None:
    """The code of `stem`.c, or None where there is no C compiler or CSTG_FUSED=0 turns it off."""
    if os.environ.get("CSTG_FUSED") == "0":
        return None
    source = Path(__file__).parent / f"{stem}.c"
    name = f"{source.stem}-{_fingerprint(source)}.so"
    try:
        folder = Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache") / "cstg"
        folder.mkdir(parents=True, exist_ok=True, mode=0o700)
        return _load(source, folder / name)
    except (OSError, RuntimeError):  # no home, or one that is full, read-only or not executable
        pass
    try:
        with tempfile.TemporaryDirectory(ignore_cleanup_errors=True) as scratch:
            return _load(source, Path(scratch) / name)
    except OSError:
        return None


def _fingerprint(source: Path) -> str:
    """Home folders are shared between hosts, so a build is keyed on the processor as well as the source."""
    try:
        lines = Path("/proc/cpuinfo").read_text().splitlines()
        processor = sorted({line for line in lines if line.startswith(("flags", "Features"))})
    except OSError:
        processor = [platform.node()]
    key = repr((platform.machine(), processor, _FLAGS, _compiler())).encode()
    code = b"".join(file.read_bytes() for file in [source, *sorted(source.parent.glob("*.h"))])
    return hashlib.sha256(code + key).hexdigest()[:20]


def _compiler() -> list[str]:
    return shlex.split(os.environ.get("CC") or "cc")


def _load(source: Path, path: Path) -> ctypes.CDLL:
    try:
        return ctypes.CDLL(str(path))
    except OSError:
        _build(source, path)
        return ctypes.CDLL(str(path))


def _build(source: Path, path: Path) -> None:
    with tempfile.TemporaryDirectory(dir=path.parent) as scratch:
        built = Path(scratch) / path.name
        for target in _TARGETS:
            command = [*_compiler(), *_FLAGS, *target, str(source), "-o", str(built), "-lm"]
            if subprocess.run(command, capture_output=True).returncode == 0:
                built.replace(path)  # atomic, so that processes which start together never load half a file
                return
    raise OSError(f"{source.name} did not compile")
