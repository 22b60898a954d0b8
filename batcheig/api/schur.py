"""schur."""

import inspect
from collections.abc import Callable
from functools import partial
from typing import Any, Literal

import numpy as np

from batcheig.api.arguments import options_of, schur_of
from batcheig.api.solvers import solver
from batcheig.core import Array, Call, OnError, Precision
from batcheig.operations.schur import Region


@solver
def schur(
    a: Array,
    output: Literal["real", "complex", "r", "c"] = "real",
    lwork: int | None = None,
    overwrite_a: bool = False,
    sort: Region | Callable[..., Any] | None = None,
    check_finite: bool = True,
    *,
    precision: Precision = None,
    where: Array | None = None,
    backend: str | None = None,
    workers: int | None = None,
    on_error: OnError = "raise",
    out: Any = None,
    progress: bool = False,
) -> Call:
    """Return the Schur decomposition ``a = z t zᴴ`` of each matrix of a stack. A drop-in for `scipy.linalg.schur`.

    It has no gradient.

    Parameters
    ----------
    a : (..., n, n) array
        The matrices.
    output : {"real", "complex"}
        For real input: whether `t` is real, with a 2×2 block for each conjugate pair, or complex and triangular.
    lwork, overwrite_a, check_finite
        Accepted and not needed: input is never changed, and NaN and infinity are always found.
    sort : {"lhp", "rhp", "iuc", "ouc"} or callable, optional
        The eigenvalues to put first: those with a real part below zero, or not; those with a magnitude of at most one,
        or not; or those for which the callable is true. It gets one complex number, or of a real `t` the real part and,
        if it takes two arguments, the imaginary part. A pair goes first if either member is chosen.
    precision, where, backend, workers, on_error, out, progress
        As in `eigh`.

    Returns
    -------
    t, z : (..., n, n) arrays
        The Schur form, and its unitary basis. ``result.status`` holds each matrix's `Status`.
    sdim : (...) int array
        Only with `sort`: how many eigenvalues were put first, or -1 for a matrix that failed or was skipped.

    Raises
    ------
    BatchError
        If a matrix is not finite, its iteration does not converge, or its eigenvalues are too close to be sorted.

    Examples
    --------
    >>> t, z, stable = schur([[[3, 1], [0, -2]], [[-1, 0], [0, -4]]], sort="lhp")
    >>> t.diagonal(0, 1, 2)
    array([[-2.,  3.],
           [-1., -4.]])
    >>> stable
    array([1, 2])
    """
    options = options_of(precision, backend, workers, on_error, progress)
    if callable(sort):
        return Call(schur_of(output, None), options, a, None, out, where, partial(_chosen, sort, _arity(sort)))
    return Call(schur_of(output, sort), options, a, None, out, where)


def _chosen(sort: Callable[..., Any], arity: int, rows: Array) -> Array:
    return np.array([bool(sort(*row[:arity])) for row in rows.tolist()], bool)


def _arity(sort: Callable[..., Any]) -> int:
    if isinstance(sort, np.ufunc):  # its next argument would be the output
        return sort.nin
    try:
        inspect.signature(sort).bind(0, 0)
    except TypeError:
        return 1
    except ValueError:  # a built-in one, which SciPy gives both
        pass
    return 2
