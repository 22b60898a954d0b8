"""Inverse fourth roots of covariances of many sizes, as the Shampoo optimizer needs them."""

import numpy as np

import batcheig

rng = np.random.default_rng(0)
gradients = [rng.normal(size=shape).astype(np.float32) for shape in [(10, 64), (64, 320), (320, 700)] * 8]
covariances = [g @ g.T / g.shape[1] for g in gradients]

roots = batcheig.solve_many(batcheig.funmh, covariances, func=-0.25, floor=1e-6)

for covariance, root in zip(covariances, roots, strict=True):
    np.testing.assert_allclose(np.linalg.matrix_power(root, 4) @ covariance, np.eye(len(root)), atol=1e-3)
print(f"{len(roots)} inverse roots, of sizes {sorted({len(root) for root in roots})}")
