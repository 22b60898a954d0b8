"""Compiling the kernels of native/cuda with NVRTC, once for each GPU, and launching them.

CuPy's own compiler is no use here: it flushes subnormal float32 numbers to zero, whatever its options say.
"""

import os
from contextlib import suppress
from functools import cache
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from batcheig.backends.cpu.extension import task_of
from batcheig.backends.cuda.libraries import cuda
from batcheig.core import Array, BackendError, DType, Problem

SOURCES = Path(__file__).parents[2] / "native"
BLOCK = 128
"""Threads in a block, at most."""
WIDEST_BLOCK = 512
"""The same, for the kernels that give a matrix a whole block."""
PLAIN_SHARED_BYTES = 48 << 10
"""A kernel that needs more shared memory must ask for it."""
MOST_SHARED_BYTES = 64 << 10
"""On sm_75, which has the least."""
SHARED_BYTES_ATTRIBUTE = 8  # CU_FUNC_ATTRIBUTE_MAX_DYNAMIC_SHARED_SIZE_BYTES

# As on the CPU, only the multiply-adds that the source spells out are fused.
_OPTIONS = "--std=c++17", "--device-as-default-execution-space", "--fmad=false"


def c_type(dtype: DType) -> str:
    """Of the real and imaginary parts."""
    return "float" if dtype.char in "fF" else "double"


class Grid(NamedTuple):
    blocks: int
    threads: int = BLOCK
    shared_bytes: int = 0


def launch(name: str, macros: dict[str, Any], grid: Grid, *arguments: Any) -> None:
    """Queue the kernel `name`, of the file of that name, on the current stream."""
    kernel = _kernel(name, defines_of(macros), cuda().xp.cuda.runtime.getDevice())
    if grid.shared_bytes > PLAIN_SHARED_BYTES:
        cuda().xp.cuda.driver.funcSetAttribute(kernel.ptr, SHARED_BYTES_ATTRIBUTE, MOST_SHARED_BYTES)
    kernel((grid.blocks,), (grid.threads,), arguments, shared_mem=grid.shared_bytes)


def task_argument(problem: Problem) -> Array:
    """CuPy passes a host array of one item by value."""
    task = task_of(problem)
    return np.frombuffer(task, f"V{len(task)}")


def defines_of(macros: dict[str, Any]) -> tuple[str, ...]:
    common = {"TARGET": "cuda", "BLOCK": BLOCK, "WIDEST_BLOCK": WIDEST_BLOCK}
    return tuple(f"-DBATCHEIG_{macro}={value}" for macro, value in (common | macros).items())


@cache
def _kernel(name: str, defines: tuple[str, ...], device: int) -> Any:
    xp = cuda().xp
    module = xp.cuda.Module()
    module.load(cached_binary(cuda().nvrtc, name, defines, int(xp.cuda.Device(device).compute_capability)))
    return module.get_function(name)


def cached_binary(nvrtc: Any, name: str, defines: tuple[str, ...], capability: int) -> bytes:
    import hashlib  # these take longer to import than all our backends
    import tempfile

    from platformdirs import user_cache_path

    key = repr((name, defines, capability, _OPTIONS, nvrtc.nvrtcVersion()[1:], sources_digest()))
    path = user_cache_path("batcheig") / "kernels" / hashlib.sha256(key.encode()).hexdigest()
    with suppress(OSError):
        stored = path.read_bytes()
        if stored[:32] == hashlib.sha256(stored[32:]).digest():  # the driver does not check what it loads
            return stored[32:]
    binary = compile_binary(nvrtc, name, defines, capability)
    with suppress(OSError):  # a read-only home only costs time
        path.parent.mkdir(parents=True, exist_ok=True)
        with tempfile.NamedTemporaryFile(dir=path.parent, delete=False) as file:
            file.write(hashlib.sha256(binary).digest() + binary)
        os.replace(file.name, path)
    return binary


@cache
def sources_digest() -> str:
    import hashlib

    files = sorted(file for file in SOURCES.rglob("*") if file.suffix in (".cu", ".cuh", ".h", ".hpp"))
    return hashlib.sha256(b"".join(file.read_bytes() for file in files)).hexdigest()


def compile_binary(nvrtc: Any, name: str, defines: tuple[str, ...], capability: int, log: bool = False) -> bytes:
    """Machine code, or for a GPU that this NVRTC does not know, PTX that the driver translates. Or else the `log`."""

    def call(function: str, *arguments: Any) -> Any:
        status, *results = getattr(nvrtc, f"nvrtc{function}")(*arguments)
        if status:
            raise BackendError(f"nvrtc{function} failed with {status!r}")
        return results[0] if results else None

    def fetch(what: str) -> bytes:
        buffer = bytearray(call(f"Get{what}Size", program))
        call(f"Get{what}", program, buffer)
        return bytes(buffer)

    known = call("GetSupportedArchs")
    nearest = max((arch for arch in known if arch <= capability), default=capability)
    target, form = (f"sm_{capability}", "CUBIN") if capability in known else (f"compute_{nearest}", "PTX")
    options = [os.fsencode(option) for option in (*_OPTIONS, *defines, f"-I{SOURCES}", f"-arch={target}")]
    program = call("CreateProgram", f'#include "cuda/{name}.cu"'.encode(), b"batcheig.cu", 0, [], [])
    try:
        if nvrtc.nvrtcCompileProgram(program, len(options), options)[0]:
            errors = fetch("ProgramLog").rstrip(b"\0").decode(errors="replace")
            raise BackendError(f"NVRTC cannot compile {name}.cu for {target}: {errors}")
        return fetch("ProgramLog" if log else form)
    finally:
        call("DestroyProgram", program)
