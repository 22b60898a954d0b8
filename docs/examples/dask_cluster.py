"""The mean largest eigenvalue of a million random 2×2 matrices, chunk by chunk on a cluster of local processes."""

import dask.array as da
import numpy as np
from dask.distributed import Client

import batcheig

if __name__ == "__main__":
    with Client(n_workers=2, host="127.0.0.1", dashboard_address="127.0.0.1:0"):
        noise = da.random.default_rng(0).normal(size=(1_000_000, 2, 2), chunks=(100_000, 2, 2))
        w = batcheig.eigvalsh((noise + noise.swapaxes(1, 2)) / 2)  # nothing is solved yet
        mean = w[:, -1].mean().compute()

    np.testing.assert_allclose(mean, np.sqrt(np.pi) / 2, atol=5e-3)
    print(f"mean largest eigenvalue {mean:.3f}")
