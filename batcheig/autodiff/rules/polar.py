"""The derivative of `polar`. For A = U P with dU = U Ω, P Ω + Ω P = Uᴴ dA - dAᴴ U (Kenney and Laub, 1991).

That equation divides by sums of singular values and never by their differences, so ties are nothing special. It is
solved in a constant eigenbasis of P, and one step of refinement gives the solution its own derivative.
"""

import math

from batcheig.autodiff.algebra import hermitian_part, identity, is_complex, product
from batcheig.autodiff.framework import Arrays, Framework, Rule, solved
from batcheig.autodiff.perturbation import is_zero_sum, rounding_errors, without_skipped
from batcheig.core import Array, Call
from batcheig.operations import Eigh
from batcheig.operations.steps import adjoint


def solve(framework: Framework, call: Call, *inputs: Array | None) -> Arrays:
    return framework.apply(RULE, call, *inputs)


def _pullback(framework: Framework, call: Call, saved: Arrays, gradients: Arrays) -> dict[int, Array]:
    xp, (empty, u, p, status) = framework.xp, saved
    rows, columns = u.shape[-2:]
    if rows == 0 or columns == 0:
        return {}
    gu, gp = (xp.zeros_like(x) if g is None else g for x, g in zip((u, p), gradients, strict=True))
    u, p, gu, gp = framework.laid_out(p[..., 0], u, p, gu, hermitian_part(gp))

    is_left = call.operation.side == "left"
    by_adjoint = is_left if rows == columns else rows < columns
    if by_adjoint:
        u, gu = adjoint(u), adjoint(gu)
    if is_left != by_adjoint:  # the larger factor is U P Uᴴ, with P the smaller
        moved = product(gp, u)
        p = product(adjoint(u), product(p, u))
        gu, gp = gu + 2 * product(moved, p), product(adjoint(u), moved)
    gradient = _by_tall(framework, call, empty, by_adjoint, u, p, gu, gp)
    return {0: without_skipped(xp, call, status, adjoint(gradient) if by_adjoint else gradient)}


def _by_tall(
    framework: Framework, call: Call, empty: Array, by_adjoint: bool, u: Array, p: Array, gu: Array, gp: Array
) -> Array:
    """A = U P has no more columns than rows. `empty` marks the zero columns of the caller's matrix."""
    xp, is_square, fixed = framework.xp, u.shape[-2] == u.shape[-1], framework.constant(p)
    s, v, _ = framework.solve(Call(Eigh(), call.options._replace(on_error="nan", progress=False)), fixed, None, None)
    s, v = framework.laid_out(s, s, v)
    errors = rounding_errors(
        framework, xp.abs(s), lambda: [(x, x) for x in (v, product(u, v))[:: -1 if by_adjoint else 1]], empty
    )
    # Where a sum is zero, U is not unique.
    weights = xp.where(is_zero_sum(xp, s, errors), math.nan, 1 / (s[..., None, :] + s[..., :, None]))
    if is_square and not is_complex(u):  # Ω has no diagonal, so one singular value may be zero
        weights = xp.where(identity(framework, s), 0, weights)

    def solution(x: Array) -> Array:
        """Of P Ω + Ω P = x - xᴴ."""
        return product(v, product(adjoint(v), x - adjoint(x), v) * weights, adjoint(v))

    along = product(adjoint(u), gu)
    turn = solution(along - product(gp, p))
    if framework.tracks(p):
        # The last factor is a one whose second derivative is NaN, since one step is too few for third derivatives.
        turn = (turn - solution(product(p - fixed, turn))) * (1 + (0 * p[..., :1, :1].real) ** 1.5)
    gradient = product(u, gp + turn)
    return gradient if is_square else gradient + product(gu - product(u, along), framework.inverse(p))


RULE = Rule("polar", solved, lambda inputs, outputs: ((inputs[0] == 0).all(-2), *outputs), _pullback, None, ())
