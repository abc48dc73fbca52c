"""Every engine on every device at hand, and the CUDA kernel emulated where there is none."""

import ctypes
import shutil
import subprocess
import sys
from pathlib import Path

import pytest
import torch

from cstg import native
from cstg.model import fused_cuda, nvidia
from cstg.model.fused import FusedEngine
from cstg.model.stacked import StackedEngine


class EmulatedKernels:
    """Stands in for nvidia.Kernels on the device "cpu", with the shared memory of an H100."""

    build, shared_bytes = "emulated", 232_448
    order, skip = 2, -1  # as in emulator.cpp: the threads take shuffled turns, and no barrier is left out

    def __init__(self, files, folder):
        if sys.platform != "linux" or not shutil.which("c++"):
            pytest.skip("the emulator needs Linux and a C++ compiler")
        for name, text in files.items():
            (folder / name).write_text(text)
        source, built = Path(__file__).with_name("emulator.cpp"), folder / "emulator.so"
        flags = ["-O1", "-shared", "-fPIC", "-U_FORTIFY_SOURCE", "-fno-strict-aliasing"]
        subprocess.run(["c++", *flags, "-I", folder, source, "-o", built], check=True)
        self.library = ctypes.CDLL(built)
        self.library.emulate.restype = ctypes.c_char_p
        self.launches = []

    def launch(self, name, launch, shared_bytes):
        self.launches.append((name, launch.active_count, not launch.scratch, bool(launch.state_on_chip)))
        sizes = ctypes.sizeof(launch), nvidia.THREADS, shared_bytes
        entry = getattr(self.library, name)
        if fault := self.library.emulate(entry, ctypes.byref(launch), *sizes, self.order, self.skip):
            raise RuntimeError(fault.decode())


@pytest.fixture(scope="session")
def emulate(tmp_path_factory):
    """Compiles the kernel's files for the emulator."""
    return lambda files: EmulatedKernels(files, tmp_path_factory.mktemp("emulator"))


@pytest.fixture(scope="session")
def _kernels(emulate):
    return emulate(nvidia.sources())


@pytest.fixture
def emulated(_kernels, monkeypatch):
    """The real FusedCudaEngine now works on the device "cpu", with only its launches replaced."""
    monkeypatch.setattr(fused_cuda, "kernels_on", lambda device: _kernels)
    _kernels.launches.clear()
    return _kernels


@pytest.fixture(params=["fused-cpu", "torch-cpu", "emulated", "fused-cuda", "torch-cuda"])
def place(request):
    """A device and an engine, as `train` takes them."""
    if request.param == "emulated":
        request.getfixturevalue("emulated")
        return "cpu", fused_cuda.FusedCudaEngine
    kind, device = request.param.split("-")
    if device == "cuda" and not torch.cuda.is_available():
        pytest.skip("no GPU")
    if request.param == "fused-cpu" and native.library() is None:
        pytest.skip("no C compiler")
    fused = FusedEngine if device == "cpu" else fused_cuda.FusedCudaEngine
    return device, fused if kind == "fused" else StackedEngine
