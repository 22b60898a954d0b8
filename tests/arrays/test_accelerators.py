"""The route to CuPy, on the fake GPU. The frameworks' host memory poses as its device memory."""

from types import SimpleNamespace

import numpy as np
import pytest
from numpy.testing import assert_allclose

from batcheig import eigh, funmh
from batcheig.core.call import Call, Options
from batcheig.operations.eigh import Eigh
from tests.arrays.stacks import MASK, B, assert_same_result
from tests.backends.cuda.fake import cupy as fake_cupy
from tests.backends.cuda.fake import fake_gpu
from tests.backends.cuda.fake.machine import Block, Stream


@pytest.fixture
def gpu(monkeypatch):
    """The fake with the exchange protocols added, and a stream of the framework's on the second device."""

    def exported(array, **keywords):
        machine.current_stream().synchronize()
        return array._view.__dlpack__(**keywords)

    def imported(array):
        view = np.from_dlpack(array)
        return fake_cupy.ndarray(Block(machine, view, machine.current_stream()), view)

    with fake_gpu() as machine:
        import cupy

        cupy.from_dlpack = imported
        cupy.cuda.Stream.from_external = lambda stream: machine.streams[stream.__cuda_stream__()[1]]
        monkeypatch.setattr(fake_cupy.ndarray, "__dlpack__", exported, raising=False)
        monkeypatch.setattr(fake_cupy.ndarray, "__dlpack_device__", lambda _: (1, 0), raising=False)
        yield SimpleNamespace(machine=machine, stream=Stream(machine, 1), cupy=cupy)


def assert_solved_on_the_second_gpu(gpu):
    assert any("syevj" in name for name, _ in gpu.machine.log)
    assert not gpu.machine.default_streams[0].issued


def test_tensors_are_solved_on_their_stream(torch, gpu, monkeypatch):
    monkeypatch.setattr("batcheig.arrays.torch.memory.engine_device", lambda device: 1)
    monkeypatch.setattr(torch.cuda, "current_stream", lambda device: SimpleNamespace(cuda_stream=gpu.stream.ptr))
    a, out = torch.tensor(B), torch.zeros(B.shape, dtype=float)
    assert_same_result(eigh(a, where=MASK, backend="cuda-syevj"), eigh(B, where=MASK, backend="cpu"), torch.Tensor)
    funmh(a, torch.reciprocal, out=out, backend="cuda-syevj")
    assert_allclose(out, np.linalg.inv(B))
    assert gpu.stream.issued
    assert_solved_on_the_second_gpu(gpu)


def test_jax_arrays_are_solved_on_their_device(jax, gpu, monkeypatch):
    monkeypatch.setattr("batcheig.arrays.jax.memory.engine_device", lambda devices: 1)
    got = eigh(jax.device_put(B), np.diag([1.0, 2, 3]), backend="cuda-syevj")
    assert_same_result(got, eigh(B, np.diag([1.0, 2, 3]), backend="cpu"), jax.Array)
    assert_solved_on_the_second_gpu(gpu)


def test_xla_buffers_are_filled_on_their_stream(jax, gpu, monkeypatch):
    from batcheig.arrays.jax.memory import _on_cuda

    monkeypatch.setattr(fake_cupy.ndarray, "__dlpack_device__", lambda _: (2, 1))
    results = [np.zeros(B.shape[:-1]), np.zeros(B.shape), np.zeros(len(B), np.int8)]
    with gpu.cupy.cuda.Device(1), gpu.stream:
        *buffers, a, mask = map(gpu.cupy.from_dlpack, [*results, B, MASK])
    call = Call(Eigh(), Options(backend="cuda-syevj"))
    _on_cuda(call, SimpleNamespace(stream=gpu.stream.ptr), buffers, a, None, mask)
    gpu.stream.synchronize()
    expected = eigh(B, where=MASK, backend="cpu")
    for got, wanted in zip(results, [*expected, expected.status], strict=True):
        assert_allclose(got, wanted, atol=1e-12)
    assert_solved_on_the_second_gpu(gpu)
