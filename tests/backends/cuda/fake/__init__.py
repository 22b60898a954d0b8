"""A strict fake of CuPy, cuSOLVER and NVRTC, under which the GPU backends run unchanged.

It is as hostile as a GPU: raw pointers, column-major matrices, fresh memory full of NaN, workspace sizes enforced,
work put off until its stream is synchronised, and an error for every race. `Machine` has the faults to inject.
"""

import sys
from contextlib import contextmanager
from functools import cache
from types import SimpleNamespace

import pytest
from threadpoolctl import ThreadpoolController

from batcheig.backends.cuda import compiler, libraries
from batcheig.backends.cuda.cusolver import _HANDLES
from batcheig.backends.cuda.pools import STREAMS
from batcheig.backends.registry import BACKENDS
from batcheig.engine.execution.job import forget_plans
from tests.backends.cuda.fake import cupy, kernels
from tests.backends.cuda.fake.cusolver import CusolverDn, cuSOLVERError
from tests.backends.cuda.fake.machine import Machine

_blas = cache(ThreadpoolController)


def modules_for(machine):
    return {
        "cupy": cupy.cupy_module(machine),
        "cupyx": SimpleNamespace(empty_pinned=machine.empty_pinned),
        "cupyx.scipy.linalg": SimpleNamespace(solve_triangular=cupy.solve_triangular),
        "cuda.bindings.nvrtc": SimpleNamespace(nvrtcVersion=lambda: (0, 12, 9)),
        "nvmath": SimpleNamespace(),
        "nvmath.bindings.cusolver": SimpleNamespace(cuSOLVERError=cuSOLVERError, get_version=lambda: machine.version),
        "nvmath.bindings.cusolverDn": CusolverDn(machine),
    }


@contextmanager
def fake_gpu(proven=None):
    """Yields the `Machine`, as in a new process. `proven` carries the passed self-checks from one to the next."""
    machine = Machine()
    # On a busy machine, BLAS threads spend far longer waiting for each other than on these small matrices.
    with _blas().limit(limits=1, user_api="blas"), pytest.MonkeyPatch.context() as patch:
        for name, module in modules_for(machine).items():
            patch.setitem(sys.modules, name, module)
        patch.setattr(libraries, "_has_driver", lambda: True)
        patch.setattr(libraries, "_loaded", None)
        patch.setattr(compiler, "cached_binary", kernels.binary)
        patch.setattr(compiler, "_kernel", cache(compiler._kernel.__wrapped__))
        for pool in STREAMS, _HANDLES:
            patch.setattr(pool, "_idle", type(pool._idle)(list))
        for name, backend in BACKENDS.items():
            if backend.on_device:
                patch.setattr(backend, "_proven", set() if proven is None else proven.setdefault(name, set()))
                patch.setattr(backend, "_fault", None)
        forget_plans()
        try:
            yield machine
        finally:
            forget_plans()
    assert not machine.complaints, machine.complaints[0]
