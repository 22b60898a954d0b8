"""Which eigenvalues count as tied in first derivatives, and the warning for a gradient that depends on their basis."""

import numpy as np
import pytest
from numpy.testing import assert_allclose

from batcheig import eig, eigh, polar, svd
from tests.arrays.stacks import general, hermitian
from tests.matrices import DTYPES, adjoint, covariance, from_lower, with_spectrum

pytestmark = pytest.mark.filterwarnings("ignore:`torch.jit.script`:DeprecationWarning")

METRIC = np.array([[1, 0, 0], [0, 2, 0.3], [0, 0.3, 1]])
VECTORS = {
    "eigh": lambda a, b: eigh(a)[1],
    "type 1": lambda a, b: eigh(a, b)[1],
    "type 2": lambda a, b: eigh(a, b, type=2)[1],
    "type 3": lambda a, b: eigh(a, b, type=3)[1],
    "eig": lambda a, b: eig(a, order="ascending")[1],
    "left": lambda a, b: eig(a, b, left=True, order="ascending")[1],
    "svd": lambda a, b: svd(a)[0][:, [2, 1, 0]],
}
"""In ascending order."""


def with_large_row(small, dtype, size=10):
    """A first row of `size` / eps, so that the other eigenvalues are within its rounding."""
    a = np.ones((len(small) + 1,) * 2, dtype)
    a[0, 0], a[1:, 1:] = size / np.finfo(dtype).eps, small
    return a


@pytest.mark.parametrize("dtype", DTYPES)
@pytest.mark.parametrize("name", VECTORS)
def test_small_values_that_are_far_apart_keep_their_turn(framework, name, dtype):
    """The large row is as good as separate, so the truth is that of a milder one."""
    a, b = with_large_row([[2, 0.5], [0.5, 1]], dtype), METRIC.astype(dtype)
    direction = np.zeros((3, 3), dtype)
    direction[1:, 1:] = hermitian((2, 2), dtype)

    def loss(a, array=framework.array):
        return abs(VECTORS[name](a, array(b))[1, 0]) ** 2

    mild = np.diag([100.0, 0, 0]) + np.pad(a[1:, 1:], (1, 0))
    expected = (loss(mild + 1e-6 * direction, np.asarray) - loss(mild - 1e-6 * direction, np.asarray)) / 2e-6
    assert abs(expected) > 1e-3
    assert_allclose(np.vdot(framework.gradient(loss, a)[0], direction).real, expected, rtol=1e-3)
    assert_allclose(float(framework.jvp(loss, [a], [direction])), expected, rtol=1e-3)


@pytest.mark.parametrize("dtype", DTYPES)
def test_polar_of_a_graded_matrix(framework, dtype):
    small = np.array([[2, 0.5], [0.2, 1]])
    [got] = framework.gradient(lambda a: polar(a)[0][1, 2].real, with_large_row(small, dtype))
    [expected] = framework.gradient(lambda a: polar(a)[0][0, 1], small)
    assert_allclose(got, np.pad(expected, (1, 0)), atol=1e-5)


@pytest.mark.parametrize("dtype", [np.float32, np.complex64])
@pytest.mark.parametrize("kind", ["graded", "dense"])
def test_whitening_by_hand_is_right_in_single_precision(framework, rng, kind, dtype):
    decay = 1 / np.arange(1, 65)
    a = covariance(rng, decay, dtype) if kind == "graded" else from_lower(with_spectrum(rng, decay**2, dtype))
    a, weights = a.astype(dtype), hermitian((64, 64), dtype)

    def loss(a):
        w, v = eigh(a)
        return (v * w**-0.5 @ adjoint(v) * framework.array(weights.conj())).real.sum()

    w, v = np.linalg.eigh(a.astype(complex))
    roots = np.sqrt(w)
    expected = v @ (adjoint(v) @ weights @ v / -(np.outer(roots, roots) * (roots + roots[:, None]))) @ adjoint(v)
    assert np.linalg.norm(framework.gradient(loss, a)[0] - expected) < 1e-3 * np.linalg.norm(expected)


@pytest.mark.parametrize("dtype", DTYPES)
@pytest.mark.parametrize("row", [0, 2, 4])
def test_a_tie_inside_a_graded_matrix_is_still_one(framework, rng, row, dtype):
    order = np.insert(np.arange(1, 5), row, 0)
    a = np.pad(from_lower(with_spectrum(rng, [1, 1, 2, 4], dtype)), (1, 0)) + np.diag([1e20, 0, 0, 0, 0])
    a, direction = a[np.ix_(order, order)].astype(dtype), hermitian((5, 5), dtype)
    v, change = eigh(a)[1], np.array(framework.jvp(lambda a: eigh(a)[1], [a], [direction]).tolist())
    turns, couplings = adjoint(v) @ change, adjoint(v) @ direction @ v
    assert_allclose([turns[0, 1], turns[2, 3]], [0, couplings[2, 3] / 2], atol=1e-4)


@pytest.mark.parametrize("dtype", [np.float32, np.complex128])
@pytest.mark.parametrize("n", [6, 40])
@pytest.mark.parametrize("kind", ["low rank", "zero rows"])
def test_the_projector_on_a_null_space(framework, kind, n, dtype):
    x, weights = general((n, n - 3), dtype), hermitian((n, n), dtype, seed=1)
    if kind == "zero rows":
        x = np.insert(np.linalg.qr(x[3:]).Q + np.eye(n - 3) / 2, [1, 1, 2], 0, axis=0).astype(dtype)

    def loss(a):
        v = eigh(a)[1][:, :3]
        return (v @ adjoint(v) * framework.array(weights.conj())).real.sum()

    inverse = np.linalg.pinv(x.astype(complex))
    half = -adjoint(inverse) @ inverse @ weights @ (np.eye(n) - x @ inverse)
    [got] = framework.gradient(loss, x @ adjoint(x))
    assert np.linalg.norm(got - half - adjoint(half)) < 1e4 * np.finfo(dtype).eps * np.linalg.norm(half)


@pytest.mark.parametrize("shape", [(12, 12), (14, 12), (12, 14)])
def test_the_singular_values_of_zero_rows_and_columns_are_zero(framework, shape):
    a, weights = general(shape), framework.array(general(shape, seed=1))
    a[[1, 3]] = a[:, [1, 3]] = 0
    assert np.isnan(framework.gradient(lambda a: (polar(a)[0] * weights).sum(), a)[0]).any()
    assert np.abs(framework.jvp(lambda a: svd(a, False)[2], [a], [general(shape, seed=2)]).tolist()).max() < 1e3


def test_the_hessian_of_a_leading_vector_ignores_the_small_values(framework):
    a, direction = np.diag([1e-17, 2e-17, 1]), hermitian((3, 3))

    def loss(t):
        return eigh(framework.array(a) + t * framework.array(direction), subset_by_index=(2, 2))[1][0, 0]

    expected = 2 * (direction[0, :2] @ direction[:2, 2] - direction[0, 2] * direction[2, 2])
    assert_allclose(framework.hessian(loss, np.zeros(())), expected)


def factors(name, torch, a):
    """X, w and Y, such that a = X diag(w) Y."""
    if name == "svd":
        return svd(a)
    w, v = {"eigh": eigh, "eig": eig, "pencil": lambda a: eigh(a, torch.eye(len(a), dtype=a.dtype))}[name](a)
    return v, w, torch.linalg.inv(v)


@pytest.mark.parametrize("create_graph", [False, True])
@pytest.mark.parametrize("n", [4, 20])
@pytest.mark.parametrize("name", ["eigh", "eig", "pencil", "svd"])
def test_a_gradient_that_depends_on_the_basis_warns_once(torch, rng, name, n, create_graph):
    a = torch.tensor(from_lower(with_spectrum(rng, [1, 1, *range(2, n)])), requires_grad=True)

    def differentiate(function):
        x, w, y = factors(name, torch, a)
        loss = (x * function(w.real) @ y * torch.tensor(general((n, n)))).real.sum()
        torch.autograd.grad(loss, a, create_graph=create_graph)

    differentiate(lambda w: 1.0 * (w < 1.5))  # a projector; any warning here is an error
    differentiate(lambda w: w * (w > 1.5))
    with pytest.warns(RuntimeWarning, match="basis.*funmh") as warned:
        [differentiate(torch.log) for _ in range(2)]
    assert len(warned) == 1
