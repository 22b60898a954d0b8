"""Small Hermitian eigenvalues that are well determined: separate blocks, graded matrices and wide ranges."""

from functools import cache

import mpmath
import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy.linalg import block_diag

from batcheig import BatchError, eigh, eigvalsh, funmh
from tests import errors
from tests.conformance.sizes import sizes_taken
from tests.matrices import DTYPES, adjoint, covariance, every_magnitude, from_lower, random_hermitian, tridiagonal

RELATIVE_GATE = 4096


def both_values(backend, *arrays, **keywords):
    return eigh(*arrays, backend=backend, **keywords)[0], eigvalsh(*arrays, backend=backend, **keywords)


@cache
def covariances_and_spectra(n, dtype):
    rng, widest = np.random.default_rng(n), float(np.finfo(dtype).max) ** 0.4
    slopes = [np.geomspace(spread, 1 / spread, n) for spread in (2.8, 4, 30, 1e4, widest)[:: 1 if n < 16 else 2]]
    a = np.array([covariance(rng, x, dtype) for slope in slopes for x in (slope[::-1], rng.permutation(slope))])
    spectra = []
    for x in a:
        with mpmath.workdps(25 + int(np.ptp(np.log10(x.diagonal().real)))):
            spectra.append(sorted(map(float, mpmath.eigh(mpmath.matrix(x.tolist()), eigvals_only=True))))
    return a, np.array(spectra)


@pytest.mark.parametrize("dtype", DTYPES)
def test_covariances_in_mixed_units(hermitian_backend, dtype):
    eps = np.finfo(dtype).eps
    for n in sizes_taken(eigh, hermitian_backend, [2, 3, 4, 8, 17]):
        a, exact = covariances_and_spectra(n, dtype)
        for w in *both_values(hermitian_backend, a), -eigvalsh(-a, order="descending", backend=hermitian_backend):
            errors.assert_below(abs(w / exact - 1) / eps, RELATIVE_GATE)
        w, v = eigh(a, backend=hermitian_backend)
        errors.assert_hermitian_pairs(a, w, v)
        whitening = v / np.sqrt(exact)[:, None, :]
        errors.assert_below(abs(adjoint(whitening) @ a @ whitening - np.eye(n)) / eps, RELATIVE_GATE)


@pytest.mark.parametrize("dtype", [np.float32, np.complex64])
def test_large_covariances_with_their_large_features_at_one_end(hermitian_backend, dtype, rng):
    if not (sizes := [n for n in (40, 110) if n in sizes_taken(eigh, hermitian_backend, [2, n])]):
        pytest.skip("it takes small matrices only")
    for n in sizes:
        for deviations in np.r_[1000, np.ones(n - 1)], np.geomspace(1, 1000, n):
            a = covariance(rng, deviations, dtype)
            exact = np.linalg.eigh(a.astype(complex)).eigenvalues
            for w in both_values(hermitian_backend, a):
                assert_allclose(w, exact, rtol=RELATIVE_GATE * np.finfo(dtype).eps)
            errors.assert_hermitian_pairs(a, *eigh(a, backend=hermitian_backend))
            root = funmh(a, "invsqrt", backend=hermitian_backend).astype(complex)
            assert_allclose(root @ a @ root, np.eye(n), atol=1e-2)


@pytest.mark.parametrize("dtype", DTYPES)
def test_separate_blocks_keep_their_own_scale(hermitian_backend, dtype, rng):
    limits = np.finfo(dtype)
    for n in sizes_taken(eigh, hermitian_backend, [3, 4, 8, 45]):
        block = random_hermitian(rng, (n - 1, n - 1), dtype)
        exact = np.linalg.eigh(block.astype(complex)).eigenvalues
        for large, small in (
            (1e4, 1),
            (10 / float(limits.eps), 1),
            (float(limits.max) ** 0.8, 2.0 ** (limits.minexp * 3 // 4)),
        ):
            a = np.array([block_diag(large, block * small), block_diag(block * small, large)], dtype)
            for w in *both_values(hermitian_backend, a), *both_values(hermitian_backend, a, subset_by_index=(0, n - 2)):
                error = abs(w[:, : n - 1] / small - exact) / (errors.rounding(a) * errors.norm(block))
                errors.assert_below(error, errors.HERMITIAN_GATE)
            errors.assert_hermitian_pairs(a, *eigh(a, backend=hermitian_backend))


def test_a_graded_matrix_does_not_change_its_neighbours(hermitian_backend, rng):
    for n in sizes_taken(eigh, hermitian_backend, [3, 8, 36]):
        a = random_hermitian(rng, (9, n, n))
        ordinary = eigh(a, backend=hermitian_backend)
        a[4] = covariance(rng, np.geomspace(1e4, 1, n), float)
        w, v = eigh(a, backend=hermitian_backend)
        errors.assert_identical([w[5:], v[5:]], [x[5:] for x in ordinary])
        errors.assert_identical([w[4], v[4]], eigh(a[4], backend=hermitian_backend))


@pytest.mark.parametrize(("dtype", "tiny"), [(np.float32, (1e-22, 1e-17)), (np.float64, (1e-161, 1e-150))])
def test_values_alone_where_squares_of_the_diagonal_underflow(hermitian_backend, dtype, tiny):
    w = eigvalsh(tridiagonal([1, *tiny], [1, 1]).astype(dtype), backend=hermitian_backend)
    assert_allclose(w, 2 * np.cos(np.pi * np.array([5, 3, 1]) / 7), rtol=10 * np.finfo(dtype).eps)


@pytest.mark.parametrize(("dtype", "large"), [(np.float32, 1e23), (np.complex128, 1e200)])
def test_pencils_of_wide_range(hermitian_backend, dtype, large):
    wide, identity = np.diag([large, 1 / large]).astype(dtype), np.eye(2, dtype=dtype)
    for a, b, kind, expected in [
        (wide, wide, 1, [1, 1]),
        (wide, wide[::-1, ::-1], 2, [1, 1]),
        (wide, identity, 1, [1 / large, large]),
        (identity, wide, 1, [1 / large, large]),
        (identity, wide, 3, [1 / large, large]),
    ]:
        for w in both_values(hermitian_backend, a, b, type=kind):
            assert_allclose(w, expected, rtol=1e-6)


@pytest.mark.parametrize("dtype", DTYPES)
def test_entries_of_every_magnitude(hermitian_backend, dtype, rng):
    for n in 2, 3, 4:
        a = from_lower(every_magnitude(rng, (500, n, n), dtype))
        errors.assert_hermitian_pairs(a, *eigh(a, backend=hermitian_backend))
        errors.assert_below(
            errors.hermitian_value_error(a, eigvalsh(a, backend=hermitian_backend)), errors.HERMITIAN_GATE
        )


def test_a_function_in_double_precision_must_fit_the_result(hermitian_backend):
    with pytest.raises(BatchError):
        funmh(np.diag(np.float32([100, 1])), "exp", precision="double", backend=hermitian_backend)
