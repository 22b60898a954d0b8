"""Our CUDA kernels, built from their real source by the host's compiler and run on the fake's memory."""

import ctypes
import hashlib
import os
import subprocess
from functools import cache
from pathlib import Path

import numpy as np

from batcheig.backends.cuda.compiler import SOURCES, sources_digest
from batcheig.backends.cuda.lanes import _LARGEST_N
from tests.backends.cuda.fake.machine import require

HERE = Path(__file__).parent
BUILDS = HERE.parents[3] / "build" / "host-kernels"


def binary(nvrtc, name, defines, capability):
    """In place of NVRTC's machine code, the options."""
    return " ".join(defines).encode()


@cache
def _build(name, defines):
    has_barriers = name != "scale"
    command = [os.environ.get("CXX", "c++"), "-std=c++17", "-shared", "-fPIC", "-w", "-pipe", "-ffp-contract=off"]
    command += ["-fvisibility=hidden", "-fno-exceptions", "-nodefaultlibs", "-O0" if has_barriers else "-O2", *defines]
    command += ["-DBATCHEIG_OUTPUTS=outputs", f"-I{SOURCES}", f'-DSOURCE="cuda/{name}.cu"', f"-DKERNEL={name}"]
    command += [f"-DHAS_BARRIERS={has_barriers:d}", str(HERE / "launcher.cpp"), "-lm", "-lc"]
    key = repr((command, sources_digest(), [(HERE / file).read_text() for file in ("host.hpp", "launcher.cpp")]))
    library = BUILDS / f"{hashlib.sha256(key.encode()).hexdigest()[:24]}.so"
    if not library.exists():
        BUILDS.mkdir(parents=True, exist_ok=True)
        unfinished = library.with_suffix(f".{os.getpid()}")
        built = subprocess.run([*command, "-o", unfinished], capture_output=True, text=True)
        require(built.returncode == 0, built.stderr)
        unfinished.replace(library)
    launch = ctypes.CDLL(str(library)).launch
    launch.restype = ctypes.c_char_p
    return launch


def module_class(machine):
    class Module:
        def load(self, cubin):
            self._defines, self._device = cubin.decode().split(), machine.thread.device

        def get_function(self, name):
            macros = dict(define.removeprefix("-DBATCHEIG_").split("=") for define in self._defines)
            outputs, n = int(macros.pop("OUTPUTS", 0)), int(macros.get("N", 0))
            if n and n not in machine.exact_sizes:
                macros["N"] = _LARGEST_N
            launch = _build(name, tuple(f"-DBATCHEIG_{macro}={value}" for macro, value in macros.items()))

            def function(grid, block, arguments):
                require(self._device == machine.thread.device, "a kernel of another device is launched")
                require(f"-DBATCHEIG_BLOCK={block[0]}" in self._defines, "the block is not the size that was compiled")
                _submit(machine, name, lambda *packed: launch(grid[0], outputs, n, *packed), arguments)

            return function

    return Module


def _submit(machine, name, launch, arguments):
    """Arguments go by value, as CuPy passes them: a NumPy scalar or array of one item, or a device array's pointer."""
    on_device = [x for x in arguments if not isinstance(x, np.ndarray | np.generic)]
    values = [np.array(x if isinstance(x, np.ndarray | np.generic) else np.intp(x.data.ptr)) for x in arguments]
    require(all(value.size == 1 for value in values), "a host array is passed to a kernel")
    memory = [(x._block, x._view) for x in on_device]

    def work(alive=tuple(view for _, view in memory)):
        sizes = (ctypes.c_int * len(values))(*[value.nbytes for value in values])
        fault = launch(len(values), sizes, (ctypes.c_void_p * len(values))(*[value.ctypes.data for value in values]))
        require(not fault, fault)

    machine.log.append((name, len(on_device[0])))
    inputs = 2 if name == "lanes" else 1
    machine.current_stream().submit(work, memory[:inputs], memory[inputs:])
