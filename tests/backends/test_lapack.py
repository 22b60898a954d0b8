"""The LAPACK backends' limit on the size, and their guard on the BLAS's threads."""

import sys
from concurrent.futures import ThreadPoolExecutor
from contextvars import Context
from types import SimpleNamespace

import numpy as np
import pytest
import threadpoolctl

from batcheig import BackendError, Status, eigh, eigvals, eigvalsh, explain
from batcheig.backends.cpu import scipy_lapack
from batcheig.backends.cpu.extension import native
from batcheig.backends.cpu.scipy_lapack import load_lapack, thread_controls
from batcheig.backends.registry import BACKENDS
from tests import errors
from tests.matrices import random_hermitian
from tests.processes import run_python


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


@pytest.mark.parametrize("symbol", ["dgemm$NEWLAPACK", "dgemm$NEWLAPACK$ILP64"])
def test_numpys_blas_is_not_taken_for_accelerate(symbol, monkeypatch):
    numpys = SimpleNamespace(dynlib=object(), filepath="libopenblas")
    found = SimpleNamespace(select=lambda **_: SimpleNamespace(lib_controllers=[numpys]))
    monkeypatch.setattr(scipy_lapack, "ThreadpoolController", lambda: found)
    monkeypatch.setattr(scipy_lapack.ctypes, "CDLL", lambda _: SimpleNamespace(**{symbol: 1}))
    assert scipy_lapack._blas_behind(__file__) is None


@pytest.mark.skipif(sys.platform == "darwin", reason="SciPy may use Accelerate")
def test_scipys_own_blas_is_found():
    from scipy.linalg import cython_lapack

    blas = scipy_lapack._blas_behind(cython_lapack.__file__)
    assert "numpy.libs" not in blas.filepath
    assert thread_controls(blas)


def test_a_blas_whose_threads_cannot_be_set():
    assert thread_controls(SimpleNamespace(internal_api="accelerate", dynlib=object())) == {}
    printed = run_python("""
        import scipy.linalg, threadpoolctl
        threadpoolctl.ThreadpoolController._load_libraries = lambda self: None
        for backend in "cpu-pool", "cpu-lapack":
            print(batcheig.eigvalsh(np.ones((50, 20, 20)), backend=backend)[:, -1].mean().round(9))
    """)
    assert printed.split() == ["20.0", "20.0"]


def test_no_more_threads_enter_lapack_than_it_is_built_for():
    """A stand-in for `dtrexc` keeps its callers until all have had time to come. A forked child waits for none."""
    printed = run_python("""
        import ctypes, os, threading, time
        from batcheig.backends.cpu.extension import native
        inside, release, parent = [], threading.Event(), os.getpid()

        @ctypes.CFUNCTYPE(None)
        def held():
            inside.append(None)
            if os.getpid() == parent:
                release.wait()

        name, wrap = b"void (void)", ctypes.pythonapi.PyCapsule_New
        wrap.restype = ctypes.py_object
        native.define_routine("dtrexc", wrap(held, name, None))

        def sort():
            batcheig.schur(np.diag([1.0, -1]), sort="lhp", backend="cpu-simd", on_error="nan")

        release.set(), sort(), release.clear(), inside.clear()  # this loads and plans
        threads = [threading.Thread(target=sort) for _ in range(80)]
        for thread in threads:
            thread.start()
        while len(inside) < 64:
            time.sleep(0.01)
        time.sleep(0.3)
        print(len(inside))
        if hasattr(os, "fork"):
            if not (child := os.fork()):
                sort()
                os._exit(0)
            assert os.waitpid(child, 0)[1] == 0
        release.set()
        for thread in threads:
            thread.join()
        print(len(inside) >= 80)
    """)
    assert printed.split() == ["64", "True"]


def test_the_second_try_loads_lapack_and_takes_a_long_stack_in_rounds():
    """Lanes leave a row this small to LAPACK."""
    run_python("""
        import sys
        a = np.array([[1, 2, 3], [1e-300, 2e-300, 4e-300], [5, 1, 2]]) * np.arange(1, 100_001)[:, None, None]
        a[::3] = np.eye(3)
        batcheig.eigvals(a[::3])
        assert "scipy.linalg" not in sys.modules
        w, keep = np.full((len(a), 3), 7 + 0j), np.arange(len(a)) % 100 > 0
        batcheig.eigvals(a, where=keep, out=w, workers=1)
        assert "scipy.linalg" in sys.modules
        assert (w[~keep] == 7).all()
        np.testing.assert_array_equal(w[keep], batcheig.eigvals(a[keep], backend="cpu-pool"))
    """)


def test_a_second_try_can_be_given_up():
    """The watch is asked wherever Ctrl-C is. On lanes, only the second try asks."""
    a = np.broadcast_to([[1, 2, 3], [1e-300, 2e-300, 4e-300], [5, 1, 2]], (500_000, 3, 3))
    solve = BACKENDS["cpu-simd"].prepare(explain(eigvals, a).problem, 1)
    w, status, context = np.empty(a.shape[:2], complex), np.zeros(len(a), np.int8), Context()
    # A slow machine asks before it has solved anything.
    context.run(native.watch.set, lambda: 1 / 0 if Status.OK in status else None)
    with pytest.raises(ZeroDivisionError):
        context.run(solve, a, None, [w], status, None)
    assert set(np.unique(status)) == {Status.OK, Status.NOT_CONVERGED}
