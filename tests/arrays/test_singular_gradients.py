"""The derivatives of `svd` and `polar`, against finite differences."""

from functools import partial

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

import batcheig
from tests.matrices import adjoint, random_general

pytestmark = pytest.mark.filterwarnings("ignore:`torch.jit.script`:DeprecationWarning")
STEP = 1e-6


def slope(f, a, direction):
    return [(x - y) / (2 * STEP) for x, y in zip(f(a + STEP * direction), f(a - STEP * direction), strict=True)]


def assert_derivatives(framework, rng, f, a):
    """Both modes, in a random direction and with random weights."""
    direction = random_general(rng, a.shape, a.dtype)
    expected = slope(f, a, direction)
    for got, x in zip(framework.jvp(lambda a: tuple(f(a)), [a], [direction]), expected, strict=True):
        assert_allclose(np.array(got.tolist()), x, atol=1e-6)
    weights = [random_general(rng, x.shape, x.dtype) for x in expected]

    def loss(a):
        return sum((x * framework.array(y)).real.sum() for x, y in zip(f(a), weights, strict=True))

    change = sum((x * y).real.sum() for x, y in zip(expected, weights, strict=True))
    assert_allclose((framework.gradient(loss, a)[0].conj() * direction).real.sum(), change, atol=1e-6)


def hessian_by_differences(framework, loss, a):
    directions = np.eye(a.size).reshape(-1, *a.shape)
    return np.reshape([slope(partial(framework.gradient, loss), a, x)[0] for x in directions], a.shape * 2)


@pytest.mark.parametrize(
    ("shape", "dtype", "full"),
    [((3, 3), complex, True), ((6, 3), float, False), ((2, 5), complex, False), ((4, 3), complex, True),
     ((5, 6), float, True)],
)  # fmt: skip
def test_svd(framework, rng, shape, dtype, full):
    a = random_general(rng, (2, *shape), dtype)
    assert_derivatives(framework, rng, lambda a: [*batcheig.svd(a, full), batcheig.svdvals(a)], a)


@pytest.mark.parametrize(("shape", "dtype"), [((5, 4), float), ((3, 6), complex)])
def test_the_leading_triplets(framework, rng, shape, dtype):
    def leading(a):
        return [*batcheig.svd(a, rank=2), batcheig.svdvals(a, rank=1)]

    assert_derivatives(framework, rng, leading, random_general(rng, (2, *shape), dtype))
    # The values that are left out are tied, at zero.
    low = random_general(rng, (2, shape[0], 2), dtype) @ random_general(rng, (2, 2, shape[1]), dtype)
    assert_derivatives(framework, rng, leading, low)


def test_the_projector_on_a_null_space(framework, rng):
    def projector(a):
        rest = batcheig.svd(a)[2][2:]
        return [adjoint(rest) @ rest]

    assert_derivatives(framework, rng, projector, random_general(rng, (2, 5), complex))


def test_what_does_not_depend_on_the_basis_is_exact_at_a_tie(framework, rng):
    def invariants(a):
        u, s, vh = batcheig.svd(a, False)
        return [u @ vh, s.sum()]

    assert_derivatives(framework, rng, invariants, np.eye(4, 3))


@pytest.mark.parametrize("side", ["right", "left"])
@pytest.mark.parametrize(("shape", "dtype"), [((3, 3), complex), ((5, 2), float), ((3, 6), complex)])
def test_polar_is_exact_at_ties_too(framework, rng, side, shape, dtype):
    a = np.stack([random_general(rng, shape, dtype), np.eye(*shape)])
    assert_derivatives(framework, rng, partial(batcheig.polar, side=side), a)


def test_a_rotation_of_mirrored_and_flat_matrices(framework, rng):
    u, _, vh = np.linalg.svd(random_general(rng, (3, 3)))
    a = (u * np.array([[2, 2, 1], [2, 2, -1], [1, 1, 0]])[:, None]) @ vh
    assert_derivatives(framework, rng, partial(batcheig.polar, rotation=True), a)


def test_polar_has_no_gradient_where_it_is_not_unique(framework):
    a = np.array([np.ones((3, 3)), np.eye(3)])
    [gradient] = framework.gradient(lambda a: batcheig.polar(a)[0][:, 0, 1].sum(), a)
    assert np.isnan(gradient).any((1, 2)).tolist() == [True, False]


@pytest.mark.parametrize(("shape", "side"), [((3, 3), "right"), ((3, 2), "left")])
def test_the_hessian_of_polar_at_rest(framework, rng, shape, side):
    weights = [framework.array(random_general(rng, x)) for x in (shape, (3, 3))]

    def loss(a):
        return sum(((x * y) ** 2 + x * y).sum() for x, y in zip(batcheig.polar(a, side), weights, strict=True))

    a = np.eye(*shape)
    assert_allclose(framework.hessian(loss, a), hessian_by_differences(framework, loss, a), atol=1e-6)


def test_the_hessian_of_svd_is_exact_or_nan(framework, rng):
    def loss(a):
        u, s, vh = batcheig.svd(a, False)
        return (s**3).sum() + (u[0] * vh[:, 1]).sum()

    a = random_general(rng, (3, 2))
    assert_allclose(framework.hessian(loss, a), hessian_by_differences(framework, loss, a), atol=1e-5)
    assert np.isnan(framework.hessian(loss, np.eye(3, 2))).any()


def test_a_third_derivative_of_polar_is_nan(torch):
    t = torch.zeros((), dtype=torch.float64, requires_grad=True)
    derivatives = [batcheig.polar(torch.eye(2) + t * torch.tensor([[1.0, 2], [0, 1]]))[0][0, 0]]
    for _ in range(3):
        derivatives += torch.autograd.grad(derivatives[-1], t, create_graph=True)
    assert_allclose([x.item() for x in derivatives], [1, 0, -1, np.nan], atol=1e-14)


@pytest.mark.parametrize("solver", [batcheig.svd, batcheig.polar])
def test_failed_and_skipped_matrices_get_zero(framework, rng, solver):
    a, where = random_general(rng, (3, 3, 2)), np.array([True, True, False])
    a[1, 0, 0] = np.nan
    [gradient] = framework.gradient(lambda a: solver(a, on_error="nan", where=where)[1][0].sum(), a)
    assert_array_equal(gradient[1:], 0)
    assert_allclose(gradient[0], framework.gradient(lambda a: solver(a)[1].sum(), a[0])[0], atol=1e-12)
