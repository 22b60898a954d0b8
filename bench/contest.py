"""The measurements of compare.py: every library on the same stack, in turns, in one process. Prints JSON."""

import importlib.util
import json
import os
import sys
import time
from functools import partial

if "--one-core" in sys.argv and hasattr(os, "sched_setaffinity"):
    os.sched_setaffinity(0, {max(os.sched_getaffinity(0))})  # before any library starts its threads

import numpy as np
import scipy.linalg

import batcheig
from batcheig.backends.cpu.extension import instruction_set

ROUNDS = 11
# Golub and Van Loan's counts of real flops, over n³. Hermitian vectors are by divide and conquer without deflation.
FLOPS = {"eigvalsh": 4 / 3, "eigh": 14 / 3, "eig": 25}
COMPLEX_FLOPS = {"eigvalsh": 16 / 3, "eigh": 44 / 3, "eig": 100}


def wait_until_idle():
    """A library's threads may spin after its call, and take cores from the next one's."""
    for _ in range(100):
        start = time.process_time()
        time.sleep(0.005)
        if time.process_time() - start < 0.001:
            return


def seconds_taken(call):
    wait_until_idle()
    start = time.perf_counter()
    call()
    return time.perf_counter() - start


def best_seconds(call):
    return min(seconds_taken(call) for _ in range(ROUNDS))


def median_seconds(calls):
    """Not the best times: a short call fits into a quiet spell of the machine more often than a long one.

    A call that is far behind the two leaders stops after three rounds.
    """
    times = {name: [] for name in calls}
    for round_ in range(ROUNDS):
        for name, call in calls.items():
            if round_ < 3 or min(times[name]) < 2 * sorted(map(min, times.values()))[:2][-1]:
                times[name].append(seconds_taken(call))
    return {name: float(np.median(x)) for name, x in times.items()}


def peers_of(solver, a):
    """Each peer's call, and how many matrices it solves. SciPy loops in Python, so a sample will do."""
    sample = a[:1000]
    yield "NumPy", partial(getattr(np.linalg, solver), a), len(a)
    yield "SciPy", lambda: [getattr(scipy.linalg, solver)(x, check_finite=False) for x in sample], len(sample)
    if importlib.util.find_spec("torch"):
        import torch

        yield "PyTorch", partial(getattr(torch.linalg, solver), torch.from_numpy(a)), len(a)
    if importlib.util.find_spec("jax"):
        import jax

        jax.config.update("jax_enable_x64", True)
        options = {} if solver == "eig" else {"symmetrize_input": False}
        compiled = jax.jit(partial(getattr(jax.numpy.linalg, solver), **options))
        on_cpu = jax.device_put(a, jax.devices("cpu")[0])
        yield "JAX", lambda: jax.block_until_ready(compiled(on_cpu)), len(a)


def machine_limits(cores):
    """Bytes read and written a second by a large copy, and flops a second in a large matrix product."""
    from concurrent.futures import ThreadPoolExecutor

    source, target = np.ones((2, cores, (1 << 24) // cores))
    with ThreadPoolExecutor(cores) as pool:
        bandwidth = 2 * source.nbytes / best_seconds(lambda: list(pool.map(np.copyto, target, source)))
    squares = {dtype: np.ones((1024, 1024), dtype) for dtype in ("float32", "float64")}
    return bandwidth, {dtype: 2 * 1024**3 / best_seconds(partial(np.matmul, x, x)) for dtype, x in squares.items()}


def contest(solver, dtype, n, cores, bandwidth, flops):
    count = cores * int(
        np.clip((1e7 if solver == "eig" else 4e7) / (n + 4) ** 3 // 32 * 32, 32 if n <= 128 else 4, 50_000)
    )
    parts = np.random.default_rng(0).normal(size=(2, count, n, n))
    a = (parts[0] + 1j * parts[1] if "complex" in dtype else parts[0]).astype(dtype)
    if solver != "eig":
        a = a + a.conj().swapaxes(-1, -2)
    ours = partial(getattr(batcheig, solver), a, backend="cpu")
    outputs = [ours()] if solver == "eigvalsh" else ours()
    expected = (np.linalg.eigvals if solver == "eig" else np.linalg.eigvalsh)(a[:4])
    np.testing.assert_allclose(np.sort(abs(outputs[0][:4])), np.sort(abs(expected)), atol=1e3 * n * np.finfo(dtype).eps)

    peers = list(peers_of(solver, a))
    seconds = median_seconds({"ours": ours} | {name: call for name, call, _ in peers})
    limits = {
        "memory": sum(x.nbytes for x in (a, *outputs)) / count / bandwidth,
        "flops": (COMPLEX_FLOPS if "complex" in dtype else FLOPS)[solver] * n**3 / flops[a.real.dtype.name],
    }
    return {
        "solver": solver,
        "dtype": dtype,
        "n": n,
        "backend": batcheig.explain(ours.func, a, backend="cpu").backend,
        "ours": seconds["ours"] / count,
        "peers": {name: seconds[name] / solved for name, _, solved in peers},
        "limit": max(limits.values()),
        "bound": max(limits, key=limits.get),
    }


def main():
    cores = batcheig.get_num_threads()
    bandwidth, flops = machine_limits(cores)
    rows = [contest(*shape, cores, bandwidth, flops) for shape in json.loads(sys.argv[1])]
    loaded = [name for name in ("numpy", "scipy", "torch", "jax") if name in sys.modules]
    versions = ", ".join(f"{name} {sys.modules[name].__version__}" for name in loaded)
    run = {"cores": cores, "instruction_set": instruction_set(), "versions": versions}
    print(json.dumps(run | {"bandwidth": bandwidth, "flops": flops, "rows": rows}))


if __name__ == "__main__":
    main()
