"""SciPy's LAPACK and BLAS, handed to the extension on first use: importing them takes longer than most calls."""

import ctypes
import sys
from dataclasses import dataclass
from functools import cache
from pathlib import Path
from typing import Any

from threadpoolctl import ThreadpoolController

from batcheig.backends.cpu.extension import native
from batcheig.backends.cpu.threadpools import share_blas_count
from batcheig.core import Family, Problem

_LARGEST_N_IN_32_BITS = 32766


@dataclass(frozen=True)
class Library:
    integer_bits: int
    description: str


@cache
def load_lapack() -> Library:
    from scipy.linalg import cython_blas, cython_lapack

    signatures = {
        name: native.define_routine(name, capsule)
        for module in (cython_blas, cython_lapack)
        for name, capsule in module.__pyx_capi__.items()
    }
    size_type = signatures["dsterf"].partition("(")[2].partition("*")[0]
    wide = "64" in size_type or "long" in size_type
    blas = _blas_behind(cython_lapack.__file__)
    controls = thread_controls(blas) if blas else {}
    native.set_blas_control(**controls)
    if "set_shared" in controls:
        share_blas_count(blas)
    description = f"{blas.internal_api} {blas.version}" if blas else "a BLAS whose threads cannot be set"
    return Library(64 if wide else 32, description)


def too_large(problem: Problem) -> str | None:
    """LAPACK's own workspace queries overflow here without an error."""
    if problem.n > _LARGEST_N_IN_32_BITS and load_lapack().integer_bits == 32:
        return f"n = {problem.n:,} is past the limit of {_LARGEST_N_IN_32_BITS:,} for a LAPACK with 32-bit integers"
    if problem.family is Family.SINGULAR:  # xGESDD's workspace
        has_vectors = problem.operation.task(problem.n, problem.dtype)["right_vectors"]
        if (
            problem.entries + 5 * problem.n**2 * has_vectors + 256 * problem.n >= 1 << 31
            and load_lapack().integer_bits == 32
        ):
            advice = "; `full_matrices=False` needs less" * bool(problem.operation.details(problem.n))
            return f"its arrays are too large for a LAPACK with 32-bit integers{advice}"
    return None


def _blas_behind(extension_path: str) -> Any:
    """threadpoolctl's controller of the BLAS that an extension links, among those loaded; NumPy may have another."""
    extension = ctypes.CDLL(extension_path)
    if any(_address(extension, f"dgemm$NEWLAPACK{suffix}") for suffix in ("", "$ILP64")):
        return None  # Apple's Accelerate, which threadpoolctl does not list
    candidates = ThreadpoolController().select(user_api="blas").lib_controllers
    if sys.platform == "win32":  # a DLL does not answer for the symbols of those that it imports, but it names them
        image = Path(extension_path).read_bytes().lower()
        linked = [blas for blas in candidates if Path(blas.filepath).name.encode().lower() in image]
    else:
        names = [f"{prefix}dgemm{suffix}" for prefix in ("scipy_", "") for suffix in ("_", "_64_", "")]
        linked = [b for b in candidates if any(0 != _address(extension, x) == _address(b.dynlib, x) for x in names)]
    # Behind a dispatching library such as Debian's libblas.so, none matches.
    return (linked or candidates)[0] if linked or len(candidates) == 1 else None


def thread_controls(blas: Any) -> dict[str, int]:
    """The library's own functions: a limit set through threadpoolctl can be undone only by the thread that set it."""
    match blas.internal_api, getattr(blas, "threading_layer", None):
        case "mkl", _:
            names = {"get_local": "MKL_Get_Max_Threads", "exchange_local": "MKL_Set_Num_Threads_Local"}
        case "openblas", "openmp":
            names = {"get_local": "omp_get_max_threads", "set_local": "omp_set_num_threads"}
        case api, _:
            stem = "bli_thread" if api == "blis" else api
            names = {"get_shared": f"{stem}_get_num_threads", "set_shared": f"{stem}_set_num_threads"}
    for prefix in "", "scipy_":
        for suffix in "", "64_", "_64":
            addresses = {role: _address(blas.dynlib, prefix + name + suffix) for role, name in names.items()}
            if all(addresses.values()):
                return addresses
    return {}


def _address(library: Any, name: str) -> int:
    return ctypes.cast(getattr(library, name, 0), ctypes.c_void_p).value or 0
