"""The route to CuPy. On the fake GPU, the frameworks' host memory poses as its device memory."""

from types import SimpleNamespace

import numpy as np
import pytest
from numpy.testing import assert_allclose

from batcheig import eigh, funmh
from batcheig.core.call import Call, Options
from batcheig.operations.eigh import Eigh
from tests import errors
from tests.arrays.stacks import MASK, B, assert_same_result
from tests.backends.cuda.fake import cupy as fake_cupy
from tests.backends.cuda.fake import fake_gpu
from tests.backends.cuda.fake.machine import Block, Stream


@pytest.fixture
def fake(monkeypatch):
    """The fake with the exchange protocols added, and a stream of the framework's on the second device.

    `lent` is the memory of CuPy's pool that a framework has imported.
    """
    lent = []

    def exported(array, **keywords):
        machine.current_stream().synchronize()
        room = np.empty(array.nbytes + 64, np.uint8)  # JAX copies host memory unless it is aligned
        lent.append(room[-room.ctypes.data % 64 :][: array.nbytes].view(array.dtype).reshape(array.shape))
        lent[-1][...] = array._view
        return lent[-1].__dlpack__(**keywords)

    def imported(array):
        view = np.from_dlpack(array)
        return fake_cupy.ndarray(Block(machine, view, machine.current_stream()), view)

    with fake_gpu() as machine:
        import cupy

        cupy.from_dlpack = imported
        cupy.cuda.Stream.from_external = lambda stream: machine.streams[stream.__cuda_stream__()[1]]
        monkeypatch.setattr(fake_cupy.ndarray, "__dlpack__", exported, raising=False)
        monkeypatch.setattr(fake_cupy.ndarray, "__dlpack_device__", lambda _: (1, 0), raising=False)
        yield SimpleNamespace(machine=machine, stream=Stream(machine, 1), cupy=cupy, lent=lent)


@pytest.fixture
def torch_device(request, torch, monkeypatch):
    if request.config.getoption("gpu"):
        assert torch.cuda.is_available(), "this PyTorch has no CUDA"
        with torch.cuda.stream(torch.cuda.Stream()):
            yield "cuda:0"
        return
    stream = SimpleNamespace(cuda_stream=request.getfixturevalue("fake").stream.ptr)
    monkeypatch.setattr("batcheig.arrays.torch.memory.engine_device", lambda device: 1)
    monkeypatch.setattr(torch.cuda, "current_stream", lambda device: stream)
    yield "cpu"


@pytest.fixture
def jax_device(request, jax, monkeypatch):
    if request.config.getoption("gpu"):
        return jax.devices("gpu")[0]
    request.getfixturevalue("fake")
    monkeypatch.setattr("batcheig.arrays.jax.memory.engine_device", lambda devices: 1)
    return jax.devices("cpu")[0]


def assert_solved_on_the_second_gpu(fake):
    assert any("syevj" in name for name, _ in fake.machine.log)
    assert not fake.machine.default_streams[0].issued


@pytest.mark.gpu
@pytest.mark.parametrize("backend", [None, "cuda-lanes", "cuda-syevj"])
def test_tensors_and_their_gradients_stay_on_the_device(torch, torch_device, backend):
    a = torch.tensor(B, device=torch_device, requires_grad=True)
    w, v = eigh(2 * a, backend=backend)
    assert w.device == v.device == a.device
    errors.assert_hermitian_pairs(2 * B, w.numpy(force=True), v.numpy(force=True))
    (gradient,) = torch.autograd.grad(torch.log(w).sum(), a)
    assert_allclose((gradient + gradient.mT).cpu() / 2, np.linalg.inv(B), atol=1e-12)


@pytest.mark.gpu
@pytest.mark.parametrize("backend", [None, "cuda-lanes", "cuda-syevj"])
def test_jax_arrays_stay_on_the_device_in_and_out_of_jit(jax, jax_device, backend):
    a = jax.device_put(B, jax_device)

    def solve(x):
        return tuple(eigh(2 * x, backend=backend))

    for w, v in solve(a), jax.jit(solve)(a):
        assert w.devices() == v.devices() == {jax_device}
        errors.assert_hermitian_pairs(2 * B, np.asarray(w), np.asarray(v))


@pytest.mark.parametrize("with_keeps_use", [False, True])
def test_a_tensor_leaves_cupy_on_its_own_stream(torch, torch_device, fake, with_keeps_use):
    fake.machine.with_keeps_use = with_keeps_use
    with fake.cupy.cuda.Device(1):
        stream = fake.cupy.cuda.Stream().use()
        eigh(torch.tensor(B), backend="cuda-syevj")
        assert fake.cupy.cuda.get_current_stream() is stream


def test_a_framework_that_holds_all_the_memory_gets_its_own_arrays(torch, torch_device, jax, jax_device, fake):
    fake.machine.memory_limit = B.nbytes + 8
    for a, kind in (torch.tensor(B), torch.Tensor), (jax.device_put(B), jax.Array):
        with pytest.warns(RuntimeWarning, match="on the CPU instead"):
            assert_same_result(eigh(a), eigh(B, backend="cpu"), kind)


def test_tensors_are_solved_on_their_stream(torch, torch_device, fake):
    a, out = torch.tensor(B), torch.zeros(B.shape, dtype=float)
    assert_same_result(eigh(a, where=MASK, backend="cuda-syevj"), eigh(B, where=MASK, backend="cpu"), torch.Tensor)
    funmh(a, torch.reciprocal, out=out, backend="cuda-syevj")
    assert_allclose(out, np.linalg.inv(B))
    assert fake.stream.issued
    assert_solved_on_the_second_gpu(fake)


def test_jax_arrays_are_solved_on_their_device(jax, jax_device, fake):
    got = eigh(jax.device_put(B), np.diag([1.0, 2, 3]), backend="cuda-syevj")
    assert_same_result(got, eigh(B, np.diag([1.0, 2, 3]), backend="cpu"), jax.Array)
    assert_solved_on_the_second_gpu(fake)


def test_jax_results_are_not_in_memory_that_the_next_solve_may_get(jax, jax_device, fake):
    """XLA gives imported memory back while its queued work may still read it."""
    got = eigh(jax.device_put(B), backend="cuda-syevj")
    assert fake.lent
    for memory in fake.lent:
        memory[...] = np.nan
    assert_same_result(got, eigh(B, backend="cpu"), jax.Array)


@pytest.mark.parametrize("with_keeps_use", [False, True])
def test_xla_buffers_are_filled_on_their_stream(jax, fake, with_keeps_use, monkeypatch):
    from batcheig.arrays.jax.memory import _on_cuda

    fake.machine.with_keeps_use = with_keeps_use
    monkeypatch.setattr(fake_cupy.ndarray, "__dlpack_device__", lambda _: (2, 1))
    results = [np.zeros(B.shape[:-1]), np.zeros(B.shape), np.zeros(len(B), np.int8)]
    with fake.cupy.cuda.Device(1), fake.stream:
        *buffers, a, mask = map(fake.cupy.from_dlpack, [*results, B, MASK])
    call = Call(Eigh(), Options(backend="cuda-syevj"))
    _on_cuda(call, SimpleNamespace(stream=fake.stream.ptr), buffers, a, None, mask)
    fake.stream.synchronize()
    expected = eigh(B, where=MASK, backend="cpu")
    for got, wanted in zip(results, [*expected, expected.status], strict=True):
        assert_allclose(got, wanted, atol=1e-12)
    assert_solved_on_the_second_gpu(fake)
