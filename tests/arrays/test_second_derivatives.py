"""Second derivatives at and near ties are exact or NaN. The truth is mpmath's, or differences of NumPy calls."""

import mpmath
import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

from batcheig import eig, eigh, eigvals, eigvalsh, funmh
from tests.arrays.stacks import definite, general, hermitian
from tests.matrices import with_spectrum

# PyTorch's forward mode warns about its own code.
pytestmark = pytest.mark.filterwarnings("ignore:`torch.jit.script`:DeprecationWarning")

MODES = ["fr", "rr", "ff", "rf"]
"""Forward or reverse, the outermost first."""
HALF, SWAP = np.eye(2) / 2, np.array([[0.0, 1], [1, 0]])
SPECTRA = [[1, 1, 1], [2, 1, 0.7], *([1, 1 + gap, 2] for gap in (0, 1e-14, 1e-10, 1e-7, 1e-5, 1e-3, 0.03))]
SPECTRA += [[1, 1 + gap, 1 + 2.5 * gap] for gap in (1e-13, 1e-8, 1e-5, 1e-4, 1e-3, 0.01, 0.1)]


def derivative(framework, mode, f, x=0.0, dtype=float):
    transforms = framework.jax if hasattr(framework, "jax") else framework.xp.func
    for letter in reversed(mode):
        f = (transforms.jacfwd if letter == "f" else transforms.jacrev)(f)
    return np.asarray(getattr(transforms, "jit", lambda f: f)(f)(framework.array(np.array(x, dtype))))


def by_differences(f, step=2e-3):
    return np.tensordot([-1, 16, -30, 16, -1], [f(k * step) for k in range(-2, 3)], 1) / (12 * step**2)


def exact(function, a, direction, weights):
    def loss(t):
        w, v = mpmath.eigh(mpmath.matrix(a.tolist()) + t * mpmath.matrix(direction.tolist()))
        result = v * mpmath.diag([function(x) for x in w]) * v.H
        return sum(result[i, j] * complex(weights[i, j]) for i, j in np.ndindex(a.shape)).real

    with mpmath.workdps(50):
        step = mpmath.mpf(10) ** -15
        return float((loss(step) - 2 * loss(0) + loss(-step)) / step**2)


FUNCTIONS = {
    "log": ("log", None, mpmath.log),
    "exp": ("exp", None, mpmath.exp),
    "invsqrt": ("invsqrt", None, lambda x: x**-0.5),
    "cube": (3, None, lambda x: x**3),
    "floor": ("sqrt", 1.5, lambda x: mpmath.sqrt(max(x, 1.5))),
    "midway floor": (1, 1.5, lambda x: max(x, 1.5)),
    "callable": (lambda w: w**0.3, 0.8, lambda x: max(x, 0.8) ** 0.3),
    "complex callable": (lambda w: 1 / (w + 1j), None, lambda x: 1 / (x + 1j)),
}


@pytest.mark.parametrize(
    ("name", "mode", "dtype"),
    [(name, "fr", np.float64) for name in FUNCTIONS]
    + [(name, mode, np.complex128) for name in ("log", "complex callable") for mode in MODES]
    + [("log", "rr", np.float32), ("callable", "fr", np.float32)],
)
def test_funmh_is_exact(framework, rng, name, mode, dtype):
    function, floor, truth = FUNCTIONS[name]
    a = np.stack([np.diag([1.0, 1, 2]), *(with_spectrum(rng, w, dtype) for w in SPECTRA)]).astype(dtype)
    a = (a + a.conj().swapaxes(1, 2)) / 2
    direction, weights = hermitian((3, 3), dtype), general((3, 3), dtype, seed=1)

    def losses(t):
        result = funmh(framework.array(a) + t * framework.array(direction), function, floor=floor)
        return (result * framework.array(weights)).real.sum(axis=(1, 2))

    expected = [exact(truth, x, direction, weights) for x in a]
    tolerance = 2e-3 if dtype == np.float32 else 1e-7
    assert_allclose(derivative(framework, mode, losses, dtype=a.real.dtype), expected, tolerance, tolerance)


def test_a_callable_that_cancels_is_exact(framework):
    xp, swap = framework.xp, framework.array(SWAP)
    a = framework.array(np.stack([np.diag([1, 2]) * size for size in (1e-13, 1e-10, 1e-7)]))
    got = derivative(framework, "fr", lambda t: funmh(a + t * swap, lambda w: xp.log(1 + w))[:, 0, 0])
    assert_allclose(got, -1, rtol=1e-6)


@pytest.mark.parametrize("mode", MODES)
@pytest.mark.parametrize("power", [1.0, 0.5])
def test_funmh_is_exact_by_a_parameter_and_the_matrix(framework, rng, mode, power):
    a = np.stack([np.eye(3), *(with_spectrum(rng, w) for w in ([1, 1, 3], [1, 1 + 1e-9, 3], [1, 2, 3]))])
    direction, weights = hermitian((3, 3)), general((3, 3), seed=1)

    def loss(x, array=np.asarray):
        return (funmh(array(a) + x[0] * array(direction), lambda w: w ** (power + x[1])) * array(weights)).sum()

    tt, pp, both = (by_differences(lambda t, d=d: loss(t * np.array(d))) for d in ([1, 0], [0, 1], [1, 1]))
    mixed = (both - tt - pp) / 2
    got = derivative(framework, mode, lambda x: loss(x, framework.array), [0, 0])
    assert_allclose(got, [[tt, mixed], [mixed, pp]], atol=1e-6)


@pytest.mark.parametrize(
    "function",
    [
        lambda w: w / w.sum(axis=-1, keepdims=True),
        lambda w: w * ((w - w.mean(axis=-1, keepdims=True)) ** 2).sum(axis=-1, keepdims=True),
    ],
)
def test_a_callable_that_mixes_eigenvalues_is_nan_only_at_a_tie(framework, function):
    a, weights = np.stack([HALF, np.diag([1.0, 1.01])]), general((2, 2))

    def losses(t, array=np.asarray):
        return (funmh(array(a) + t * array(SWAP), function) * array(weights)).sum(axis=(1, 2))

    got = derivative(framework, "fr", lambda t: losses(t, framework.array))
    assert_allclose(got, [np.nan, by_differences(losses)[1]], atol=1e-6)


@pytest.mark.parametrize("mode", MODES)
@pytest.mark.parametrize("solver", [eigvalsh, eigvals])
def test_a_loss_on_tied_eigenvalues_is_nan_even_where_it_is_stationary(framework, mode, solver):
    a = framework.array(np.stack([HALF, HALF + np.diag([0, 1e-14]), np.diag([1.0, 2])]))

    def losses(t):
        w = solver(a + t[:, None, None] * framework.array(SWAP)).real
        return framework.xp.stack(
            [framework.xp.log(w).sum(), ((w - 0.5) ** 2).sum(), ((w - w.mean(axis=-1, keepdims=True)) ** 2).sum()]
        )

    got = derivative(framework, mode, losses, [0, 0, 0])
    assert np.isnan(got[:, [0, 1], [0, 1]]).all()
    assert_allclose(got[:2, 2, 2], [-1, 4])


@pytest.mark.parametrize("mode", MODES[:3])
def test_a_tie_does_not_spoil_its_neighbours(framework, mode):
    a, swap = framework.array(np.stack([HALF, np.diag([1.0, 2])])), framework.array(SWAP)
    got = derivative(framework, mode, lambda t: framework.xp.log(eigvalsh(a + t * swap)).sum(axis=-1))
    assert_allclose(got, [np.nan, -1])


@pytest.mark.parametrize("mode", MODES[:2])
def test_what_needs_no_turn_is_exact(framework, rng, mode):
    xp, a = framework.xp, framework.array(with_spectrum(rng, [1, 1, 2]))
    direction = framework.array(hermitian((3, 3)))

    def losses(t):
        return xp.stack([xp.log(eigvalsh(a + t * a)).sum(), eigvalsh(a + (t + t * t) * direction).sum()])

    assert_allclose(derivative(framework, mode, losses), [-3, 2 * float(xp.trace(direction))])


OTHER_PAIR = {
    "eigh": lambda a, b: [x[..., 2:] for x in eigh(a)],
    "subset": lambda a, b: eigh(a, subset_by_index=(2, 2)),
    "type 1": lambda a, b: eigh(a, b, subset_by_index=(2, 2)),
    "type 2": lambda a, b: eigh(a, b, type=2, subset_by_index=(2, 2)),
    "type 3": lambda a, b: eigh(a, b, type=3, subset_by_index=(2, 2)),
    "eig": lambda a, b: [x[..., 2:] for x in eig(a, b, left=True, order="magnitude")],
}


@pytest.mark.parametrize(
    ("name", "mode"), [(name, "fr") for name in OTHER_PAIR] + [("eig", "rr"), ("eigh", "ff"), ("subset", "rf")]
)
def test_a_pair_beside_a_tie_is_exact(framework, rng, name, mode):
    b, a = definite((3, 3), complex) + np.eye(3), with_spectrum(rng, [1, 1, 3], complex)
    root = np.linalg.cholesky(b)
    root = {"type 2": np.linalg.inv(root).conj().T, "type 3": np.linalg.inv(root).conj().T}.get(name, root)
    a = a if name in ("eigh", "subset") else root @ a @ root.conj().T * (1 + 1j if name == "eig" else 1)
    da, db = ((general if name == "eig" else hermitian)((3, 3), complex, seed) / 4 for seed in (1, 2))

    def loss(t, array=np.asarray):
        outputs = OTHER_PAIR[name](array(a) + t * array(da), array(b) + t * array(db))
        return sum((x * x * array(general(tuple(x.shape), complex, seed=3))).real.sum() for x in outputs)

    assert_allclose(derivative(framework, mode, lambda t: loss(t, framework.array)), by_differences(loss), rtol=1e-6)


@pytest.mark.parametrize("mode", MODES)
def test_a_tied_vector_is_nan_even_where_the_loss_is_stationary(framework, mode):
    a, swap, start = framework.array(HALF), framework.array(SWAP), framework.array(eigh(HALF)[1])
    assert np.isnan(derivative(framework, mode, lambda t: ((eigh(a + t * swap)[1] - start) ** 2).sum()))


@pytest.mark.parametrize("mode", ["fff", "rrr", "frr"])
@pytest.mark.parametrize("name", ["named", "callable", "eigvalsh"])
def test_third_derivatives_are_exact_apart_from_ties(framework, mode, name):
    xp, a = framework.xp, framework.array(np.stack([HALF, np.diag([1.0, 2])]))

    def loss(t):
        moved = a + t[:, None, None] * framework.array(SWAP + np.eye(2))
        if name == "eigvalsh":
            return xp.log(eigvalsh(moved)).sum(axis=-1)
        return xp.diagonal(funmh(moved, "log" if name == "named" else xp.log), 0, 1, 2).sum(axis=-1)

    got = derivative(framework, mode, loss, [0, 0])
    assert_allclose([got[0, 0, 0, 0], got[1, 1, 1, 1]], [np.nan, 2 * 1.5**3])


def test_double_backward_and_dual_tensors(torch):
    def curvatures(loss):
        t = torch.zeros((), dtype=torch.float64, requires_grad=True)
        with torch.autograd.forward_ad.dual_level():
            dual = torch.autograd.forward_ad.make_dual(t, torch.ones_like(t))
            [slope] = torch.autograd.grad(loss(torch.tensor(HALF) + dual * torch.tensor(SWAP)), dual)
            forward = torch.autograd.forward_ad.unpack_dual(slope).tangent
        reverse = torch.autograd.functional.hessian(lambda t: loss(torch.tensor(HALF) + t * torch.tensor(SWAP)), t)
        return forward.item(), reverse.item()

    assert_allclose(curvatures(lambda a: funmh(a, "log").trace()), -8)
    assert_allclose(curvatures(lambda a: funmh(a, torch.log).trace()), -8)
    assert_array_equal(curvatures(lambda a: ((eigvalsh(a) - 0.5) ** 2).sum()), np.nan)


def test_hessians_under_vmap(framework):
    transforms = framework.jax if hasattr(framework, "jax") else framework.xp.func
    a = np.stack([HALF, np.diag([1.0, 2]), np.full((2, 2), np.nan)])
    hessian = transforms.hessian(lambda a: framework.xp.trace(funmh(a, "log", on_error="nan")))
    got = np.asarray(transforms.vmap(hessian)(framework.array(a)))
    assert_allclose(np.einsum("bijkl,ij,kl->b", got, SWAP, SWAP)[:2], [-8, -1])
