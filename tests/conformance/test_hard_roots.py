"""Roots and logarithms of matrices that are singular, lopsided or beside the branch cut."""

import numpy as np
import pytest
import scipy.linalg
import scipy.special
from numpy.testing import assert_allclose, assert_array_equal

from batcheig import engine, logm, sqrtm
from batcheig.core import Call, Options
from batcheig.operations import Funm
from tests import errors
from tests.errors import GENERAL_GATE, norm
from tests.matrices import DTYPES, adjoint, random_general
from tests.search import peers
from tests.search.families import FAMILIES, draw, shuffled, wide


def assert_close(got, exact, tolerance):
    assert_allclose(got, exact, rtol=0, atol=tolerance * abs(np.asarray(exact)).max())


def test_a_projector_is_its_own_root(function_backend):
    """Its zero eigenvalues lie on both sides of the other."""
    a = np.array([[0.0, 1, 1], [0, 1, 1], [0, 0, 0]])
    assert_close(sqrtm(a, backend=function_backend), a, 1e-15)


@pytest.mark.parametrize("dtype", DTYPES)
def test_a_matrix_of_low_rank_gets_its_principal_root(function_backend, dtype, rng):
    for n, rank in (3, 1), (4, 1), (6, 2), (12, 3):
        left = np.linalg.qr(random_general(rng, (300, n, rank), wide(dtype))).Q
        other = random_general(rng, (300, rank, n), wide(dtype))
        right = adjoint(left) + other - other @ left @ adjoint(left)
        w = rng.uniform(1, 2, (300, 1, rank))
        a, exact = (left * w @ right).astype(dtype), left * w**0.5 @ right
        root = sqrtm(a, out=np.empty_like(a), backend=function_backend)
        errors.assert_below(norm(root - exact) / norm(exact), 30 * np.finfo(dtype).eps ** 0.5)


@pytest.mark.parametrize(("n", "graded_axis", "seeds"), [(40, 0, (922, 1239, 1800, 1975)), (71, 1, (545, 1893, 2336))])
def test_a_steeply_graded_matrix_is_not_taken_for_a_singular_one(function_backend, n, graded_axis, seeds):
    def graded(rng):
        return rng.normal(size=(n, n)) * np.expand_dims(np.sort(1e-12 ** rng.random(n)), 1 - graded_axis)

    a = np.float32([graded(np.random.default_rng(seed)) for seed in seeds])
    exact = np.array([scipy.linalg.sqrtm(np.float64(x)) for x in a])
    root = np.complex128(sqrtm(a, backend=function_backend))
    # Rounding the exact root leaves a residual in proportion to its square.
    residual = norm(root @ root - a) / (norm(a) + norm(exact) ** 2 / n)
    errors.assert_below(residual, GENERAL_GATE * errors.rounding(a))


def test_a_graded_matrix_whose_negative_eigenvalues_count_as_zero(function_backend):
    a = np.float32(
        [
            [-5.335e-15, 1.057e-10, -1.083e-05, 0],
            [0, 2.722e-10, 3.353e-06, -0.8611],
            [1.622e-14, 4.308e-10, -4.651e-06, 0.1559],
            [1.445e-15, 5.24e-10, 6.128e-06, 2.039],
        ]
    )
    assert_close(sqrtm(a, backend=function_backend), peers.SQRTM.exact(a), 0.01)


def test_a_root_that_staying_real_would_inflate_is_complex(function_backend):
    a = np.float32(
        [
            [0, 0, 0, 0, 0, 0, 0, 0, 0.57737285],
            [0, 0, 0, 0, -6.982801e-07, 0, 0, 0, 0],
            [0, 0, 0, 0, 0, 0, 2.1294522, 0.2673637, 0.89955187],
            [0, 0, 0, 0, -7.5172397e-06, 1.323708e-05, -1.101345, -1.0583513, 0],
            [0, 0, 0, 0, -6.136019e-06, 0, 0.519301, -0.6678888, 0.41931236],
            [8.881784e-16, 0, 0, 0, -5.687377e-07, -8.773453e-06, -0.9745216, -0.32688186, -0.4582015],
            [0, 0, 0, 0, -4.501924e-06, 9.855996e-06, 0.7370266, 0.52599216, -0.87117714],
            [0, -8.881784e-16, 8.881784e-16, 0, -4.350753e-06, -2.534845e-06, -1.0835315, -0.82473165, -0.47781616],
            [0, 0, 0, -1.1641532e-10, 1.2472682e-06, 1.9835801e-05, 0.8640244, 0.923881, -0.52582484],
        ]
    )
    scales = np.linspace(0.5, 1, 50, dtype=np.float32)[:, None, None]
    assert_close(sqrtm(a * scales, backend=function_backend), peers.SQRTM.exact(a) * scales**0.5, 0.05)


def test_minus_the_identity_in_faint_noise(function_backend):
    a = np.complex64([[-1, -2.2e-16, 0], [0, -1 - 3e-18j, -2.2e-16], [-2.8e-17, 0, -1]])
    assert_close(sqrtm(a, backend=function_backend), 1j * np.eye(3), 1e-6)


def test_the_derivative_follows_zeros_that_are_gathered(function_backend, rng):
    a, e = np.array([[1e-17, 1e-3, 0], [0, 1, 0], [0, 0, 4e-17]]), rng.normal(size=(3, 3))
    root = sqrtm(a, backend=function_backend)
    change = engine.solve(Call(Funm("sqrt", b=True), Options(backend=function_backend), a, e))[0]
    assert_close(root @ change + change @ root, e, 1e-6)


def test_zeros_that_rounding_has_made_negative_are_gathered_too(function_backend):
    """Entries of 100 eps couple them, so one rounding error can move the root by 1e-5."""
    a = np.array(
        [
            [-2.2248098988477094e172, -5.875776227307335e186, 0, 0, -2.3098119800058722e200],
            [0, 2.175541218577478e186, 0, 0, 2.5991891359210472e200],
            [-2.4884261887890324e172, -1.7667874168778884e186, 0, 0, 2.004299603636523e199],
            [0, -1.7232139213137137e186, 0, 0, 0],
            [
                -4.072182398197303e172,
                2.175541218577478e186,
                5.236853679656898e171,
                8.78694100496718e158,
                1.629208934265965e200,
            ],
        ]
    )
    assert_close(sqrtm(a, backend=function_backend), a / a[4, 4] ** 0.5, 1e-4)


def test_a_triangle_that_lacks_a_faint_entry_is_not_exact(function_backend):
    a = np.array([[8.805e-134, 4.176e-53, 0], [4.176e-53, 0, 1.679e-139], [3.709e-68, 0, 1]])
    assert_close(sqrtm(a, backend=function_backend), np.diag([0, 0, 1]), 1e-15)


def test_a_hermitian_matrix_has_real_eigenvalues_where_its_vectors_are_coordinates(function_backend):
    a = np.complex64([[0, -0.8687 + 0.672j], [-0.8687 - 0.672j, -2.721e31]])
    assert_close(sqrtm(a, backend=function_backend), np.diag([0, 1j * 2.721e31**0.5]), 1e-6)


@pytest.mark.parametrize(
    "a", [np.float64([[0, 3.128e-148], [1.024e78, 0]]), np.float32([[0, 2.418e24], [-1.148e-41, 0]])]
)
def test_balancing_reaches_across_the_range(function_backend, a):
    assert_allclose(sqrtm(a, backend=function_backend), peers.SQRTM.exact(a), rtol=20 * np.finfo(a.dtype).eps)


@pytest.mark.parametrize(
    "a",
    [
        np.float32(3.188e11 * np.eye(3) + np.diag([4.521e14, 5.629e14], -1) + 1.776e-15 * np.eye(3, k=1)),
        np.complex64(4.4e12 * np.eye(6) + 1.03e14 * np.eye(6, k=-1) + 7e-15 * np.eye(6, k=1)),
        np.float32([[0.010922524146735668, 2.0**-28], [1, 0]]),
        np.float64([[2.0**-10, 2.0**-64], [1, 0]]),
    ],
)
def test_a_lopsided_matrix_with_a_large_root(function_backend, a):
    assert_close(sqrtm(a, backend=function_backend), peers.SQRTM.exact(a), GENERAL_GATE * errors.rounding(a))


def test_eigenvalues_that_face_each_other_across_the_cut(function_backend):
    a = np.complex64([[-1 - 5.55e-17j, 0], [2.98e-8, -1.0000001192092896]])
    assert_close(logm(a, backend=function_backend), peers.LOGM.exact(a), 1e-5)


@pytest.mark.parametrize("solver", [sqrtm, logm])
def test_a_lane_is_not_moved_by_the_rescue_of_another(solver, rng):
    for n, dtype in (3, np.float64), (5, np.float32), (9, np.complex64), (12, np.complex128):
        with np.errstate(all="ignore"):
            a = np.concatenate([draw(rng, family, (24, n, n), dtype) for family in FAMILIES])
        order = rng.permutation(len(a))
        first, second = (solver(x, backend="cpu-simd", on_error="nan") for x in (a, a[order]))
        assert_array_equal(first[order], second)


def by_taylor_series(solver, a):
    """For matrices whose eigenvalues are near 1."""
    n = a.shape[-1]
    power, step = np.eye(n), np.float64(a) - np.eye(n)
    total = np.eye(n) * (solver is sqrtm)
    for k in range(1, 3 * n + 20):
        power = power @ step
        total = total + power * (scipy.special.binom(0.5, k) if solver is sqrtm else -((-1) ** k) / k)
    return total


@pytest.mark.parametrize("solver", [sqrtm, logm])
@pytest.mark.parametrize("n", [7, 18])
def test_a_chain_with_faint_links_back_in_any_order(function_backend, solver, n, rng):
    forward, back = rng.uniform(1, 3.5, (60, 1, 1)), 10 ** rng.uniform(-14, -7, (60, 1, 1))
    a = np.float32(np.eye(n) + forward * np.eye(n, k=-1) + back * np.eye(n, k=1))
    a[::2, n // 2, n // 2 - 1] = 0.03
    a[20:] = shuffled(rng, a[20:])
    exact = by_taylor_series(solver, a)
    error = norm(solver(a, backend=function_backend) - exact) / norm(exact)
    errors.assert_below(error, GENERAL_GATE * errors.rounding(a))


@pytest.mark.parametrize("solver", [sqrtm, logm])
@pytest.mark.parametrize("dtype", DTYPES)
def test_a_defective_negative_eigenvalue_stays_on_the_axis(function_backend, solver, dtype, rng):
    basis = np.linalg.qr(rng.normal(size=(100, 6, 6))).Q
    jordan = np.diag([-1.0, -1, 1, 2, 3, 4])
    exact, slope = (np.diag(jordan + 0j) ** 0.5, -0.5j) if solver is sqrtm else (np.log(np.diag(jordan + 0j)), -1)
    exact = np.diag(exact)
    jordan[0, 1], exact[0, 1] = 1, slope
    a = (basis @ jordan @ adjoint(basis)).astype(dtype)
    assert_close(solver(a, backend=function_backend), basis @ exact @ adjoint(basis), GENERAL_GATE * errors.rounding(a))


@pytest.mark.parametrize("solver", [sqrtm, logm])
def test_a_pair_that_the_entries_determine_is_not_joined(function_backend, solver):
    a = np.array([[-1, 1], [-1e-20, -1]])
    assert_close(solver(a, backend=function_backend), (peers.SQRTM if solver is sqrtm else peers.LOGM).exact(a), 1e-13)


def test_a_faint_row_does_not_keep_the_others_from_being_balanced(function_backend, rng):
    pattern = np.array([[0, 2e-44, 0], [9e-19, 0, -3e-10 + 2e-10j], [-6e-33, -4e-3, 0]])
    a = np.complex64(shuffled(rng, pattern * rng.uniform(0.5, 1.5, (12, 3, 3))))
    assert_close(sqrtm(a, backend=function_backend), np.array([peers.SQRTM.exact(x) for x in a]), 1e-4)


@pytest.mark.parametrize(
    "pattern",
    [
        [[2.6e-20, 0, 2.8e-12], [4.7e-25, 2.5e-6, 9.8e-14], [0, 5.4e-30, 0]],
        [[5e-4, 1.3e-21, 0], [0, 6e-14, 2.9e-11], [0, -1.6e-21, 0]],
        [[2.6e-5, 5.5e-6, 0], [-6.3e-21, 0, 8.3e-11], [0, 0, 2.6e-29]],
        [[0, 0, 4.5e-13], [5.8e-30, 4.2e-7, 1.7e-19], [-1.8e-25, 0, 3.3e-20]],
    ],
)
@pytest.mark.parametrize("dtype", [np.float32, np.complex64])
def test_entries_below_the_noise_that_the_root_depends_on(function_backend, pattern, dtype):
    a = np.array(pattern, dtype)
    assert_close(sqrtm(a, backend=function_backend), peers.SQRTM.exact(a), GENERAL_GATE * errors.rounding(a))


def test_the_derivative_keeps_an_entry_below_the_noise(function_backend):
    """In the direction of the matrix itself, it is half the root."""
    a = np.float32([[5e-4, 1.3e-21, 0], [0, 6e-14, 2.9e-11], [0, -1.6e-21, 0]])
    change = engine.solve(Call(Funm("sqrt", b=True), Options(backend=function_backend), a, a))[0]
    assert_close(change, peers.SQRTM.exact(a) / 2, GENERAL_GATE * errors.rounding(a))
