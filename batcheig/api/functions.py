"""Functions of Hermitian matrices."""

from collections.abc import Callable
from typing import Any

from batcheig.api.arguments import funmh_of, options_of, scalar
from batcheig.api.solvers import solver
from batcheig.core import Array, Call, OnError, Precision
from batcheig.operations.funmh import FunctionName


@solver
def funmh(
    a: Array,
    func: FunctionName | float | Callable[[Any], Any],
    *,
    floor: float | None = None,
    lower: bool = True,
    UPLO: str | None = None,
    precision: Precision = None,
    where: Array | None = None,
    backend: str | None = None,
    workers: int | None = None,
    on_error: OnError = "raise",
    out: Any = None,
    progress: bool = False,
) -> Call:
    """Return ``V f(w) Vᴴ`` for each matrix of a Hermitian stack.

    Parameters
    ----------
    a : (..., n, n) array or Packed
        The matrices.
    func : {"sqrt", "invsqrt", "log", "exp"}, real exponent, or callable
        A callable gets all the eigenvalues at once, ascending along the last axis, and returns real or complex values
        of the same shape. For "sqrt" and positive fractional exponents, a negative eigenvalue within rounding of zero
        counts as zero.
    floor : float, optional
        Smaller eigenvalues are raised to this first. ``funmh(a, 1, floor=0)`` is the nearest semidefinite matrix.
    lower, UPLO, precision, where, backend, workers, on_error, out, progress
        As in `eigh`.

    Returns
    -------
    (..., n, n) array
        Exactly Hermitian, unless a callable returns complex values.

    Raises
    ------
    BatchError
        If a matrix is not finite, or the function is not finite at one of its eigenvalues.

    Examples
    --------
    >>> funmh([[5, 4], [4, 5]], "sqrt")
    array([[2., 1.],
           [1., 2.]])
    """
    options = options_of(precision, backend, workers, on_error, progress)
    if callable(func):
        return Call(funmh_of(True, None, floor, lower, UPLO), options, a, None, out, where, func)
    if not isinstance(func, str | float | int) and getattr(func, "requires_grad", False):
        raise ValueError("`func` is an exponent that requires a gradient: pass `lambda w: w**exponent` instead")
    return Call(funmh_of(False, scalar(func), floor, lower, UPLO), options, a, None, out, where)
