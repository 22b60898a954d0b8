"""Principal stresses and directions of a labelled field of stress tensors, lazily."""

import numpy as np
import xarray as xr

import batcheig

noise = np.random.default_rng(0).normal(size=(3, 3, 40, 50))
stress = xr.DataArray(noise + noise.swapaxes(0, 1), dims=("i", "j", "y", "x")).chunk(y=10)

principal, directions = xr.apply_ufunc(
    batcheig.eigh,
    stress,
    input_core_dims=[["i", "j"]],
    output_core_dims=[["mode"], ["i", "mode"]],
    dask="allowed",
    kwargs={"order": "descending"},
)
assert principal.chunks is not None  # still lazy

rebuilt = (directions * principal * directions.rename(i="j")).sum("mode")
xr.testing.assert_allclose(rebuilt.transpose(*stress.dims), stress)
print(principal.mean(["y", "x"]).compute())
