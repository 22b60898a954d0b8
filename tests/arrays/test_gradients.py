"""The derivative rules in both frameworks, against finite differences of NumPy calls and against closed forms."""

import numpy as np
import pytest
import scipy.linalg
from numpy.testing import assert_allclose, assert_array_equal

from batcheig import Packed, eig, eigh, eigvals, eigvalsh, funmh
from tests.arrays.stacks import definite, general, hermitian
from tests.matrices import with_spectrum

# PyTorch's forward mode warns about its own code.
pytestmark = pytest.mark.filterwarnings("ignore:`torch.jit.script`:DeprecationWarning")

STEP = 1e-6
SOLVES = {
    "eigh": lambda a, b: eigh(a, order="magnitude"),
    "eigvalsh": lambda a, b: eigvalsh(a),
    "subset": lambda a, b: eigh(a, subset_by_index=(0, 1), order="-magnitude"),
    "descending subset": lambda a, b: eigvalsh(a, b, subset_by_index=(1, 2), order="descending"),
    "type 1": lambda a, b: eigh(a, b),
    "type 2": lambda a, b: eigh(a, b, type=2),
    "type 3": lambda a, b: eigh(a, b, type=3),
    "packed": lambda a, b: eigh(Packed([b[0, 0], a[:, 0, 1], a[:, 1, 1]], "upper")),
    "eigvals": lambda a, b: eigvals(a @ b - b.T, order="magnitude"),
    "eig": lambda a, b: eig(a @ b - b @ a + a, order="magnitude"),
    "eig with b": lambda a, b: eig(a @ b - b @ a + a, b, left=True, order="magnitude"),
    "sqrt": lambda a, b: funmh(b, "sqrt"),
    "invsqrt": lambda a, b: funmh(a, "invsqrt", floor=0.3),
    "log": lambda a, b: funmh(a, "log", floor=0.3),
    "exp": lambda a, b: funmh(a, "exp", floor=-0.3),
    "power": lambda a, b: funmh(a, 3),
    "callable": lambda a, b: funmh(a, lambda w: w / (b[0, 0].real + w * w), floor=-0.3),
    "complex callable": lambda a, b: funmh(a, lambda w: 1 / (w + 1j)),
    "floored root": lambda a, b: funmh(a, lambda w: w**0.5, floor=0),
    "step": lambda a, b: funmh(a, lambda w: w > 0),
    "coupled callable": lambda a, b: funmh(b, lambda w: w / w.sum(axis=-1, keepdims=True)),
}


def outputs_of(result):
    return tuple(result) if isinstance(result, tuple) else (result,)


def finite_difference(f, arrays, directions):
    ahead, behind = (f(*[x + step * d for x, d in zip(arrays, directions, strict=True)]) for step in (STEP, -STEP))
    return [(x - y) / (2 * STEP) for x, y in zip(outputs_of(ahead), outputs_of(behind), strict=True)]


def problem(dtype, n):
    arrays = hermitian((2, n, n), dtype), definite((n, n), dtype, seed=1)
    return arrays, tuple(hermitian(x.shape, dtype, seed=2) for x in arrays)


@pytest.mark.parametrize(
    ("name", "dtype", "n"),
    [(name, complex, 3) for name in SOLVES]
    + [(name, float, 5) for name in ("type 2", "eig with b", "complex callable")]
    + [(name, dtype, 19) for name in ("eigh", "eigvalsh", "eig", "sqrt") for dtype in (float, complex)],  # on the BLAS
)
def test_reverse_mode(framework, name, dtype, n):
    arrays, directions = problem(dtype, n)
    changes = finite_difference(SOLVES[name], arrays, directions)
    weights = [general(x.shape, complex, seed=3) for x in changes]

    def loss(a, b):
        terms = zip(outputs_of(SOLVES[name](a, b)), weights, strict=True)
        return sum((x * framework.array(weight)).real.sum() for x, weight in terms) + 0 * (a.sum() + b.sum()).real

    gradients = framework.gradient(loss, *arrays)
    got = sum(np.vdot(g, d).real for g, d in zip(gradients, directions, strict=True))
    assert_allclose(got, sum((x * weight).real.sum() for x, weight in zip(changes, weights, strict=True)), rtol=1e-6)


@pytest.mark.parametrize("name", ["type 3", "eig with b", "log", "complex callable"])
def test_forward_mode(framework, name):
    arrays, directions = problem(complex, 5)
    got = framework.jvp(lambda a, b: outputs_of(SOLVES[name](a, b)), arrays, directions)
    for x, expected in zip(got, finite_difference(SOLVES[name], arrays, directions), strict=True):
        assert_allclose(np.asarray(x), expected, atol=1e-6)


@pytest.mark.parametrize(
    "solve",
    [
        lambda a: eigh(a)[1],
        lambda a: funmh(a, "log"),
        lambda a: funmh(a, lambda w: 1 / w),
    ],
)
def test_second_derivatives(framework, solve):
    a, direction, weights = definite((3, 3)), hermitian((3, 3), seed=1), general((3, 3), seed=2)
    ahead, here, behind = ((solve(a + step * direction) * weights).sum() for step in (1e-4, 0, -1e-4))
    hessian = framework.hessian(lambda a: (solve(a) * framework.array(weights)).sum(), a)
    assert_allclose(np.einsum("ijkl,ij,kl", hessian, direction, direction), (ahead - 2 * here + behind) / 1e-8, 1e-5)


def test_the_gradient_is_hermitian_like_the_frameworks_own(framework):
    a, weights = hermitian((4, 6, 6), complex), framework.array(general((4, 6, 6)))

    def loss(w, v):
        return (w**3).sum() + (abs(v) ** 2 * weights).sum()

    ours, theirs = (framework.gradient(lambda a, f=f: loss(*f(a)), a) for f in (eigh, framework.xp.linalg.eigh))
    assert_allclose(ours, theirs, atol=1e-10)


@pytest.mark.parametrize(("dtype", "tolerance"), [(np.float64, 1e-9), (np.float32, 2e-4)])
@pytest.mark.parametrize("named", [True, False])
def test_funmh_is_right_at_and_near_ties(framework, rng, dtype, tolerance, named):
    a = np.stack([np.eye(3), *[with_spectrum(rng, [1, 1 + gap, -2]) for gap in (0, *np.logspace(-16, 0, 33))]])
    weights, function = hermitian((3, 3)), "exp" if named else framework.xp.exp
    [got] = framework.gradient(lambda a: (funmh(a, function) * framework.array(weights)).sum(), a.astype(dtype))
    assert_allclose(got, [scipy.linalg.expm_frechet(x, weights)[1] for x in a], atol=tolerance)


def test_a_callable_that_couples_the_eigenvalues_is_right_at_a_tie(framework):
    def normalised(a):
        return funmh(a, lambda w: w / w.sum(axis=-1, keepdims=True))

    weights = hermitian((3, 3))
    [got] = framework.gradient(lambda a: (normalised(a) * framework.array(weights)).sum(), np.eye(3))
    assert_allclose(got, weights / 3 - np.trace(weights) / 9 * np.eye(3), atol=1e-14)


def test_the_root_of_a_singular_matrix(framework):
    x, direction, weights = np.array([[1.0], [0], [0]]), general((3, 1)), hermitian((3, 3))
    [got] = framework.gradient(lambda x: (funmh(x @ x.T, "sqrt") * framework.array(weights)).sum(), x)
    [expected] = finite_difference(lambda x: (x @ x.T / np.linalg.norm(x) * weights).sum(), [x], [direction])
    assert_allclose(np.vdot(got, direction), expected, rtol=1e-7)


@pytest.mark.parametrize("has_b", [False, True])
def test_a_loss_on_a_whole_eigenspace_is_right_at_a_tie(framework, rng, has_b):
    b = definite((4, 4), complex) if has_b else np.eye(4, dtype=complex)
    root, weights = np.linalg.cholesky(b), hermitian((4, 4), complex)
    arrays = (root @ with_spectrum(rng, [1, 1, 3, 3], complex) @ root.conj().T), b
    directions = [hermitian((4, 4), complex, seed) for seed in (1, 2)]

    def loss(a, b, weights=weights):
        v = eigh(a, b if has_b else None, subset_by_index=(0, 1))[1]
        return (v @ v.conj().T * weights).real.sum() + 0 * b.real.sum()

    gradients = framework.gradient(lambda a, b: loss(a, b, framework.array(weights)), *arrays)
    got = sum(np.vdot(g, d).real for g, d in zip(gradients, directions, strict=True))
    assert_allclose(got, finite_difference(loss, arrays, directions)[0], rtol=1e-6)


@pytest.mark.filterwarnings("ignore:this gradient depends on the arbitrary basis")
@pytest.mark.parametrize("solver", [eigh, eig])
def test_vector_gradients_stay_small_at_ties(framework, rng, solver):
    a = np.stack([np.zeros((3, 3)), np.eye(3), with_spectrum(rng, [1, 1, 2])])
    [got] = framework.gradient(lambda a: (solver(a)[1].real * framework.array(general((3, 3)))).sum(), a)
    assert_array_equal(got[:2], 0)
    assert abs(got[2]).max() < 100


@pytest.mark.parametrize(
    "solve",
    [
        lambda a, b, **keywords: eigh(a, b, **keywords)[1],
        lambda a, b, **keywords: funmh(a + b, "sqrt", **keywords),
        lambda a, b, **keywords: funmh(a, lambda w: w ** (1 / b[0, 0]), **keywords),
    ],
)
def test_skipped_and_failed_matrices_add_nothing(framework, solve):
    a, b = definite((4, 3, 3)), definite((3, 3), seed=1)
    a[1, 2, 0] = np.nan
    keywords = {"on_error": "nan", "where": np.array([True, True, False, True])}
    got = framework.gradient(lambda a, b: framework.xp.nansum(solve(a, b, **keywords)), a, b)
    expected = framework.gradient(lambda a, b: solve(a, b).sum(), a[::3], b)
    assert_array_equal(got[0][1:3], 0)
    assert_allclose(got[0][::3], expected[0])
    assert_allclose(got[1], expected[1])


def test_a_matrix_outside_the_domain_does_not_spoil_a_parameter(framework):
    def loss(a, power):
        return framework.xp.nansum(funmh(a, lambda w: w**power, on_error="nan"))

    got = framework.gradient(loss, np.array([[[4.0]], [[-1.0]]]), np.array(0.5))
    assert_allclose(got[0].ravel(), [0.25, 0])
    assert_allclose(got[1], 2 * np.log(4))


def test_homogeneous_eigenvalues_have_no_derivative(framework):
    with pytest.raises(ValueError, match="homogeneous_eigvals"):
        framework.gradient(lambda a: eigvals(a, homogeneous_eigvals=True).real.sum(), general((3, 3)))
