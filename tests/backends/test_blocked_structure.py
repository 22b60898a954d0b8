"""The structure that the blocked solver finds. Each test also looks at something that only the short way gives."""

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

import batcheig
from tests import errors
from tests.backends import test_blocked, test_blocked_general
from tests.backends.test_blocked import BLOCKED, every_dtype, no_second_try  # noqa: F401
from tests.matrices import adjoint, from_lower, random_general, random_hermitian, tridiagonal

pytestmark = pytest.mark.usefixtures("no_second_try")
complex_dtypes = pytest.mark.parametrize("dtype", [np.complex64, np.complex128])


def assert_schur_form(a, **keywords):
    t, z, *_ = batcheig.schur(a, backend=BLOCKED, **keywords)
    assert errors.schur_residual(a, t, z) <= errors.GENERAL_GATE
    assert errors.orthogonality(a, z) <= errors.HERMITIAN_GATE
    assert not np.tril(t, -1 if a.dtype.kind == "c" else -2).any()
    return t, z


@every_dtype
def test_blocks_in_any_order_are_solved_apart(dtype, rng):
    label = rng.permutation(np.repeat(np.arange(6), [1, 1, 2, 5, 17, 35]))
    a = random_general(rng, (61, 61), dtype) * (label[:, None] == label)
    a[label == 0] = 0
    for subset in None, (0, 0), (20, 45):
        test_blocked.assert_solves(from_lower(a), subset=subset)
    test_blocked_general.assert_solves(a)
    _, left, right = batcheig.eig(a, left=True, backend=BLOCKED)
    for v in batcheig.eigh(a, backend=BLOCKED)[1], left, right, assert_schur_form(a)[1]:
        assert all(len(set(label[column != 0])) == 1 for column in v.T)
    t, _ = assert_schur_form(a, sort="lhp")
    assert (np.diff(t.diagonal().real >= 0).sum()) == 1


@every_dtype
def test_a_chain_has_its_known_spectrum(dtype, rng):
    n = 70
    steps = np.exp(2j * np.pi * rng.random(n - 1)) if np.dtype(dtype).kind == "c" else rng.choice([-1, 1], n - 1)
    a = from_lower(tridiagonal(np.zeros(n), steps).astype(dtype))
    test_blocked.assert_solves(a)
    test_blocked.assert_solves(a, subset=(3, 3))
    exact = 2 * np.cos(np.arange(n, 0, -1) * np.pi / (n + 1))
    assert_allclose(batcheig.eigvalsh(a, backend=BLOCKED), exact, atol=20 * np.finfo(dtype).eps)


@every_dtype
@pytest.mark.usefixtures("shrunk_tuning")
def test_bands_around_the_widths_of_the_reduction(dtype, rng):
    n, widths = 99, [0, 1, 2, 23, 24, 25, 48, 49, 96, 97]
    full = random_hermitian(rng, (n, n), dtype)
    test_blocked.assert_solves(np.array([np.triu(np.tril(full, width), -width) for width in widths]), widths)


def test_one_entry_outside_the_band_counts(rng):
    for i, j in (39, 0), (39, 37), (2, 0), (30, 5):
        a = tridiagonal(rng.normal(size=40), np.ones(39))
        a[i, j] = a[j, i] = 1
        test_blocked.assert_solves(a)


@complex_dtypes
def test_real_entries_get_real_arithmetic(dtype, rng):
    real = random_general(rng, (40, 40), np.finfo(dtype).dtype)
    a = real.astype(dtype)
    for solver in batcheig.eigh, batcheig.eig:
        assert_array_equal(solver(a, backend=BLOCKED)[0], solver(real, backend=BLOCKED)[0])
    test_blocked.assert_solves(from_lower(a), subset=(5, 30))
    test_blocked_general.assert_solves(a)
    assert_schur_form(a)
    a[-1, -2] += 1j
    test_blocked.assert_solves(from_lower(a))
    test_blocked_general.assert_solves(a)


@every_dtype
def test_a_hermitian_matrix_given_to_eig_has_orthogonal_vectors(dtype, rng):
    x = random_general(rng, (40, 3), dtype)
    a = from_lower(x @ adjoint(x))
    w = test_blocked_general.assert_solves(a)
    assert not w.imag.any()
    for v in batcheig.eig(a, left=True, backend=BLOCKED)[1:]:
        assert errors.orthogonality(a, v) <= errors.HERMITIAN_GATE
    t, _ = assert_schur_form(a)
    assert_array_equal(t, np.diag(t.diagonal()))
    a[-2, -1] += 1
    test_blocked_general.assert_solves(a)


@every_dtype
def test_a_triangle_keeps_its_diagonal(dtype, rng):
    upper, order = np.triu(random_general(rng, (50, 50), dtype)), rng.permutation(50)
    for a in upper, upper.T, upper[order][:, order]:
        assert_array_equal(np.sort(test_blocked_general.assert_solves(a)), np.sort(upper.diagonal()))
