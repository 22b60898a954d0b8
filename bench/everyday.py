"""Time batcheig on one core beside NumPy, SciPy and PyTorch, on graded and structured matrices. Prints a table."""

import os
from functools import partial

os.environ["OMP_NUM_THREADS"] = "1"  # before any library reads it

import numpy as np
import scipy.linalg
import torch
from compare import markdown, processor
from stopwatch import race, seconds_taken

import batcheig
from batcheig.backends.cpu.extension import instruction_set

SIZES = 24, 64, 200, 800
LARGEST_GENERAL = 400
rng = np.random.default_rng(0)


def full(n):
    return rng.normal(size=(n, n))


def symmetric(n):
    half = np.tril(full(n))
    return half + half.T


def with_deviations(deviations, rank=None):
    factor = rng.normal(size=(len(deviations), rank or 4 * len(deviations))) * deviations[:, None]
    return factor @ factor.T


def in_four_blocks(a):
    block = rng.permutation(len(a)) % 4
    return np.where(np.equal.outer(block, block), a, 0)


def band(n, width):
    return np.triu(np.tril(symmetric(n), width), -width)


KINDS = [
    ("eigh", "float64", "Gaussian", symmetric),
    ("eigh", "float64", "Variances on a slope to 1e-6", lambda n: with_deviations(np.geomspace(1, 1e-3, n))),
    ("eigh", "float32", "The same", lambda n: with_deviations(np.geomspace(1, 1e-3, n))),
    ("eigh", "float64", "Variances of 1 and 1e-6, shuffled", lambda n: with_deviations(rng.choice([1, 1e-3], n))),
    ("eigh", "float32", "The same", lambda n: with_deviations(rng.choice([1, 1e-3], n))),
    ("eigvalsh", "float32", "The same", lambda n: with_deviations(rng.choice([1, 1e-3], n))),
    ("eigh", "float64", "Rank one", lambda n: with_deviations(np.ones(n), rank=1)),
    ("eigh", "float64", "Tridiagonal", partial(band, width=1)),
    ("eigvalsh", "float64", "A band of √n subdiagonals", lambda n: band(n, int(n**0.5))),
    ("eigh", "float64", "Four blocks, shuffled", lambda n: in_four_blocks(symmetric(n))),
    ("eigh", "float64", "Half padding", lambda n: np.pad(symmetric(n // 2), (0, n // 2))),
    ("eigh", "complex128", "Real entries", symmetric),
    ("eig", "float64", "Gaussian", full),
    ("eig", "float64", "Symmetric", symmetric),
    ("eig", "float64", "Triangular", lambda n: np.triu(full(n))),
    ("eig", "float64", "Four blocks, shuffled", lambda n: in_four_blocks(full(n))),
    ("eig", "complex128", "Real entries", full),
    ("svd", "float64", "Gaussian", full),
    ("svd", "float64", "Columns on a slope to 1e-12", lambda n: full(n) * np.geomspace(1, 1e-12, n)),
    ("svdvals", "float64", "The same", lambda n: full(n) * np.geomspace(1, 1e-12, n)),
    ("svd", "float64", "Rank one", lambda n: with_deviations(np.ones(n), rank=1)),
    ("svd", "float64", "All ones", lambda n: np.ones((n, n))),
    ("svd", "float64", "Four blocks, shuffled", lambda n: in_four_blocks(full(n))),
    ("svd", "float64", "A permutation", lambda n: rng.permutation(np.eye(n))),
]


def speed_up(solver, dtype, make, n):
    n = min(n, LARGEST_GENERAL) if solver == "eig" else n
    a = np.array([make(n) for _ in range(64 if n <= 64 else 4 if n <= 200 else 1)], dtype)
    calls = {module: partial(getattr(module, solver), a) for module in (batcheig, np.linalg, scipy.linalg)}
    calls[torch] = partial(getattr(torch.linalg, solver), torch.from_numpy(a))
    seconds = race({name: partial(seconds_taken, call) for name, call in calls.items()})
    ours = seconds.pop(batcheig)
    return f"{min(seconds.values()) / ours:.1f}"


if __name__ == "__main__":
    print(f"{processor()}, {instruction_set()}\n")
    rows = [(f"`{f}` {dtype}", kind, *(speed_up(f, dtype, make, n) for n in SIZES)) for f, dtype, kind, make in KINDS]
    print(markdown(("Call", "Matrices", *(f"n = {n}" for n in SIZES)), *rows))
