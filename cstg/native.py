"""Compile the package's C files for this processor, once, and load them."""

import ctypes
import hashlib
import os
import platform
import shlex
import subprocess
import tempfile
from functools import cache
from pathlib import Path
from typing import Any

import numpy as np

from cstg.messages import progress

_STEP = "model/kernel/step"
_FLAGS = ("-O3", "-shared", "-fPIC", "-fno-math-errno", "-fwrapv", "-fno-trapping-math", "-fopenmp-simd")
_Bytes = ctypes.c_char * 0
_TARGETS = (("-march=native",), ("-mcpu=native",), ())  # the first that the compiler takes


class _Address(ctypes.c_void_p):
    """Unlike c_void_p itself, it does not turn into an int when it is taken from an array."""


def turned_off() -> bool:
    """Whether the user asks for no compiled code."""
    return os.environ.get("CSTG_FUSED") == "0"


def library(stem: str = _STEP) -> ctypes.CDLL | None:
    """The code of `stem`.c, or None where it does not compile or CSTG_FUSED=0 turns it off."""
    return None if turned_off() else compiled(stem)[0]


@cache
def compiled(stem: str = _STEP) -> tuple[ctypes.CDLL | None, str]:
    """The code of `stem`.c; or None and the warning, which is also given, that says why not."""
    try:
        return _compiled(Path(__file__).parent / f"{stem}.c"), ""
    except OSError as error:
        fault = (
            f"The C kernels did not compile ({first_line(str(error))}), so audits are many times slower. "
            "Install GCC or Clang, or name one in $CC. CSTG_FUSED=0 does without them."
        )
    _warn_once(fault)
    return None, fault


def pointers(*arrays: np.ndarray) -> Any:
    """A struct of pointers for C, or with * that many arguments. The arrays must be contiguous and writable."""
    starts = [ctypes.addressof(_Bytes.from_buffer(array.data)) for array in arrays]
    return (_Address * len(arrays))(*starts)


def first_line(complaint: str) -> str:
    """The line of a compiler's complaint that says most."""
    lines = complaint.strip().splitlines() or [""]
    return next((line for line in lines if "error" in line.lower()), lines[0]).strip()


_warn_once = cache(progress.warn)


def _compiled(source: Path) -> ctypes.CDLL:
    name = f"{source.stem}-{_fingerprint(source)}.so"
    try:
        folder = Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache") / "cstg"
        folder.mkdir(parents=True, exist_ok=True, mode=0o700)
        return _load(source, folder / name)
    except (OSError, RuntimeError):  # no home, or one that is full, read-only or not executable
        with tempfile.TemporaryDirectory(ignore_cleanup_errors=True) as scratch:
            return _load(source, Path(scratch) / name)


def _fingerprint(source: Path) -> str:
    """Home folders are shared between hosts, so a build is keyed on the processor as well as the source."""
    try:
        lines = Path("/proc/cpuinfo").read_text().splitlines()
        processor = sorted({line for line in lines if line.startswith(("flags", "Features"))})
    except OSError:
        processor = [platform.node()]
    key = repr((platform.machine(), processor, _FLAGS, _compiler())).encode()
    headers = sorted([*source.parent.glob("*.h"), *Path(__file__).parent.glob("*.h")])
    code = b"".join(file.read_bytes() for file in [source, *headers])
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
            done = subprocess.run(command, capture_output=True, text=True, errors="replace")
            if done.returncode == 0:
                built.replace(path)  # atomic, so that processes which start together never load half a file
                return
    raise OSError(done.stderr.strip() or f"{command[0]} exited with {done.returncode}")
