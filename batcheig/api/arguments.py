"""Checking a call's arguments, as SciPy does, and settling them into a `Request`."""

import math
import numbers
from collections.abc import Callable
from functools import lru_cache
from typing import Any, get_args

from batcheig.core.options import checked_backend, checked_workers
from batcheig.core.request import OnError, Order, Request

_STANDARD_DRIVERS = "ev", "evd", "evr", "evx"
_PENCIL_DRIVERS = "gv", "gvd", "gvx"
_FUNCTION_NAMES = "sqrt", "invsqrt", "log", "exp"


def _remembered(settle: Callable[..., Request]) -> Callable[..., Request]:
    """Checking takes longer than solving a small matrix, so it is done once for each set of arguments."""
    cached = lru_cache(maxsize=256, typed=True)(settle)

    def request(*arguments: Any) -> Request:
        try:
            return cached(*arguments)
        except TypeError:  # one is unhashable, or wrong and about to be refused again
            pass
        return settle(*arguments)

    request._torchdynamo_inline = settle  # type: ignore[attr-defined]  # torch.compile reads this, and warns of a cache
    return request


def scalar(value: Any) -> Any:
    """The number in a 0-d array. A tensor is hashed by identity, so the cache would miss a change to it."""
    if isinstance(value, str | float | int) or getattr(value, "ndim", None) != 0:
        return value
    return value.item()


def exponent(func: Any) -> Any:
    """`func`, with a 0-d array as its number."""
    if not isinstance(func, str | float | int) and getattr(func, "requires_grad", False):
        raise ValueError("`func` is an exponent that requires a gradient: pass `lambda w: w**exponent` instead")
    return scalar(func)


def pair(name: str, value: Any) -> tuple[Any, Any] | None:
    """A subset's two bounds, hashable. As in SciPy, an empty one is no subset."""
    try:
        low, high = tuple(value) or (None, None)
    except (TypeError, ValueError) as error:
        raise type(error)(f"`{name}` must be a pair of numbers, not {value!r}") from None
    return None if low is None and high is None else (scalar(low), scalar(high))


@_remembered
def hermitian_request(
    vectors: Any,
    has_b: bool,
    lower: Any,
    uplo: Any,
    pencil_type: Any,
    by_index: Any,
    by_value: Any,
    driver: Any,
    order: Any,
    *shared: Any,
) -> Request:
    if has_b and pencil_type not in (1, 2, 3):
        raise ValueError(f"`type` must be 1, 2 or 3, not {pencil_type!r}")
    if by_index and by_value:
        raise ValueError("`subset_by_index` and `subset_by_value` cannot both be given")
    index_range, value_range = _bounds("subset_by_index", by_index, int), _bounds("subset_by_value", by_value, float)
    if value_range and not value_range[0] < value_range[1]:
        raise ValueError(f"`subset_by_value` must have low < high, but is {list(value_range)}")
    _check_driver(driver, has_b, bool(by_index or by_value))
    return Request(
        hermitian=True,
        right_vectors=bool(vectors),
        lower=_is_lower(lower, uplo),
        pencil_type=int(pencil_type) if has_b else 1,
        index_range=index_range,
        value_range=value_range,
        order=None if order in (None, "ascending") else _one_of("order", order, get_args(Order)),
        **_shared(*shared),
    )


@_remembered
def general_request(left: Any, right: Any, homogeneous: Any, order: Any, *shared: Any) -> Request:
    return Request(
        hermitian=False,
        left_vectors=bool(left),
        right_vectors=bool(right),
        homogeneous=bool(homogeneous),
        order=_one_of("order", order, (None, *get_args(Order))),
        **_shared(*shared),
    )


@_remembered
def named_function_request(func: Any, floor: Any, lower: Any, uplo: Any, *shared: Any) -> Request:
    if isinstance(func, numbers.Real) and -math.inf < float(func) < math.inf:
        func = float(func)
    elif not (isinstance(func, str) and func in _FUNCTION_NAMES):
        names = ", ".join(f'"{name}"' for name in _FUNCTION_NAMES)
        raise ValueError(f"`func` must be {names}, a finite real exponent or a callable, not {func!r}")
    return function_request(func, floor, lower, uplo, *shared)


def function_request(func: Any, floor: Any, lower: Any, uplo: Any, *shared: Any) -> Request:
    """Not remembered: that would keep a callable, and all that it refers to, alive."""
    if floor is not None and not (isinstance(floor, numbers.Real) and floor < math.inf):
        raise ValueError(f"`floor` must be a real number, not {floor!r}")
    return Request(
        hermitian=True,
        right_vectors=True,
        lower=_is_lower(lower, uplo),
        function=func,
        floor=None if floor is None else float(floor),
        **_shared(*shared),
    )


def _shared(precision: Any, backend: Any, workers: Any, on_error: Any, progress: Any) -> dict[str, Any]:
    return {
        "precision": _one_of("precision", precision, (None, "double")),
        "backend": checked_backend(backend),
        "workers": None if workers is None else checked_workers(workers),
        "on_error": _one_of("on_error", on_error, get_args(OnError)),
        "progress": bool(progress),
    }


def _one_of(name: str, value: Any, choices: tuple[Any, ...]) -> Any:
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
    from_uplo = _one_of("UPLO", uplo.upper() if isinstance(uplo, str) else uplo, ("L", "U")) == "L"
    if from_uplo and not lower:
        raise ValueError('`UPLO="L"` contradicts `lower=False`')
    return bool(from_uplo)


def _check_driver(driver: Any, has_b: bool, has_subset: bool) -> None:
    if _one_of("driver", driver, (None, *_STANDARD_DRIVERS, *_PENCIL_DRIVERS)) is None:
        return
    if has_b != (driver in _PENCIL_DRIVERS):
        raise ValueError(f'`driver="{driver}"` {"does not accept" if has_b else "requires"} the matrix `b`')
    if has_subset and driver in ("ev", "evd", "gv", "gvd"):
        raise ValueError(f'`driver="{driver}"` cannot compute subsets of eigenvalues')
