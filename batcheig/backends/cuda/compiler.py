"""Compiling the kernels of native/cuda with NVRTC, once for each GPU, and launching them.

CuPy's own compiler is no use here: it flushes subnormal float32 numbers to zero, whatever its options say.
"""

import os
from contextlib import suppress
from functools import cache
from pathlib import Path
from typing import Any

from batcheig.backends.cuda.libraries import cuda
from batcheig.core import BackendError, DType

SOURCES = Path(__file__).parents[2] / "native"
BLOCK = 128
"""Threads in a block."""

# As on the CPU, only the multiply-adds that the source spells out are fused.
_OPTIONS = "--std=c++17", "--device-as-default-execution-space", "--fmad=false"


def c_type(dtype: DType) -> str:
    """Of the real and imaginary parts."""
    return "float" if dtype.char in "fF" else "double"


def launch(name: str, macros: dict[str, Any], threads: int, *arguments: Any) -> None:
    """Queue the kernel `name`, of the file of that name, on the current stream."""
    kernel = _kernel(name, defines_of(macros), cuda().xp.cuda.runtime.getDevice())
    kernel((-(-threads // BLOCK),), (BLOCK,), arguments)


def defines_of(macros: dict[str, Any]) -> tuple[str, ...]:
    return tuple(f"-DBATCHEIG_{macro}={value}" for macro, value in {"TARGET": "cuda", "BLOCK": BLOCK, **macros}.items())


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


def compile_binary(nvrtc: Any, name: str, defines: tuple[str, ...], capability: int) -> bytes:
    """Machine code, or for a GPU that this NVRTC does not know, PTX that the driver translates."""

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
            log = fetch("ProgramLog").rstrip(b"\0").decode(errors="replace")
            raise BackendError(f"NVRTC cannot compile {name}.cu for {target}: {log}")
        return fetch(form)
    finally:
        call("DestroyProgram", program)
