"""Functions of Hermitian matrices."""

from collections.abc import Callable
from typing import Any

from batcheig.api.arguments import funmh_of, options_of, scalar
from batcheig.api.solvers import solver
from batcheig.arrays.variables import as_variable, variable_namespace
from batcheig.core import Array, Call, OnError, Precision
from batcheig.operations.funmh import FunctionName, Funmh, VariableFunction


@solver
def funmh(
    a: Array,
    func: FunctionName | float | Array | Callable[[Any], Any],
    *,
    floor: float | Array | None = None,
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
        With PyTorch or JAX, this and an exponent may be 0-d arrays that are traced or differentiated.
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
    function, xp_of_func, xp_of_floor = func, None, None
    if floor is not None:
        xp_of_floor = variable_namespace(a, "floor", floor)
    if not (isinstance(func, str) or callable(func)):
        xp_of_func = variable_namespace(a, "func", func)
    fixed_floor = None if floor is None or xp_of_floor else scalar(floor)
    if callable(func):
        operation = funmh_of(True, None, fixed_floor, lower, UPLO)
    else:
        operation = funmh_of(False, 1 if xp_of_func else scalar(func), fixed_floor, lower, UPLO)
    if xp := xp_of_func or xp_of_floor:
        exponent = as_variable(xp, "func", func if xp_of_func else operation.parameters[0])
        least = as_variable(xp, "floor", floor if xp_of_floor else operation.parameters[1])
        function = VariableFunction(xp, func if callable(func) else operation.func, exponent, least)
        operation = Funmh(None, None, operation.lower)
    return Call(operation, options, a, None, out, where, function if callable(function) else None)
