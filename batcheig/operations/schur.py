"""The Schur decomposition A = Z T Zᴴ."""

from dataclasses import dataclass, replace
from typing import Any, Literal, TypeAlias

import numpy as np

from batcheig.core import (
    Array,
    BatchError,
    Call,
    DType,
    Factors,
    Family,
    Spec,
    Status,
    fill_with_nan,
    namespace,
    to_host,
)
from batcheig.operations.protocol import Executor, Operation

Region: TypeAlias = Literal["lhp", "rhp", "iuc", "ouc"]
REGIONS: dict[Region | None, str] = {
    None: "BATCHEIG_NO_REGION",
    "lhp": "BATCHEIG_LEFT_HALF",
    "rhp": "BATCHEIG_RIGHT_HALF",
    "iuc": "BATCHEIG_INSIDE_CIRCLE",
    "ouc": "BATCHEIG_OUTSIDE_CIRCLE",
}
_COUNT = np.dtype(np.int64)
_UNSORTED = "could not be sorted (two eigenvalues are too close to exchange, or rounding changes what `sort` chooses)"


@dataclass(frozen=True)
class Schur(Operation):
    family = Family.SCHUR
    timed_as = "schur", "eig", "eigvals"
    result = Factors

    output: Literal["real", "complex"] = "real"
    sort: Region | None = None
    """With None, the call may have a function: see `_sorted_by_function`."""

    def outputs(self, n: int, dtype: DType) -> list[Spec]:
        return [((n, n), dtype), ((n, n), dtype), *[((), _COUNT)] * bool(self.sort)]

    def task(self, n: int, dtype: DType) -> dict[str, Any]:
        return {"right_vectors": True, "count": n, "region": REGIONS[self.sort]}

    def error(self, *arrays: Any, **_: Any) -> float:
        a, t, z = arrays
        x = np.cos(np.arange(a.shape[-1]))
        residual = np.einsum("kij,kj->ki", a, np.einsum("kij,j->ki", z, x))
        residual -= np.einsum("kij,kj->ki", z, np.einsum("kij,j->ki", np.triu(t, -1), x))
        norm = np.sqrt((abs(a) ** 2).sum(axis=(1, 2)))[:, None]
        return float(np.max([abs(residual) / norm, abs((abs(z) ** 2).sum(axis=1) - 1)], initial=0))

    def details(self, n: int) -> list[str]:
        return ["sorted"] * bool(self.sort)

    def arithmetic(self, dtype: DType, given: DType) -> DType:
        """Unlike its eigensolvers, SciPy's `schur` takes every integer for a double."""
        real = np.dtype(np.float64) if given.kind in "iu" else dtype
        return np.result_type(real, np.complex64) if self.output == "complex" else real

    def settled(self, n: int) -> "Schur":
        return Schur(sort=self.sort)

    def run(self, call: Call, executor: Executor) -> list[Array]:
        if call.function is not None:
            return _sorted_by_function(self, call, executor)
        if not self.sort:
            return executor.execute(call)
        *outputs, status = executor.execute(call, False)
        _raise_failures(self, call, status, executor)
        if not outputs[0].size:  # no backend has run
            outputs[2][namespace(call.device).asarray(status == Status.OK)] = 0
        return [*outputs, status]

    def as_scipy(self, call: Call, arrays: list[Array]) -> list[Array]:
        """The count of a single matrix is an int."""
        return [*arrays[:2], int(arrays[2]), arrays[3]] if len(arrays) == 4 and not arrays[2].ndim else arrays


def _sorted_by_function(operation: Schur, call: Call, executor: Executor) -> list[Array]:
    """The function takes a row for each eigenvalue, as `_arguments` gives them, and says which are wanted."""
    from scipy.linalg import get_lapack_funcs

    job = executor.job_for(call)
    outputs = executor.output_arrays([*job.outputs, (job.batch, _COUNT)], call, call.where is not None)
    t, z, count = map(job.xp.asarray, outputs)
    status = executor.execute(call._replace(out=(t, z)), False)[-1]
    trsen = get_lapack_funcs("trsen", dtype=t.dtype)

    def wanted_in(form: Array) -> Array:
        assert call.function is not None
        wanted = np.array(to_host(call.function(job.xp.asarray(_arguments(form)))), bool)
        first = np.flatnonzero(np.diagonal(form, -1))
        wanted[first] = wanted[first + 1] = wanted[first] | wanted[first + 1]  # a pair goes as one
        return wanted

    for index in map(tuple, np.argwhere(status == Status.OK)):
        form, info = to_host(t[index]), 0
        wanted = wanted_in(form)
        if not wanted[: wanted.sum()].all():
            form, basis, *_, info = trsen(wanted, form, to_host(z[index]), job="N")
            t[index], z[index], wanted = job.xp.asarray(form), job.xp.asarray(basis), wanted_in(form)
        count[index] = wanted.sum()
        if info or not wanted[: wanted.sum()].all():
            status[index] = Status.NOT_CONVERGED
    for output in outputs:
        fill_with_nan(output, (status != Status.OK) & (status != Status.SKIPPED))
    _raise_failures(operation, call, status, executor)
    return [*outputs, status]


def _raise_failures(operation: Schur, call: Call, status: Array, executor: Executor) -> None:
    """A failed sort shares its status with a failed iteration. Solving the first again, unsorted, tells them apart."""
    if not np.count_nonzero(status):
        return
    try:
        executor.raise_failures(call, status)
    except BatchError as error:
        for index in error.indices[error.status == Status.NOT_CONVERGED][:1].tolist():
            unsorted = Call(replace(operation, sort=None), call.options, call.a[tuple(index)], device=call.device)
            if executor.execute(unsorted, False)[-1] == Status.OK:
                raise BatchError(error.indices, error.status, status.size, unconverged=_UNSORTED) from None
        raise


def _arguments(form: Array) -> Array:
    """Each eigenvalue as LAPACK passes it: one complex number, or of a real form its two parts."""
    if form.dtype.kind == "c":
        return np.diagonal(form)[:, None].copy()
    imaginary, size = np.zeros(len(form), form.dtype), np.sqrt(abs(np.diagonal(form, -1)))
    size *= np.sqrt(abs(np.diagonal(form, 1)))
    imaginary[:-1] += size
    imaginary[1:] -= size
    return np.stack([np.diagonal(form), imaginary], axis=1)
