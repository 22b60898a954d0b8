"""The blocked general solver beyond conformance. Its stages are tested alone in tests/native."""

import sys

import numpy as np
import pytest
from numpy.testing import assert_allclose

import batcheig
from batcheig.backends.registry import BACKENDS
from tests import errors
from tests.api.test_guest import run_python
from tests.backends.test_blocked import BLOCKED, every_dtype, no_second_try  # noqa: F401
from tests.backends.test_teams import AlarmError, alarm  # noqa: F401
from tests.matrices import adjoint, general_families, hard_stack, random_general

unaided = pytest.mark.usefixtures("no_second_try")


def assert_solves(a, names=None):
    w, left, right = batcheig.eig(a, left=True, backend=BLOCKED)
    errors.assert_below(errors.general_residual(a, w, right), errors.GENERAL_GATE, names)
    errors.assert_below(errors.general_residual(adjoint(a), w.conj(), left), errors.GENERAL_GATE, names)
    errors.assert_phase_rule(right)
    return w


def ruined_by_balancing(rng, n, dtype):
    a = np.eye(n, k=-1, dtype=dtype)
    a[0] = random_general(rng, (n,), dtype)
    a[0, -1] *= np.finfo(dtype).eps ** 2
    return a


def solve_with_threads(a, threads, outputs=None):
    problem = batcheig.explain(batcheig.eig, a, left=True, backend=BLOCKED).problem
    outputs = outputs or [np.zeros(shape, dtype) for shape, dtype in problem.outputs(a.shape[:1])]
    assert not BACKENDS[BLOCKED].prepare(problem, threads)(a, None, outputs, np.zeros(len(a), np.int8), None)
    return outputs


@unaided
@every_dtype
def test_sizes_around_the_edges_of_blocks(dtype, rng):
    for n in *range(1, 36), 47, 48, 49, 74, 75, 96, 97, 129:
        a = random_general(rng, (n, n), dtype)
        alone = batcheig.eigvals(a, backend=BLOCKED)
        assert_allclose(np.sort(abs(alone)), np.sort(abs(assert_solves(a))), atol=100 * errors.rounding(a))


@unaided
@every_dtype
@pytest.mark.parametrize("n", [83, pytest.param(203, marks=pytest.mark.slow)])
def test_hard_matrices_with_early_deflation(dtype, n, rng):
    names, a = hard_stack(general_families, rng, n, dtype)
    assert_solves(a, names)


@unaided
@pytest.mark.parametrize("n", [40, 130])
def test_a_graded_matrix_keeps_its_small_eigenvalues(n, rng):
    """Single precision against double, over a range of 1e10."""
    grades = np.geomspace(1, 1e-5, n)
    a = ((np.eye(n) + random_general(rng, (n, n)) / (4 * n**0.5)) * np.outer(grades, grades)).astype(np.float32)
    exact = np.sort(abs(np.linalg.eigvals(a.astype(float))))
    for w in batcheig.eigvals(a, backend=BLOCKED), assert_solves(a):
        assert_allclose(np.sort(abs(w)), exact, rtol=1e-3)


@unaided
@pytest.mark.parametrize("dtype", [np.float32, np.complex128])
def test_a_result_owes_nothing_to_the_workspace_or_the_threads(dtype, rng):
    a = np.array([ruined_by_balancing(rng, 170, dtype), random_general(rng, (170, 170), dtype)])
    together = solve_with_threads(a, 1)
    for k in range(2):
        errors.assert_identical(solve_with_threads(a[k : k + 1], 3), [x[k : k + 1] for x in together])


@pytest.mark.skipif(sys.platform == "win32", reason="needs an interval timer")
def test_a_signal_ends_the_call_inside_a_matrix(alarm, rng):  # noqa: F811
    a = rng.random((1, 2000, 2000))
    outputs = [np.zeros((1, 2000), complex), *np.zeros((2, 1, 2000, 2000), complex)]
    alarm()
    with pytest.raises(AlarmError):
        solve_with_threads(a, 1, outputs)
    assert not (abs(outputs[0]) > 0).any()


@pytest.mark.slow
@pytest.mark.skipif(sys.platform != "linux", reason="reads /proc")
@pytest.mark.parametrize(("dtype", "left"), [("float64", False), ("complex64", True)])
def test_the_workspace_is_at_most_six_matrices_while_vectors_are_mended(dtype, left):
    """Pages of code, of the input, and of heap that has been freed are not workspace."""
    code = f"""
        def peak():
            return 1024 * int(open("/proc/self/status").read().partition("VmHWM:")[2].split()[0])
        a = np.eye(1000, k=-1, dtype="{dtype}")
        a[0] = np.random.default_rng(0).normal(size=1000)
        a[0, -1] *= np.finfo(a.dtype).eps ** 2
        a += 0
        batcheig.eig(a[:170, :170], left=True, backend="{BLOCKED}", workers=1)
        before = peak()
        outputs = batcheig.eig(a, left={left}, backend="{BLOCKED}", workers=1)
        print((peak() - before - sum(x.nbytes for x in outputs)) / a.nbytes)
    """
    assert 3 < float(run_python(code, MALLOC_MMAP_THRESHOLD_="65536")) <= 6
