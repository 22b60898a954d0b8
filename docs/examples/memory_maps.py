"""From one file to two others, with no more memory for a larger stack."""

import tempfile
from pathlib import Path

import numpy as np
from numpy.lib.format import open_memmap

import batcheig

count, n, step = 200_000, 8, 10_000
rng = np.random.default_rng(0)

with tempfile.TemporaryDirectory() as name:
    folder = Path(name)
    stack = open_memmap(folder / "a.npy", "w+", np.float32, (count, n, n))
    for start in range(0, count, step):
        stack[start : start + step] = rng.normal(size=(step, n, n))

    a = np.load(folder / "a.npy", mmap_mode="r")
    w = open_memmap(folder / "w.npy", "w+", a.dtype, a.shape[:-1])
    v = open_memmap(folder / "v.npy", "w+", a.dtype, a.shape)
    batcheig.eigh(a, out=(w, v), progress=True)
    w.flush()
    v.flush()

    np.testing.assert_allclose(np.load(folder / "w.npy")[::1000], np.linalg.eigh(a[::1000])[0], atol=1e-5)
    print(f"solved {count:,} matrices into {(w.nbytes + v.nbytes) >> 20} MiB of files")
