"""What every backend owes on Hermitian problems."""

import mpmath
import numpy as np
import pytest
import scipy.linalg
from numpy.testing import assert_allclose, assert_array_equal

from batcheig import BatchError, Status, eigh, eigvalsh
from tests import errors
from tests.conformance.sizes import sizes_taken
from tests.matrices import (
    DTYPES,
    adjoint,
    hard_stack,
    hermitian_families,
    random_definite,
    random_hermitian,
    tridiagonal,
)

every_dtype = pytest.mark.parametrize("dtype", DTYPES)


@every_dtype
def test_hard_matrices(hermitian_backend, dtype, rng):
    for n in sizes_taken(eigh, hermitian_backend, [1, 2, 3, 4, 5, 9, 16, 37, 70]):
        names, a = hard_stack(hermitian_families, rng, n, dtype, draws=1 + 12 // n)
        w, v = eigh(a, backend=hermitian_backend)
        assert (w.dtype, v.dtype) == (a.real.dtype, a.dtype)
        assert (w[:, :-1] <= w[:, 1:]).all()
        errors.assert_hermitian_pairs(a, w, v, names)
        errors.assert_phase_rule(v)
        errors.assert_below(
            errors.hermitian_value_error(a, eigvalsh(a, backend=hermitian_backend)), errors.HERMITIAN_GATE, names
        )


def test_against_many_digits(hermitian_backend, rng):
    a = random_hermitian(rng, (5, 5), complex)
    with mpmath.workdps(40):
        exact = [float(x) for x in mpmath.eigh(mpmath.matrix(a.tolist()), eigvals_only=True)]
    assert_allclose(eigvalsh(a, backend=hermitian_backend), exact, rtol=0, atol=2e-14)


def test_known_spectrum(hermitian_backend):
    for n in sizes_taken(eigh, hermitian_backend, [3, 12, 130]):
        exact = 4 * np.sin(np.arange(1, n + 1) * np.pi / (2 * n + 2)) ** 2
        a = tridiagonal(np.full(n, 2.0), np.full(n - 1, -1.0))
        assert_allclose(eigvalsh(a, backend=hermitian_backend), exact, rtol=0, atol=5e-14)


def test_a_link_whose_square_underflows(hermitian_backend):
    """LAPACK's own values-only driver gives 0.894 at 1e-161; where it goes wrong moves with the scaling."""
    a = np.array([tridiagonal(np.zeros(3), [link, 0.9]) for link in np.logspace(-165, -155, 41)])
    for stack in a, np.flip(a):
        assert_allclose(eigvalsh(stack, backend=hermitian_backend), [[-0.9, 0, 0.9]] * len(a), atol=1e-15)


@every_dtype
def test_subsets(hermitian_backend, dtype, rng):
    for n in sizes_taken(eigh, hermitian_backend, [3, 4, 9, 26]):
        names, a = hard_stack(hermitian_families, rng, n, dtype)
        for first, last in (0, 0), (n - 1, n - 1), (n - 3, n - 1), (1, n - 1):
            w, v = eigh(a, subset_by_index=(first, last), backend=hermitian_backend)
            errors.assert_hermitian_pairs(a, w, v, names)
            errors.assert_below(
                errors.hermitian_value_error(a, w, slice(first, last + 1)), errors.HERMITIAN_GATE, names
            )


def test_the_top_pair_of_a_projector(hermitian_backend):
    """LAPACK's subset drivers return no pair for some n, which ones depending on the BLAS."""
    for n in sizes_taken(eigh, hermitian_backend, range(2, 41)):
        a = np.eye(n) - 1 / n
        w, v = eigh(a, subset_by_index=(n - 1, n - 1), backend=hermitian_backend)
        assert_allclose(w, [1], atol=1e-13)
        errors.assert_hermitian_pairs(a, w, v)


@pytest.mark.parametrize(
    ("order", "expected"),
    [("descending", [5, 1, -2, -5]), ("magnitude", [1, -2, -5, 5]), ("-magnitude", [-5, 5, -2, 1])],
)
def test_order(hermitian_backend, order, expected, rng):
    assert_array_equal(eigvalsh(np.diag([1.0, -5, 5, -2]), order=order, backend=hermitian_backend), expected)
    a = random_hermitian(rng, (20, 7, 7))
    w, v = eigh(a, order=order, subset_by_index=(1, 4), backend=hermitian_backend)
    errors.assert_hermitian_pairs(a, w, v)
    assert_allclose(np.sort(w), np.linalg.eigh(a)[0][:, 1:5], atol=1e-13)
    assert (np.diff({"descending": -w, "magnitude": abs(w), "-magnitude": -abs(w)}[order]) >= 0).all()


@every_dtype
@pytest.mark.parametrize("order", ["ascending", "descending", "magnitude", "-magnitude"])
def test_every_selection_of_a_2_by_2(hermitian_backend, dtype, order, rng):
    a = random_hermitian(rng, (40, 2, 2), dtype)
    key = {"ascending": np.positive, "descending": np.negative, "magnitude": abs, "-magnitude": lambda w: -abs(w)}
    for first, last in (0, 0), (1, 1), (0, 1):
        w, v = eigh(a, subset_by_index=(first, last), order=order, backend=hermitian_backend)
        expected = np.linalg.eigh(a.astype(complex))[0][:, first : last + 1]
        assert_allclose(w, [sorted(row, key=key[order]) for row in expected], atol=10 * errors.rounding(a))
        errors.assert_hermitian_pairs(a, w, v)
        errors.assert_phase_rule(v)


@every_dtype
@pytest.mark.parametrize("kind", [1, 2, 3])
def test_pencils(hermitian_backend, dtype, kind, rng):
    for n in sizes_taken(eigh, hermitian_backend, [1, 3, 10]):
        a, b = random_hermitian(rng, (2, 9, n, n), dtype), random_definite(rng, (9, n, n), dtype)
        w, v = eigh(a, b, type=kind, backend=hermitian_backend)
        tolerance = 100 * errors.rounding(a)
        a, b = a.astype(complex), b.astype(complex)
        left, right = {1: (a, b @ v), 2: (a @ b, v), 3: (b @ a, v)}[kind]
        errors.assert_below(
            errors.norm(left @ v - right * w[..., None, :]) / errors.norm(left) / errors.norm(v), tolerance
        )
        errors.assert_below(errors.norm(adjoint(v) @ (np.linalg.inv(b) if kind == 3 else b) @ v - np.eye(n)), tolerance)
        errors.assert_phase_rule(v)


@pytest.mark.parametrize(("a_scale", "b_scale"), [(1e300, 1e300), (1e-300, 1e-300), (1e150, 1e-150), (1, 1e300)])
def test_pencils_at_any_scale(hermitian_backend, a_scale, b_scale, rng):
    a, b = random_hermitian(rng, (4, 4), complex), random_definite(rng, (4, 4), complex)
    w, v = eigh(a * a_scale, b * b_scale, backend=hermitian_backend)
    assert_allclose(w / (a_scale / b_scale), scipy.linalg.eigh(a, b)[0], atol=1e-13)
    assert_allclose(v * np.sqrt(b_scale), eigh(a, b, backend=hermitian_backend)[1], atol=1e-12)


def test_an_indefinite_b_fails_alone(hermitian_backend, rng):
    a, b = random_hermitian(rng, (11, 5, 5)), random_definite(rng, (11, 5, 5))
    expected = eigh(a, b, backend=hermitian_backend)
    b[2, 4, 4], b[5], b[7, 1, 0] = -1, 0, np.nan
    result = eigh(a, b, on_error="nan", backend=hermitian_backend)
    failed = result.status != Status.OK
    assert_array_equal(np.flatnonzero(failed), [2, 5, 7])
    assert_array_equal(result.status[failed], [Status.NOT_DEFINITE, Status.NOT_DEFINITE, Status.NOT_FINITE])
    for got, clean in zip(result, expected, strict=True):
        assert np.isnan(got[failed]).all()
        assert_allclose(got[~failed], clean[~failed], atol=1e-12)
    with pytest.raises(BatchError, match=r"in `b` contains NaN .* \(7,\)\. 2 of 11 .* not positive definite"):
        eigh(a, b, backend=hermitian_backend)


@pytest.mark.parametrize("dtype", [np.float32, np.complex128])
def test_only_one_triangle_is_read(hermitian_backend, dtype, rng):
    for n in 3, 6:
        a, b = random_hermitian(rng, (9, n, n), dtype), random_definite(rng, (9, n, n), dtype)
        junk = np.triu(np.full((n, n), np.nan), 1) + (7j * np.eye(n) if dtype is np.complex128 else 0)
        for arrays in [a], [a, b]:
            expected = eigh(*arrays, backend=hermitian_backend)
            for lower, order in (True, "C"), (False, "C"), (True, "F"), (False, "F"):
                spoiled = [(x + (junk if lower else junk.T)).astype(dtype, order=order) for x in arrays]
                for got, wanted in zip(eigh(*spoiled, lower=lower, backend=hermitian_backend), expected, strict=True):
                    assert_allclose(got, wanted, atol=1e3 * np.finfo(dtype).eps)


def test_double_precision(hermitian_backend, rng):
    a = random_hermitian(rng, (9, 12, 12), np.complex64)
    narrow, wide = (
        eigh(a, precision="double", backend=hermitian_backend),
        eigh(a.astype(complex), backend=hermitian_backend),
    )
    assert_array_equal(narrow[0], wide[0].astype(np.float32), strict=True)
    assert_array_equal(narrow[1], wide[1].astype(np.complex64), strict=True)
