"""Our CUDA kernels, built from their real source by the host's compiler and run on the fake's memory."""

import ctypes
import hashlib
import os
import subprocess
import threading
from functools import cache, partial
from pathlib import Path

import numpy as np

from batcheig.backends.cuda.compiler import SOURCES, sources_digest
from batcheig.backends.cuda.lanes import _LARGEST_N
from tests.backends.cuda.fake.machine import require

HERE = Path(__file__).parent
BUILDS = HERE.parents[3] / "build" / "host-kernels"
VARIABLES = "OUTPUTS", "GROUP", "PLAIN"
INPUTS = {"lanes": 2, "warp": 2, "scale": 1, "before": 1, "after": 5}
"""How many of its first arrays a kernel only reads."""


def binary(nvrtc, name, defines, capability):
    """In place of NVRTC's machine code, the options."""
    return " ".join(defines).encode()


@cache
def build(name, defines, sources=SOURCES):
    """`sources` may hold changed copies of some files."""
    command = [os.environ.get("CXX", "c++"), "-std=c++17", "-shared", "-fPIC", "-w", "-pipe", "-ffp-contract=off"]
    command += ["-fvisibility=hidden", "-fno-exceptions", "-nodefaultlibs", "-U_FORTIFY_SOURCE", "-fcf-protection=none"]
    command += ["-O0" if name == "lanes" else "-O1", *defines, f"-I{sources}", f"-I{SOURCES}"]
    command += [f"-DBATCHEIG_{macro}=variables.{macro.lower()}" for macro in VARIABLES]
    command += [f'-DSOURCE="cuda/{name}.cu"', f"-DKERNEL={name}", f"-DHAS_BARRIERS={name != 'scale':d}"]
    command += [str(HERE / "launcher.cpp"), "-lm", "-lc"]
    key = repr((command, sources_digest(), [(HERE / file).read_text() for file in ("host.hpp", "launcher.cpp")]))
    library = (BUILDS if sources == SOURCES else sources) / f"{hashlib.sha256(key.encode()).hexdigest()[:24]}.so"
    if not library.exists():
        BUILDS.mkdir(parents=True, exist_ok=True)
        unfinished = library.with_suffix(f".{os.getpid()}.{threading.get_ident()}")  # streams may build at once
        built = subprocess.run([*command, "-o", unfinished], capture_output=True, text=True)
        require(built.returncode == 0, built.stderr)
        unfinished.replace(library)
    launch = ctypes.CDLL(str(library)).launch
    launch.restype = ctypes.c_char_p
    return launch


def set_attribute(function, attribute, value):
    require(attribute == 8 and value <= 64 << 10, "this attribute cannot be set on every GPU")
    function.most_shared_bytes = value


class Function:
    most_shared_bytes = 48 << 10

    def __init__(self, machine, name, defines):
        self._machine, self._name, self._device, self.ptr = machine, name, machine.thread.device, self
        macros = dict(define.removeprefix("-DBATCHEIG_").split("=") for define in defines)
        self._variables = [*(int(macros.pop(macro, 0)) for macro in VARIABLES), n := int(macros.get("N", 0))]
        if n and n not in machine.exact_sizes:
            macros["N"] = _LARGEST_N
        self._most_threads = int(macros["WIDEST_BLOCK" if name in ("before", "after") else "BLOCK"])
        self._launch = build(name, tuple(f"-DBATCHEIG_{key}={value}" for key, value in macros.items()), machine.sources)

    def __call__(self, grid, block, args, shared_mem=0):
        machine = self._machine
        require(self._device == machine.thread.device, "a kernel of another device is launched")
        if self._name == "warp":
            require(machine.capabilities[self._device] >= 70, "the groups of a warp cannot part before sm_70")
        require(grid[0] > 0 and 0 < block[0] <= self._most_threads and block[0] % 32 == 0, "the grid is not valid")
        require(shared_mem <= self.most_shared_bytes, "the kernel has not asked for so much shared memory")
        how = (ctypes.c_int * 8)(grid[0], block[0], shared_mem, machine.seed + len(machine.log), *self._variables)
        _submit(machine, self._name, partial(self._launch, how), args)


def module_class(machine):
    class Module:
        def load(self, cubin):
            self._defines = cubin.decode().split()

        def get_function(self, name):
            return Function(machine, name, self._defines)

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
    machine.current_stream().submit(work, memory[: INPUTS[name]], memory[INPUTS[name] :])
