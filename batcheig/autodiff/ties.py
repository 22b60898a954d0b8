"""Second derivatives of an eigendecomposition with repeated eigenvalues.

The turn inside an eigenspace is N[i, j] / gap, where N is the tied part of V⁻¹ dA V. The other eigenvectors feel only
N, through the resolvent, and that is supplied. For a loss on the tied pairs the limit is not known, and is NaN.
"""

import math
from abc import ABC, abstractmethod

from batcheig.autodiff.algebra import differences, identity, nonzero, product
from batcheig.autodiff.framework import Arrays, Framework
from batcheig.autodiff.perturbation import vector_overlaps
from batcheig.core import Array, Call

_ROUNDINGS = 32
_MOVES, _SPLITS = 1, 2


class Ties(ABC):
    has_unit_vectors: bool

    def __init__(self, framework: Framework, call: Call, saved: Arrays) -> None:
        self.framework, self.operation, xp = framework, call.operation, framework.xp
        self.b, w, *self.vectors, _ = saved
        self.w, self.eps, self.matrix_count = w, float(xp.finfo(w.dtype).eps), 1 + (self.b is not None)
        self.reciprocals, tied = self._reciprocal_gaps()
        self.tied = tied & ~identity(framework, w)
        # Just outside a tie the turn is kept, but what it multiplies has cancelled to rounding error. That is
        # measured against the largest eigenvalue even in a graded matrix, since every other pair feels it.
        reach = self.eps ** (2 / 3) * xp.amax(xp.abs(w), axis=-1)[..., None, None]
        self.close = self.tied | (xp.abs(differences(w)) <= reach) & ~tied
        self.active = self.close.any(-1).any(-1)
        returned = self._returned()
        values = self.close.any(-1) & returned
        vectors = values | returned & (self.close & ~tied).any(-1).any(-1)[..., None]
        self.unknown = [values, *[vectors[..., None, :]] * len(self.vectors)]

    def _returned(self) -> Array:
        """The pairs that the caller will get."""
        return self.framework.arange(self.w.shape[-1], self.w) >= 0

    @abstractmethod
    def _reciprocal_gaps(self) -> tuple[Array, Array]:
        """The same as in the first derivative."""

    @abstractmethod
    def _in_eigenbasis(self, changes: Arrays, side: int = -1) -> Array:
        """The change of the problem, from those of `a` and `b`, as one set of vectors sees it."""

    def form(self, outer: Arrays, inner: Arrays, gradients: Arrays) -> Array:
        total = 0
        for side, (v, gv) in enumerate(zip(self.vectors, gradients[1:], strict=True)):
            reciprocals = self.reciprocals if side == len(self.vectors) - 1 else self.reciprocals.conj()
            split = self.framework.xp.where(self.tied, self._in_eigenbasis(outer, side), 0)
            if side < len(self.vectors) - 1:
                # Tied left vectors need not be dual to the right ones, by which the eigenvalues changed.
                excess = self._in_eigenbasis(outer, side) - self._in_eigenbasis(outer).conj()
                split = split + self.framework.xp.where(identity(self.framework, self.w), excess, 0)
            change = reciprocals * product(split, reciprocals * self._in_eigenbasis(inner, side))
            total = total + vector_overlaps(self.framework, v, gv, self.has_unit_vectors).conj() * change
        return total

    def _sizes(self, changes: Arrays) -> tuple[Array, Array]:
        size = self.framework.xp.abs(self._in_eigenbasis([self.framework.constant(x) for x in changes]))
        return size, self.framework.xp.amax(size, axis=(-2, -1))

    def disturbance(self, changes: Arrays) -> Array:
        size, largest = self._sizes(changes)
        splits = nonzero(self.active, self.close & ~(size <= _ROUNDINGS * self.eps * largest[..., None, None]))
        return self.framework.xp.where(splits, _SPLITS, _MOVES * (largest != 0))

    def needs_turn(self, level: Array, gradients: Arrays) -> Array:
        """Tied eigenvalues with equal gradients may still be only summed: `reacts` tells."""
        xp, gw = self.framework.xp, gradients[0]
        allowed = xp.where(level[..., None] >= _SPLITS, 0, math.sqrt(self.eps) * xp.abs(gw))[..., None]
        uneven = nonzero(self.active, self.close & (xp.abs(differences(gw)) > allowed))
        return (level >= _MOVES) & (uneven | self._touches_vectors(gradients))

    def reacts(self, level: Array, gradients: Arrays) -> Array:
        by_values = nonzero(self.active, self.unknown[0] & (gradients[0] != 0))
        return (level >= _SPLITS) & by_values | (level >= _MOVES) & self._touches_vectors(gradients)

    def _touches_vectors(self, gradients: Arrays) -> Array:
        return nonzero(self.active, *(self.unknown[1] & (gv != 0) for gv in gradients[1:]))

    def nudges(self, changes: Arrays) -> Arrays:
        xp, largest = self.framework.xp, self._sizes(changes)[1][..., None]
        index = self.framework.cast(self.framework.arange(self.w.shape[-1], self.w), largest.dtype)
        irregular = xp.sin(1 + index * index)
        scale = xp.maximum(xp.amax(xp.abs(self.w), axis=-1, keepdims=True), xp.ones_like(largest))
        turns = (self.eps**2 * largest / scale)[..., None] * xp.sin(irregular[:, None] + index)
        values = xp.where(self.unknown[0], _ROUNDINGS * self.eps * largest * irregular, 0)
        return [values, *(xp.where(unknown, turns, 0) for unknown in self.unknown[1:])]
