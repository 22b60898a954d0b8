import time
from pathlib import Path

import numpy as np
import pytest
from numpy.testing import assert_array_equal

import batcheig
from batcheig import BatchError, eigh, eigvalsh, funmh
from tests.arrays.stacks import CALLS, A, B, assert_same_result, hermitian

dask = pytest.importorskip("dask")
da = pytest.importorskip("dask.array")


@pytest.mark.parametrize("name", CALLS)
def test_equals_numpy(name):
    a, b = da.from_array(A, ((1, 3), (2, 3), 2, 1)), da.from_array(B, (4, 3, 3))
    got, expected = CALLS[name](a, b), CALLS[name](A, B)
    assert_same_result(got, expected, da.Array)
    for lazy in got if isinstance(got, tuple) else [got]:
        da.utils.assert_eq(lazy, lazy)  # the declared dtype and chunks are the real ones


def test_it_is_lazy_and_solves_each_chunk_once(engine_calls):
    result = eigh(da.from_array(A, (2, 5, 1, 1)))
    assert not engine_calls
    assert result.eigenvectors.chunks == ((2, 2), (5,), (3,), (3,))
    dask.compute(*result, result.status)
    assert [call.a.shape for call in engine_calls] == [(2, 5, 3, 3)] * 2


def test_an_axis_of_one_broadcasts_across_chunks():
    b = B[:4, None]
    assert_same_result(eigh(da.from_array(A[:1], 2), da.from_array(b, 3)), eigh(A[:1], b), da.Array)


def test_joining_the_matrix_axes_does_not_outgrow_the_chunk_size():
    v = eigh(da.ones((10**7, 10, 10), chunks=(-1, 1, 1)))[1]
    assert v.blocks[0].nbytes <= 128 << 20


@pytest.mark.parametrize(
    ("scoped", "own", "expected"), [({}, {}, 1), ({"workers": 3}, {}, 3), ({"workers": 3}, {"workers": 2}, 2)]
)
def test_threads_per_task(engine_calls, scoped, own, expected):
    with batcheig.options(**scoped):
        w = eigvalsh(da.from_array(B), **own)
    w.compute()
    assert [call.options.workers for call in engine_calls] == [expected]


def test_errors_give_indices_into_the_whole_array():
    b = np.broadcast_to(B, (4, 5, 3, 3)).copy()
    b[3, 2:4] = np.inf
    w = eigvalsh(da.from_array(A[0], 2), da.from_array(b, 2))
    with pytest.raises(BatchError, match=r"2 of 20 matrices in `b`.*\(3, 2\)") as caught:
        w.compute()
    assert caught.value.indices.tolist() == [[3, 2], [3, 3]]
    with pytest.raises(BatchError, match="The matrix `a`"):
        eigvalsh(da.full((3, 3), np.nan)).compute()


@pytest.mark.parametrize(
    ("call", "error", "message"),
    [
        (lambda a: eigvalsh(a, out=np.ones((5, 3))), TypeError, "dask.array.store"),
        (lambda a: eigh(a, subset_by_value=(0, 1)), ValueError, "subset_by_index"),
        (lambda a: eigh(a, progress=True), ValueError, "ProgressBar"),
        (lambda a: eigh(a[a[:, 0, 0] > 0]), ValueError, "compute_chunk_sizes"),
        (lambda a: eigh(a[0, 0]), ValueError, "square"),
        (lambda a: eigh(a, where=a[:2, 0, 0] > 0), ValueError, "broadcast"),
        (lambda a: eigh(da.ma.masked_less(a, 0)), TypeError, "MaskedArray"),
        (lambda a: funmh(-a, np.emath.sqrt).compute(), TypeError, "one dtype"),
    ],
)
def test_refusals(call, error, message):
    with pytest.raises(error, match=message):
        call(da.from_array(B, 2))


def test_explain_describes_one_task():
    plan = batcheig.explain(eigh, da.from_array(B, 2), da.ones((8, 1, 3, 3), chunks=4, dtype=complex))
    assert (plan.problem.count, plan.problem.dtype, plan.problem.operation.b, plan.threads) == (8, complex, 1, 1)


@pytest.fixture(scope="module")
def client():
    distributed = pytest.importorskip("distributed")
    local = {"host": "127.0.0.1", "dashboard_address": "127.0.0.1:0", "worker_dashboard_address": "127.0.0.1:0"}
    with distributed.Client(n_workers=2, threads_per_worker=1, **local) as client:
        yield client


@pytest.mark.slow
def test_a_cluster_raises_whole_array_indices(client):
    a = A.copy()
    a[3, 4] = np.nan
    with pytest.raises(BatchError) as caught:
        eigvalsh(da.from_array(a, 2)).compute()
    assert caught.value.indices.tolist() == [[3, 4]]


def hold_once(chunk, marker, block_id=None):
    """The first worker to reach the middle chunk names itself, and waits to be killed."""
    if block_id[0] == 10 and not Path(marker).exists():
        from distributed import get_worker

        Path(marker).write_text(get_worker().address)
        time.sleep(60)
    return chunk


@pytest.mark.slow
def test_a_cluster_survives_a_worker_killed_mid_run(client, tmp_path):
    psutil = pytest.importorskip("psutil")
    a, marker = hermitian((2000, 4, 4)), tmp_path / "worker"
    held = da.from_array(a, (100, 4, 4)).map_blocks(hold_once, str(marker), meta=a[:0])
    futures, deadline = client.compute(tuple(eigh(held))), time.monotonic() + 60
    while not (marker.exists() and marker.read_text()):
        assert time.monotonic() < deadline
        time.sleep(0.01)
    [nanny] = [nanny for nanny in client.cluster.workers.values() if nanny.worker_address == marker.read_text()]
    psutil.Process(nanny.pid).kill()
    for future, expected in zip(futures, eigh(a), strict=True):
        assert_array_equal(future.result(timeout=40), expected)
    client.wait_for_workers(2, timeout=40)
