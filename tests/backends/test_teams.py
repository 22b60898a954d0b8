"""Threads inside one matrix, and Ctrl-C there."""

import signal
import sys

import numpy as np
import pytest

import batcheig
from batcheig.backends.registry import BACKENDS
from tests import errors
from tests.matrices import random_hermitian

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
