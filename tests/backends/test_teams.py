"""Threads inside one matrix, and Ctrl-C there."""

import signal
import sys

import numpy as np
import pytest

import batcheig
from batcheig.backends.registry import BACKENDS
from tests import errors
from tests.matrices import random_hermitian
from tests.processes import run_python

BLOCKED = "cpu-blocked"


class AlarmError(Exception):
    pass


@pytest.fixture
def alarm():
    def ring(*_):
        raise AlarmError

    previous = signal.signal(signal.SIGALRM, ring)
    yield lambda: signal.setitimer(signal.ITIMER_REAL, 0.05)
    signal.setitimer(signal.ITIMER_REAL, 0)
    signal.signal(signal.SIGALRM, previous)


@pytest.mark.skipif(sys.platform == "win32", reason="needs an interval timer")
@pytest.mark.parametrize(("count", "threads"), [(1, 1), (1, 3), (2, 2)])
def test_a_signal_ends_the_call_inside_a_matrix(count, threads, alarm, rng):
    a = np.broadcast_to(rng.random((2000, 2000)), (count, 2000, 2000))
    plan = batcheig.explain(batcheig.eigh, a, backend=BLOCKED)
    solve = BACKENDS[BLOCKED].prepare(plan.problem, threads)
    outputs = [np.zeros(shape, dtype) for shape, dtype in plan.problem.outputs((count,))]
    alarm()
    with pytest.raises(AlarmError):
        solve(a, None, outputs, np.zeros(count, np.int8), None)
    assert not (abs(outputs[0]) > 0).any()  # no matrix was finished

    small = random_hermitian(rng, (200, 200), np.float64)
    errors.assert_hermitian_pairs(small, *batcheig.eigh(small, backend=BLOCKED))


@pytest.mark.slow
@pytest.mark.skipif(sys.platform == "win32", reason="needs an interval timer")
@pytest.mark.parametrize("shape", [(3000, 3000), (400_000, 150)])
def test_a_signal_ends_an_svd(shape, alarm, rng):
    a, s = rng.random((1, *shape), np.float32), np.zeros((1, shape[1]), np.float32)
    solve = BACKENDS[BLOCKED].prepare(batcheig.explain(batcheig.svdvals, a, backend=BLOCKED).problem, 1)
    alarm()
    with pytest.raises(AlarmError):
        solve(a, None, [s], np.zeros(1, np.int8), None)
    assert not (s > 0).any()


@pytest.mark.parametrize(("dtype", "n"), [(np.float32, 400), (np.complex128, 250)])
@pytest.mark.usefixtures("shrunk_tuning")
def test_two_stages_give_the_same_bits_on_any_team(dtype, n, rng):
    a = random_hermitian(rng, (1, n, n), dtype)
    problem = batcheig.explain(batcheig.eigh, a, subset_by_index=(n - 40, n - 1), backend=BLOCKED).problem

    def solved(threads):
        outputs = [np.zeros(shape, kind) for shape, kind in problem.outputs((1,))]
        assert not BACKENDS[BLOCKED].prepare(problem, threads)(a, None, outputs, np.zeros(1, np.int8), None)
        return outputs

    w, v = solved(1)
    errors.assert_identical(solved(5), [w, v])
    rounding = n * np.finfo(dtype).eps
    np.testing.assert_allclose(w, np.linalg.eigvalsh(a)[:, -40:], rtol=rounding)
    np.testing.assert_allclose(a @ v, v * w[:, None], atol=rounding * w.max())
    np.testing.assert_allclose(v.conj().swapaxes(1, 2) @ v, [np.eye(40)], atol=rounding)


@pytest.mark.skipif(sys.platform == "win32", reason="needs fork")
def test_a_fork_while_a_team_is_at_work():
    run_python("""
        import os, threading
        a, results = np.random.default_rng(0).normal(size=(700, 700)), []
        solve = lambda: batcheig.eigh(a, backend="cpu-blocked", workers=-1)[1]
        expected = solve()
        busy = threading.Thread(target=lambda: results.extend(solve() for _ in range(6)))
        busy.start()
        children = []
        for _ in range(3):
            busy.join(0.02)
            children.append(os.fork() or os._exit(not np.array_equal(solve(), expected)))
        busy.join()
        assert [os.waitpid(child, 0)[1] for child in children] == [0] * 3
        assert len(results) == 6 and all(np.array_equal(v, expected) for v in results)
    """)


@pytest.mark.parametrize("dtype", [np.float32, np.complex128])
@pytest.mark.parametrize("order", "CF")
@pytest.mark.parametrize("lower", [True, False])
def test_a_team_loads_one_triangle_in_any_order(lower, order, dtype, rng):
    a, junk = random_hermitian(rng, (203, 203), dtype), np.triu(np.full((203, 203), np.nan), 1)
    spoiled = (a + (junk if lower else junk.T)).astype(dtype, order=order)
    problem = batcheig.explain(batcheig.eigh, a, lower=lower, backend=BLOCKED).problem
    outputs = [np.zeros(shape, kind) for shape, kind in problem.outputs((1,))]
    assert not BACKENDS[BLOCKED].prepare(problem, 3)(spoiled[None], None, outputs, np.zeros(1, np.int8), None)
    errors.assert_hermitian_pairs(a[None], *outputs)
