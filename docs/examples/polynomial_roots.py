"""The roots of a million quintics, as the eigenvalues of their companion matrices."""

import numpy as np

import batcheig

coefficients = np.random.default_rng(0).normal(size=(1_000_000, 6))  # the highest power first, as for numpy.roots
companion = np.zeros((len(coefficients), 5, 5))
companion[:, 1:, :-1] = np.eye(4)
companion[:, 0] = -coefficients[:, 1:] / coefficients[:, :1]

roots = batcheig.eigvals(companion)

columns = coefficients.T[..., None]
residual = abs(np.polyval(columns, roots)) / np.polyval(abs(columns), abs(roots))
np.testing.assert_array_less(residual, 1e-9)
real = (roots.imag == 0).sum(axis=-1)  # a real root is exactly real
print(
    f"{len(roots):,} quintics have {real.mean():.3f} real roots on average; the worst residual is {residual.max():.0e}"
)
