"""A call's arguments other than its arrays, checked and in one spelling."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, Literal, TypeAlias

Order: TypeAlias = Literal["ascending", "descending", "magnitude", "-magnitude"]
OnError: TypeAlias = Literal["raise", "nan"]
Precision: TypeAlias = Literal["double"] | None
NamedFunction: TypeAlias = Literal["sqrt", "invsqrt", "log", "exp"] | float
"""A function that the kernels know; a float is a power."""


@dataclass(frozen=True, eq=False, slots=True, kw_only=True)
class Request:
    """Compared by identity, which makes it a cheap cache key: equal arguments get the same object from the API."""

    hermitian: bool
    right_vectors: bool
    left_vectors: bool = False
    homogeneous: bool = False
    lower: bool = True
    pencil_type: int = 1
    index_range: tuple[int, int] | None = None
    value_range: tuple[float, float] | None = None
    order: Order | None = None
    function: NamedFunction | Callable[[Any], Any] | None = None
    floor: float | None = None
    precision: Precision = None
    backend: str | None = None
    workers: int | None = None
    on_error: OnError = "raise"
    progress: bool = False
