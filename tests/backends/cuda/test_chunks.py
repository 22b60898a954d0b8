"""Stacks that go through in pieces: overlap, limits, lack of memory, and threads."""

import threading

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

import batcheig
from batcheig import BackendError, Status, eig, eigh, eigvalsh
from batcheig.backends.cuda import chunks
from batcheig.backends.registry import BACKENDS
from batcheig.core.devices import namespace
from tests import errors
from tests.backends.cuda.cases import counts, on_every_backend
from tests.matrices import random_definite, random_hermitian


@pytest.mark.gpu
@on_every_backend
def test_many_chunks_equal_one(gpu, backend, solver, monkeypatch, rng):
    a, keep = random_hermitian(rng, (4, 14, 3, 3), complex)[:, :11], rng.random((4, 11)) < 0.8
    a[2, 5, 1, 0], keep[2, 5], keep[1] = np.nan, True, False
    expected = solver(a, where=keep, on_error="nan", backend=backend)
    for budget in "_HOST_CHUNK_BYTES", "_DEVICE_CHUNK_BYTES":
        monkeypatch.setattr(chunks, budget, 4 * a[0, 0].nbytes)
    from_host = solver(a, where=keep, on_error="nan", backend=backend)
    from_device = solver(gpu.asarray(a), where=keep, on_error="nan", backend=backend)
    for x, y, z in zip(*[(*r, r.status) for r in (expected, from_host, from_device)], strict=True):
        assert_allclose(y, x, atol=1e-12)
        assert_allclose(z.get(), x, atol=1e-12)


@pytest.mark.gpu
@pytest.mark.parametrize(
    ("backend", "count"), [("cuda-lanes", 3_000_001), ("cuda-syevj", 150_001), ("cuda-syev-batched", 50_001)]
)
def test_more_matrices_than_one_call_takes(request, gpu, backend, count, monkeypatch, rng):
    if not request.config.getoption("gpu"):
        count = 51
        monkeypatch.setattr(BACKENDS[backend], "most_matrices", 16)
    a = random_hermitian(rng, (count, 3, 3))
    expected = eigvalsh(a, backend="cpu")
    assert_allclose(eigvalsh(a, backend=backend), expected, atol=1e-12)
    assert_allclose(eigvalsh(gpu.asarray(a), backend=backend).get(), expected, atol=1e-12)


def test_the_next_upload_is_queued_before_each_solve(machine, monkeypatch, rng):
    a = random_hermitian(rng, (20, 3, 3))
    eigvalsh(a, backend="cuda-syevj")
    monkeypatch.setattr(chunks, "_HOST_CHUNK_BYTES", a.nbytes // 4)
    machine.log.clear()
    eigvalsh(a, backend="cuda-syevj")
    order = [name[0] for name, _ in machine.log if name in ("upload", "syevj_batched")]
    assert "".join(order) == "uusususs"


def test_device_arrays_are_not_copied_to_the_host(machine, rng):
    a = namespace(0).asarray(random_hermitian(rng, (7, 3, 3)))
    eigh(a, backend="cuda-lanes")
    machine.log.clear()
    eigh(a, backend="cuda-lanes")
    assert machine.log == [("lanes", 7), ("download", 7)]  # the status


def test_a_shared_b_is_factored_once(machine, rng):
    eigh(random_hermitian(rng, (2, 5, 3, 3)), random_definite(rng, (3, 3)), backend="cuda-syevj")
    assert counts(machine, "potrf_batched") == [1]


@on_every_backend
@pytest.mark.parametrize("on_device", [False, True])
def test_lack_of_memory_halves_the_chunk(machine, backend, solver, on_device, rng):
    a = random_hermitian(rng, (24, 8, 8), complex)
    given = namespace(0).asarray(a.swapaxes(1, 2).copy()).swapaxes(1, 2) if on_device else a  # needs a copy
    out = tuple(solver(given, backend=backend))
    for x in out:
        x[...] = 0
    machine.memory_limit = machine.in_use + a.nbytes * 3 // 4
    solver(given, out=out, backend=backend)
    w, v = (x.get() if on_device else x for x in out)
    errors.assert_below(errors.general_residual(a, w, v), errors.GENERAL_GATE)


@pytest.mark.parametrize(
    ("backend", "routine"), [("cuda-syevj", "syevj_batched"), ("cuda-syev-batched", "syev_batched")]
)
def test_a_refused_batch_is_halved(machine, backend, routine, rng):
    a, machine.largest_batch = random_hermitian(rng, (50, 3, 3)), 13
    errors.assert_hermitian_pairs(a, *eigh(a, backend=backend))
    assert counts(machine, routine)[-5:] == [12, 12, 12, 12, 2]
    machine.largest_batch = 0
    with pytest.raises(BackendError, match="cuSOLVER fails on one 3×3 float64 matrix"):
        eigh(a, backend=backend)


def test_an_interrupt_leaves_no_copy_in_flight(machine, monkeypatch, rng):
    a = random_hermitian(rng, (20, 3, 3))
    expected = eigvalsh(a, backend="cuda-syevj")
    monkeypatch.setattr(chunks, "_HOST_CHUNK_BYTES", a.nbytes // 5)

    def interrupt():
        if counts(machine, "syevj_batched")[-2:] == [4, 4]:
            raise KeyboardInterrupt

    machine.on_solve = interrupt
    with pytest.raises(KeyboardInterrupt):
        eigvalsh(a, backend="cuda-syevj")
    assert not any(stream.queue for stream in machine.streams.values())
    machine.on_solve = None
    assert_array_equal(eigvalsh(a, backend="cuda-syevj"), expected)


@pytest.mark.parametrize("solver", [eigh, eig])
def test_each_stream_has_its_own_thread_and_handle(machine, solver, rng):
    a = random_hermitian(rng, (8, 4, 4), complex)
    problem = batcheig.explain(solver, a, backend="cuda-streams").problem
    solve = BACKENDS["cuda-streams"].prepare(problem, 4)
    machine.on_solve = threading.Barrier(4, timeout=5).wait  # passed only if four solves are in flight at once
    outputs, status = [np.empty(*spec) for spec in problem.outputs((8,))], np.zeros(8, np.int8)
    assert solve(a, None, outputs, status, None) == 0
    errors.assert_below(errors.general_residual(a, *outputs), errors.GENERAL_GATE)


def test_one_worker_starts_no_thread(machine, rng):
    threads = set()
    machine.on_solve = lambda: threads.add(threading.current_thread())
    eigh(random_hermitian(rng, (40, 4, 4)), backend="cuda-streams", workers=1)
    assert threads == {threading.current_thread()}


@on_every_backend
def test_arrays_stay_on_their_own_device(machine, backend, solver, rng):
    xp, a = namespace(0), random_hermitian(rng, (30, 3, 3), complex)
    on_first = xp.asarray(a)
    solver(on_first, backend=backend)
    with xp.cuda.Device(1):
        on_second = xp.asarray(a)
    result = solver(on_second, backend=backend)
    assert {x.device.id for x in (*result, result.status)} == {1}
    assert (result.status.get() == Status.OK).all()
    assert xp.cuda.runtime.getDevice() == 0
    with pytest.raises(ValueError, match="both cuda:0 and cuda:1"):
        solver(on_first, on_second)
    with pytest.raises(ValueError, match="is on cuda:1, but the input is on cuda:0"):
        solver(on_first, out=result)
