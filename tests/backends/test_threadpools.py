"""threadpoolctl's limits: on our pool, and on the BLAS while one of our calls is limiting it."""

import ctypes
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager

import numpy as np
import pytest
from threadpoolctl import ThreadpoolController, threadpool_limits

import batcheig
from batcheig.backends.cpu.scipy_lapack import _blas_behind, load_lapack, thread_controls
from batcheig.backends.registry import BACKENDS
from tests.processes import run_python


def test_a_limit_reaches_the_pool_and_leaves_nothing_set():
    printed = run_python(
        """
        import os, threadpoolctl
        for limit in 1, 3:
            with threadpoolctl.threadpool_limits(limit):
                print(batcheig.get_num_threads())
        with threadpoolctl.threadpool_limits(1, "blas"):
            print(batcheig.get_num_threads())
        os.environ["BATCHEIG_NUM_THREADS"] = "7"  # which only a count that is not set follows
        if os.fork() == 0:
            os._exit(batcheig.get_num_threads())
        print(os.waitstatus_to_exitcode(os.wait()[1]))
        batcheig.set_num_threads(5)
        with threadpoolctl.threadpool_limits(1):
            print(batcheig.explain(batcheig.eigh, np.ones((10**5, 3, 3))).threads)
            with threadpoolctl.threadpool_limits(2):
                print(batcheig.get_num_threads())
            print(batcheig.get_num_threads())
        print(batcheig.get_num_threads())
        """,
        BATCHEIG_NUM_THREADS="3",
    )
    assert printed.split() == ["1", "3", "3", "7", "1", "2", "1", "5"]


def test_limits_of_two_threads_may_end_in_any_order():
    before = batcheig.get_num_threads()
    ours = ThreadpoolController().select(user_api="batcheig")
    with ThreadPoolExecutor(1) as other:
        with ours.limit(limits=before + 1):
            assert other.submit(batcheig.get_num_threads).result() == before + 1
            second = other.submit(ours.limit, limits=before + 2).result()
        assert batcheig.get_num_threads() == before + 2
        other.submit(second.restore_original_limits).result()
    assert batcheig.get_num_threads() == before


def test_a_bad_variable_does_not_break_threadpoolctl():
    code = "import threadpoolctl\nwith threadpoolctl.threadpool_limits(1): print('done')"
    assert run_python(code, BATCHEIG_NUM_THREADS="many") == "done"


@pytest.fixture
def blas():
    """SciPy's, at three threads."""
    from scipy.linalg import cython_lapack

    load_lapack()
    blas = _blas_behind(cython_lapack.__file__)
    if blas is None or "set_shared" not in thread_controls(blas):
        pytest.skip("this BLAS has no count for the whole process")
    with threadpool_limits(3, "blas"):
        yield blas


@contextmanager
def during_a_call(blas):
    """One native call, which lasts until the end of the block: there, the matrices that are left are skipped."""
    a = np.broadcast_to(np.random.default_rng(0).random((200, 200)), (20_000, 200, 200))
    solve = BACKENDS["cpu-pool"].prepare(batcheig.explain(batcheig.eigvalsh, a).problem, threads=1)
    w, status = np.zeros(a.shape[:2]), np.zeros(len(a), np.int8)
    with ThreadPoolExecutor(1) as other:
        call = other.submit(solve, a, None, [w], status, None)
        try:
            while not w[0].any() and not call.done():
                time.sleep(0.001)
            yield
            assert blas.num_threads == 1
            assert not call.done()
        finally:
            status[:] = batcheig.Status.SKIPPED


@pytest.mark.parametrize("limit", [1, 2])
def test_a_limit_that_opens_during_a_call(blas, limit):
    with during_a_call(blas):
        limiter = ThreadpoolController().select(user_api="blas").limit(limits=limit)
    assert blas.num_threads == limit
    limiter.restore_original_limits()
    assert blas.num_threads == 3


def test_a_limit_that_closes_during_a_call(blas):
    limiter = threadpool_limits(1, "blas")
    with during_a_call(blas):
        limiter.restore_original_limits()
    assert blas.num_threads == 3


def test_a_count_set_directly_during_a_call_stays(blas):
    set_directly = ctypes.CFUNCTYPE(None, ctypes.c_int)(thread_controls(blas)["set_shared"])
    with during_a_call(blas):
        set_directly(2)
        batcheig.eigvalsh(np.eye(2), backend="cpu-pool")
    assert blas.num_threads == 2
