"""Time batcheig on a GPU beside CuPy, PyTorch and JAX (those installed with CUDA), for device and for host input.

Every call is warmed up, and waits for the GPU. With host input, the time includes the copies there and back.
"""

import importlib.util
import os
import sys
import time
from functools import partial

os.environ.setdefault("XLA_PYTHON_CLIENT_PREALLOCATE", "false")  # or JAX leaves the others no memory

import numpy as np
from contest import median_seconds

import batcheig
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
    ("eigh", "float32", 320, 200, 1),
    ("eigh", "float32", 1024, 16, 1),
    ("eigh", "float64", 4096, 1, 1),
    ("eig", "float32", 3, 1_000_000, 100),
    ("eig", "complex128", 4, 100_000, 100),
    ("eig", "float64", 16, 20_000, 100),
    ("eig", "float32", 512, 4, 1),
]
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


def random_stack(solver, dtype, n, count):
    parts = np.random.default_rng(0).standard_normal((2, count, n, n), np.float32)
    a = (parts[0] + 1j * parts[1] if "complex" in dtype else parts[0]).astype(dtype)
    return a + a.conj().swapaxes(1, 2) if solver == "eigh" else a


def print_row(*cells):
    print(f"| {' | '.join(map(str, cells))} |", flush=True)


def main():
    if reason := why_unavailable():
        sys.exit(f"This benchmark needs a GPU: {reason}")
    libraries = peers()
    print(", ".join(f"{name} {value}" for name, value in BACKENDS["cuda-lanes"].environment().items()), end=". ")
    print("Microseconds per matrix.\n")
    header = "Call", "dtype", "Stack", "Input", "Backend", "batcheig", *libraries, "Speed-up", "Goal"
    print_row(*header)
    print_row(*["---"] * len(header))
    for solver, dtype, n, count, goal in SHAPES:
        a = random_stack(solver, dtype, n, count)
        for place in "device", "host":
            backend, ours, theirs = contest(libraries, solver, a, from_host=place == "host")
            times = [f"{theirs[name] * 1e6:.3g}" if name in theirs else "fails" for name in libraries]
            speed_up = min(theirs.values(), default=np.nan) / ours
            verdict = f"{goal}×" if speed_up >= goal else f"{goal}×, missed"
            stack = f"{count:,} × {n}×{n}"
            print_row(
                f"`{solver}`", dtype, stack, place, backend, f"{ours * 1e6:.3g}", *times, f"{speed_up:.1f}×", verdict
            )
            cuda().xp.get_default_memory_pool().free_all_blocks()


if __name__ == "__main__":
    main()
