"""What a solver returns."""

from collections.abc import Iterable, Sequence
from enum import IntEnum
from typing import Any, TypeAlias

from numpy.typing import NDArray

Array: TypeAlias = Any
"""A NumPy array, or another library's."""
Values: TypeAlias = NDArray[Any]
"""A single output. It is the caller's kind of array, though a type checker sees NumPy's."""


class Status(IntEnum):
    """What became of one matrix."""

    OK = 0
    NOT_FINITE = 1
    NOT_DEFINITE = 2
    NOT_CONVERGED = 3
    OUT_OF_DOMAIN = 4
    SKIPPED = 5


class Result(tuple[Array, ...]):
    """SciPy's tuple, with NumPy's names and the `status` of each matrix."""

    status: Array

    @property
    def eigenvalues(self) -> Array:
        return self[0]

    @property
    def eigenvectors(self) -> Array:
        """The right eigenvectors, or the left ones if only they were asked for."""
        return self[-1]


def result_from(arrays: Iterable[Array]) -> Any:
    """From the outputs followed by the status."""
    *outputs, status = arrays
    return result_of(outputs, status)


def result_of(outputs: Sequence[Array], status: Array) -> Any:
    """One output as it is, and several as a `Result`."""
    if len(outputs) == 1:
        return outputs[0]
    result = Result(outputs)
    result.status = status
    return result
