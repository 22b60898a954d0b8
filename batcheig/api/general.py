"""eig and eigvals."""

from typing import Any, Literal, Unpack, overload

from batcheig.api.arguments import Keywords, eig_of, options_of
from batcheig.api.solvers import solver
from batcheig.core import Array, Call, OnError, Precision, Result
from batcheig.operations.steps import Order


class _Keywords(Keywords, total=False):
    homogeneous_eigvals: bool
    order: Order | None


@overload
def eig(
    a: Array, b: Array = ..., left: bool = ..., right: Literal[True] = ..., *flags: bool, **keywords: Unpack[_Keywords]
) -> Result: ...
@overload
def eig(
    a: Array, b: Array = ..., left: bool = ..., right: bool = ..., *flags: bool, **keywords: Unpack[_Keywords]
) -> Any: ...
@solver  # type: ignore[misc]  # it takes only so many `flags`
def eig(
    a: Array,
    b: Array | None = None,
    left: bool = False,
    right: bool = True,
    overwrite_a: bool = False,
    overwrite_b: bool = False,
    check_finite: bool = True,
    homogeneous_eigvals: bool = False,
    *,
    order: Order | None = None,
    precision: Precision = None,
    where: Array | None = None,
    backend: str | None = None,
    workers: int | None = None,
    on_error: OnError = "raise",
    out: Any = None,
    progress: bool = False,
) -> Call:
    """Solve a stack of general eigenproblems. A drop-in for `scipy.linalg.eig`.

    Parameters
    ----------
    a : (..., n, n) array
        The matrices.
    b : (..., n, n) array, optional
        The other side of ``a v = w b v``. The two stacks broadcast. A singular `b` gives infinite eigenvalues.
    left, right : bool
        Which eigenvectors to return.
    overwrite_a, overwrite_b, check_finite : bool
        Accepted and not needed: input is never changed, and NaN and infinity are always found.
    homogeneous_eigvals : bool
        Return each eigenvalue as the ratio ``w[..., 0, :] / w[..., 1, :]``.
    order : {None, "ascending", "descending", "magnitude", "-magnitude"}
        None is the order of deflation. The next two go by real part. Ties go by real part, then by the size of the
        imaginary part.
    precision, where, backend, workers, on_error, out, progress
        As in `eigh`.

    Returns
    -------
    w : (..., n) complex array
        The eigenvalues. For real input, real ones are exactly real, and the others are adjacent exact conjugates, the
        positive imaginary part first.
    vl, vr : (..., n, n) arrays
        The eigenvectors asked for, as columns of length one under the phase rule of `eigh`. They are real if the
        input is a real NumPy stack, every eigenvalue is real, and there is no `out`.

    Raises
    ------
    BatchError
        If a matrix is not finite or its iteration does not converge.
    BackendError
        If the forced backend cannot take the problem.

    Examples
    --------
    >>> w, v = eig([[[0, -1], [1, 0]], [[2, 1], [0, 3]]])
    >>> w
    array([[0.+1.j, 0.-1.j],
           [2.+0.j, 3.+0.j]])
    """
    operation = eig_of(b is not None, left, right, homogeneous_eigvals, order)
    return Call(operation, options_of(precision, backend, workers, on_error, progress), a, b, out, where)


@solver
def eigvals(
    a: Array,
    b: Array | None = None,
    overwrite_a: bool = False,
    *,
    overwrite_b: bool = False,
    check_finite: bool = True,
    homogeneous_eigvals: bool = False,
    order: Order | None = None,
    precision: Precision = None,
    where: Array | None = None,
    backend: str | None = None,
    workers: int | None = None,
    on_error: OnError = "raise",
    out: Any = None,
    progress: bool = False,
) -> Call:
    """Return the eigenvalues of a stack of general matrices. A drop-in for `scipy.linalg.eigvals`.

    The arguments are those of `eig`. Only three go by position, since SciPy's releases disagree on the fourth.

    Examples
    --------
    >>> eigvals([[1, 2], [0, -3]], order="-magnitude")
    array([-3.+0.j,  1.+0.j])
    """
    operation = eig_of(b is not None, False, False, homogeneous_eigvals, order)
    return Call(operation, options_of(precision, backend, workers, on_error, progress), a, b, out, where)
