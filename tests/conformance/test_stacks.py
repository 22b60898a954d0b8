"""What every backend owes to a stack: independent matrices, any layout, masks and outputs."""

from functools import partial

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

import batcheig
from batcheig import BatchError, Packed, Status
from tests.errors import assert_identical
from tests.matrices import DTYPES, general_families, hard_stack, hermitian_families, random_hermitian

REPRODUCIBLE = "cpu-simd", "cpu-pool", "cpu-blocked"


class Promises:
    """`solve` is one solver on one backend. Hermitian input suits both solvers."""

    @pytest.mark.parametrize("dtype", DTYPES)
    def test_a_result_does_not_depend_on_its_neighbours(self, solve, dtype, rng):
        for n in 3, 4, 13:
            _, a = hard_stack(self.families, rng, n, dtype, draws=3)
            if solve.keywords["backend"] not in REPRODUCIBLE:  # these may round differently, so only easy matrices
                a = random_hermitian(rng, a.shape, dtype)
            together, chosen = solve(a), rng.permutation(len(a))[:-7]
            for index in chosen, chosen[:1], chosen[1:4]:
                apart = solve(a[index], workers=1)  # real and imaginary parts go singly, since `eig` may narrow
                if solve.keywords["backend"] in REPRODUCIBLE:
                    assert_identical([x.real for x in apart], [x[index].real for x in together])
                    assert_identical([x.imag for x in apart], [x[index].imag for x in together])
                else:
                    assert_allclose(apart[0], together[0][index], atol=1e3 * np.finfo(dtype).eps)

    @pytest.mark.parametrize("n", [2, 7])
    def test_failure_is_per_matrix(self, solve, n, rng):
        a = random_hermitian(rng, (3, 13, n, n), complex)
        clean = solve(a)
        a[0, 12, 1, 0], a[2, 4, 1, 1], a[2, 5, 1, 0] = np.nan, np.inf, complex(0, -np.inf)
        with pytest.raises(
            BatchError, match=r"3 of 39 matrices in `a` contain NaN or infinity, first at index \(0, 12\)"
        ) as caught:
            solve(a, check_finite=False)
        assert_array_equal(caught.value.indices, [[0, 12], [2, 4], [2, 5]])
        result = solve(a, on_error="nan")
        failed = result.status == Status.NOT_FINITE
        assert_array_equal(np.argwhere(result.status), caught.value.indices)
        assert all(np.isnan(x[failed]).all() for x in result)
        assert_identical([x[~failed] for x in result], [x[~failed] for x in clean])

    @pytest.mark.parametrize("dtype", [np.float32, np.complex128])
    @pytest.mark.parametrize("n", [3, 6])
    def test_any_layout_is_read_and_left_unchanged(self, solve, dtype, n, rng):
        a = random_hermitian(rng, (5, 8, n, n), dtype)
        expected = solve(a)
        views = [
            np.asfortranarray(a),
            a.swapaxes(-1, -2).copy().swapaxes(-1, -2),
            np.flip(np.flip(a).copy()),
            np.repeat(a, 2, axis=1)[:, ::2],
            np.pad(a, 1)[1:-1, 1:-1, 1:-1, 1:-1],
            a.astype(a.dtype.newbyteorder()),
            np.frombuffer(bytes(3) + a.tobytes(), dtype, offset=3).reshape(a.shape),
        ]
        for view in views:
            assert_identical(solve(view, overwrite_a=True), expected)
            assert_array_equal(view, a)
        for x, y in zip(solve(np.broadcast_to(a[1], a.shape)), expected, strict=True):
            assert_array_equal(x[4], y[1])

    @pytest.mark.parametrize("n", [3, 6])
    def test_out_may_have_any_strides(self, solve, n, rng):
        a = random_hermitian(rng, (4, 9, n, n), complex)
        expected = solve(a)
        for make in np.zeros_like, partial(np.zeros_like, order="F"), lambda x: np.flip(np.zeros_like(x)):
            out = tuple(map(make, expected))
            assert all(x is y for x, y in zip(solve(a, out=out), out, strict=True))
            assert_identical(out, expected)

    def test_where(self, solve, rng):
        a, keep = random_hermitian(rng, (6, 20, 3, 3), complex), rng.random((6, 20)) < 0.4
        expected = solve(a[keep])
        a[~keep] = np.nan
        fresh = solve(a, where=keep)
        kept = solve(a, where=keep, out=tuple(np.full_like(x, 7) for x in fresh))
        assert_array_equal(fresh.status, np.where(keep, Status.OK, Status.SKIPPED))
        for result, filler in (fresh, np.nan), (kept, 7):
            assert_identical([x[keep] for x in result], expected)
            for x in result:
                assert_array_equal(x[~keep], filler)


class TestHermitian(Promises):
    families = staticmethod(hermitian_families)

    @pytest.fixture
    def solve(self, hermitian_backend):
        return partial(batcheig.eigh, backend=hermitian_backend)

    @pytest.mark.parametrize("dtype", [np.float32, np.complex128])
    @pytest.mark.parametrize(
        ("layout", "rows", "columns"),
        [
            ("upper", *np.triu_indices(5)),
            ("lower", *np.tril_indices(5)),
            ("voigt", [0, 1, 2, 1, 0, 0], [0, 1, 2, 2, 2, 1]),
            ("voigt", [0, 1, 0], [0, 1, 1]),
        ],
    )
    def test_packed(self, solve, dtype, layout, rows, columns, rng):
        n = max(rows) + 1
        a = random_hermitian(rng, (3, 11, n, n), dtype)
        entries = a[..., rows, columns]
        first = np.moveaxis(entries, -1, 0).copy()
        for packed in Packed(entries, layout), Packed(first, layout, axis=0), Packed(list(first), layout):
            assert_identical(solve(packed), solve(a))


class TestGeneral(Promises):
    families = staticmethod(general_families)

    @pytest.fixture
    def solve(self, general_backend):
        return partial(batcheig.eig, backend=general_backend)


@pytest.mark.parametrize("dtype", [np.float32, np.complex128])
@pytest.mark.parametrize("name", ["eigh", "eig", "schur", "svd", "polar"])
def test_a_failed_matrix_shows_nothing_of_the_workspace(name, dtype):
    solver = getattr(batcheig, name)
    for cpu_backend in REPRODUCIBLE[:2] if name in ("svd", "polar") else REPRODUCIBLE:
        for n in 2, 3, 5, 13:
            a = np.full((n, n), np.inf, dtype)
            # Freed memory with every bit set, which is a NaN too, for the workspace to be made of.
            [np.full(size, -1, np.int8) for size in (4000, 33_000, 40_000, 100_000)].clear()
            for x in solver(a, backend=cpu_backend, on_error="nan"):
                parts = np.ascontiguousarray(x).view(x.real.dtype)
                assert_identical([parts], [np.full_like(parts, np.nan)])
