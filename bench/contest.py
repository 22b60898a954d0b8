"""The measurements of compare.py: every library on the same stack, in turns. Prints JSON.

python bench/contest.py '[["eigh", "float64", 16]]' [PYTHON OF OTHER PEERS] [--one-core]
"""

import json
import os
import sys
from concurrent.futures import ThreadPoolExecutor
from functools import partial

if "--one-core" in sys.argv and hasattr(os, "sched_setaffinity"):
    os.sched_setaffinity(0, {max(os.sched_getaffinity(0))})  # before any library starts its threads

import numpy as np
from peers import PEERS, Guest, Host, checked_timer, random_stack
from stopwatch import best_seconds, race, seconds_taken, wait_until_idle

import batcheig
from batcheig.backends.cpu.extension import instruction_set

# Golub and Van Loan's counts of real flops, over n³. Hermitian vectors are by divide and conquer without deflation.
FLOPS = {"eigvalsh": 4 / 3, "eigh": 14 / 3, "eig": 25}
COMPLEX_FLOPS = {"eigvalsh": 16 / 3, "eigh": 44 / 3, "eig": 100}
LARGE_N = 500


def median_seconds(calls):
    wait_until_idle()
    return race({name: partial(seconds_taken, call) for name, call in calls.items()})


def machine_limits(cores):
    """Bytes read and written a second by a large copy, and flops a second in a large matrix product."""
    source, target = np.ones((2, cores, (1 << 24) // cores))
    with ThreadPoolExecutor(cores) as pool:
        bandwidth = 2 * source.nbytes / best_seconds(lambda: list(pool.map(np.copyto, target, source)))
    squares = {dtype: np.ones((1024, 1024), dtype) for dtype in ("float32", "float64")}
    return bandwidth, {dtype: 2 * 1024**3 / best_seconds(partial(np.matmul, x, x)) for dtype, x in squares.items()}


def matrices_for_a_core(solver, n):
    least = 32 if n <= 128 else 4 if n < LARGE_N else 1
    return int(np.clip((1e7 if solver == "eig" else 4e7) / (n + 4) ** 3 // 32 * 32, least, 50_000))


def contest(homes, cores, limits, solver, dtype, n, count=None):
    """`homes` says which Python runs each peer. Of large matrices the peers get one for each core."""
    count = count or cores * matrices_for_a_core(solver, n)
    a = random_stack(solver, dtype, n, count)
    ours = partial(getattr(batcheig, solver), a, backend="cpu")
    for home in set(homes.values()):
        names = [name for name in homes if homes[name] is home]
        home.prepare(names, (solver, dtype, n, min(count, cores) if n >= LARGE_N else count))
    seconds = race({"ours": checked_timer(ours, a)} | {name: partial(homes[name].seconds, name) for name in homes})

    bandwidth, flops = limits
    real, parts = a.real.dtype, a.itemsize // a.real.itemsize
    reals_written = {"eigvalsh": n, "eigh": n + parts * n * n, "eig": 2 * (n + n * n)}[solver]
    bounds = {
        "memory": (a[0].nbytes + reals_written * real.itemsize) / bandwidth,
        "flops": (COMPLEX_FLOPS if "complex" in dtype else FLOPS)[solver] * n**3 / flops[real.name],
    }
    print(f"{solver} of {count:,} × {n}×{n} {dtype}", file=sys.stderr)
    return {
        "solver": solver,
        "dtype": dtype,
        "n": n,
        "count": count,
        "backend": batcheig.explain(ours.func, a, backend="cpu").backend,
        "ours": seconds.pop("ours"),
        "peers": seconds,
        "limit": max(bounds.values()),
        "bound": max(bounds, key=bounds.get),
    }


def main():
    shapes, *pythons = (argument for argument in sys.argv[1:] if argument != "--one-core")
    found = {name: home for home in (Host(), *map(Guest, pythons)) for name in home.versions()}
    homes = {name: found[name] for name in PEERS if name in found}
    cores = batcheig.get_num_threads()
    bandwidth, flops = limits = machine_limits(cores)
    rows = [contest(homes, cores, limits, *shape) for shape in json.loads(shapes)]
    versions = ", ".join(home.versions()[name] for name, home in homes.items())
    run = {"cores": cores, "instruction_set": instruction_set(), "versions": versions}
    print(json.dumps(run | {"bandwidth": bandwidth, "flops": flops, "rows": rows}))


if __name__ == "__main__":
    main()
