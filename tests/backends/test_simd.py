"""The vector kernels beyond conformance: LAPACK's order, convergence, and properties on generated input."""

import numpy as np
import pytest
import scipy.linalg
from hypothesis import given
from hypothesis import strategies as st
from hypothesis.extra.numpy import arrays
from numpy.testing import assert_allclose, assert_array_equal

import batcheig
from batcheig.engine.execution.job import forget_plans
from tests import errors
from tests.matrices import (
    DTYPES,
    every_magnitude,
    from_lower,
    general_families,
    hard_stack,
    hermitian_families,
    random_definite,
    random_general,
)


@st.composite
def matrices(draw):
    dtype, n = draw(st.sampled_from(DTYPES)), draw(st.integers(1, 7))
    parts = draw(arrays(np.float32, (2, 5, n, n), elements=st.floats(-(2.0**100), 2.0**100, width=32)))
    return (parts[0] + 1j * parts[1] if np.issubdtype(dtype, np.complexfloating) else parts[0]).astype(dtype)


@given(matrices())
def test_any_hermitian_matrix(a):
    a = from_lower(a)
    errors.assert_hermitian_pairs(a, *batcheig.eigh(a, backend="cpu-simd"))


@given(matrices())
def test_any_general_matrix(a):
    errors.assert_below(errors.general_residual(a, *batcheig.eig(a, backend="cpu-simd")), errors.GENERAL_GATE)


@pytest.mark.parametrize("dtype", DTYPES)
def test_hard_matrices_need_no_second_try(dtype, rng, without_second_try):
    without_second_try("cpu-simd")
    for solver, families in (batcheig.eigh, hermitian_families), (batcheig.eig, general_families):
        for n in 3, 4, 6, 20:
            _, a = hard_stack(families, rng, n, dtype, draws=5)
            assert not solver(a, backend="cpu-simd", on_error="nan").status.any()
    forget_plans()


@pytest.mark.parametrize(
    ("n", "dtype"),
    [
        (70, np.float32),
        (70, complex),
        *(pytest.param(170, x, marks=pytest.mark.slow) for x in (np.float32, float, np.complex64)),
    ],
)
def test_hard_general_matrices_as_large_as_the_planner_sends(n, dtype, rng):
    names, a = hard_stack(general_families, rng, n, dtype)
    errors.assert_below(errors.general_residual(a, *batcheig.eig(a, backend="cpu-simd")), errors.GENERAL_GATE, names)


@pytest.mark.parametrize("dtype", [float, complex])
@pytest.mark.parametrize("n", [2, 3, 4, 7])
def test_eigenvalues_mostly_come_in_lapacks_order(dtype, n, rng):
    """Not always: a shift that rounds differently can lead to another eigenvalue first."""
    a = random_general(rng, (200, n, n), dtype)
    agrees = np.isclose(batcheig.eigvals(a, backend="cpu-simd"), [scipy.linalg.eigvals(x) for x in a]).all(-1)
    assert agrees.mean() > 0.95


def test_triangular_matrices_are_exact_and_in_lapacks_order(rng):
    a = random_general(rng, (5, 5))
    for triangle in np.triu(a), np.tril(a):
        assert_array_equal(batcheig.eigvals(triangle), scipy.linalg.eigvals(triangle))


def test_a_tiny_stack_equals_a_loop_without_forcing(rng):
    a = random_general(rng, (40, 8, 8), np.complex64)
    for solver in batcheig.eigh, batcheig.eig:
        w, v = solver(a, backend="cpu")
        for k in 0, 17, 39:
            errors.assert_identical(solver(a[k], backend="cpu"), (w[k], v[k]))


def test_a_b_with_a_huge_range():
    w = batcheig.eigvalsh(np.diag([1e-100, 1e100]), np.diag([2e-100, 4e100]), backend="cpu-simd")
    assert_allclose(w, [0.25, 0.5])


@pytest.mark.parametrize("batch", [(), (3, 4)])
def test_a_lane_that_does_not_converge_goes_to_lapack(batch, rng, without_second_try):
    a = random_general(rng, (*batch, 4, 4))
    a[(-1,) * len(batch)][1] *= 1e-303  # lanes leave a row this small to LAPACK
    result = batcheig.eig(a, backend="cpu-simd")
    assert not result.status.any()
    errors.assert_below(errors.general_residual(a, *result), errors.GENERAL_GATE)
    without_second_try("cpu-simd")
    with pytest.raises(batcheig.BatchError, match="did not converge"):
        batcheig.eig(a, backend="cpu-simd")


@pytest.mark.parametrize("dtype", [np.float32, float])
@pytest.mark.parametrize("n", [2, 3, 4])
def test_a_lone_matrix_gets_the_bits_that_it_gets_in_a_group(n, dtype, rng, every_instruction_set):
    """It has a kernel of its own."""
    _, hard = hard_stack(hermitian_families, rng, n, dtype, draws=2)
    a = np.concatenate([hard, every_magnitude(rng, (40, n, n), dtype), random_general(rng, (40, n, n), dtype)])
    a[-1, -1, -1] = np.nan
    b = random_definite(rng, (n, n), dtype)
    for solver, arguments, options in [
        (batcheig.eigh, [], {}),
        (batcheig.eigh, [], {"lower": False, "subset_by_index": (1, n - 1), "order": "descending"}),
        (batcheig.eigh, [], {"precision": "double"}),
        (batcheig.eigh, [b], {}),
        (batcheig.eigvalsh, [b], {"type": 2}),
        (batcheig.funmh, ["sqrt"], {}),
    ]:
        together = solver(a, *arguments, **options, on_error="nan")
        for k, matrix in enumerate(a):
            alone = solver(matrix, *arguments, **options, on_error="nan")
            pairs = zip(alone, together, strict=True) if solver is batcheig.eigh else [(alone, together)]
            for x, y in pairs:
                assert_array_equal(x, y[k], strict=True)
                assert_array_equal(np.signbit(x[x == 0]), np.signbit(y[k][x == 0]))
