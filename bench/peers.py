"""The other libraries' solvers. It does not import batcheig, so that any Python can run it as a `Guest`."""

import ctypes
import json
import subprocess
import sys
from functools import cache, partial
from importlib import metadata
from pathlib import Path

import numpy as np
from stopwatch import seconds_taken

MOST_IN_A_PYTHON_LOOP = 300


def random_stack(solver, dtype, n, count):
    """A shorter stack is the start of a longer one."""
    parts = np.random.default_rng(0).normal(size=(count, n, n * (1 + ("complex" in dtype))))
    a = (parts.view(complex) if "complex" in dtype else parts).astype(dtype)
    return a if solver == "eig" else a + a.conj().swapaxes(-1, -2)


def checked_timer(call, a, values_of=lambda result: result[0] if isinstance(result, tuple) else result):
    """Gives seconds per matrix, if the first matrix's eigenvalues have the sum of squares that they must have."""

    def timer():
        results = []
        seconds = seconds_taken(lambda: results.append(call()))
        squares = np.asarray(values_of(results[0])[0]).astype(complex) ** 2
        tolerance = 100 * a.shape[-1] * np.finfo(a.dtype).eps * abs(squares).sum()
        np.testing.assert_allclose(squares.sum(), (a[0] * a[0].T).sum(dtype=complex), atol=tolerance)
        return seconds / len(a)

    return timer


def numpy_timer(solver, a):
    return checked_timer(partial(getattr(np.linalg, solver), a), a)


def scipy_timer(solver, a):
    """From 1.18 on, `eig` loops over a stack in C. Divide and conquer beats the default driver for vectors."""
    import scipy.linalg

    solve = partial(
        getattr(scipy.linalg, solver), check_finite=False, **({"driver": "evd"} if solver == "eigh" else {})
    )
    if solver == "eig" and np.lib.NumpyVersion(scipy.__version__) >= "1.18.0":
        return checked_timer(partial(solve, a), a)
    a = a[:MOST_IN_A_PYTHON_LOOP]
    return checked_timer(lambda: list(map(solve, a)), a, lambda each: each if solver == "eigvalsh" else each[0])


def torch_timer(solver, a):
    import torch

    return checked_timer(partial(getattr(torch.linalg, solver), torch.from_numpy(a)), a)


def jax_timer(solver, a):
    import jax

    jax.config.update("jax_enable_x64", True)
    options = {} if solver == "eig" else {"symmetrize_input": False}
    on_cpu = jax.device_put(a, jax.devices("cpu")[0])
    compiled = jax.jit(partial(getattr(jax.numpy.linalg, solver), **options)).lower(on_cpu).compile()
    return checked_timer(
        lambda: jax.block_until_ready(compiled(on_cpu)), a, lambda x: np.asarray(x if solver == "eigvalsh" else x[0])
    )


def faer_timer(solver, a):
    from rstsr_faer import api

    a = a[:MOST_IN_A_PYTHON_LOOP]  # it spends long on each matrix, however small
    call = partial(getattr(api.linalg, solver), api.from_dlpack(a))
    return checked_timer(call, a, lambda x: np.from_dlpack(x if solver == "eigvalsh" else x[0]))


@cache
def aocl_lapack():
    """The wheel has no Python interface to it. Importing the package loads the libraries that it needs."""
    import aoclda.factorization

    return ctypes.CDLL(next(Path(aoclda.__file__).parents[1].glob("aoclda.libs/libflame*")))


def aocl_timer(solver, a):
    """As if from C, with memory at hand: the time of the same calls with n = 0 is taken off."""
    a = a[: 10 * MOST_IN_A_PYTHON_LOOP]
    n, is_complex, column_major = a.shape[-1], a.dtype.kind == "c", 102
    name = a.dtype.char.translate(str.maketrans("fdFD", "sdcz"))
    name += "geev" if solver == "eig" else "heevd" if is_complex else "syevd"
    routine = getattr(aocl_lapack(), f"LAPACKE_{name}_work")
    copy, vectors = np.zeros((2, *a.shape), a.dtype)
    w, imaginary = np.zeros((2, len(a), n), a.dtype if solver == "eig" else a.real.dtype)
    size = 3 * n * n + 300 * n + 10_000
    work, real_work, integer_work = np.zeros((3, size), a.dtype)

    def arguments(k, order):
        if solver == "eig":
            values = [w[k]] if is_complex else [w[k], imaginary[k]]
            listed = [b"N", b"V", order, copy[k], n, *values, None, 1, vectors[k], n, work, size]
            listed += [real_work] * is_complex
        else:
            listed = [b"V" if solver == "eigh" else b"N", b"L", order, copy[k], n, w[k], work, size]
            listed += [real_work, size] * is_complex + [integer_work, size]
        as_c = {bytes: ord, np.ndarray: lambda x: x.ctypes.data_as(ctypes.c_void_p)}
        return [column_major, *(as_c[type(x)](x) if type(x) in as_c else x for x in listed)]

    full, empty = ([arguments(k, order) for k in range(len(a))] for order in (n, 0))

    def loop(calls):
        for call in calls:
            routine(*call)

    def solve():
        np.copyto(copy, a)
        loop(full)

    timer = checked_timer(solve, a, lambda _: w[:1] + 1j * imaginary[:1])
    return lambda: timer() - min(seconds_taken(partial(loop, empty)) for _ in range(2)) / len(a)


PEERS = {
    "NumPy": ("numpy", numpy_timer),
    "SciPy": ("scipy", scipy_timer),
    "PyTorch": ("torch", torch_timer),
    "JAX": ("jax", jax_timer),
    "AOCL": ("aoclda", aocl_timer),
    "faer": ("rstsr-faer-py", faer_timer),
}


class Host:
    """The peers that this Python has."""

    def versions(self):
        found = {name: next(iter(metadata.distributions(name=package)), None) for name, (package, _) in PEERS.items()}
        return {name: f"{PEERS[name][0]} {package.version}" for name, package in found.items() if package}

    def prepare(self, names, shape):
        a = random_stack(*shape)
        self._timers = {name: PEERS[name][1](shape[0], a) for name in names}

    def seconds(self, name):
        return self._timers[name]()


class Guest:
    """The `Host` of another Python, in a child process with the same cores. Only one of the two works at a time."""

    def __init__(self, python):
        self._child = subprocess.Popen([python, __file__], stdin=subprocess.PIPE, stdout=subprocess.PIPE, text=True)

    def __getattr__(self, method):
        def ask(*arguments):
            print(json.dumps([method, *arguments]), file=self._child.stdin, flush=True)
            return json.loads(self._child.stdout.readline() or sys.exit(f"{self._child.args[0]} has failed"))

        return ask


if __name__ == "__main__":
    host = Host()
    for method, *arguments in map(json.loads, sys.stdin):
        print(json.dumps(getattr(host, method)(*arguments)), flush=True)
