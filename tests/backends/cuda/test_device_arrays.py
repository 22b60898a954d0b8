"""CuPy in, CuPy out, with every feature. A GPU backend must give what it gives for NumPy arrays."""

from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

import batcheig
from batcheig import BatchError, Packed, Status, eig, eigh, eigvals, eigvalsh, funmh
from tests import errors
from tests.backends.cuda.cases import on_every_backend
from tests.matrices import random_definite, random_general, random_hermitian

pytestmark = pytest.mark.gpu
each_route = pytest.mark.parametrize("backend", ["cuda-lanes", "cuda-syevj", "cpu"])


def assert_like(gpu, got, expected, tolerance=1e-11):
    for x, y in zip(got, expected, strict=True) if isinstance(expected, tuple) else [(got, expected)]:
        assert isinstance(x, gpu.ndarray)
        assert (x.shape, x.dtype) == (y.shape, y.dtype)
        assert_allclose(x.get(), y, rtol=0, atol=tolerance)


@on_every_backend
@pytest.mark.parametrize("batch", [(), (0,), (3, 5)])
def test_arrays_go_home(gpu, backend, solver, batch, rng):
    a = random_hermitian(rng, (*batch, 4, 4), complex)
    on_device = gpu.asarray(a)
    result = solver(on_device, order="ascending", backend=backend)
    assert_like(gpu, result, tuple(solver(a, order="ascending", backend="cpu")))
    assert_like(gpu, result.status, np.zeros(batch, np.int8))
    assert_array_equal(on_device.get(), a)


@each_route
def test_any_layout_and_dtype(gpu, backend, rng):
    a = rng.integers(-9, 9, (4, 6, 3, 3))
    for dtype in bool, np.int16, np.int64, np.float16, np.complex64:
        for view in lambda x: x, lambda x: x[::-1, ::2], lambda x: x.swapaxes(0, 1).swapaxes(2, 3):
            expected = eigvalsh(view(a.astype(dtype)), backend="cpu")
            assert_like(gpu, eigvalsh(view(gpu.asarray(a.astype(dtype))), backend=backend), expected, 1e-4)


@each_route
@pytest.mark.parametrize(
    "keywords",
    [
        {"lower": False},
        {"subset_by_index": (1, 2), "order": "descending"},
        {"subset_by_value": (-99, 99)},
        {"progress": True},
    ],
)
def test_keywords(gpu, backend, keywords, rng):
    a = random_general(rng, (2, 3, 4, 4), complex)
    assert_like(gpu, eigh(gpu.asarray(a), backend=backend, **keywords), tuple(eigh(a, backend="cpu", **keywords)))


@each_route
@pytest.mark.parametrize("b_batch", [(), (5,), (2, 1)])
def test_b_broadcasts_and_may_be_on_the_host(gpu, backend, b_batch, rng):
    a, b = random_hermitian(rng, (2, 5, 3, 3), complex), random_definite(rng, (*b_batch, 3, 3))
    expected = tuple(eigh(a, b, backend="cpu"))
    assert_like(gpu, eigh(gpu.asarray(a), gpu.asarray(b), backend=backend), expected)
    assert_like(gpu, eigh(gpu.asarray(a), b, backend=backend), expected)


@each_route
def test_packed(gpu, backend, rng):
    a, b = random_hermitian(rng, (7, 3, 3), complex), random_definite(rng, (7, 3, 3), complex)
    upper = Packed([gpu.asarray(entry) for entry in a[:, *np.triu_indices(3)].T], "upper")
    lower = Packed(gpu.asarray(b[:, *np.tril_indices(3)]), "lower")
    assert_like(gpu, eigh(upper, lower, backend=backend), tuple(eigh(a, b, backend="cpu")))


@each_route
def test_functions(gpu, backend, rng):
    a = random_definite(rng, (6, 3, 3))
    a[2] *= -1
    for ours, numpys in ("log", "log"), (gpu.log, np.log), (lambda w: gpu.exp(1j * w), lambda w: np.exp(1j * w)):
        expected = funmh(a, numpys, on_error="nan", backend="cpu")
        assert_like(gpu, funmh(gpu.asarray(a), ours, on_error="nan", backend=backend), expected)


@each_route
def test_where_and_out(gpu, backend, rng):
    a, keep = random_hermitian(rng, (4, 5, 3, 3)), rng.random((4, 5)) < 0.5
    expected = eigh(a, where=keep, out=(np.full((4, 5, 3), 7.0), np.full(a.shape, 7.0)), backend="cpu")
    for mask in keep, gpu.asarray(keep):
        out = gpu.full((4, 5, 3), 7.0), gpu.full(a.shape, 7.0).swapaxes(2, 3)
        result = eigh(gpu.asarray(a), where=mask, out=out, backend=backend)
        assert result[1] is out[1]
        assert_like(gpu, (*out, result.status), (*expected, expected.status))
    assert_like(gpu, eigvalsh(gpu.asarray(a), where=keep, backend=backend), eigvalsh(a, where=keep, backend="cpu"))


def test_out_is_checked(gpu):
    a = gpu.zeros((5, 3, 3))
    with pytest.raises(TypeError, match="same kind of array"):
        eigvalsh(a, out=np.empty((5, 3)))
    with pytest.raises(ValueError, match="shares memory"):
        funmh(a, "exp", out=a)


@each_route
def test_failures_name_the_matrix_and_the_argument(gpu, backend, rng):
    a, b = random_hermitian(rng, (2, 4, 3, 3)), random_definite(rng, (4, 3, 3))
    a[1, 2, 1, 0] = np.nan
    with pytest.raises(BatchError, match=r"in `a` contains NaN .* \(1, 2\)"):
        eigh(gpu.asarray(a), gpu.asarray(b), backend=backend)
    result = eigh(gpu.asarray(a), on_error="nan", backend=backend)
    assert result.status.get()[1, 2] == Status.NOT_FINITE
    assert_like(gpu, result, tuple(eigh(a, on_error="nan", backend="cpu")))


@on_every_backend
@pytest.mark.parametrize("precision", [None, "double"])
def test_subnormal_numbers_are_not_flushed(gpu, backend, solver, precision):
    tiny = np.finfo(np.float32).smallest_subnormal
    a = np.complex64([[3000, -1000j], [1000j, 3000]]) * tiny
    w, _ = solver(gpu.asarray(a), order="ascending", precision=precision, backend=backend)
    assert_array_equal(w.get(), np.float32([2000, 4000]) * tiny)


def test_what_no_gpu_backend_takes_runs_on_the_cpu(gpu, rng):
    a, b = random_general(rng, (2, 3, 4, 4), complex)
    assert_like(gpu, eig(gpu.asarray(a), left=True), tuple(eig(a, left=True)))
    assert_like(gpu, eigvals(gpu.asarray(a), gpu.asarray(b)), eigvals(a, b))
    plan = batcheig.explain(eig, gpu.asarray(a), left=True)
    assert plan.backend.startswith("cpu")
    assert "does not take `left`" in str(plan)


def test_real_eigenvectors_stay_complex(gpu):
    assert eig(gpu.eye(3))[1].dtype == complex


@on_every_backend
def test_work_is_ordered_on_each_threads_current_stream(gpu, backend, solver, rng):
    a = random_hermitian(rng, (9, 3, 3), complex)

    def solve(factor):
        with gpu.cuda.Stream(non_blocking=True):
            w, v = solver(gpu.asarray(a) * factor, backend=backend)
            return (w / factor).get(), v.get()

    with ThreadPoolExecutor(3) as threads:
        for w, v in threads.map(solve, [1.0, 2.0, 4.0]):
            errors.assert_below(errors.general_residual(a, w, v), errors.GENERAL_GATE)


@pytest.mark.parametrize("backend", ["cuda-lanes", "cuda-syevj"])
@pytest.mark.parametrize("on_device", [False, True])
def test_a_stream_in_use_stays_current(gpu, backend, on_device, rng):
    a, before = random_hermitian(rng, (9, 3, 3)), gpu.cuda.get_current_stream()
    stream = gpu.cuda.Stream(non_blocking=True).use()
    try:
        a[4, 0, 0] = np.nan  # its results are overwritten after the solve
        w = eigvalsh(gpu.asarray(a) if on_device else a, on_error="nan", backend=backend)
        assert gpu.cuda.get_current_stream() == stream
        assert_allclose(w.get() if on_device else w, eigvalsh(a, on_error="nan", backend="cpu"), atol=1e-12)
    finally:
        before.use()


@pytest.mark.parametrize("strided", ["a", "where", "out"])
def test_a_stream_in_use_outlasts_a_strided_copy_to_the_cpu(gpu, strided, rng):
    a, keep = random_hermitian(rng, (9, 3, 3)), np.arange(9) > 0
    before, stream = gpu.cuda.get_current_stream(), gpu.cuda.Stream(non_blocking=True).use()
    try:
        given = {"a": a, "where": keep, "out": np.zeros((9, 3))}
        given = {k: gpu.asarray(x.repeat(2, 0))[::2] if k == strided else gpu.asarray(x) for k, x in given.items()}
        w = eigvalsh(**given, backend="cpu")
        assert gpu.cuda.get_current_stream() == stream
        assert_allclose(w.get()[keep], eigvalsh(a[keep]), atol=1e-12)
    finally:
        before.use()


def test_each_range_copied_to_the_cpu_has_its_own_b(gpu, monkeypatch):
    """One copy may land at the address of the last, by which a worker knows the b that it has factored."""
    monkeypatch.setattr("batcheig.engine.execution.job._RANGE_SECONDS", 0)
    scales = np.arange(1.0, 10)
    a, b = gpu.asarray(np.ones((9, 1, 1))), gpu.asarray(scales[:, None, None])
    w = batcheig.eigvalsh(a, b, backend="cpu-pool", workers=1)
    assert_allclose(w.get()[:, 0], 1 / scales)
