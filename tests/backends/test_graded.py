"""Covariances in mixed units on the CPU, at any size and in any order. The truth is LAPACK's one-sided Jacobi."""

import sys

import numpy as np
import pytest
import scipy.linalg
from numpy.testing import assert_allclose

import batcheig
from tests import errors
from tests.backends.test_teams import AlarmError, alarm  # noqa: F401
from tests.matrices import DTYPES, adjoint, covariance, tridiagonal

BACKENDS = "cpu-blocked", "cpu-simd", "cpu-pool"


@pytest.fixture(autouse=True)
def unaided(every_instruction_set, without_second_try):
    without_second_try("cpu-blocked")
    without_second_try("cpu-simd")


def exact_values(a):
    copies = 1 + (a.dtype.kind == "c")
    real = np.block([[a.real, -a.imag], [a.imag, a.real]]) if copies == 2 else a
    s, _, _, work, _, _ = scipy.linalg.lapack.dgejsv(np.linalg.cholesky(real.astype(float)).T, joba=0, jobu=3, jobv=3)
    return np.sort((s * work[1] / work[0]) ** 2)[::copies]


def relative_gate(a):
    limits = np.finfo(a.dtype)
    return 4096 * float(limits.eps) if a.shape[-1] <= 32 else {32: 5e-3, 64: 1e-7}[limits.bits]


def assert_keeps_every_value(a, backend):
    exact, gate, n = np.array([exact_values(x) for x in a]), relative_gate(a), a.shape[-1]
    w, v = batcheig.eigh(a, backend=backend)
    errors.assert_hermitian_pairs(a, w, v)
    white = v / np.sqrt(exact[:, None])
    errors.assert_below(abs(adjoint(white) @ a @ white - np.eye(n)), 10 * gate)
    for values in w, batcheig.eigvalsh(a, backend=backend), -batcheig.eigvalsh(-a, backend=backend)[:, ::-1]:
        errors.assert_below(abs(values / exact - 1), gate)
    for first, last in (0, 1), (n - 2, n - 1):
        w, v = batcheig.eigh(a, subset_by_index=(first, last), backend=backend)
        errors.assert_hermitian_pairs(a, w, v)
        errors.assert_below(abs(w / exact[:, first : last + 1] - 1), gate)


def deviations(rng, n, least):
    yield rng.permutation(np.geomspace(1, least, n))
    yield np.where(np.arange(n) == n // 3, least, 1)
    yield np.where(np.arange(n) < n // 6, 1, least)
    for units in 2, 5:
        yield rng.choice(np.geomspace(1, least, units), n)


@pytest.mark.parametrize("backend", BACKENDS)
@pytest.mark.parametrize("dtype", DTYPES)
def test_slopes_and_steps(backend, dtype, rng):
    ranges = (1e-3, 1e-16) if np.finfo(dtype).bits == 32 else (1e-7, 1e-100)
    for n in (14, 37, 70)[: 3 if backend == "cpu-blocked" else 2]:
        a = np.array([covariance(rng, x, dtype) for least in ranges for x in deviations(rng, n, least)])
        assert_keeps_every_value(a, backend)


def test_errors_that_the_tridiagonal_matrix_does_not_show(rng):
    """Now and then the last large row is spread over the small ones, and only the reflectors tell."""
    units = [rng.choice(10 ** -rng.uniform(0, 12, 4), 12) for _ in range(600)]
    assert_keeps_every_value(np.array([covariance(rng, x, np.float32) for x in units]), "cpu-blocked")


@pytest.mark.parametrize("dtype", [np.float32, np.complex128])
def test_graded_chains_in_any_order(dtype, rng):
    n, least = 60, float(np.finfo(dtype).eps)
    chain = tridiagonal(np.ones(n), rng.uniform(-0.4, 0.4, n - 1))
    slope, well = np.geomspace(1, least, n), least ** (1 - abs(np.linspace(-1, 1, n)))
    a = [chain * np.outer(x, x) for x in (slope, slope[::-1], well, least / well, rng.permutation(slope))]
    assert_keeps_every_value(np.array(a, dtype), "cpu-blocked")


@pytest.mark.parametrize("backend", BACKENDS)
def test_one_negative_diagonal_entry(backend, rng):
    a = covariance(rng, np.geomspace(1, 1e-4, 64), np.float32)
    a[-1, -1] *= -1
    assert_allclose(batcheig.eigvalsh(a, backend=backend), np.linalg.eigh(a.astype(float)).eigenvalues, rtol=5e-3)


@pytest.mark.parametrize("backend", BACKENDS)
def test_pencils_and_functions(backend, rng):
    scales = rng.choice([1, 1e-4], 40)
    a, b = covariance(rng, scales, np.float32), np.diag(rng.uniform(1, 2, 40)).astype(np.float32)
    root = batcheig.funmh(a, "invsqrt", backend=backend).astype(float)
    assert_allclose(root @ a @ root, np.eye(40), atol=5e-2)
    reduced = a / np.sqrt(np.outer(b.diagonal(), b.diagonal()).astype(float))
    assert_allclose(batcheig.eigvalsh(a, b, backend=backend), exact_values(reduced), rtol=5e-3)


@pytest.mark.parametrize("dtype", [np.float32, np.complex128])
def test_low_rank_in_mixed_units_stays_backward_stable(dtype, rng):
    for n in 20, 50:
        x = rng.normal(size=(30, n, n)) * (np.arange(n) < rng.integers(1, n, (30, 1, 1)))
        x *= 10 ** (-6 * np.round(rng.random((30, n, 1)) * 3) * rng.random((30, 1, 1)))
        a = (x @ adjoint(x)).astype(dtype)
        for backend in BACKENDS:
            errors.assert_hermitian_pairs(a, *batcheig.eigh(a, backend=backend))


@pytest.mark.skipif(sys.platform == "win32", reason="needs an interval timer")
def test_a_signal_ends_the_call(alarm, rng):  # noqa: F811
    scales = rng.choice([1, 1e-6], 1500)
    a, out = (rng.random((1500, 1500)) + 40 * np.eye(1500)) * np.outer(scales, scales), np.zeros(1500)
    alarm()
    with pytest.raises(AlarmError):
        batcheig.eigvalsh(a, out=out, backend="cpu-blocked")
    assert not (abs(out) > 0).any()
