"""svd, svdvals and polar."""

from typing import Any, Literal, Unpack, overload

from batcheig.api.arguments import Keywords, options_of, polar_of, scalar, svd_of
from batcheig.api.solvers import solver
from batcheig.core import Array, Call, OnError, Precision
from batcheig.operations.polar import Side
from batcheig.operations.svd import Driver, SvdResult


@overload
def svd(
    a: Array,
    full_matrices: bool = ...,
    compute_uv: Literal[True] = ...,
    *,
    lapack_driver: Driver = ...,
    rank: int | None = ...,
    **keywords: Unpack[Keywords],
) -> SvdResult: ...
@overload
def svd(a: Array, *arguments: Any, **keywords: Any) -> Any: ...
@solver  # type: ignore[misc]  # the overloads leave out what is ignored
def svd(
    a: Array,
    full_matrices: bool = True,
    compute_uv: bool = True,
    overwrite_a: bool = False,
    check_finite: bool = True,
    lapack_driver: Driver = "gesdd",
    *,
    rank: int | None = None,
    precision: Precision = None,
    where: Array | None = None,
    backend: str | None = None,
    workers: int | None = None,
    on_error: OnError = "raise",
    out: Any = None,
    progress: bool = False,
) -> Call:
    """Factor each matrix of a stack as ``u @ diag(s) @ vh``. A drop-in for `scipy.linalg.svd`.

    Parameters
    ----------
    a : (..., m, n) array
        The matrices. Below, k is `rank`, or else the smaller of m and n.
    full_matrices : bool
        Whether `u` and `vh` are square. For tall or wide matrices, False saves most of the time and memory.
    compute_uv : bool
        If False, only `s` is returned.
    overwrite_a, check_finite : bool
        Accepted and not needed: input is never changed, and NaN and infinity are always found.
    lapack_driver : {"gesdd", "gesvd"}
        With "gesvd" nothing divides and conquers, unless you name `cpu-blocked`. The lanes always use its method.
    rank : int, optional
        Return only the k largest values and their vectors, which saves the work for the others. `full_matrices` is
        then ignored.
    precision, where, backend, workers, on_error, out, progress
        As in `eigh`.

    Returns
    -------
    u : (..., m, m) or (..., m, k) array
        Orthonormal columns, at any rank.
    s : (..., k) real array
        The singular values, descending.
    vh : (..., n, n) or (..., k, n) array
        Orthonormal rows, each under the phase rule of `eigh`.

    Raises
    ------
    BatchError
        If a matrix is not finite or its iteration does not converge.
    ValueError
        If `rank` is not from 1 to the smaller of m and n.

    Examples
    --------
    >>> u, s, vh = svd([[0, -2], [3, 0]])
    >>> s
    array([3., 2.])
    >>> u
    array([[ 0., -1.],
           [ 1.,  0.]])
    """
    operation = svd_of(compute_uv, full_matrices, lapack_driver, scalar(rank))
    return Call(operation, options_of(precision, backend, workers, on_error, progress), a, None, out, where)


@solver
def svdvals(
    a: Array,
    overwrite_a: bool = False,
    check_finite: bool = True,
    *,
    rank: int | None = None,
    precision: Precision = None,
    where: Array | None = None,
    backend: str | None = None,
    workers: int | None = None,
    on_error: OnError = "raise",
    out: Any = None,
    progress: bool = False,
) -> Call:
    """Return the singular values of a stack of matrices, descending. A drop-in for `scipy.linalg.svdvals`.

    The arguments are those of `svd`.

    Examples
    --------
    >>> svdvals([[3, 0, 4], [0, 2, 0]])
    array([5., 2.])
    """
    operation = svd_of(False, True, "gesdd", scalar(rank))
    return Call(operation, options_of(precision, backend, workers, on_error, progress), a, None, out, where)


@solver
def polar(
    a: Array,
    side: Side = "right",
    *,
    rotation: bool = False,
    precision: Precision = None,
    where: Array | None = None,
    backend: str | None = None,
    workers: int | None = None,
    on_error: OnError = "raise",
    out: Any = None,
    progress: bool = False,
) -> Call:
    """Factor each matrix of a stack as ``u @ p``, or ``p @ u``. A drop-in for `scipy.linalg.polar`.

    Parameters
    ----------
    a : (..., m, n) array
        The matrices.
    side : {"right", "left"}
        Where `p` stands.
    rotation : bool
        For real square matrices: `u` is the nearest matrix to `a` that is orthogonal and has determinant +1. Where `a`
        has a negative determinant, the eigenvalue of `p` that is smallest in magnitude is then negative.
    precision, where, backend, workers, on_error, out, progress
        As in `eigh`.

    Returns
    -------
    u : (..., m, n) array
        Orthonormal columns, or rows if those are fewer, at any rank.
    p : (..., n, n) array, or (..., m, m) on the left
        Exactly Hermitian, and positive semidefinite up to rounding.

    Raises
    ------
    BatchError
        If a matrix is not finite or its iteration does not converge.

    Examples
    --------
    >>> r, p = polar([[0, 2], [3, 0]], rotation=True)
    >>> r
    array([[ 0., -1.],
           [ 1.,  0.]])
    >>> p
    array([[ 3.,  0.],
           [ 0., -2.]])
    """
    operation = polar_of(side, rotation)
    return Call(operation, options_of(precision, backend, workers, on_error, progress), a, None, out, where)
