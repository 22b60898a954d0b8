"""What differentiating a rule's pullback misses at a tie, and how that is added without slowing first derivatives.

Each framework adds terms that are zero, but whose own derivatives are a `Term`. So nothing here runs at first order.
The inner derivative is the one taken first. Its changes line up with the pullback's result; the outer one's are those
of the matrices alone.

Whether a loss needs a dropped turn does not show in its gradient, which is zero for Σ (w - 1)² at the identity just as
for eigenvalues that it ignores. So the changes of tied eigenpairs are nudged by a few roundings, and the result is NaN
if the loss's gradient by them reacts. In reverse mode a flag, one number a matrix, says which matrices were nudged.
"""

import math
from collections.abc import Callable
from typing import NamedTuple

from batcheig.autodiff.algebra import fitted, is_complex, nonzero, spread
from batcheig.autodiff.framework import Arrays, Curvature
from batcheig.core import Array


class Term(NamedTuple):
    """The derivatives of a zero. Each is (curvature, its arguments, changes or gradients, the results' likes)."""

    forward: Callable[[Curvature, Arrays, Arrays, Arrays], Arrays]
    reverse: Callable[[Curvature, Arrays, Arrays, Arrays], Arrays]


def _pull_forward(c: Curvature, arguments: Arrays, changes: Arrays, likes: Arrays) -> Arrays:
    gradients, (_, outer, reactions) = _parts(c, arguments)[2], _parts(c, changes)
    level = c.disturbance(outer)
    lost = c.needs_turn(level, gradients) | c.reacts(level, reactions)
    return _finished(c, arguments, _slot(c, lambda x: (outer, x, gradients), likes), likes, lost)


def _pull_reverse(c: Curvature, arguments: Arrays, inner: Arrays, likes: Arrays) -> Arrays:
    _, outer, gradients = _parts(c, arguments)
    level = c.disturbance(inner)
    by_outer = _slot(c, lambda x: (x, inner, gradients), outer)
    return [
        *_finished(c, arguments, [level + 0 * arguments[0]], likes[:1]),
        *_finished(c, arguments, by_outer, outer, c.needs_turn(level, gradients)),
        *_finished(c, arguments, c.nudges(inner), gradients),
    ]


def _push_forward(c: Curvature, arguments: Arrays, changes: Arrays, likes: Arrays) -> Arrays:
    inner, outer = _parts(c, arguments)[2], _parts(c, changes)[1]
    moved = nonzero(c.active, *outer) & nonzero(c.active, *inner)
    terms = zip(_slot(c, lambda x: (outer, inner, x), likes), c.unknown, strict=True)
    results = [c.framework.xp.where(spread(moved, x) & unknown, math.nan, x) for x, unknown in terms]
    return _finished(c, arguments, results, likes)


def _push_reverse(c: Curvature, arguments: Arrays, gradients: Arrays, likes: Arrays) -> Arrays:
    """A nudge would have had to go into the first derivative, so any tie that the caller can see counts as needed."""
    _, outer, inner = _parts(c, arguments)
    lost = nonzero(c.active, *inner) & nonzero(c.active, *c.unknown)
    flag, *by_inner = _finished(c, arguments, [_zeros(c, x) for x in (arguments[0], *inner)], [likes[0], *inner])
    return [flag, *_finished(c, arguments, _slot(c, lambda x: (x, inner, gradients), outer), outer, lost), *by_inner]


def _nudge(c: Curvature, arguments: Arrays, changes: Arrays, likes: Arrays) -> Arrays:
    return _masked(c, [_zeros(c, likes[0]), *c.nudges(changes)], likes)


def _alarm(c: Curvature, arguments: Arrays, gradients: Arrays, likes: Arrays) -> Arrays:
    flag, *reactions = gradients
    return _masked(c, [_zeros(c, x) + spread(0 * flag, x) for x in likes], likes, c.reacts(flag, reactions))


PULL = Term(_pull_forward, _pull_reverse)
"""(flag, the matrices, the outputs' gradients) -> zeros to add to the inputs' gradients"""
PUSH = Term(_push_forward, _push_reverse)
"""(flag, the matrices, the inputs' changes) -> zeros to add to the outputs' changes"""
WATCH = Term(_nudge, _alarm)
"""The inputs -> the flag, and zeros to add to the outputs"""


def _parts(c: Curvature, arrays: Arrays) -> tuple[Array, Arrays, Arrays]:
    return arrays[0], arrays[1 : 1 + c.matrix_count], arrays[1 + c.matrix_count :]


def _zeros(c: Curvature, like: Array) -> Array:
    """For each matrix, even if `like` is broadcast."""
    return c.framework.xp.where(spread(c.active, like), 0, c.framework.xp.zeros_like(like))


def _slot(c: Curvature, filled: Callable[[Arrays], tuple[Arrays, Arrays, Arrays]], likes: Arrays) -> Arrays:
    """The gradient of the trilinear form by one of its arguments."""

    def form(x: Arrays) -> Array:
        outer, inner, gradients = filled(x)
        return c.form(outer, inner, [c.framework.as_gradient(g) for g in gradients]).real.sum()

    total, pull = c.framework.vjp(form, [_zeros(c, x) for x in likes])
    return list(pull(c.framework.xp.ones_like(total))[0])


def _finished(c: Curvature, arguments: Arrays, results: Arrays, likes: Arrays, lost: Array | None = None) -> Arrays:
    """Times a one whose derivative is NaN, since nothing supplies what third derivatives miss."""
    xp, rank = c.framework.xp, c.active.ndim
    zero = sum((0 * x.real)[..., None].sum(axis=tuple(range(rank, x.ndim + 1))) for x in arguments)
    one = 1 + xp.sqrt(xp.where(c.active, zero, 1))
    return _masked(c, [xp.where(spread(c.active, x), x, 0) * spread(one, x) for x in results], likes, lost)


def _masked(c: Curvature, results: Arrays, likes: Arrays, lost: Array | None = None) -> Arrays:
    def masked(x: Array, like: Array) -> Array:
        x = x if lost is None else c.framework.xp.where(spread(lost, x), math.nan, x)
        x = fitted(c.framework.xp.where(spread(c.active, x), x, 0), like.shape, is_complex(like))
        return c.framework.cast(x, like.dtype)

    return [masked(x, like) for x, like in zip(results, likes, strict=True)]
