"""Compile kernel/step.cu with NVRTC, and launch it through the CUDA driver."""

import re
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path
from typing import Any, NamedTuple

import torch

from cstg.model.launch import Launch

THREADS = 256  # in a block, as in kernel/gpu.h
KERNELS = "cstg_run", "cstg_objective"
SOURCES = Path(__file__).with_name("kernel")


class CompiledKernel(NamedTuple):
    """The compiled kernels, and what the `compiler` says of them in its `log`."""

    cubin: bytes
    compiler: str
    log: str

    def usage(self, kernel: str) -> dict[str, int]:
        """The `registers` of a thread, and the bytes that it `spills`."""
        report = self.log.partition(f"Function properties for {kernel}")[2]
        patterns = {"registers": r"Used (\d+) registers", "spills": r"(\d+) bytes spill stores"}
        return {name: int(re.findall(pattern, report)[0]) for name, pattern in patterns.items()}


def sources() -> dict[str, str]:
    """The text of step.cu and of the headers, by their names."""
    return {file.name: file.read_text() for file in [SOURCES / "step.cu", *SOURCES.glob("*.h")]}


def compile_kernels(
    capability: tuple[int, int], files: Mapping[str, str], report: bool = False
) -> CompiledKernel:
    """Compile `files` for devices of one compute `capability`, which needs no device. RuntimeError says why not.

    With `report`, the log gives the kernels' usage.
    """
    from cuda.bindings import nvrtc

    _, major, minor = nvrtc.nvrtcVersion()
    names, texts = [name.encode() for name in files], [text.encode() for text in files.values()]
    program = _checked(
        nvrtc.nvrtcCreateProgram(files["step.cu"].encode(), b"step.cu", len(files), texts, names)
    )
    options = [b"--gpu-architecture=sm_%d%d" % capability, b"--ftz=true"]
    if report:  # from 12.9 on NVRTC has a cache, and what comes from there has no log
        options += [b"--ptxas-options=--verbose", *[b"--no-cache"] * ((major, minor) >= (12, 9))]
    try:
        (status,) = nvrtc.nvrtcCompileProgram(program, len(options), options)
        log = bytearray(_checked(nvrtc.nvrtcGetProgramLogSize(program)))
        _checked(nvrtc.nvrtcGetProgramLog(program, log))
        if status:
            errors = [line for line in log.decode().splitlines() if "error" in line]
            raise RuntimeError(errors[0] if errors else status.name)
        cubin = bytearray(_checked(nvrtc.nvrtcGetCUBINSize(program)))
        _checked(nvrtc.nvrtcGetCUBIN(program, cubin))
    finally:
        nvrtc.nvrtcDestroyProgram(program)
    return CompiledKernel(bytes(cubin), f"NVRTC {major}.{minor}", log.decode())


class Kernels:
    """The kernels on one device. A block may have `shared_bytes` of shared memory."""

    def __init__(self, device: torch.device) -> None:
        from cuda.bindings import driver

        self._driver, self._device = driver, device
        capability = torch.cuda.get_device_capability(device)
        binary = compile_kernels(capability, sources())
        self.build = f"sm_{capability[0]}{capability[1]}, {binary.compiler}"
        _checked(driver.cuInit(0))
        handle = _checked(driver.cuDeviceGet(device.index))
        self._context = _checked(driver.cuDevicePrimaryCtxRetain(handle))  # the one that torch uses
        most = driver.CUdevice_attribute.CU_DEVICE_ATTRIBUTE_MAX_SHARED_MEMORY_PER_BLOCK_OPTIN
        allowed = driver.CUfunction_attribute.CU_FUNC_ATTRIBUTE_MAX_DYNAMIC_SHARED_SIZE_BYTES
        self.shared_bytes: int = _checked(driver.cuDeviceGetAttribute(most, handle))
        with self._in_context():
            module = _checked(driver.cuModuleLoadData(binary.cubin))
            self._functions = {
                name: _checked(driver.cuModuleGetFunction(module, name.encode())) for name in KERNELS
            }
            for function in self._functions.values():
                _checked(driver.cuFuncSetAttribute(function, allowed, self.shared_bytes))

    def launch(self, name: str, launch: Launch, shared_bytes: int) -> None:
        """Queue a kernel on torch's current stream, with a block for each active member."""
        grid, block = (launch.active_count, 1, 1), (THREADS, 1, 1)
        stream = torch.cuda.current_stream(self._device).cuda_stream
        function, arguments = self._functions[name], ((launch,), (None,))
        with self._in_context():
            _checked(self._driver.cuLaunchKernel(function, *grid, *block, shared_bytes, stream, arguments, 0))

    @contextmanager
    def _in_context(self) -> Iterator[None]:
        """A thread has no context until it asks for one."""
        _checked(self._driver.cuCtxPushCurrent(self._context))
        try:
            yield
        finally:
            self._driver.cuCtxPopCurrent()


def _checked(answer: tuple[Any, ...]) -> Any:
    """The result of a call to cuda.bindings, which comes after its status."""
    status, *results = answer
    if status:
        raise RuntimeError(status.name)
    return results[0] if results else None
