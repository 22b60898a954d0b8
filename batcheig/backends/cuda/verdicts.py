"""The status of a chunk's matrices, kept on the device."""

import numpy as np

from batcheig.backends.cuda.libraries import cuda
from batcheig.core.results import Array, Status


class Verdicts:
    def __init__(self, count: int) -> None:
        self.codes = cuda().xp.zeros(count, np.int8)

    def require(self, holds: Array, otherwise: Status) -> None:
        """The first failure is the one reported."""
        self.codes = cuda().xp.where(holds | (self.codes != 0), self.codes, np.int8(otherwise))

    def require_converged(self, info: Array, w: Array) -> None:
        """A negative `info` is a bad argument, for which the call itself has raised."""
        self.require((info == 0) & cuda().xp.isfinite(w).all(axis=1), Status.NOT_CONVERGED)
