"""The registers, stack and shared memory of our CUDA kernels, as NVRTC reports them. It needs no GPU.

Prints a table, and fails if a cuda-warp kernel has too much stack, or a cuda-lanes kernel more than the planner thinks.
The arguments are dtypes. The default is complex128, which needs the most.
"""

import re
import sys
from concurrent.futures import ThreadPoolExecutor
from itertools import product

import numpy as np
from cuda.bindings import nvrtc

from batcheig.backends.cuda import around
from batcheig.backends.cuda.compiler import compile_binary, defines_of
from batcheig.backends.cuda.lanes import stack_bound
from batcheig.backends.registry import BACKENDS
from batcheig.core import Problem
from batcheig.core.cpus import usable_cpus
from batcheig.operations import Eig, Eigh, Polar, Svd

CAPABILITIES = 75, 90
MOST_WARP_STACK = 256
LANES, WARP = BACKENDS["cuda-lanes"], BACKENDS["cuda-warp"]
EIGEN = {"eigh": Eigh(), "eigh with b": Eigh(b=1), "eig": Eig()}
ANY_OPTIONS = {"eigh with b": Eigh(b=1), "ordered eig": Eig(order="magnitude"), "svd": Svd(), "polar": Polar()}


def resources(kernel, macros, capability):
    log = compile_binary(nvrtc, kernel, (*defines_of(macros), "--ptxas-options=-v"), capability, log=True).decode()
    return int(re.search(r"Used (\d+) registers", log)[1]), max(map(int, re.findall(r"(\d+) bytes stack frame", log)))


def largest_unforced(operation, dtype):
    problems = (Problem(operation, n, 1, dtype, dtype) for n in range(16, 0, -1))
    return next(problem.n for problem in problems if not LANES.reluctance(problem))


def kernels(dtypes):
    """Yields the label, the kernel, its macros, its shared bytes a block and the most stack that it may have."""
    for dtype in map(np.dtype, dtypes):
        cases = [(WARP, *named, n) for named, n in product(EIGEN.items(), (8, 16, 32))]
        cases += [(LANES, *named, 3) for named in EIGEN.items() if named[0] not in ANY_OPTIONS]
        cases += [(LANES, name, kind, largest_unforced(kind, dtype)) for name, kind in ANY_OPTIONS.items()]
        for backend, name, operation, n in cases:
            problem = Problem(operation.settled(n), n, 1, dtype, dtype)
            allowed = MOST_WARP_STACK if backend is WARP else stack_bound(problem)
            shared = backend.grid(problem, 1).shared_bytes
            yield f"`{backend.name}` | {name} | {dtype} | {n}", backend.kernel, backend.macros(problem), shared, allowed
        macros, wide = around.macros_for(dtype, dtype), around.macros_for(dtype, np.result_type(dtype, float))
        yield f"before cuSOLVER | any | {dtype} | any", "before", macros, 128, MOST_WARP_STACK
        yield f"after cuSOLVER | eigh | {dtype} | any", "after", macros | {"HERMITIAN": 1}, 128, MOST_WARP_STACK
        yield f"after cuSOLVER | eig | {dtype} | any", "after", wide | {"HERMITIAN": 0}, 128, MOST_WARP_STACK


def row(label, kernel, macros, shared, allowed):
    used = [resources(kernel, macros, capability) for capability in CAPABILITIES]
    cells = " | ".join(f"{registers} / {stack}" for registers, stack in used)
    return f"| {label} | {cells} | {shared:,} |", max(stack for _, stack in used) <= allowed


def main():
    print("| Kernel | Problem | dtype | n | " + " | ".join(f"sm_{c}" for c in CAPABILITIES) + " | Shared |")
    print("|---" * (5 + len(CAPABILITIES)) + "|")
    excessive = []
    with ThreadPoolExecutor(usable_cpus()) as threads:
        for line, fits in threads.map(lambda case: row(*case), kernels(sys.argv[1:] or ["complex128"])):
            print(line, flush=True)
            excessive += [line] * (not fits)
    if excessive:
        sys.exit("Too much stack:\n" + "\n".join(excessive))


if __name__ == "__main__":
    main()
