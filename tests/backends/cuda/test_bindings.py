"""The fake has the interface of the installed CuPy and nvmath-python, so a call that it takes, they take."""

import inspect
from operator import attrgetter

import numpy as np
import pytest

from batcheig import Packed, eig, eigh, funmh
from batcheig.backends.cuda import cusolver, libraries
from batcheig.core.devices import namespace
from tests.backends.cuda.fake import fake_gpu, modules_for
from tests.backends.cuda.fake.cusolver import DTYPES, CusolverDn
from tests.backends.cuda.fake.machine import Machine

pytestmark = pytest.mark.filterwarnings("ignore:::cupy", "ignore:::cupyx", "ignore:::nvmath")


def parameters(function):
    return list(inspect.signature(function).parameters)


@pytest.mark.parametrize("name", [name for name in vars(CusolverDn) if not name.startswith("_")])
def test_cusolver_signatures(name):
    real = pytest.importorskip("nvmath.bindings.cusolverDn")
    assert parameters(getattr(CusolverDn(Machine()), name)) == parameters(getattr(real, name))


def test_enumerations():
    nvmath, real = pytest.importorskip("nvmath"), pytest.importorskip("nvmath.bindings.cusolver")
    assert (real.EigMode.NOVECTOR, real.EigMode.VECTOR) == (cusolver.NO_VECTORS, cusolver.VECTORS)
    assert pytest.importorskip("nvmath.bindings.cublas").FillMode.LOWER == cusolver.LOWER
    assert real.Status.INTERNAL_ERROR == cusolver.INTERNAL_ERROR
    for char, name in zip("fdFD", ["R_32F", "R_64F", "C_32F", "C_64F"], strict=True):
        assert cusolver.DATA_TYPES[char] == nvmath.CudaDataType[f"CUDA_{name}"]
        assert DTYPES[cusolver.DATA_TYPES[char]] == char


def test_the_real_errors_of_memory_are_recognised():
    cupy, real = pytest.importorskip("cupy"), pytest.importorskip("nvmath.bindings.cusolver")
    absent = dict.fromkeys(["empty_pinned", "solve_triangular", "nvrtc", "cusolver", "cusolver_version"])
    cuda = libraries.Cuda(xp=cupy, cusolver_error=real.cuSOLVERError, **absent)
    assert cuda.is_out_of_memory(cupy.cuda.memory.OutOfMemoryError(1, 1))
    assert cuda.is_out_of_memory(cupy.cuda.runtime.CUDARuntimeError(2))
    assert cuda.is_out_of_memory(real.cuSOLVERError(real.Status.ALLOC_FAILED))
    assert cuda.is_out_of_memory(cupy.cuda.cublas.CUBLASError(1))
    assert not cuda.is_out_of_memory(real.cuSOLVERError(real.Status.INVALID_VALUE))
    assert not cuda.is_out_of_memory(cupy.cuda.runtime.CUDARuntimeError(700))


def test_cupy_has_every_name_of_the_fake():
    pytest.importorskip("cupy")
    pytest.importorskip("nvmath")

    def compare(fake, real, path):
        for name, value in vars(fake).items():
            if not name.startswith("_"):
                assert hasattr(real, name), f"{path}.{name}"
                if not callable(value) and hasattr(value, "__dict__"):
                    compare(value, getattr(real, name), f"{path}.{name}")

    for name, fake in modules_for(Machine()).items():
        compare(fake, pytest.importorskip(name), name)


def test_cupy_takes_our_arguments():
    cupy = pytest.importorskip("cupy")
    with fake_gpu() as machine:
        a = namespace(0).asarray(np.eye(3) + np.zeros((2, 3, 3), complex))
        eigh(a, Packed([a[:, 0, k] for k in (0, 1, 0, 1, 1, 0)], "lower"), order="magnitude", backend="cuda-syevj")
        eig(a.real, order="magnitude", backend="cuda-geev")
        for function in "invsqrt", 0.5, "log":
            funmh(a, function, floor=0.1, backend="cuda-syevj")
    assert {"frexp", "where", "tril"} <= {name for name, *_ in machine.calls}
    for name, positional, keywords in machine.calls:
        function = attrgetter(name)(cupy)
        if isinstance(function, cupy.ufunc):
            assert (positional, keywords) == (function.nin, ())
        elif name.startswith("ndarray."):  # compiled, with the signature in the first line of its documentation
            assert all(f"{keyword}=" in function.__doc__.splitlines()[0] for keyword in keywords)
        else:
            inspect.signature(function).bind(*range(positional), **dict.fromkeys(keywords))
