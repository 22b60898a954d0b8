"""eigh and eigvalsh."""

from collections.abc import Iterable
from typing import Any, Literal, Unpack, overload

from batcheig.api.arguments import Keywords, eigh_of, options_of, pair
from batcheig.api.solvers import solver
from batcheig.core import Array, Call, OnError, Precision, Result, Values
from batcheig.operations.steps import Order


class _Keywords(Keywords, total=False):
    lower: bool
    type: int
    subset_by_index: Iterable[int] | None
    subset_by_value: Iterable[float] | None
    driver: str | None
    UPLO: str | None
    order: Order


@overload
def eigh(
    a: Array, b: Array | None = None, *, eigvals_only: Literal[False] = False, **keywords: Unpack[_Keywords]
) -> Result: ...
@overload
def eigh(a: Array, b: Array | None = None, *, eigvals_only: Literal[True], **keywords: Unpack[_Keywords]) -> Values: ...
@overload
def eigh(a: Array, b: Array | None = None, *, eigvals_only: bool, **keywords: Unpack[_Keywords]) -> Result | Values: ...
@solver
def eigh(
    a: Array,
    b: Array | None = None,
    *,
    lower: bool = True,
    eigvals_only: bool = False,
    overwrite_a: bool = False,
    overwrite_b: bool = False,
    type: int = 1,
    check_finite: bool = True,
    subset_by_index: Iterable[int] | None = None,
    subset_by_value: Iterable[float] | None = None,
    driver: str | None = None,
    UPLO: str | None = None,
    order: Order = "ascending",
    precision: Precision = None,
    where: Array | None = None,
    backend: str | None = None,
    workers: int | None = None,
    on_error: OnError = "raise",
    out: Any = None,
    progress: bool = False,
) -> Call:
    """Solve a stack of real symmetric or complex Hermitian eigenproblems. A drop-in for `scipy.linalg.eigh`.

    Parameters
    ----------
    a : (..., n, n) array or Packed
        The matrices. Only one triangle, and the real part of the diagonal, is read.
    b : (..., n, n) array or Packed, optional
        Positive definite matrices of a generalized problem. The two stacks broadcast.
    lower : bool
        Whether the lower or the upper triangle is read. ``UPLO="L"`` or ``"U"`` is NumPy's spelling.
    eigvals_only : bool
        Return the eigenvalues alone.
    overwrite_a, overwrite_b, check_finite : bool
        Accepted and not needed: input is never changed, and NaN and infinity are always found.
    type : {1, 2, 3}
        With `b`: ``a v = w b v``, ``a b v = w v`` or ``b a v = w v``.
    subset_by_index : (first, last), optional
        Only these eigenpairs, counted in ascending order, both ends included.
    subset_by_value : (low, high), optional
        Only the eigenpairs with ``low < w <= high``. Every matrix must have equally many.
    driver : str, optional
        Checked as SciPy checks it; the backend chooses the algorithm.
    order : {"ascending", "descending", "magnitude", "-magnitude"}
        The order of the selected eigenpairs. "magnitude" puts the smallest absolute value first.
    precision : {None, "double"}
        "double" solves single-precision input in double precision, and rounds the result.
    where : bool array, optional
        A mask over the batch. The other matrices are skipped: NaN in the result, or untouched in `out`.
    backend : str, optional
        Force a backend by name, or the family "cpu" or "cuda".
    workers : int, optional
        The most CPU threads for this call; -1 is all.
    on_error : {"raise", "nan"}
        Whether a matrix that cannot be solved raises `BatchError`, or comes back as NaN.
    out : array or tuple of arrays, optional
        Where to write the outputs. Shapes and dtypes must match exactly.
    progress : bool
        Show a progress bar on long stacks.

    Returns
    -------
    w : (..., k) array
        The eigenvalues; also ``result.eigenvalues``.
    v : (..., n, k) array
        The eigenvectors, as columns; also ``result.eigenvectors``. In each, the first entry within 0.1% of the largest
        in magnitude is real and positive. ``result.status`` holds each matrix's `Status`.

    Raises
    ------
    BatchError
        If a matrix is not finite, a `b` is not positive definite, or an iteration does not converge.
    BackendError
        If the forced backend cannot take the problem.

    Examples
    --------
    >>> w, v = eigh([[[2, 1], [1, 2]], [[5, 0], [0, 4]]])
    >>> w
    array([[1., 3.],
           [4., 5.]])
    >>> v[1]
    array([[0., 1.],
           [1., 0.]])
    """
    by_index, by_value = pair("subset_by_index", subset_by_index), pair("subset_by_value", subset_by_value)
    operation = eigh_of(b is not None, type, not eigvals_only, lower, UPLO, by_index, by_value, driver, order)
    return Call(operation, options_of(precision, backend, workers, on_error, progress), a, b, out, where)


@solver
def eigvalsh(
    a: Array,
    b: Array | None = None,
    *,
    lower: bool = True,
    overwrite_a: bool = False,
    overwrite_b: bool = False,
    type: int = 1,
    check_finite: bool = True,
    subset_by_index: Iterable[int] | None = None,
    subset_by_value: Iterable[float] | None = None,
    driver: str | None = None,
    UPLO: str | None = None,
    order: Order = "ascending",
    precision: Precision = None,
    where: Array | None = None,
    backend: str | None = None,
    workers: int | None = None,
    on_error: OnError = "raise",
    out: Any = None,
    progress: bool = False,
) -> Call:
    """Return the eigenvalues of a stack of Hermitian matrices. A drop-in for `scipy.linalg.eigvalsh`.

    The arguments are those of `eigh`.

    Examples
    --------
    >>> eigvalsh([[1, 2], [2, -2]], order="magnitude")
    array([ 2., -3.])
    """
    by_index, by_value = pair("subset_by_index", subset_by_index), pair("subset_by_value", subset_by_value)
    operation = eigh_of(b is not None, type, False, lower, UPLO, by_index, by_value, driver, order)
    return Call(operation, options_of(precision, backend, workers, on_error, progress), a, b, out, where)
