"""Missing pieces, old libraries, wrong answers and matrices that do not converge."""

import os
import sys
import time
from concurrent.futures import ThreadPoolExecutor
from functools import partial

import numpy as np
import pytest
from numpy.testing import assert_allclose

import batcheig
from batcheig import BackendError, BatchError, Status, eig, eigh, eigvals, eigvalsh
from batcheig.backends.cuda import libraries
from batcheig.backends.registry import BACKENDS
from batcheig.core.devices import namespace, to_host
from tests import errors
from tests.backends.cuda.cases import counts, on_cusolver
from tests.matrices import random_definite, random_general, random_hermitian


def gpu_backends():
    return {name for name in batcheig.available_backends() if name.startswith("cuda")}


def test_missing_packages_and_driver_are_named_and_nothing_is_imported(machine, monkeypatch):
    monkeypatch.setattr(libraries, "_has_driver", lambda: False)
    monkeypatch.setattr(libraries, "_is_installed", lambda module: module == "cupy")
    monkeypatch.setattr(libraries, "_load", pytest.fail)
    with pytest.raises(BackendError, match=r"nvmath-python not installed .*batcheig\[cuda12\].* no NVIDIA driver"):
        eigh(np.eye(3), backend="cuda-lanes")
    assert not gpu_backends()


def test_cupy_arrays_work_without_the_other_packages(machine, monkeypatch):
    monkeypatch.setitem(sys.modules, "nvmath.bindings.cusolverDn", None)
    assert_allclose(eigvalsh(namespace(0).eye(3)).get(), 1)
    with pytest.raises(BackendError, match=r"do not load \(ModuleNotFoundError.*pip install"):
        eigh(np.eye(3), backend="cuda")


def test_a_driver_without_a_gpu(machine, monkeypatch):
    runtime = namespace(0).cuda.runtime

    def no_device():
        raise runtime.CUDARuntimeError("cudaErrorNoDevice")

    monkeypatch.setattr(runtime, "getDeviceCount", no_device)
    with pytest.raises(BackendError, match=r"no usable GPU \(cudaErrorNoDevice\)"):
        eigh(np.eye(3), backend="cuda-syevd")


def test_small_host_calls_do_not_load_cuda(machine):
    for n in 3, 40:
        eigh(np.ones((100, n, n)))
        eig(np.ones((100, n, n)))
    assert not libraries.is_loaded()


@pytest.mark.filterwarnings("ignore:.*fork")
def test_a_forked_child_refuses_the_gpu_and_keeps_the_cpu(machine):
    a = np.eye(3)
    eigh(a, backend="cuda-syevd")  # the child inherits this plan
    if not (child := os.fork()):
        try:
            with pytest.raises(BackendError, match=r"does not survive fork.*spawn"):
                eigh(a, backend="cuda-syevd")
            os._exit(int(eigvalsh(a).tolist() != [1, 1, 1] or bool(gpu_backends())))
        finally:
            os._exit(2)
    assert os.waitpid(child, 0)[1] == 0


def test_an_old_cusolver_loses_the_new_routines(machine):
    machine.version = 11604
    assert gpu_backends() == {"cuda-lanes", "cuda-warp", "cuda-syevj", "cuda-syevd", "cuda-streams"}
    with pytest.raises(BackendError, match=r"needs cuSOLVER 11\.7\.1, and 11\.6\.4 is installed"):
        eigh(np.eye(3), backend="cuda-syev-batched")


def test_the_workspace_is_zeroed_where_cusolver_needs_that(machine, rng):
    a, machine.version = random_hermitian(rng, (5, 6, 6), np.complex64), 11702
    errors.assert_hermitian_pairs(a, *eigh(a, backend="cuda-syev-batched"))


def test_xgeev_runs_alone_in_cuda_12(machine, rng):
    a, machine.version = random_general(rng, (3, 4, 4)), 11705
    with pytest.raises(BackendError, match=r"several streams before cuSOLVER 12\.0\.4"):
        eig(a, backend="cuda-streams")
    expected = eigvals(a, backend="cuda-geev")
    machine.on_solve = lambda: time.sleep(0.01)

    def solve(_):
        with namespace(0).cuda.Stream():
            return eigvals(a, backend="cuda-geev")

    with ThreadPoolExecutor(3) as threads:
        assert_allclose(list(threads.map(solve, range(3))), [expected] * 3)


@pytest.mark.parametrize(("version", "takes_it"), [(11705, False), (12004, True)])
def test_the_largest_matrix(machine, version, takes_it):
    a, machine.version = np.broadcast_to(0.0, (32_769, 32_769)), version
    with pytest.raises(BackendError, match="stop at n = 32,768"):
        batcheig.explain(eigh, a, backend="cuda-syevj")
    if takes_it:
        assert batcheig.explain(eigh, a, backend="cuda-syevd").backend == "cuda-syevd"
    else:
        with pytest.raises(BackendError, match="before CUDA 13"):
            batcheig.explain(eigh, a, backend="cuda-syevd")


@on_cusolver
def test_a_wrong_answer_switches_the_backend_off_with_one_warning(machine, backend, solver):
    machine.error = 1e-9
    with (
        pytest.warns(RuntimeWarning, match=f"{backend} is switched off.* on random 3×3") as caught,
        pytest.raises(BackendError, match="failed its self-check"),
    ):
        solver(np.eye(5), backend=backend)
    assert len(caught) == 1
    with pytest.raises(BackendError, match="failed its self-check"):
        solver(np.eye(4), backend=backend)
    assert backend not in gpu_backends()


def test_the_call_goes_on_without_a_backend_that_breaks(machine, monkeypatch):
    def refuse(*_):
        raise BackendError("NVRTC cannot compile")

    monkeypatch.setattr("batcheig.backends.cuda.own_kernels.launch", refuse)
    with pytest.warns(RuntimeWarning, match="cuda-lanes is switched off.*NVRTC cannot compile"):
        assert_allclose(eigvalsh(np.eye(3), backend="cuda"), 1)


def test_each_dtype_is_checked_once(machine):
    for dtype, checks in (np.float32, 2), (np.float32, 2), (np.complex64, 4):
        eigh(np.ones((checks + 5, 2, 2), dtype), backend="cuda-syevj")
        assert counts(machine, "syevj_batched").count(5) == checks


@on_cusolver
@pytest.mark.parametrize("on_device", [False, True])
def test_what_does_not_converge_gets_a_second_try(machine, backend, solver, on_device, monkeypatch, rng):
    a = random_hermitian(rng, (2, 3, 4, 4), complex)
    a[1, 1, 0, 0] = 0
    given = namespace(0).asarray(a) if on_device else a
    machine.converges = lambda matrix: matrix.flat[0] != 0
    w, v = (x.get() if on_device else x for x in solver(given, backend=backend))
    errors.assert_below(errors.general_residual(a, w, v), errors.GENERAL_GATE)
    monkeypatch.setattr(BACKENDS[backend], "fallback", None)
    with pytest.raises(BatchError, match=r"1 of 6 .* did not converge, at index \(1, 1\)"):
        (eigvalsh if solver is eigh else eigvals)(given, backend=backend)


@on_cusolver
@pytest.mark.parametrize("factor", [np.nan, np.inf, 0])
def test_a_ruined_vector_that_cusolver_does_not_report_gets_a_second_try(machine, backend, solver, factor, rng):
    a = random_hermitian(rng, (2, 4, 4), complex)
    solver(a, backend=backend)  # the self-check
    machine.last_vector_factor = factor
    w, v = solver(a, backend=backend)
    errors.assert_below(errors.general_residual(a, w, v), errors.GENERAL_GATE)
    assert_allclose(np.linalg.norm(v, axis=1), 1)


def test_a_ruined_vector_reaches_no_pencil_and_no_function(machine, rng):
    a, b = random_definite(rng, (2, 2, 4, 4), complex)
    calls = partial(eigh, a, b), partial(batcheig.funmh, a, "sqrt")
    eigh(a, backend="cuda-syevd")
    machine.last_vector_factor = np.nan
    for call in calls:
        assert_allclose(call(backend="cuda-syevd")[1], call(backend="cpu")[1], atol=1e-12)


@pytest.mark.parametrize("with_keeps_use", [False, True])
@pytest.mark.parametrize("backend", ["cuda-lanes", "cuda-streams"])
def test_a_call_inside_the_with_block_of_a_stream(machine, with_keeps_use, backend, rng):
    xp, a, machine.with_keeps_use = namespace(0), random_hermitian(rng, (9, 3, 3)), with_keeps_use
    with xp.cuda.Stream() as stream:
        for given in a, xp.asarray(a):
            errors.assert_hermitian_pairs(a, *map(to_host, eigh(given, backend=backend)))
            assert xp.cuda.get_current_stream() is stream


def test_cuda_warp_declines_a_gpu_before_sm_70(machine, rng):
    xp, a, machine.capabilities = namespace(0), random_general(rng, (9, 12, 12)), (70, 61)
    eig(a, backend="cuda-warp")
    with xp.cuda.Device(1):
        for given in a, xp.asarray(a):  # the first has its plan already
            with pytest.raises(BackendError, match=r"compute capability 7\.0, and cuda:1 has 6\.1"):
                eig(given, backend="cuda-warp")
        w, v = map(to_host, eig(given, backend="cuda"))
    errors.assert_below(errors.general_residual(a, w, v), errors.GENERAL_GATE)
    assert "cuda-warp" in gpu_backends()


@on_cusolver
@pytest.mark.parametrize(("dtype", "precision"), [("f", None), ("f", "double"), ("D", None)])
def test_an_eigenvalue_that_overflows_is_out_of_domain(machine, backend, solver, dtype, precision):
    a = np.ones((3, 4, 4), dtype) * np.array([1, 0.3, 0.2], dtype)[:, None, None]
    a[1:] *= np.finfo(dtype).max
    result = solver(a, precision=precision, on_error="nan", backend=backend)
    assert result.status.tolist() == [Status.OK, Status.OUT_OF_DOMAIN, Status.OK]
    assert all(np.isnan(x[1]).all() and np.isfinite(x[::2]).all() for x in result)


@pytest.mark.parametrize("dtype", [float, complex])
def test_only_vectors_that_are_nearly_parallel_leave_the_gpu(machine, dtype, without_second_try, rng):
    """The last two have the pair ±i twice, and the last is defective."""
    turn, x = np.array([[0, -1], [1, 0]]), random_general(rng, (4, 4), dtype)
    a = np.array([x, np.kron(np.eye(2), turn), np.kron(np.eye(2), turn) + np.eye(4, k=2)], dtype)
    without_second_try("cuda-geev")
    assert eig(a, on_error="nan", backend="cuda-geev").status.tolist() == [0, 0, Status.NOT_CONVERGED]


def test_only_entries_that_may_carry_an_eigenvalue_leave_the_gpu(machine, without_second_try):
    a = np.array([[[1e3, 1e-307], [1, 2]], [[1e3, 1], [0, 1e-307]], [[0, 1e200], [1e-200, 0]]])
    assert_allclose(np.sort(eigvals(a[2], backend="cuda-geev").real), [-1, 1])
    without_second_try("cuda-geev")
    assert eig(a, on_error="nan", backend="cuda-geev").status.tolist() == [0, *[Status.NOT_CONVERGED] * 2]
