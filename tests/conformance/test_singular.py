"""What every backend that takes `svd` and `polar` must do."""

from functools import cache, partial

import mpmath
import numpy as np
import pytest
import scipy.linalg
from numpy.testing import assert_allclose, assert_array_equal

import batcheig
from tests.conformance.sizes import takes
from tests.errors import HERMITIAN_GATE, assert_below, assert_identical, assert_phase_rule, norm
from tests.matrices import DTYPES, adjoint, every_magnitude, general_families, hard_stack, random_general

SHAPES = (1, 1), (2, 2), (3, 3), (4, 4), (3, 2), (2, 3), (1, 5), (7, 1), (5, 11), (70, 3), (26, 5), (18, 18)


def shapes_taken(backend, shapes=SHAPES):
    taken = [shape for shape in shapes if takes(batcheig.svd, backend, np.zeros(shape))]
    assert taken
    return taken


def hard_matrices(rng, shape, dtype):
    """Each family, cut to the shape; a matrix of each low rank; and entries of every magnitude."""
    rows, columns = shape
    names, a = hard_stack(general_families, rng, max(shape), dtype)
    ranks = range(1, min(*shape, 4))
    low = [random_general(rng, (rows, rank), dtype) @ random_general(rng, (rank, columns), dtype) for rank in ranks]
    stack = np.array([*a[:, :rows, :columns], *low, *every_magnitude(rng, (20, *shape), dtype)])
    return [*names, *["low rank"] * len(low), *["every magnitude"] * 20], stack


class Gates:
    def __init__(self, names, a):
        self._names, self._exponent = names, -np.frexp(abs(a).max((1, 2)))[1]
        self.a, self._rounding = self.scaled(a), max(*a.shape[1:], 4) * float(np.finfo(a.dtype).eps)
        spacing = np.ldexp(float(np.finfo(a.dtype).smallest_subnormal), self._exponent)
        self._unit = self._rounding * norm(self.a) + max(a.shape[1:]) * spacing

    def scaled(self, x):
        """In double precision, and in units in which the largest entry of a is about 1."""
        exponent = self._exponent.reshape(-1, *[1] * (x.ndim - 1))
        return np.ldexp(x.real.astype(float), exponent) + 1j * np.ldexp(x.imag.astype(float), exponent)

    def small(self, errors):
        assert_below(errors / self._unit, HERMITIAN_GATE, self._names)

    def orthonormal(self, q):
        q = q.astype(complex) if q.shape[1] >= q.shape[2] else adjoint(q).astype(complex)
        assert_below(norm(adjoint(q) @ q - np.eye(q.shape[2])) / self._rounding, HERMITIAN_GATE, self._names)


@pytest.mark.parametrize("dtype", DTYPES)
def test_svd_is_backward_stable(singular_backend, rng, dtype):
    for rows, columns in shapes_taken(singular_backend):
        names, a = hard_matrices(rng, (rows, columns), dtype)
        gates, k = Gates(names, a), min(rows, columns)
        for full, driver in (True, "gesdd"), (False, "gesvd"):
            u, s, vh = batcheig.svd(a, full, lapack_driver=driver, backend=singular_backend)
            assert (u.shape[2], s.shape[1], vh.shape[1]) == ((rows, k, columns) if full else (k, k, k))
            assert (u.dtype, s.dtype, vh.dtype) == (a.dtype, a.real.dtype, a.dtype)
            assert (np.diff(s, append=0) <= 0).all()
            gates.small(norm((u[..., :k] * gates.scaled(s)[:, None]) @ vh[:, :k] - gates.a))
            gates.orthonormal(u), gates.orthonormal(vh)
            assert_phase_rule(adjoint(vh))
        values = gates.scaled(batcheig.svdvals(a, backend=singular_backend))
        gates.small(abs(values - np.linalg.svd(gates.a, compute_uv=False)).max(-1))


def assert_leading_triplets(names, a, k, backend):
    gates, (rows, columns) = Gates(names, a), a.shape[1:]
    u, s, vh = batcheig.svd(a, rank=k, backend=backend)
    assert (u.shape[1:], s.shape[1:], vh.shape[1:]) == ((rows, k), (k,), (k, columns))
    for values in s, batcheig.svdvals(a, rank=k, backend=backend):
        gates.small(abs(gates.scaled(values) - np.linalg.svd(gates.a, compute_uv=False)[:, :k]).max(-1))
    gates.small(norm(gates.a @ adjoint(vh) - u * gates.scaled(s)[:, None]))
    gates.small(norm(adjoint(gates.a) @ u - adjoint(vh) * gates.scaled(s)[:, None]))
    gates.orthonormal(u), gates.orthonormal(adjoint(vh))
    assert_phase_rule(adjoint(vh))


@pytest.mark.parametrize("dtype", DTYPES)
def test_the_leading_triplets(singular_backend, rng, dtype):
    for shape in shapes_taken(singular_backend, [(2, 2), (3, 3), (5, 7), (26, 5), (18, 18)]):
        names, a = hard_matrices(rng, shape, dtype)
        for k in {1, min(shape) - 1}:
            assert_leading_triplets(names, a, k, singular_backend)


@pytest.mark.parametrize("solver", [batcheig.svd, batcheig.svdvals])
def test_a_rank_that_does_not_fit(solver):
    a = np.ones((2, 7, 3))
    for k in -1, 0, 4:
        with pytest.raises(ValueError, match=f"from 1 to 3 for 7×3 matrices, not {k}"):
            solver(a, rank=k)
    for k in 1.0, True, "1":
        with pytest.raises(TypeError, match="`rank` must be an integer"):
            solver(a, rank=k)
    assert batcheig.svd(a, rank=np.int8(3)).U.shape == (2, 7, 3)


@pytest.mark.parametrize("dtype", DTYPES)
def test_polar_is_backward_stable(singular_backend, rng, dtype):
    for shape in shapes_taken(singular_backend):
        names, a = hard_matrices(rng, shape, dtype)
        gates = Gates(names, a)
        for side in "right", "left":
            u, p = batcheig.polar(a, side, backend=singular_backend)
            assert_array_equal(p, adjoint(p))
            p = gates.scaled(p)
            gates.small(norm((u @ p if side == "right" else p @ u) - gates.a))
            gates.small(-np.linalg.eigh(p).eigenvalues[:, 0])
            gates.orthonormal(u)


@pytest.mark.parametrize("dtype", [np.float32, np.float64])
@pytest.mark.parametrize("side", ["right", "left"])
def test_the_rotation_is_the_nearest_proper_one(singular_backend, rng, dtype, side):
    for shape in shapes_taken(singular_backend, [(1, 1), (2, 2), (3, 3), (4, 4), (9, 9)]):
        names, a = hard_matrices(rng, shape, dtype)
        gates = Gates(names, a)
        r, p = batcheig.polar(a, side, rotation=True, backend=singular_backend)
        assert_allclose(np.linalg.det(r), 1, rtol=1e-4)
        gates.orthonormal(r)
        gates.small(norm((r @ gates.scaled(p) if side == "right" else gates.scaled(p) @ r) - gates.a))
        u, s, vh = np.linalg.svd(gates.a.real)
        s[:, -1] *= np.linalg.det(u @ vh)
        gates.small(abs((r * gates.a).sum((1, 2)) - s.sum(-1)) / shape[0])


@cache
def structured(n, dtype):
    """Matrices whose tiny singular values their entries determine, and those values."""
    rng, limits = np.random.default_rng(n), np.finfo(dtype)
    near = np.eye(n) + random_general(rng, (n, n), dtype) / (4 * n)
    grade, bands = (float(limits.tiny) ** 0.7) ** np.linspace(0, 1, n), np.eye(n) + np.eye(n, k=1)
    halves = np.arange(n) < n // 2
    stack = [
        near * grade,
        near * grade[:, None],
        near * (halves[:, None] == halves) * np.where(halves, grade[-1], 1),
        np.diag(rng.permutation(grade)) * 1e8,
        np.eye(n) + np.eye(n, k=1) * 300,
        *(bands * rng.uniform(1, 2, (n, n)) * x for x in (grade, grade[::-1], rng.permutation(grade))),
        bands * grade[-1] ** (rng.random((n, n)) / n),
    ]
    a = np.array(stack).astype(dtype)
    with mpmath.workdps(2 * limits.precision - int(np.log10(limits.tiny))):
        exact = [mpmath.svd(mpmath.matrix(x.tolist()), compute_uv=False) for x in a]
        return a, np.array([sorted(map(float, x), reverse=True) for x in exact])


@pytest.mark.parametrize("dtype", DTYPES)
def test_tiny_singular_values_are_kept(singular_backend, dtype):
    for n, _ in shapes_taken(singular_backend, [(2, 2), (3, 3), (6, 6)]):
        a, exact = structured(n, dtype)
        # Graded rows, the second matrix, cost any bidiagonalisation some digits, LAPACK's too.
        ceiling = np.where(np.arange(len(a)) == 1, 16 * n**2, 16) * np.finfo(dtype).eps
        for s in batcheig.svd(a, backend=singular_backend)[1], batcheig.svdvals(a, backend=singular_backend):
            np.testing.assert_array_less(abs(s / exact - 1).max(axis=1), ceiling)


@pytest.mark.parametrize("dtype", [np.float32, np.complex128])
@pytest.mark.parametrize("solver", [batcheig.svd, batcheig.svdvals, batcheig.polar])
def test_a_result_is_the_matrix_s_own(singular_backend, rng, dtype, solver):
    def solve(a, **keywords):
        result = solver(a, backend=singular_backend, on_error="nan", **keywords)
        return result if isinstance(result, tuple) else [result]

    for shape in shapes_taken(singular_backend, [(2, 2), (3, 3), (3, 5), (13, 11)]):
        a = hard_matrices(rng, shape, dtype)[1]
        a[3, -1, -1], a[20, 0, 0] = np.nan, np.inf
        whole, order = solve(a), rng.permutation(len(a))
        for x in whole:
            assert np.flatnonzero(~np.isfinite(x).reshape(len(a), -1).all(1)).tolist() == [3, 20]
            assert np.isnan(x[[3, 20]]).all()
        assert_identical(solve(a[order], workers=1), [x[order] for x in whole])
        for k in order[:6]:
            assert_identical(solve(a[k]), [x[k] for x in whole])


@pytest.mark.parametrize("dtype", [np.float32, np.complex128])
def test_any_layout_gives_the_same(singular_backend, rng, dtype):
    for shape in shapes_taken(singular_backend, [(3, 3), (2, 7), (9, 5), (5, 9)]):
        a, solve = random_general(rng, (19, *shape), dtype), partial(batcheig.svd, backend=singular_backend)
        expected = solve(a)
        by_columns, spaced = a.swapaxes(1, 2).copy().swapaxes(1, 2), np.repeat(a, 2, axis=2)[..., ::2]
        for view in np.asfortranarray(a), by_columns, spaced, a.astype(a.dtype.newbyteorder()):
            assert_identical(solve(view), expected)
        for make in np.asfortranarray, lambda x: np.moveaxis(np.moveaxis(x, 1, -1).copy(), -1, 1):
            assert_identical(solve(a, out=[make(0 * x) for x in expected]), expected)
        for got, x in zip(solve(a, precision="double"), expected, strict=True):
            assert got.dtype == x.dtype
            assert_allclose(abs(got), abs(x), atol=1e-3)


@pytest.mark.parametrize("shape", [(0, 0), (0, 3), (4, 0)])
@pytest.mark.parametrize("backend", ["cpu-simd", "cpu-pool", "cpu-blocked"])
def test_empty_matrices(shape, backend):
    (rows, columns), a = shape, np.zeros((2, *shape), np.float32)
    u, s, vh = batcheig.svd(a, backend=backend)
    assert_array_equal(u, np.broadcast_to(np.eye(rows), (2, rows, rows)))
    assert_array_equal(vh, np.broadcast_to(np.eye(columns), (2, columns, columns)))
    assert [x.shape for x in batcheig.svd(a, False, backend=backend)] == [(2, rows, 0), s.shape, (2, 0, columns)]
    for side, size in ("right", columns), ("left", rows):
        u, p = batcheig.polar(a, side, backend=backend)
        assert u.shape == a.shape
        assert_array_equal(p, np.zeros((2, size, size), np.float32), strict=True)


def test_long_sums_are_as_good_as_lapack_s(rng):
    a = (1 + rng.random((4, 4096, 3))).astype(np.float32)
    exact = scipy.linalg.svdvals(a[0].astype(float))
    assert_allclose(batcheig.svdvals(a, backend="cpu-simd")[0], exact, rtol=0, atol=4e-7 * exact[0])


@pytest.mark.parametrize("dtype", DTYPES)
def test_lanes_converge_without_a_second_try(rng, dtype, without_second_try):
    without_second_try("cpu-simd")
    for n in 3, 4, 7, 24:
        u, _, vh = np.linalg.svd(random_general(rng, (200, n, n), dtype))
        spectra = 10 ** (-rng.uniform(0, 8, (200, 1, 1)) * np.linspace(0, 1, n))
        spectra[:50] = 1 + np.finfo(dtype).eps * rng.normal(size=(50, 1, n)) * np.arange(50)[:, None, None]
        a = np.concatenate([((u * spectra) @ vh).astype(dtype), hard_matrices(rng, (n, n), dtype)[1]])
        assert not batcheig.svd(a, backend="cpu-simd", on_error="nan").status.any()
