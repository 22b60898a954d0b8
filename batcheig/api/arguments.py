"""Checking a call's arguments, as SciPy does, and settling them into an operation and options."""

import math
import numbers
from collections.abc import Callable, Collection
from functools import lru_cache
from typing import Any, TypedDict, TypeVar, get_args

from batcheig.core import OnError, Options, Precision
from batcheig.core.options import checked_backend, checked_workers
from batcheig.operations import Eig, Eigh, Polar, Svd
from batcheig.operations.funmh import FUNCTIONS, Funmh
from batcheig.operations.polar import SIDES
from batcheig.operations.schur import REGIONS, Schur
from batcheig.operations.steps import ORDERS
from batcheig.operations.svd import Driver

_STANDARD_DRIVERS = "ev", "evd", "evr", "evx"
_PENCIL_DRIVERS = "gv", "gvd", "gvx"
_SVD_DRIVERS = get_args(Driver)
_T = TypeVar("_T")


class Keywords(TypedDict, total=False):
    """Those that the overloads of several solvers share."""

    overwrite_a: bool
    overwrite_b: bool
    check_finite: bool
    precision: Precision
    where: Any
    backend: str | None
    workers: int | None
    on_error: OnError
    out: Any
    progress: bool


def _remembered(settle: Callable[..., _T]) -> Callable[..., _T]:
    """Checking takes longer than solving a small matrix, so it is done once for each set of arguments."""
    cached = lru_cache(maxsize=256, typed=True)(settle)

    def remembering(*arguments: Any) -> _T:
        try:
            return cached(*arguments)
        except TypeError:  # one is unhashable, or wrong and about to be refused again
            pass
        return settle(*arguments)

    remembering._torchdynamo_inline = settle  # type: ignore[attr-defined]  # torch.compile warns of a cache
    return remembering


def scalar(value: Any) -> Any:
    """The number in a 0-d array. A tensor is hashed by identity, so the cache would miss a change to it."""
    if isinstance(value, str | float | int) or getattr(value, "ndim", None) != 0:
        return value
    return value.item()


def pair(name: str, value: Any) -> tuple[Any, Any] | None:
    """A subset's two bounds, hashable. As in SciPy, an empty one is no subset."""
    if value is None:
        return None
    try:
        low, high = tuple(value) or (None, None)
    except (TypeError, ValueError) as error:
        raise type(error)(f"`{name}` must be a pair of numbers, not {value!r}") from None
    return None if low is None and high is None else (scalar(low), scalar(high))


@_remembered
def options_of(precision: Any, backend: Any, workers: Any, on_error: Any, progress: Any) -> Options:
    return Options(
        one_of("precision", precision, (None, "double")),
        checked_backend(backend),
        None if workers is None else checked_workers(workers),
        one_of("on_error", on_error, get_args(OnError)),
        bool(progress),
    )


@_remembered
def eigh_of(
    has_b: bool,
    pencil_type: Any,
    vectors: bool,
    lower: Any,
    uplo: Any,
    by_index: Any,
    by_value: Any,
    driver: Any,
    order: Any,
) -> Eigh:
    if has_b and pencil_type not in (1, 2, 3):
        raise ValueError(f"`type` must be 1, 2 or 3, not {pencil_type!r}")
    if by_index and by_value:
        raise ValueError("`subset_by_index` and `subset_by_value` cannot both be given")
    index_range, value_range = _bounds("subset_by_index", by_index, int), _bounds("subset_by_value", by_value, float)
    if value_range and not value_range[0] < value_range[1]:
        raise ValueError(f"`subset_by_value` must have low < high, but is {list(value_range)}")
    _check_driver(driver, has_b, (by_index or by_value) is not None)
    order = None if one_of("order", order, ORDERS) == "ascending" else order
    return Eigh(int(pencil_type) if has_b else 0, vectors, _is_lower(lower, uplo), index_range, value_range, order)


@_remembered
def eig_of(has_b: bool, left: Any, right: Any, homogeneous: Any, order: Any) -> Eig:
    return Eig(has_b, bool(left), bool(right), bool(homogeneous), one_of("order", order, ORDERS))


@_remembered
def funmh_of(is_callable: bool, func: Any, floor: Any, lower: Any, uplo: Any) -> Funmh:
    """A callable stays outside: the cache would keep it, and all that it refers to, alive."""
    if isinstance(func, numbers.Real) and -math.inf < float(func) < math.inf:
        func = float(func)
    elif not (is_callable or (isinstance(func, str) and func in FUNCTIONS)):
        names = ", ".join(f'"{name}"' for name in FUNCTIONS)
        raise ValueError(f"`func` must be {names}, a finite real exponent or a callable, not {func!r}")
    if floor is not None and not (isinstance(floor, numbers.Real) and floor < math.inf):
        raise ValueError(f"`floor` must be a real number, not {floor!r}")
    return Funmh(func, None if floor is None else float(floor), _is_lower(lower, uplo))


@_remembered
def schur_of(output: Any, sort: Any) -> Schur:
    if not isinstance(sort, str | None) or sort not in REGIONS:
        raise ValueError(f"`sort` must be a callable or one of {', '.join(map(repr, REGIONS))}, not {sort!r}")
    is_real = one_of("output", output, ("real", "complex", "r", "c"))[0] == "r"
    return Schur("real" if is_real else "complex", next(region for region in REGIONS if region == sort))


@_remembered
def svd_of(compute_uv: Any, full_matrices: Any, driver: Any, rank: Any) -> Svd:
    if not isinstance(driver, str):
        raise TypeError(f"`lapack_driver` must be a string, not {driver!r}")
    if rank is not None and (isinstance(rank, bool) or not isinstance(rank, numbers.Integral)):
        raise TypeError(f"`rank` must be an integer, not {rank!r}")
    is_full = not compute_uv or (bool(full_matrices) and rank is None)
    driver = one_of("lapack_driver", driver, _SVD_DRIVERS)
    return Svd(bool(compute_uv), is_full, driver, rank=None if rank is None else int(rank))


@_remembered
def polar_of(side: Any, rotation: Any) -> Polar:
    return Polar(one_of("side", side, SIDES), bool(rotation))


def one_of(name: str, value: Any, choices: Collection[Any]) -> Any:
    if not isinstance(value, str | None) or value not in choices:
        raise ValueError(f"`{name}` must be one of {', '.join(map(repr, choices))}, not {value!r}")
    return value


def _bounds(name: str, bounds: Any, convert: Callable[[Any], Any]) -> Any:
    try:
        return bounds and tuple(map(convert, bounds))
    except (TypeError, ValueError, OverflowError):
        raise ValueError(f"`{name}` must be a pair of numbers, not {bounds!r}") from None


def _is_lower(lower: Any, uplo: Any) -> bool:
    if uplo is None:
        return bool(lower)
    from_uplo = one_of("UPLO", uplo.upper() if isinstance(uplo, str) else uplo, ("L", "U")) == "L"
    if from_uplo and not lower:
        raise ValueError('`UPLO="L"` contradicts `lower=False`')
    return bool(from_uplo)


def _check_driver(driver: Any, has_b: bool, has_subset: bool) -> None:
    if one_of("driver", driver, (None, *_STANDARD_DRIVERS, *_PENCIL_DRIVERS)) is None:
        return
    if has_b != (driver in _PENCIL_DRIVERS):
        raise ValueError(f'`driver="{driver}"` {"does not accept" if has_b else "requires"} the matrix `b`')
    if has_subset and driver in ("ev", "evd", "gv", "gvd"):
        raise ValueError(f'`driver="{driver}"` cannot compute subsets of eigenvalues')
