"""What a solver returns."""

from collections.abc import Sequence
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
    """SciPy's tuple, with the `status` of each matrix."""

    status: Array

    @classmethod
    def of(cls, arrays: Sequence[Array]) -> Any:
        """From the outputs followed by the status. A single output comes back as it is."""
        if len(arrays) == 2:
            return arrays[0]
        result = cls(arrays[:-1])
        result.status = arrays[-1]
        return result

    @property
    def eigenvalues(self) -> Array:
        return self[0]

    @property
    def eigenvectors(self) -> Array:
        """The right eigenvectors, or the left ones if only they were asked for."""
        return self[-1]


class Factors(Result):
    """The result of a decomposition whose parts are not eigenpairs."""

    @property
    def eigenvalues(self) -> Array:
        raise AttributeError("this result holds the factors of a decomposition, not eigenpairs: unpack it")

    eigenvectors = eigenvalues
