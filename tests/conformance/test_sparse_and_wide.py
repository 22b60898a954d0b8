"""Sparse matrices whose entries span a wide range, and repeated eigenvalues. Each has the value that is right."""

from functools import partial

import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy.linalg import hadamard

import batcheig
from batcheig import BatchError, Status, eig, eigh, eigvals, eigvalsh
from tests import errors
from tests.conformance.sizes import sizes_taken
from tests.matrices import DTYPES, adjoint, random_general
from tests.search.families import FAMILIES, draw


def assert_same_values(got, expected, rtol):
    expected = np.asarray(expected)
    assert (abs(got[:, None] - expected).min(0) <= rtol * abs(expected)).all(), got


def assert_general_values(backend, a, expected, rtol):
    w, v = eig(a, backend=backend)
    assert errors.general_residual(a, w, v) <= errors.GENERAL_GATE
    for got in w, eigvals(a, backend=backend):
        assert_same_values(got, expected, rtol)


def test_the_largest_singular_value_survives_an_underflow(singular_backend):
    for a, largest in [
        (np.float32([[0, 1e-25, 0, 0], [0, 0, 1, 0], [0, 1e-8, 0, 0], [0, 0.1, 0, 1e-35]]), [1, 0.1]),
        (np.float64([[0, 0, 1e-287], [0, 1e192, 0], [0, 0, 0]]), [1e192]),
    ]:
        for s in batcheig.svd(a, backend=singular_backend)[1], batcheig.svdvals(a, backend=singular_backend):
            assert_allclose(s[: len(largest)], largest, rtol=1e-6)


@pytest.mark.parametrize("dtype", [np.float32, np.float64])
def test_factors_of_sharp_softmax_matrices(singular_backend, dtype, rng):
    logits = 1000 * rng.normal(size=(400, 6, 6))
    a = np.exp(logits - logits.max(-1, keepdims=True)).astype(dtype)
    u, s, vh = batcheig.svd(a, backend=singular_backend)
    assert_allclose(u * s[:, None] @ vh, a, atol=200 * np.finfo(dtype).eps)
    assert_allclose(np.matmul(*batcheig.polar(a, backend=singular_backend)), a, atol=200 * np.finfo(dtype).eps)


def test_the_unitary_factor_of_a_large_unitary_matrix(singular_backend, rng):
    """All singular values are equal, so that every rotation is a wide one."""
    n = sizes_taken(batcheig.polar, singular_backend, [16, 99])[-1]
    a = np.linalg.qr(random_general(rng, (8, n, n), complex)).Q.astype(np.complex64)
    errors.assert_below(errors.orthogonality(a, batcheig.polar(a, backend=singular_backend)[0]), errors.HERMITIAN_GATE)


@pytest.mark.parametrize(
    ("a", "smallest"),
    [
        (np.complex64([[0, 0, 1], [0, 7e-21, 0], [1, 4e-22, 8e-22]]), 7e-21),
        (np.float64([[1e-10, 5e95, 6e88], [3e161, 0, 0], [0, 0, 3e163]]), 5e95),
        (np.float64([[3e-179, 0, 1e155], [2e-110, 5e30, 0], [0, 0, 0]]), 5e30),
        (np.float64([[4e72, 1e-42, 1e130], [1e107, 8e121, 5e182], [2e54, 3e148, 4e99]]), 4e72),
        (np.complex64([[0, 7e13, 0], [1e11, 0, 2e8], [3e13, 0, 0]]), 2e8 / np.hypot(1, 1 / 300)),
    ],
)
def test_a_small_singular_value_survives_a_near_exchange_of_rows(singular_backend, a, smallest):
    for x in a, a.T:
        for s in batcheig.svd(x, backend=singular_backend)[1], batcheig.svdvals(x, backend=singular_backend):
            assert_allclose(s[np.count_nonzero(a.any(1)) - 1], smallest, rtol=20 * np.finfo(a.dtype).eps)


def test_a_cycle_that_single_precision_cannot_balance(schur_backend):
    cycle, links = [0, 10, 6, 12, 4, 3, 14, 1, 8, 2], np.float32([5.5e-37, *[1] * 8, 2.4e-34])
    a = np.zeros((15, 15), np.complex64)
    a[cycle, np.roll(cycle, -1)] = links
    a[[0, 2, 5, 9, 11, 13], [5, 5, 5, 12, 7, 0]] = 1
    a[2, 1], a[3, 4], a[3, 7], a[13, 5] = 2.2e-38, 3.4e-44, 5e-10, 1.9e-21
    for w in eig(a, backend=schur_backend)[0], eigvals(a, backend=schur_backend):
        assert_allclose(np.sort(abs(w))[4:-1], links.prod(dtype=float) ** 0.1, rtol=1e-5)


def test_a_tiny_eigenvalue_above_a_large_row(general_backend):
    a = np.array([[2.0**-57, 1, 0], [2.0**-99, 1, 2.0**-129], [0, 1, 2.0**-42]], complex)
    assert_general_values(general_backend, a, [2.0**-57 - 2.0**-99, 1, 2.0**-42], rtol=1e-10)


def test_a_tiny_eigenvalue_beside_a_zero_diagonal(hermitian_backend):
    a = np.array([[3e-46, 0, 4e-37], [0, 0, 1], [4e-37, 1, 0]])
    for w in eigh(a, backend=hermitian_backend)[0], eigvalsh(a, backend=hermitian_backend):
        assert_allclose(w, [-1, 3e-46, 1], rtol=1e-13)


@pytest.mark.parametrize("dtype", [np.float64, np.complex128])
def test_a_steep_chain(general_backend, dtype):
    a = (np.eye(4) + 1e120 * np.eye(4, k=1) + 1e-120 * np.eye(4, k=-1)).astype(dtype)
    assert_general_values(general_backend, a, 1 + 2 * np.cos(np.arange(1, 5) * np.pi / 5), 1e-7)


def test_an_isolated_eigenvalue_far_below_its_row(general_backend):
    assert_general_values(general_backend, np.array([[2.6e-287, 2e114], [0, 0]]), [2.6e-287, 0], 1e-15)


def test_entries_beside_an_isolated_eigenvalue_do_not_stop_balancing(general_backend):
    a = np.zeros((4, 4), np.complex64)
    a[0], a[1, 2], a[2, 3], a[3, 1] = 1e-4, 1, 1, 1e-12
    assert_general_values(general_backend, a, [1e-4, *(1e-4 * np.exp(2j * np.pi / 3 * np.arange(3)))], 1e-4)


def test_the_values_stay_where_the_vectors_are_hard_to_mend(general_backend):
    a = np.zeros((4, 4))
    a[0, 2], a[1, 0], a[2, 3], a[3, 1], a[3, 3] = -(2.0**-450), -(2.0**286), -(2.0**282), -(2.0**49), -(2.0**114)
    assert_general_values(general_backend, a, [a[3, 3]], 1e-14)


def test_separate_blocks_whose_rows_alternate(general_backend):
    a = np.array([[0, 0, 0, 4e-91], [0, 0, 2, 0], [0, 0.5, 0, 0], [-1e-91, 0, 0, 0]])
    assert_general_values(general_backend, a, [1, -1, 2e-91j, -2e-91j], 1e-14)


def test_left_vectors_where_products_underflow(left_backend):
    a = np.complex64([[0, 0, 1e-11j], [0, 0, 0], [0, 1, 0]])
    w, left = eig(a, left=True, right=False, backend=left_backend)
    assert_allclose(np.linalg.norm(left, axis=0), 1, rtol=1e-6)
    assert errors.general_residual(adjoint(a), w.conj(), left) <= errors.GENERAL_GATE


@pytest.mark.parametrize("dtype", DTYPES)
def test_a_repeated_eigenvalue_has_a_usable_basis(general_backend, dtype):
    for n in sizes_taken(eig, general_backend, [4, 16, 128]):
        weights = 1.0 + np.arange(n) % 2  # which keep it from being symmetric
        a = (hadamard(n) * weights[:, None] / weights).astype(dtype)
        w, v = eig(a, backend=general_backend)
        assert errors.general_residual(a, w, v) <= errors.GENERAL_GATE
        assert np.linalg.cond(v) < 100


@pytest.mark.parametrize("dtype", DTYPES)
def test_the_null_space_of_rank_one_has_a_usable_basis(general_backend, dtype, rng):
    x = random_general(rng, (200, 3, 1), dtype)
    assert np.linalg.cond(eig(x @ adjoint(x), backend=general_backend)[1]).max() < 100


@pytest.mark.parametrize(
    "a",
    [
        np.complex64([[0, 4.5e-44], [0, 1]]),
        np.complex64([[1, 0, 0], [2.0**56, 1, 0], [0, 2.0**56, 1]]),
        np.float64([[0, 0, 1, 2.0**-44], [0, 1, 2.0**-46, 0], [1, 0, 0, 0], [0, 0, 0, 1]]),
        np.complex128([[0, -(2.0**-220)], [-(2.0**1017), 0]]),
        np.complex64(2048 * np.eye(8, k=1) + np.pad([[1, 0], [4.808042e-4, 1]], (4, 2))),
    ],
)
def test_pencils_on_which_lapack_stalls_or_returns_wrong_vectors(pencil_backend, a):
    identity = np.eye(len(a), dtype=a.dtype)
    for x, b in (a, a.T), (a, identity), (identity, a):
        pairs, left, right = eig(x, b, left=True, homogeneous_eigvals=True, backend=pencil_backend)
        assert errors.pencil_residual(x, b, pairs, right) <= errors.GENERAL_GATE
        assert errors.pencil_residual(adjoint(x), adjoint(b), pairs.conj(), left) <= errors.GENERAL_GATE


def assert_overflows(solver, backend):
    with pytest.raises(BatchError, match="overflows its dtype") as caught:
        solver(np.float32([np.ones((3, 3)), np.full((3, 3), 2e38)]), backend=backend)
    assert (caught.value.indices.tolist(), caught.value.status.tolist()) == ([[1]], [Status.OUT_OF_DOMAIN])


def test_a_hermitian_eigenvalue_that_overflows_is_no_result(hermitian_backend):
    assert_overflows(eigh, hermitian_backend)


def test_a_general_eigenvalue_that_overflows_is_no_result(general_backend):
    assert_overflows(eig, general_backend)


def test_a_schur_form_that_overflows_is_no_result(schur_backend):
    assert_overflows(batcheig.schur, schur_backend)


def test_a_singular_value_that_overflows_is_no_result(singular_backend):
    assert_overflows(batcheig.svd, singular_backend)


def test_the_values_stay_where_a_bad_vector_is_orthogonal_to_the_right_one(general_backend):
    a = np.complex128([[1, 0, 1e-264], [0, 0, 1], [1, 1.3e-259, 2e-25]])
    assert_same_values(eig(a.conj().T, backend=general_backend)[0], [1, 2e-25], 1e-13)
    assert_general_values(
        general_backend, np.complex128([[0, 0, 0], [0, -1e-107, 2e-40], [0, -2e-217, 0]]), [-1e-107], 1e-13
    )


@pytest.mark.slow
def test_faint_entries_that_stall_lapack(general_backend):
    a = np.zeros((9, 9), complex)
    a[[0, 1, 1, 2, 3, 4, 5], [5, 2, 5, 7, 8, 5, 6]] = (
        2.2013136429275836e-134,
        3.1807281895714103e-07,
        1,
        1,
        1,
        1.332e-256,
        1,
    )
    assert_general_values(general_backend, a + a.T, [-(2**0.5), -1, 1, 2**0.5], 1e-12)


@pytest.mark.parametrize(
    "a",
    [
        np.complex128([[0, 1, 0], [1.0853314206470105e-165, 0, 1.8991135491519597e-65], [0, 1, 4.421718300208356e-75]]),
        np.float64(
            [[0, -2.932623761251836e253, 0], [-3.224453925388582e265, 0, 8.335018041099818e239], [0, -1.5e-92, 0]]
        ),
        np.float64([[2.4e-150, -5e223, 0, 0], [7.6e222, 0, 0, -4.6e223], [0, 0, 0, -2.8e132], [0, -2e202, 0, 0]]),
    ],
)
def test_schur_forms_that_faint_entries_delay(schur_backend, a):
    t, z = batcheig.schur(a, backend=schur_backend)
    a, t, unit = a / abs(a).max(), t / abs(a).max(), 4 * np.finfo(float).eps
    assert errors.norm(a @ z - z @ t) <= errors.GENERAL_GATE * unit * errors.norm(a)
    assert errors.orthogonality(a, z) <= errors.HERMITIAN_GATE


def test_left_vectors_beside_a_faint_entry(left_backend):
    a = np.complex64(
        [[0, -0.03612592816352844 - 0.06411571055650711j, 1 / 32], [1 / 8, 0, 0], [1 / 32, -(2.0**-63), 0]]
    )
    w, left = eig(a, left=True, right=False, backend=left_backend)
    assert errors.general_residual(adjoint(a), w.conj(), left) <= errors.GENERAL_GATE


def test_a_cycle_whose_squares_underflow(general_backend):
    a = np.array([[0, 0, 1e-283], [1e113, 0, 0], [0, 1e-247, 0]])
    assert_same_values(eigvals(a, backend=general_backend), 1e-139 * np.exp(2j * np.pi / 3 * np.arange(3)), 1e-13)


def test_a_pair_far_below_the_square_of_rounding(general_backend):
    a = np.array([[0, 0, 2.5e-122], [-5e-122, -3e60, 0], [1e39, -7e-49, 0]])
    assert_same_values(eigvals(a, backend=general_backend), [5e-42, -5e-42, -3e60], 1e-13)


def test_a_matrix_that_no_vector_fits_at_the_first_scale(left_backend):
    a = np.diag([-1.7088914614360831e246, -5.888937424723408e173, -6.502955017641119e-11, 1.629876349711319e-113])
    a[[2, 3, 3], [0, 0, 1]] = -3.064419047286704e283, 9.25056694582486e54, -5.1376699472155273e-222
    a += np.tril(a, -1).T
    w, left, right = eig(a, left=True, backend=left_backend)
    assert_same_values(w, [a[2, 0], -a[2, 0], a[1, 1]], 1e-14)
    for values, vectors in (w, right), (w.conj(), left):
        assert errors.general_residual(a / 2.0**940, values / 2.0**940, vectors) <= errors.GENERAL_GATE


def test_a_small_eigenvalue_of_a_hermitian_chain(schur_backend):
    a = np.complex64(
        [[0, 1.179955244064331, 0], [1.179955244064331, 0, 299.93072509765625], [0, 299.93072509765625, -256]]
    )
    assert_general_values(schur_backend, a, [-0.003962027648], 1e-5)


def test_a_faint_cycle_beside_isolated_eigenvalues(left_backend):
    """A chain of five, closed by 2.9e-27, leads into a cycle of four. Two more rows lead into it."""
    a = np.zeros((11, 11), np.float32)
    a[[0, 1, 2, 3, 4, 5, 6, 7, 8, 9, 10], [1, 2, 3, 4, 5, 6, 7, 8, 5, 0, 2]] = 1
    a[4, 0] = 2.9e-27
    small = np.float64(a[4, 0]) ** 0.2 * np.exp(2j * np.pi * np.arange(5) / 5)
    assert_general_values(left_backend, a, small, 1e-4)


def test_a_tiny_real_eigenvalue_above_large_rows(general_backend, rng):
    pattern = [[1.4e-15, 1, 0, 0], [5.5e-38, 0, 1, 2.2e-16], [2.4e-34, 1, 0, 0], [9.2e-41, 1.3e-100, 1, 8.3e-25]]
    a = pattern * rng.uniform(0.5, 1, (20, 4, 4))
    for w in eigvals(a, backend=general_backend), eig(a, backend=general_backend)[0]:
        errors.assert_below(abs(w / a[:, :1, 0] - 1).min(1), 1e-12)


def long_grading(rng, n, decades, dtype):
    scales = 10 ** -np.linspace(0, decades / 2, n)
    return (random_general(rng, (4, n, n), dtype) * scales * scales[:, None]).astype(dtype)


@pytest.mark.parametrize(("dtype", "decades"), [(np.float32, 12), (np.complex64, 12), (np.complex64, 16)])
def test_a_long_grading_has_time_to_split(general_backend, dtype, decades, rng):
    n = sizes_taken(eigvals, general_backend, [4, 32, 70])[-1]
    a = long_grading(rng, n, min(decades, n), dtype)
    for got, exact in zip(eigvals(a, backend=general_backend), np.linalg.eigvals(np.complex128(a)), strict=True):
        assert_same_values(got, exact, 0.02)


def test_the_schur_form_of_a_long_grading(schur_backend, rng):
    a = long_grading(rng, sizes_taken(batcheig.schur, schur_backend, [4, 32, 70])[-1], 12, np.complex64)
    for t, exact in zip(batcheig.schur(a, backend=schur_backend)[0], np.linalg.eigvals(np.complex128(a)), strict=True):
        assert_same_values(t.diagonal(), exact, 0.02)


@pytest.mark.parametrize("n", [40, 70])
def test_a_steep_grading_in_a_small_blocked_matrix(n, rng):
    """The determinant is the product of the eigenvalues, and elimination finds it whatever the grading."""
    a = long_grading(rng, n, 100, np.float64)
    assert_allclose(np.log(abs(eigvals(a, backend="cpu-blocked"))).sum(1), np.linalg.slogdet(a)[1], rtol=0, atol=1e-6)


def test_a_long_chain_whose_bulges_underflow():
    n = 175
    a = 1e-10 * np.eye(n) + 0.5954919577459159 * np.eye(n, k=1) + 1.6648143057280856e-118 * np.eye(n, k=-1)
    t, z = batcheig.schur(a, backend="cpu-blocked")
    assert errors.norm(a @ z - z @ t) <= errors.GENERAL_GATE * errors.rounding(a) * errors.norm(a)
    assert_allclose(t.diagonal(), 1e-10, rtol=1e-12)


def test_a_hollow_matrix_of_low_rank_converges(hermitian_backend):
    a = np.zeros((8, 8), complex)
    a[[3, 3, 5, 6, 6, 6, 7], [0, 2, 0, 0, 2, 3, 1]] = (
        1,
        4.276423536147513e-50,
        1,
        2.805515966730756e-191,
        2.0**-50,
        1,
        1,
    )
    golden = (1 + 5**0.5) / 2
    expected = [-golden, -1, -1 / golden, 0, 0, 1 / golden, 1, golden]
    assert_allclose(eigh(a, backend=hermitian_backend)[0], expected, atol=1e-14)


@pytest.mark.parametrize("backend", ["cpu-simd", "cpu-blocked"])
@pytest.mark.parametrize("dtype", DTYPES)
def test_exchanged_rows_leave_nothing_in_each_other(backend, dtype, rng):
    for n in 3, 6:
        entries = random_general(rng, (100, n), dtype) * np.float32(1e-5) ** np.arange(n, dtype=np.float32)
        a = np.array([np.diag(x)[rng.permutation(n)][:, rng.permutation(n)] for x in entries])
        assert_allclose(batcheig.svdvals(a, backend=backend), -np.sort(-abs(entries)), rtol=2e-6)


@pytest.mark.parametrize("solver", [eigh, eig, batcheig.schur, batcheig.svd])
def test_a_lane_is_not_moved_by_the_rescue_of_another(solver, rng):
    for n, dtype in (3, np.float64), (9, np.complex64), (21, np.float32):
        with np.errstate(all="ignore"):
            a = np.concatenate([draw(rng, family, (12, n, n), dtype) for family in FAMILIES])
        order, solve = rng.permutation(len(a)), partial(solver, backend="cpu-simd", on_error="nan")
        errors.assert_identical(solve(a[order]), [x[order] for x in solve(a)])
