"""What every backend owes on general problems."""

import mpmath
import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy.linalg import block_diag, companion

from batcheig import eig, eigvals
from tests import errors
from tests.conformance.sizes import sizes_taken
from tests.matrices import DTYPES, every_magnitude, general_families, hard_stack, random_general


def assert_exact_pairs(w, v=None):
    first, second = w.imag > 0, w.imag < 0
    assert_array_equal(np.roll(first, 1, -1), second)
    assert_array_equal(w[first], w[second].conj())
    if v is not None:
        columns = v.swapaxes(-1, -2)
        assert_array_equal(columns[first], columns[second].conj())
        assert not columns[w.imag == 0].imag.any()


@pytest.mark.parametrize("dtype", DTYPES)
def test_hard_matrices(general_backend, dtype, rng):
    for n in sizes_taken(eig, general_backend, [1, 2, 3, 4, 5, 8, 15, 34]):
        names, a = hard_stack(general_families, rng, n, dtype, draws=1 + 12 // n)
        (w, v), alone = eig(a, backend=general_backend), eigvals(a, backend=general_backend)
        assert w.dtype == alone.dtype == np.result_type(dtype, np.complex64)
        errors.assert_below(errors.general_residual(a, w, v), errors.GENERAL_GATE, names)
        errors.assert_phase_rule(v)
        assert_allclose(np.linalg.norm(v, axis=-2), 1, atol=errors.rounding(a))
        for values in w, alone:
            errors.assert_below(errors.general_value_error(a, values), errors.GENERAL_GATE, names)
        if np.isrealobj(a):
            assert_exact_pairs(w, v)
            assert_exact_pairs(alone)


def test_against_many_digits(general_backend, rng):
    a = random_general(rng, (5, 5), complex)
    with mpmath.workdps(40):
        exact = [complex(x) for x in mpmath.eig(mpmath.matrix(a.tolist()), right=False)]
    assert_allclose(np.sort(eigvals(a, backend=general_backend)), np.sort(exact), atol=1e-13)


def test_roots_of_unity(general_backend):
    """A cycle is a fixed point of the ordinary shifts."""
    for n in sizes_taken(eig, general_backend, [3, 4, 7, 12]):
        for dtype in float, complex:
            w = eigvals(np.roll(np.eye(n, dtype=dtype), 1, 0), backend=general_backend)
            assert_allclose(np.poly(w), [1, *[0] * (n - 1), -1], atol=1e-12)


@pytest.mark.parametrize("scale", [1e13, 1e-13, 1e37])
def test_outside_lapacks_safe_range(general_backend, scale):
    w = eigvals(np.float32(scale) * np.float32([[1, 2], [3, 4]]), backend=general_backend)
    assert_allclose(w / scale, [(5 - 33**0.5) / 2, (5 + 33**0.5) / 2], rtol=1e-5)


@pytest.mark.parametrize("keywords", [{}, {"precision": "double"}])
def test_a_pair_stays_a_pair_when_its_imaginary_part_underflows(general_backend, keywords, rng):
    a = (rng.integers(-3, 4, (200, 3, 3)) * 2.0**-149).astype(np.float32)
    assert_exact_pairs(*eig(a, backend=general_backend, **keywords))


def test_balancing_keeps_small_eigenvalues_accurate(general_backend):
    roots = 10.0 ** np.arange(-6, 7, 3)
    assert_allclose(eigvals(companion(np.poly(roots)), order="ascending", backend=general_backend), roots, rtol=1e-9)


def test_balancing_does_not_ruin_the_vectors(general_backend):
    a = companion([1, 0.7, -1.3, 0.4, 1e-32])
    errors.assert_below(errors.general_residual(a, *eig(a, backend=general_backend)), errors.GENERAL_GATE)


@pytest.mark.parametrize(
    ("dtype", "roots"),
    [
        (np.float32, [1e-4, 4e-3, 3e-2, 2]),
        (np.float64, [-1e2, -1e-2, -1e-4, -1e-6, -1e-8]),
        (np.complex128, 10.0 ** np.arange(-12, 13, 4)),
    ],
)
def test_mending_the_vectors_keeps_the_small_roots(general_backend, dtype, roots):
    a = companion(np.poly(roots)).astype(dtype)
    w, v = eig(a, order="ascending", backend=general_backend)
    assert_allclose(w, roots, rtol=1e-3)
    errors.assert_below(errors.general_residual(a, w, v), errors.GENERAL_GATE)


@pytest.mark.parametrize("dtype", DTYPES)
def test_separate_blocks_keep_their_own_scale(general_backend, dtype, rng):
    block = random_general(rng, (4, 4), dtype)
    expected = np.sort(abs(np.linalg.eigvals(block.astype(complex))))
    for large in float(np.finfo(dtype).max) ** np.array([0.1, 0.3, 0.6, 0.9]):
        w, _ = eig(block_diag(block, large).astype(dtype), order="magnitude", backend=general_backend)
        assert_allclose(abs(w), [*expected, large], rtol=100 * errors.rounding(block))


def test_a_matrix_that_converges_only_at_its_own_scale(general_backend):
    a = np.zeros((5, 5), complex)
    a[[0, 1, 2, 3, 3, 3, 4, 4], [4, 3, 4, 0, 2, 3, 0, 1]] = 1, 1, 1, 1e-90, 1e-183, 1e-66, 1e-101, 1e-228
    errors.assert_below(errors.general_residual(a, *eig(a, backend=general_backend)), errors.GENERAL_GATE)


@pytest.mark.parametrize("dtype", DTYPES)
def test_entries_of_every_magnitude(general_backend, dtype, rng):
    for n in 2, 3, 5:
        a = every_magnitude(rng, (400, n, n), dtype)
        errors.assert_below(errors.general_residual(a, *eig(a, backend=general_backend)), errors.GENERAL_GATE)
        errors.assert_below(errors.general_value_error(a, eigvals(a, backend=general_backend)), errors.GENERAL_GATE)


@pytest.mark.parametrize(
    ("order", "expected"),
    [
        ("ascending", [-5, 1, 3, 3 + 4j, 3 - 4j]),
        ("descending", [3, 3 + 4j, 3 - 4j, 1, -5]),
        ("magnitude", [1, 3, -5, 3 + 4j, 3 - 4j]),
        ("-magnitude", [-5, 3 + 4j, 3 - 4j, 3, 1]),
    ],
)
def test_order(general_backend, order, expected, rng):
    real = np.diag([3.0, 3, 3, -5, 1])
    real[0, 1], real[1, 0] = 4, -4
    for a in real, np.diag([3 - 4j, 1, 3 + 4j, -5, 3]):
        assert_array_equal(eigvals(a, order=order, backend=general_backend), expected)
    a = random_general(rng, (20, 6, 6))
    w, v = eig(a, order=order, backend=general_backend)
    errors.assert_below(errors.general_residual(a, w, v), errors.GENERAL_GATE)
    assert_exact_pairs(w, v)


def test_homogeneous_values(general_backend, rng):
    a = random_general(rng, (9, 3, 3))
    pairs = eigvals(a, homogeneous_eigvals=True, backend=general_backend)
    assert_array_equal(pairs[:, 0], eigvals(a, backend=general_backend))
    assert_array_equal(pairs[:, 1], 1)
