"""Builds anisotropy.c with the system's C compiler, on Linux, and calls it."""

import importlib
import subprocess
import sys
import sysconfig
import tempfile
from pathlib import Path

import numpy as np

import batcheig

x = np.random.default_rng(0).normal(size=(100_000, 3, 20))
tensors = x @ x.swapaxes(1, 2)
w = np.linalg.eigvalsh(tensors[1:])
tensors[0] = np.nan  # fails alone, and is left out

with tempfile.TemporaryDirectory() as folder:
    headers = f"-I{sysconfig.get_path('include')}", f"-I{batcheig.get_include()}"
    source = Path(__file__).with_suffix(".c")
    subprocess.run(
        ["cc", "-shared", "-fPIC", "-Wall", "-Werror", *headers, source, "-o", f"{folder}/_anisotropy.so"], check=True
    )
    sys.path.insert(0, folder)
    ratio = importlib.import_module("_anisotropy").mean_ratio(tensors.tobytes())

np.testing.assert_allclose(ratio, (w[:, 2] / w[:, 0]).mean())
print(f"The largest eigenvalue is {ratio:.3f} times the smallest, on average.")
