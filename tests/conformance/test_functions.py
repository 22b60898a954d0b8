"""funmh on every backend."""

import numpy as np
import pytest
import scipy.linalg
from numpy.testing import assert_allclose, assert_array_equal

from batcheig import BatchError, Status, eigh, funmh
from tests import errors
from tests.conformance.sizes import sizes_taken
from tests.matrices import DTYPES, adjoint, random_definite, random_general


@pytest.mark.parametrize("dtype", DTYPES)
def test_identities(hermitian_backend, dtype, rng):
    for n in sizes_taken(eigh, hermitian_backend, [1, 3, 11, 100]):
        a = random_definite(rng, (3, n, n), dtype)

        def check(func, undo, a=a):
            result = funmh(a, func, backend=hermitian_backend)
            assert result.dtype == dtype
            assert_array_equal(result, adjoint(result))
            errors.assert_below(errors.norm(undo(result.astype(complex)) - a) / errors.norm(a), 20 * errors.rounding(a))

        check("sqrt", lambda x: x @ x)
        check("invsqrt", lambda x: np.linalg.inv(x @ x))
        check("log", scipy.linalg.expm)
        check(-1, np.linalg.inv)
        check(1 / 3, lambda x: x @ x @ x)
        check(np.cbrt, lambda x: x @ x @ x)


def test_exponentials(hermitian_backend, rng):
    a = random_definite(rng, (5, 4, 4))
    assert_allclose(funmh(-a, "exp", backend=hermitian_backend), scipy.linalg.expm(-a), atol=1e-14)
    assert_allclose(
        funmh(a, lambda w: np.exp(-2j * w), backend=hermitian_backend), scipy.linalg.expm(-2j * a), atol=1e-13
    )


@pytest.mark.parametrize("func", ["sqrt", 0.5])
def test_rounding_errors_have_a_root(hermitian_backend, func, rng):
    thin = random_general(rng, (50, 5, 2), np.float32)
    a = thin @ adjoint(thin)
    for precision in None, "double":
        root = funmh(a, func, precision=precision, backend=hermitian_backend)
        assert_allclose(root @ root, a, atol=1e-4)


@pytest.mark.parametrize(
    ("func", "outside"), [("sqrt", -1e-9), ("log", 0), ("invsqrt", 0), (-1, 0), (1.5, -1), ("exp", 1e3), (np.log, -1)]
)
def test_outside_the_domain(hermitian_backend, func, outside):
    a = np.array([np.diag([2.0, 1]), np.diag([outside, 1]), np.eye(2)])
    with pytest.raises(BatchError, match=r"domain .* index \(1,\)"):
        funmh(a, func, backend=hermitian_backend)
    result = funmh(a, func, on_error="nan", backend=hermitian_backend)
    assert np.isnan(result[1]).all()
    assert np.isfinite(result[::2]).all()


@pytest.mark.parametrize("identity", [1, np.positive])
def test_floor_gives_the_nearest_semidefinite_matrix(hermitian_backend, identity):
    assert_allclose(funmh([[1.0, 2], [2, 1]], identity, floor=0, backend=hermitian_backend), np.full((2, 2), 1.5))


def test_whole_powers_take_negative_eigenvalues(hermitian_backend):
    a = np.array([[1.0, 2], [2, 1]])
    assert_allclose(funmh(a, 3, backend=hermitian_backend), a @ a @ a)


@pytest.mark.parametrize("phase", [1, 1j])
def test_a_callable_fills_out_before_raising(hermitian_backend, phase, rng):
    a = random_definite(rng, (4, 3, 3))
    a[1], a[2] = np.nan, -a[2]
    out = np.zeros(a.shape, np.result_type(a, phase))
    with pytest.raises(BatchError) as caught:
        funmh(a, lambda w: phase * np.sqrt(w), out=out, backend=hermitian_backend)
    assert caught.value.status.tolist() == [Status.NOT_FINITE, Status.OUT_OF_DOMAIN]
    assert np.isnan(out[1:3]).all()
    assert_allclose(out[::3] @ out[::3], phase**2 * a[::3], atol=1e-12)


@pytest.mark.parametrize("func", [np.exp, lambda w: np.exp(w.astype(float)), lambda w: 1j * np.exp(w.astype(float))])
def test_a_callable_that_overflows_the_result_fails(hermitian_backend, func):
    with pytest.raises(BatchError, match=r"1 of 2 .* index \(1,\)"):
        funmh(np.float32([np.eye(2), np.diag([100, 1])]), func, precision="double", backend=hermitian_backend)


def test_finite_values_whose_product_overflows_fail():
    v = np.array([[1, 1], [-np.exp(0.25j * np.pi), np.exp(0.25j * np.pi)]]) / 2**0.5
    a = ((v * [-1, 1]) @ adjoint(v)).astype(np.complex64)
    with pytest.raises(BatchError, match="domain"):
        funmh(a, lambda w: w * np.complex64(3e38 + 3e38j))


def test_a_masked_value_is_refused():
    a = np.array([np.diag([np.e, 1]), np.diag([-5.0, 1])])
    with pytest.raises(ValueError, match=r"masked value .* index \(1,\)"):
        funmh(a, np.ma.log)
    assert_allclose(funmh(a[0], np.ma.log), np.diag([1, 0]))
