"""Sharing a GPU: a call leaves one that is full or that refuses it, and gives back what it took."""

import numpy as np
import pytest
from numpy.testing import assert_allclose

import batcheig
from batcheig import BackendError, eigh, eigvalsh, funmh
from batcheig.backends.cuda import chunks
from batcheig.backends.protocol import Cost
from batcheig.backends.registry import BACKENDS
from batcheig.core import namespace
from batcheig.engine.planning.planner import _known_terms
from tests import errors
from tests.matrices import random_definite, random_hermitian

either_memory = pytest.mark.parametrize("on_device", [False, True])


@pytest.fixture
def favourite(machine, monkeypatch):
    """Unforced calls go to this backend."""
    free = Cost(per_call=1e-9, per_group=1e-12, max_threads=1)
    monkeypatch.setattr(BACKENDS["cuda-syevj"], "built_in_cost", lambda _: free)
    monkeypatch.setattr(BACKENDS["cuda-syevj"], "is_started", lambda: True)
    monkeypatch.setattr("batcheig.engine.planning.planner.transfer_seconds", lambda *_: 0.0)
    _known_terms.cache_clear()
    yield "cuda-syevj"
    _known_terms.cache_clear()


@either_memory
@pytest.mark.parametrize("is_proven", [False, True])
def test_an_unforced_call_leaves_a_full_gpu_with_one_warning(machine, on_device, is_proven, favourite, rng):
    a = random_hermitian(rng, (5, 20, 20))
    given = namespace(0).asarray(a) if on_device else a
    if is_proven:
        eigvalsh(given)
    assert batcheig.explain(eigvalsh, given).backend == favourite
    machine.memory_limit = machine.in_use + 1000
    with pytest.warns(RuntimeWarning, match="too little free memory .* on the CPU instead") as caught:
        w = eigvalsh(given)
    assert len(caught) == 1
    assert type(w) is type(given)
    assert_allclose(w.get() if on_device else w, np.linalg.eigh(a)[0], atol=1e-12)
    del w
    with pytest.raises(MemoryError, match="too little free memory"):
        eigvalsh(given, backend="cuda")
    assert favourite in batcheig.available_backends()


def test_a_handle_that_finds_no_memory_switches_nothing_off(machine, favourite, rng):
    a, machine.handle_bytes, machine.memory_limit = random_hermitian(rng, (5, 20, 20)), 2e6, 1e6
    with pytest.warns(RuntimeWarning, match="too little free memory .* on the CPU instead"):
        errors.assert_hermitian_pairs(a, *eigh(a))
    machine.memory_limit = np.inf
    errors.assert_hermitian_pairs(a, *eigh(a, backend=favourite))


def test_cublas_without_memory_for_its_handle(machine, favourite, rng):
    a = random_definite(rng, (5, 20, 20))
    eigvalsh(a)
    machine.handle_bytes, machine.memory_limit = 2e6, 1e6
    with pytest.warns(RuntimeWarning, match="too little free memory .* on the CPU instead"):
        assert_allclose(eigvalsh(a, a), 1)


@either_memory
def test_an_unforced_call_that_cusolver_refuses_moves_to_the_cpu(machine, favourite, on_device, rng):
    a = random_hermitian(rng, (5, 20, 20))
    given = namespace(0).asarray(a) if on_device else a
    eigvalsh(given)
    machine.largest_batch = 0
    with pytest.warns(RuntimeWarning, match="cuSOLVER fails on one 20×20 .* on the CPU instead"):
        w, v = eigh(given)
    errors.assert_hermitian_pairs(a, *(x.get() if on_device else x for x in (w, v)))
    with pytest.raises(BackendError, match="cuSOLVER fails"):
        eigh(given, backend=favourite)


def test_outputs_that_do_not_fit_stay_on_the_host(machine, favourite, rng):
    xp, a = namespace(0), random_definite(rng, (5, 20, 20))
    given = xp.asarray(a)
    eigvalsh(given)
    machine.memory_limit = machine.in_use + a.nbytes // 2
    with pytest.warns(RuntimeWarning, match="no room for the results.* on the CPU instead") as caught:
        w, v = eigh(given)
    assert len(caught) == 1
    errors.assert_hermitian_pairs(a, w, v)
    with pytest.warns(RuntimeWarning, match="no room for the results"):
        root = funmh(given, xp.sqrt)
    assert_allclose(root @ root, a, atol=1e-12)
    with pytest.raises(MemoryError):
        eigh(given, backend=favourite)


@pytest.mark.gpu
@either_memory
def test_a_large_call_gives_its_workspace_back(gpu, on_device, monkeypatch, rng):
    pool, a = gpu.get_default_memory_pool(), random_hermitian(rng, (8, 64, 64))
    given = gpu.asarray(a) if on_device else a
    pool.free_all_blocks()
    before = pool.free_bytes()
    results = [eigvalsh(given, backend="cuda-syevj")]
    assert pool.free_bytes() >= before + a.nbytes  # a small call's is kept for the next
    pool.free_all_blocks()
    before = pool.free_bytes()
    monkeypatch.setattr(chunks, "_IDLE_BYTES_KEPT", a.nbytes // 2)
    results.append(eigvalsh(given, backend="cuda-syevj"))
    assert pool.free_bytes() <= before + a.nbytes // 2


@pytest.mark.parametrize(("backend", "solver"), [("cuda-syevd", eigh), ("cuda-geev", batcheig.eig)])
def test_a_large_matrix_leaves_no_memory_pinned(machine, backend, solver, monkeypatch, rng):
    a = random_hermitian(rng, (64, 64))
    solver(a, backend=backend)
    assert sum(machine.idle_pinned) >= 2 * a.nbytes  # a small one's is kept for the next
    monkeypatch.setattr(chunks, "_IDLE_BYTES_KEPT", a.nbytes // 2)
    solver(a, backend=backend)
    assert not machine.idle_pinned
