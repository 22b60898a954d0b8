"""The derivative of `svd`.

With dU = U C and dV = V D inside the thin factors, C + D goes as 1 / (s[j] - s[i]) and C - D as 1 / (s[j] + s[i]).
As in `perturbation`, a turn whose denominator is rounding error is dropped, and so is any among the columns that
complete a basis.
"""

from dataclasses import replace

from batcheig.autodiff.algebra import differences, identity, is_complex, product, spread
from batcheig.autodiff.framework import Arrays, Framework, Rule, solved
from batcheig.autodiff.perturbation import (
    examined,
    is_zero_sum,
    reciprocal_gaps,
    rounding_errors,
    through_phase_rule,
    without_skipped,
)
from batcheig.core import Array, Call
from batcheig.operations.steps import adjoint


def solve(framework: Framework, call: Call, *inputs: Array | None) -> Arrays:
    operation, k = call.operation, call.operation.rank
    if operation.compute_uv and k is None:
        return framework.apply(RULE, call, *inputs)
    # The derivative of the leading triplets depends on all the others.
    thin = Call(replace(operation, compute_uv=True, full_matrices=False, rank=None), call.options)
    u, s, vh, status = framework.apply(RULE, thin, *inputs)
    return [u[..., :k], s[..., :k], vh[..., :k, :], status] if operation.compute_uv else [s[..., :k], status]


def _pullback(framework: Framework, call: Call, saved: Arrays, gradients: Arrays) -> dict[int, Array]:
    xp, (empty, u, s, vh, status), k = framework.xp, saved, saved[2].shape[-1]
    if k == 0:
        return {}
    u, s, vh, gu, gs, gvh = framework.laid_out(s, u, s, vh, *gradients)
    if gu is None and gvh is None:
        gradient = product(u[..., :k] * gs[..., None, :], vh[..., :k, :])
    else:
        gu, gs, gvh = (xp.zeros_like(x) if g is None else g for x, g in ((u, gu), (s, gs), (vh, gvh)))
        gradient = _by_all(
            framework, empty, *_thin(framework, u, gu, k), s, gs, *_thin(framework, adjoint(vh), adjoint(gvh), k)
        )
    if framework.tracks(s):
        gradient = gradient * spread(_one_without_derivative_at_ties(framework, s), gradient)
    return {0: without_skipped(xp, call, status, gradient)}


def _thin(framework: Framework, x: Array, gradient: Array, k: int) -> tuple[Array, Array]:
    """The first k columns. The others move just enough to stay orthogonal to them."""
    if x.shape[-1] == k:
        return x, gradient
    first, rest = x[..., :k], x[..., k:]
    by_rest = through_phase_rule(framework, rest, gradient[..., k:])
    return first, gradient[..., :k] - product(rest, product(adjoint(by_rest), first))


def _by_all(framework: Framework, empty: Array, u: Array, gu: Array, s: Array, gs: Array, v: Array, gv: Array) -> Array:
    xp = framework.xp
    if is_complex(v):  # a left vector turns with its right one
        turn = v * (1j * (u.conj() * gu).imag.sum(axis=-2, keepdims=True))
        gv = through_phase_rule(framework, v, gv + turn) - turn
    left, right = product(adjoint(u), gu), product(adjoint(v), gv)
    errors = rounding_errors(framework, s, lambda: [(v, v), (u, u)], empty)

    def over(x: Array, is_zero: Array) -> Array:
        return xp.where(is_zero, 0, 1 / xp.where(is_zero, 1, x))

    together, apart, row = left + right, left - right, s[..., None, :]
    reciprocals = examined(framework, s, gs, together, *reciprocal_gaps(framework, s, errors))
    inner = (together - adjoint(together)) * (0.5 * reciprocals)
    inner = inner + (apart - adjoint(apart)) * (0.5 * over(row + s[..., :, None], is_zero_sum(xp, s, errors)))
    half = product(u, inner + identity(framework, s) * gs[..., None, :])
    if u.shape[-2] > s.shape[-1]:
        half = half + (gu - product(u, left)) * over(row, row <= errors)
    gradient = product(half, adjoint(v))
    if v.shape[-2] > s.shape[-1]:
        gradient = gradient + product(u * over(row, row <= errors), adjoint(gv - product(v, right)))
    return gradient


def _one_without_derivative_at_ties(framework: Framework, s: Array) -> Array:
    """Second derivatives would need the dropped turns. A zero is tied with its own negative."""
    xp, gaps = framework.xp, framework.xp.where(identity(framework, s), s[..., None, :], differences(s))
    is_tied = (xp.abs(gaps) <= float(xp.finfo(s.dtype).eps) ** (2 / 3) * s[..., :1, None]).any((-2, -1))
    return xp.where(is_tied, 1 + xp.sqrt(xp.where(is_tied, 0 * s[..., 0], 1)), 1)


RULE = Rule("svd", solved, lambda inputs, outputs: ((inputs[0] == 0).all(-2), *outputs), _pullback, None, ())
