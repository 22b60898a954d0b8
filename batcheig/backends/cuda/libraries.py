"""The seam to CUDA: the only module that loads CuPy, cuSOLVER and NVRTC, and it does so on first use."""

import ctypes
import importlib
import importlib.util
import sys
import threading
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

from batcheig.core import Array, SwitchedOffError
from batcheig.core.forks import after_fork

_PACKAGES = {"cupy": "CuPy", "nvmath": "nvmath-python"}
_DRIVER = "nvcuda.dll" if sys.platform == "win32" else "libcuda.so.1"
_INSTALL = 'run `pip install "batcheig[cuda12]"`, or `cuda13` if nvidia-smi shows CUDA 13'
_FORKED = 'CUDA does not survive fork: start child processes with the "spawn" or "forkserver" method'
_OUT_OF_MEMORY = 2  # the code of both the runtime and the driver
_CUSOLVER_ALLOC_FAILED = 2
_CUBLAS_WITHOUT_MEMORY = 1, 3  # a handle that cannot be made is NOT_INITIALIZED


@dataclass(frozen=True, kw_only=True)
class Cuda:
    xp: Any
    """CuPy."""
    empty_pinned: Callable[..., Array]
    solve_triangular: Callable[..., Array]
    nvrtc: Any
    cusolver: Any
    """nvmath's binding of cusolverDn."""
    cusolver_error: type[Exception]
    cusolver_version: int
    """11701 is 11.7.1."""

    def is_out_of_memory(self, error: Exception) -> bool:
        status = getattr(error, "status", None)
        if isinstance(error, self.xp.cuda.runtime.CUDARuntimeError | self.xp.cuda.driver.CUDADriverError):
            return status == _OUT_OF_MEMORY
        if isinstance(error, self.cusolver_error):
            return status == _CUSOLVER_ALLOC_FAILED
        if status in _CUBLAS_WITHOUT_MEMORY:
            return isinstance(error, self.xp.cuda.cublas.CUBLASError)
        return isinstance(error, MemoryError)


_lock = threading.Lock()
_loaded: Cuda | str | None = None
"""The libraries, or why there are none, once that is known."""


def cuda() -> Cuda:
    loaded = _load_once()
    if isinstance(loaded, str):
        raise SwitchedOffError(loaded)
    return loaded


def why_unavailable() -> str | None:
    loaded = _load_once()
    return loaded if isinstance(loaded, str) else None


def is_loaded() -> bool:
    return isinstance(_loaded, Cuda)


def cusolver_is_before(version: int) -> bool:
    """As far as is known without loading it."""
    return isinstance(_loaded, Cuda) and _loaded.cusolver_version < version


def dotted(version: int) -> str:
    return f"{version // 1000}.{version // 100 % 10}.{version % 100}"


def _load_once() -> Cuda | str:
    global _loaded
    if _loaded is None:
        with _lock:
            _loaded = _loaded or _what_is_missing() or _load()
    return _loaded


def _what_is_missing() -> str | None:
    """Found without importing CuPy, which takes a second."""
    absent = [name for module, name in _PACKAGES.items() if not _is_installed(module)]
    reasons = [f"{' and '.join(absent)} not installed ({_INSTALL})"] if absent else []
    if not _has_driver():
        reasons.append(f"no NVIDIA driver ({_DRIVER} not found: install one, or give the container a GPU)")
    return ", and ".join(reasons) or None


def _is_installed(module: str) -> bool:
    try:
        return sys.modules.get(module) is not None or importlib.util.find_spec(module) is not None
    except ImportError:  # an import hook forbids it
        return False


def _has_driver() -> bool:
    try:
        ctypes.CDLL(_DRIVER)
    except OSError:
        return False
    return True


def _load() -> Cuda | str:
    load = importlib.import_module
    try:
        xp = load("cupy")
        try:
            xp.cuda.runtime.getDeviceCount()  # raises if there is none
        except xp.cuda.runtime.CUDARuntimeError as error:
            return f"CUDA finds no usable GPU ({error})"
        nvrtc, cusolver = load("cuda.bindings.nvrtc"), load("nvmath.bindings.cusolver")
        nvrtc.nvrtcVersion()  # raises without the library
        return Cuda(
            xp=xp,
            empty_pinned=load("cupyx").empty_pinned,
            solve_triangular=_solve_triangular,
            nvrtc=nvrtc,
            cusolver=load("nvmath.bindings.cusolverDn"),
            cusolver_error=cusolver.cuSOLVERError,
            cusolver_version=cusolver.get_version(),
        )
    except Exception as error:  # a broken installation fails in many ways, and the CPU must work all the same
        return f"the CUDA libraries do not load ({type(error).__name__}: {error}); {_INSTALL}"


def _solve_triangular(*arguments: Any, **keywords: Any) -> Array:
    """Its module is slow to import, and only problems with `b` need it."""
    return importlib.import_module("cupyx.scipy.linalg").solve_triangular(*arguments, **keywords)


def _after_fork() -> None:
    global _loaded, _lock
    if is_loaded() or _lock.locked():
        _loaded, _lock = _FORKED, threading.Lock()


after_fork(_after_fork)
