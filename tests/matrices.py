"""Random stacks, and the families of matrices that break eigensolvers."""

import numpy as np
from scipy.linalg import companion, hilbert, toeplitz

DTYPES = np.float32, np.float64, np.complex64, np.complex128


def adjoint(a):
    return a.conj().swapaxes(-1, -2)


def random_general(rng, shape, dtype=np.float64):
    parts = rng.normal(size=(2, *shape))
    return (parts[0] + 1j * parts[1] if np.issubdtype(dtype, np.complexfloating) else parts[0]).astype(dtype)


def from_lower(a):
    """The exactly Hermitian matrices with a's lower triangle."""
    strict = np.tril(a, -1)
    return strict + adjoint(strict) + np.where(np.eye(a.shape[-1], dtype=bool), a.real, 0).astype(a.dtype)


def random_hermitian(rng, shape, dtype=np.float64):
    return from_lower(random_general(rng, shape, dtype))


def random_definite(rng, shape, dtype=np.float64):
    """Eigenvalues between 1 and about 10."""
    root = random_general(rng, shape, dtype)
    return from_lower((np.eye(shape[-1]) + root @ adjoint(root) / shape[-1]).astype(dtype))


def every_magnitude(rng, shape, dtype):
    """Sparse matrices, each with entries between two exponents drawn from the dtype's whole range."""
    limits = np.finfo(dtype)
    low, high = np.sort(rng.uniform(limits.minexp - limits.nmant, limits.maxexp - 8, (2, *shape[:-2], 1, 1)), axis=0)
    exponents = np.where(rng.random(shape) < 0.3, high, rng.uniform(low, high, shape))
    entries = random_general(rng, shape, np.promote_types(dtype, np.float64)) * np.exp2(exponents)
    return (entries * (rng.random(shape) < 0.7)).astype(dtype)


def covariance(rng, deviations, dtype):
    """D C D, with C a well-conditioned correlation matrix."""
    samples = random_general(rng, (len(deviations), 8 * len(deviations)), np.promote_types(dtype, np.float64))
    samples *= (deviations / np.linalg.norm(samples, axis=1))[:, None]
    return from_lower((samples @ adjoint(samples)).astype(dtype))


def with_spectrum(rng, values, dtype=np.float64):
    basis = np.linalg.qr(random_general(rng, (len(values),) * 2, np.promote_types(dtype, np.float64))).Q
    return basis * values @ adjoint(basis)


def tridiagonal(diagonal, links):
    return np.diag(diagonal) + np.diag(links, -1) + np.diag(links, 1)


def _at_extreme_scales(a, limits):
    unit = a / np.linalg.norm(a, 1)
    yield "squares overflow", unit * float(limits.max) ** 0.7
    yield "squares underflow", unit * float(limits.tiny) ** 0.7
    yield "nearly overflows", unit * (float(limits.max) / 3)


def hermitian_families(rng, n, dtype):
    limits, k = np.finfo(dtype), np.arange(n)
    eps, tiny = float(limits.eps), float(limits.tiny)
    dense = random_hermitian(rng, (n, n), np.promote_types(dtype, np.float64))
    decay = np.geomspace(1, eps, n)
    yield "dense", dense
    yield "zero", np.zeros((n, n))
    yield "tied diagonal", np.diag(k % 3 - 1.0)
    yield "constant", np.full((n, n), 0.3)
    yield "projector", np.eye(n) - 1 / n
    yield "hilbert", hilbert(n)
    yield "cluster", with_spectrum(rng, 1 + eps * rng.integers(0, 4, n), dtype)
    yield "opposite clusters", with_spectrum(rng, (-1.0) ** k * (1 + eps * k), dtype)
    yield "close pairs", with_spectrum(rng, k // 2 + k % 2 * np.sqrt(eps), dtype)
    yield "geometric spectrum", with_spectrum(rng, decay, dtype)
    yield "graded", dense * decay * decay[:, None]
    yield "graded upward", np.flip(dense * decay * decay[:, None])
    yield "wilkinson", tridiagonal(np.abs(k - n // 2), np.ones(n - 1))
    yield "glued wilkinson", tridiagonal(np.abs(k % 5 - 2), np.where(k[1:] % 5 == 0, 10 * eps, 1))
    yield "hollow", tridiagonal(np.zeros(n), rng.normal(size=n - 1))
    yield "interior splits", tridiagonal(rng.normal(size=n), rng.normal(size=n - 1) * (rng.random(n - 1) < 0.7))
    yield "underflowing link", tridiagonal(np.zeros(n), np.where(k[1:] == 1, 3 * np.sqrt(tiny * eps), 0.9))
    yield "sparse", np.round(dense) * (rng.random((n, n)) < 0.3)
    yield "every magnitude", dense * np.exp(np.log(tiny) * rng.random((n, n)))
    yield "subnormal", dense * (tiny / 100)
    yield from _at_extreme_scales(dense, limits)


def general_families(rng, n, dtype):
    limits, k = np.finfo(dtype), np.arange(n)
    eps = float(limits.eps)
    dense = random_general(rng, (n, n), np.promote_types(dtype, np.float64))
    basis, above = np.linalg.qr(dense).Q, np.eye(n, k=1)
    units, shuffle = np.exp2(rng.integers(-10, 11, n)), rng.permutation(n)
    yield "dense", dense
    yield "zero", np.zeros((n, n))
    yield "constant", np.full((n, n), 0.3)
    yield "triangular", np.tril(dense)
    yield "shuffled blocks", (dense * (k[:, None] // 3 <= k // 3))[shuffle][:, shuffle]
    yield "defective", above - np.eye(n)
    yield "disguised defective", basis @ (above + np.eye(n)) @ adjoint(basis)
    yield "nilpotent", above[shuffle][:, shuffle]
    yield "cyclic", np.eye(n)[k - 1]
    yield "permutation", np.eye(n)[shuffle]
    yield "coupled swaps", (k[:, None] == k ^ 1) + 1e-4 * np.eye(n)[k - 1] * (k[:, None] % 2 == 0)
    yield "companion", companion([1, *dense[0]])
    yield "companion with a tiny coefficient", companion([1, *dense[0, :-1], eps**2])
    yield "rotation", basis
    yield "skew", dense - adjoint(dense)
    yield "non-normal toeplitz", toeplitz(np.where(k < 2, 1 - 2 * k, 0), np.where(k < 4, 1, 0))
    yield "graded", dense * np.geomspace(1, eps, n)
    yield "badly scaled", dense * units / units[:, None]
    yield "sparse", np.round(dense) * (rng.random((n, n)) < 0.3)
    yield from _at_extreme_scales(dense, limits)


def pencil_partners(rng, shape, dtype):
    """A stack of `b`: in turn dense, the identity, graded, singular, triangular and sparse."""
    n, b = shape[-1], random_general(rng, shape, dtype)
    b[1::6] = np.eye(n)
    b[2::6] *= np.geomspace(1, float(np.finfo(dtype).eps) ** 0.9, n)
    b[3::6, :, n // 2] = 0
    b[4::6] = np.triu(b[4::6])
    b[5::6] = np.round(b[5::6]) * (rng.random(b[5::6].shape) < 0.4)
    return b


def hard_stack(families, rng, n, dtype, draws=1):
    """Returns names and a stack, shuffled so that unlike matrices share a vector."""
    drawn = [pair for _ in range(draws) for pair in families(rng, n, dtype)]
    names, matrices = zip(*(drawn[k] for k in rng.permutation(len(drawn))), strict=True)
    a = np.stack([matrix.astype(dtype) for matrix in matrices])
    return names, from_lower(a) if families is hermitian_families else a
