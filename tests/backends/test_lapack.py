"""What only the LAPACK backends take, and their guard on the BLAS's threads."""

from concurrent.futures import ThreadPoolExecutor
from types import SimpleNamespace

import numpy as np
import pytest
import scipy.linalg
import threadpoolctl
from numpy.testing import assert_allclose, assert_array_equal

from batcheig import BackendError, eig, eigh, eigvals, eigvalsh
from batcheig.backends.cpu.scipy_lapack import load_lapack, thread_controls
from tests import errors
from tests.conformance.test_general import assert_exact_pairs
from tests.matrices import DTYPES, adjoint, general_families, hard_stack, random_general, random_hermitian
from tests.processes import run_python


@pytest.mark.parametrize("dtype", DTYPES)
def test_left_vectors(dtype, rng):
    for n in 2, 5, 12:
        names, a = hard_stack(general_families, rng, n, dtype, draws=2)
        w, left, right = eig(a, left=True)
        errors.assert_below(errors.general_residual(a, w, right), errors.GENERAL_GATE, names)
        errors.assert_below(errors.general_residual(adjoint(a), w.conj(), left), errors.GENERAL_GATE, names)
        errors.assert_phase_rule(left)


@pytest.mark.parametrize("dtype", DTYPES)
@pytest.mark.parametrize("order", [None, "-magnitude"])
def test_pencils(dtype, order, rng):
    a, b = random_general(rng, (3, 7, 6, 6), dtype), random_general(rng, (7, 6, 6), dtype)
    pairs, left, right = eig(a, b, left=True, homogeneous_eigvals=True, order=order)
    alpha, beta = pairs[..., :1, :], pairs[..., 1:, :]
    unit = errors.rounding(a) * errors.norm(a) * errors.norm(b) * errors.norm(right)
    errors.assert_below(errors.norm(a @ right * beta - b @ right * alpha) / unit, errors.GENERAL_GATE)
    errors.assert_below(
        errors.norm(adjoint(a) @ left * beta.conj() - adjoint(b) @ left * alpha.conj()) / unit, errors.GENERAL_GATE
    )
    w, v = eig(a, b, order=order)
    assert_allclose(w, (alpha / beta)[..., 0, :], rtol=errors.rounding(a))
    if np.isrealobj(a):
        assert_exact_pairs(w, v)


@pytest.mark.parametrize("keywords", [{}, {"precision": "double"}])
def test_a_pencils_pair_stays_a_pair_when_it_underflows(keywords):
    turn, identity = np.float32([[0, -1e-30], [1e-30, 0]]), np.eye(2, dtype=np.float32)
    w, v = eig(turn, 1e30 * identity, **keywords)
    assert_array_equal(w, np.array([1j, -1j]) * 2.0**-149)
    assert_allclose(v, np.array([[1, 1], [-1j, 1j]]) / 2**0.5, atol=1e-6)


def test_a_singular_b_is_no_error():
    a, b = np.diag([2.0, 3, 0]), np.diag([4.0, 0, 0])
    assert_array_equal(eigvals(a, b), [0.5, np.inf, np.nan])
    assert_array_equal(eigvals(a[::-1, ::-1], b[::-1, ::-1], order="ascending"), [0.5, np.inf, np.nan])


def test_pencils_at_any_scale(rng):
    a, b = random_general(rng, (2, 4, 4))
    assert_allclose(eigvals(a * 1e300, b * 1e290) / 1e10, scipy.linalg.eigvals(a, b), rtol=1e-11)


def test_a_size_past_the_integers_is_refused():
    assert load_lapack().integer_bits == 32
    with pytest.raises(BackendError, match="32,766"):
        eigvalsh(np.broadcast_to(1.0, (32767, 32767)), backend="cpu-pool")


def test_overlapping_calls_restore_the_thread_count(rng):
    a = random_hermitian(rng, (6, 90, 90))
    expected = eigh(a, backend="cpu-pool")
    with threadpoolctl.threadpool_limits(2), ThreadPoolExecutor(6) as callers:
        before = threadpoolctl.threadpool_info()
        results = list(callers.map(lambda name: eigh(a, backend=name), ["cpu-pool", "cpu-lapack"] * 9))
        assert threadpoolctl.threadpool_info() == before
    for result in results[::2]:
        errors.assert_identical(result, expected)
    for result in results[1::2]:
        errors.assert_hermitian_pairs(a, *result)


def test_a_blas_whose_threads_cannot_be_set():
    assert thread_controls(SimpleNamespace(internal_api="accelerate", dynlib=object())) == {}
    printed = run_python("""
        import scipy.linalg, threadpoolctl
        threadpoolctl.ThreadpoolController._load_libraries = lambda self: None
        for backend in "cpu-pool", "cpu-lapack":
            print(batcheig.eigvalsh(np.ones((50, 20, 20)), backend=backend)[:, -1].mean().round(9))
    """)
    assert printed.split() == ["20.0", "20.0"]
