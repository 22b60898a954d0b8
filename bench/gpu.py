"""Time batcheig on a GPU beside CuPy, PyTorch and JAX (those installed with CUDA), for device and for host input.

Every call is warmed up, and waits for the GPU. With host input, the time includes the copies there and back.

`python bench/gpu.py large` times the general matrices that take seconds each instead, once and on the device. It first
shows what Xgeev gains and loses in single precision, which batcheig does not use.
"""

import importlib.util
import os
import sys
import time
from functools import partial
from types import SimpleNamespace

os.environ.setdefault("XLA_PYTHON_CLIENT_PREALLOCATE", "false")  # or JAX leaves the others no memory

import numpy as np
from contest import median_seconds
from stopwatch import seconds_taken

import batcheig
from batcheig.backends.cuda.cusolver import geev
from batcheig.backends.cuda.libraries import cuda, why_unavailable
from batcheig.backends.registry import BACKENDS

# The solver, the dtype, n, the count, and the speed-up that is our goal.
SHAPES = [
    ("eigh", "float32", 3, 1_000_000, 3),
    ("eigh", "float64", 3, 1_000_000, 3),
    ("eigh", "complex64", 8, 100_000, 3),
    ("eigh", "float32", 8, 100_000, 8.4),
    ("eigh", "float32", 16, 50_000, 4.1),
    ("eigh", "float32", 32, 10_000, 1.8),
    ("eigh", "complex128", 64, 1_000, 1),
    ("eigh", "float32", 320, 1024, 3),
    ("eigh", "float32", 1024, 16, 1),
    ("eigh", "float64", 4096, 1, 1),
    ("eig", "float32", 3, 1_000_000, 100),
    ("eig", "complex128", 4, 100_000, 100),
    ("eig", "float64", 16, 20_000, 100),
    ("eig", "float32", 512, 4, 1),
]
LARGE_SHAPES = [("eig", "complex64", 4096, 10, 1), ("eig", "complex128", 4096, 10, 1)]
XGEEV_SIZES = 512, 4096
GATE = 20
"""For the residual of `eig`, in units of n eps."""
PEER_SECONDS = 0.3


def cupy_library(module):
    """How to send an array, solve, wait, and fetch. `module` has the solvers."""
    cupy = cuda().xp
    return cupy.asarray, module, lambda _: cupy.cuda.runtime.deviceSynchronize(), cupy.asnumpy


def peers():
    found = {"CuPy": cupy_library(cuda().xp.linalg)}
    if importlib.util.find_spec("torch"):
        import torch

        if torch.cuda.is_available():
            send, fetch = lambda a: torch.from_numpy(a).cuda(), lambda x: x.cpu().numpy()
            found["PyTorch"] = send, torch.linalg, lambda _: torch.cuda.synchronize(), fetch
    if importlib.util.find_spec("jax"):
        import jax

        class Compiled:
            eigh = staticmethod(jax.jit(partial(jax.numpy.linalg.eigh, symmetrize_input=False)))
            eig = staticmethod(jax.jit(jax.numpy.linalg.eig))

        jax.config.update("jax_enable_x64", True)
        if jax.default_backend() == "gpu":
            found["JAX"] = jax.device_put, Compiled, jax.block_until_ready, np.asarray
    return found


def call_of(library, solver, a, from_host):
    send, module, wait, fetch = library
    solve = getattr(module, solver)
    if from_host:
        return lambda: [fetch(x) for x in solve(send(a))]
    on_device = send(a)
    return lambda: wait(solve(on_device))


def sampled(name, library, solver, a, from_host):
    """A peer's call on as much of the stack as it takes and solves quickly, and the count. Some loop, some refuse."""
    largest = None
    for count in sorted({min(len(a), 2**power) for power in range(4, 24, 2)}):
        try:
            call = call_of(library, solver, a[:count], from_host)
            call()
            start = time.perf_counter()
            call()
        except Exception as error:
            print(f"{name} fails on {count:,} matrices: {str(error)[:200]}", file=sys.stderr)
            break
        largest = call, count
        if time.perf_counter() - start > PEER_SECONDS:
            break
    return largest


def contest(libraries, solver, a, from_host):
    """Our backend and seconds per matrix, and each peer's seconds."""
    solve, given = getattr(batcheig, solver), a if from_host else cuda().xp.asarray(a)
    w, v = (cuda().xp.asnumpy(x[:4]) for x in solve(given, backend="cuda"))
    np.testing.assert_allclose(a[:4] @ v, v * w[:, None], atol=100 * a.shape[-1] * np.finfo(a.dtype).eps)
    ours = partial(solve, a) if from_host else call_of(cupy_library(batcheig), solver, a, from_host)
    ours()
    runs = {name: sampled(name, library, solver, a, from_host) for name, library in libraries.items()}
    runs = {"ours": (ours, len(a))} | {name: run for name, run in runs.items() if run}
    medians = median_seconds({name: call for name, (call, _) in runs.items()})
    seconds = {name: medians[name] / count for name, (_, count) in runs.items()}
    return batcheig.explain(solve, given).backend, seconds.pop("ours"), seconds


def long_contest(libraries, solver, a, from_host):
    """The same from one call each, after a small one that warms it up. The peers loop, so they get one matrix."""

    def seconds_each(library, stack):
        call_of(library, solver, a[:1, :64, :64].copy(), from_host)()
        return seconds_taken(call_of(library, solver, stack, from_host)) / len(stack)

    solve, theirs = partial(getattr(batcheig, solver), backend="cuda"), {}
    backend = batcheig.explain(solve, cuda().xp.asarray(a)).backend
    ours = seconds_each(cupy_library(SimpleNamespace(**{solver: partial(solve, backend=backend)})), a)
    for name, library in libraries.items():
        try:
            theirs[name] = seconds_each(library, a[:1])
        except Exception as error:
            print(f"{name} fails: {str(error)[:200]}", file=sys.stderr)
    return backend, ours, theirs


def xgeev_alone(a, dtype):
    """Its seconds for one matrix in this dtype, and its residual in units of n eps of the matrix's own."""
    xp, n = cuda().xp, len(a)
    columns, v = xp.asarray(a.T[None].astype(dtype, order="C")), xp.empty((1, n, n), dtype)
    w, info = xp.empty((1, n), np.result_type(dtype, np.complex64)), xp.zeros(1, np.int32)
    seconds = seconds_taken(partial(geev, columns, w, v, info))
    w, v = w.get()[0].astype(complex), v.get()[0].T.astype(complex)
    if a.dtype.kind != "c":  # a conjugate pair's vectors come as their two parts
        first = np.flatnonzero(w.imag > 0)
        v[:, first] += 1j * v[:, first + 1]
        v[:, first + 1] = v[:, first].conj()
    residual = np.linalg.norm(a @ v - v * w, 1) / (np.linalg.norm(a, 1) * np.linalg.norm(v, 1))
    return seconds, np.inf if info.get()[0] else residual / (n * np.finfo(a.dtype).eps)


def print_xgeev_precisions():
    print(f"Xgeev on one single-precision matrix. Residuals are in units of n eps, and the gate is {GATE}.\n")
    print_header("dtype", "n", "Seconds in single", "in double", "Residual in single", "in double", "Double is")
    for single, double in ("float32", "float64"), ("complex64", "complex128"):
        for n in 64, *XGEEV_SIZES:
            [a] = random_stack("eig", single, n, 1)
            seconds, residuals = zip(xgeev_alone(a, single), xgeev_alone(a, double), strict=True)
            if n in XGEEV_SIZES:  # the first only warms it up
                verdict = "not needed here" if residuals[0] <= GATE else "needed"
                print_row(single, n, *(f"{x:.3g}" for x in (*seconds, *residuals)), verdict)
    print()


def random_stack(solver, dtype, n, count):
    parts = np.random.default_rng(0).standard_normal((2, count, n, n), np.float32)
    a = (parts[0] + 1j * parts[1] if "complex" in dtype else parts[0]).astype(dtype)
    return a + a.conj().swapaxes(1, 2) if solver == "eigh" else a


def print_row(*cells):
    print(f"| {' | '.join(map(str, cells))} |", flush=True)


def print_header(*cells):
    print_row(*cells)
    print_row(*["---"] * len(cells))


def print_contests(shapes, places, contest):
    libraries = peers()
    print("Microseconds per matrix.\n")
    print_header("Call", "dtype", "Stack", "Input", "Backend", "batcheig", *libraries, "Speed-up", "Goal")
    for solver, dtype, n, count, goal in shapes:
        a = random_stack(solver, dtype, n, count)
        for place in places:
            backend, ours, theirs = contest(libraries, solver, a, from_host=place == "host")
            times = [f"{theirs[name] * 1e6:.3g}" if name in theirs else "fails" for name in libraries]
            speed_up = min(theirs.values(), default=np.nan) / ours
            verdict = f"{goal}×" if speed_up >= goal else f"{goal}×, missed"
            stack = f"{count:,} × {n}×{n}"
            print_row(
                f"`{solver}`", dtype, stack, place, backend, f"{ours * 1e6:.3g}", *times, f"{speed_up:.1f}×", verdict
            )
            cuda().xp.get_default_memory_pool().free_all_blocks()


def main():
    if sys.argv[1:] not in ([], ["large"]):
        sys.exit(f"usage: {sys.argv[0]} [large]")
    if reason := why_unavailable():
        sys.exit(f"This benchmark needs a GPU: {reason}")
    print(", ".join(f"{name} {value}" for name, value in BACKENDS["cuda-lanes"].environment().items()), end=".\n\n")
    if not sys.argv[1:]:
        print_contests(SHAPES, ["device", "host"], contest)
    elif reason := BACKENDS["cuda-geev"].unavailable():
        sys.exit(f"The large matrices need cuda-geev: {reason}")
    else:
        print_xgeev_precisions()
        print_contests(LARGE_SHAPES, ["device"], long_contest)


if __name__ == "__main__":
    main()
