"""The derivative of an eigendecomposition, for PyTorch and JAX alike.

First-order perturbation theory gives dV = V C, where C[i, j] is (V⁻¹ dA V)[i, j] / (w[j] - w[i]). Where that gap is
rounding error, C[i, j] is dropped: the vectors do not turn inside their eigenspace. The diagonal of C follows from the
normalisation and the phase rule.
"""

import math
from typing import Any

from batcheig.autodiff.algebra import adjoint, differences, hermitian_part, identity, is_complex, product, spread
from batcheig.autodiff.framework import Arrays, Framework
from batcheig.core.request import Request
from batcheig.core.results import Array, Status

_PIVOT_FRACTION = 0.999
_TIE_EPSILONS = 8


def without_skipped(xp: Any, request: Request, status: Array, gradient: Array) -> Array:
    """Zero for the matrices whose NaN the caller asked for. A failure that could not be raised stays NaN."""
    dropped = status != Status.OK.value if request.on_error == "nan" else status == Status.SKIPPED.value
    return xp.where(spread(dropped, gradient), 0, gradient)


def pullback(framework: Framework, request: Request, saved: Arrays, gradients: Arrays) -> dict[int, Array]:
    b, w, *vectors, status = saved
    if w.shape[-1] == 0:
        return {}
    w, *vectors = framework.laid_out(w, w, *vectors)
    gradients = framework.laid_out(w, *gradients)
    if request.hermitian:
        by_input = _hermitian(framework, request.pencil_type, b is not None, w, vectors[0], *gradients)
    else:
        by_input = _general(framework, request, b, w, vectors, gradients)
    return {k: without_skipped(framework.xp, request, status, gradient) for k, gradient in enumerate(by_input)}


def _hermitian(
    framework: Framework, pencil_type: int, has_b: bool, w: Array, v: Array, gw: Array, gv: Array
) -> list[Array]:
    xp = framework.xp
    if gv is None and not has_b:
        return [hermitian_part(product(v * gw[..., None, :], adjoint(v)))]

    inner, stretch = 0 if gw is None else identity(framework, w) * gw[..., None, :], 0
    if gv is not None:
        overlaps = vector_overlaps(framework, v, gv, False)
        reciprocals, tied = reciprocal_gaps(xp, w)
        inner = inner + overlaps * reciprocals
        # Inside an eigenspace, the vectors move just enough to stay orthonormal under the changed b.
        stretch = xp.where(tied, overlaps * 0.5, 0) if has_b else 0

    def outer(basis: Array, middle: Array) -> Array:
        return hermitian_part(product(basis, framework.cast(middle, v.dtype), adjoint(basis)))

    if not has_b:
        return [outer(v, inner)]
    if pencil_type == 1:
        return [outer(v, inner), outer(v, -inner * w[..., None, :] - stretch)]
    dual = adjoint(framework.inverse(v))
    if pencil_type == 2:
        return [outer(dual, inner), outer(v, inner * w[..., :, None] - stretch)]
    return [outer(v, inner), outer(dual, inner * w[..., None, :] + stretch)]


def _general(
    framework: Framework, request: Request, b: Array | None, w: Array, vectors: Arrays, gradients: Arrays
) -> list[Array]:
    if request.homogeneous:
        raise ValueError("`homogeneous_eigvals` has no derivative, since each pair's scale is arbitrary: leave it out")
    b = None if b is None else framework.cast(b, w.dtype)
    right = _one_side(framework, b, w, vectors[-1], gradients[0], gradients[-1])
    if not request.left_vectors or gradients[1] is None:
        return right
    # The left vectors are the right ones of the adjoint problem.
    left = _one_side(framework, None if b is None else adjoint(b), w.conj(), vectors[0], None, gradients[1])
    return [x + adjoint(y) for x, y in zip(right, left, strict=True)]


def _one_side(
    framework: Framework, b: Array | None, w: Array, v: Array, gw: Array | None, gv: Array | None
) -> list[Array]:
    inner = identity(framework, w) * (framework.xp.zeros_like(w) if gw is None else gw)[..., None, :]
    if gv is not None:
        inner = inner + vector_overlaps(framework, v, gv, True) * reciprocal_gaps(framework.xp, w)[0].conj()
    half = product(adjoint(framework.inverse(v if b is None else product(b, v))), inner)
    return [product(half, adjoint(v)), *([] if b is None else [-product(half, adjoint(v * w[..., None, :]))])]


def vector_overlaps(framework: Framework, v: Array, gv: Array, fixed_length: bool) -> Array:
    """The gradient by C."""
    if fixed_length:
        gv = gv - v * (v.conj() * gv).real.sum(axis=-2, keepdims=True)
    return product(adjoint(v), _through_phase_rule(framework, v, gv))


def reciprocal_gaps(xp: Any, w: Array) -> tuple[Array, Array]:
    """1 / (w[j] - w[i]), but zero where the two are tied; and where that is."""
    gaps = differences(w)
    rounding = _TIE_EPSILONS * math.sqrt(w.shape[-1]) * float(xp.finfo(w.dtype).eps)
    tied = xp.abs(gaps) <= rounding * xp.amax(xp.abs(w), axis=-1, keepdims=True)[..., None]
    return xp.where(tied, 0, 1 / xp.where(tied, 1, gaps)), tied


def _through_phase_rule(framework: Framework, v: Array, gv: Array) -> Array:
    """A change that would make a vector's pivot complex turns the whole vector back instead."""
    if not is_complex(v):
        return gv
    xp, size = framework.xp, framework.xp.abs(v)
    near = size >= _PIVOT_FRACTION * xp.amax(size, axis=-2, keepdims=True)
    pivot = near & (xp.cumsum(near, axis=-2) == 1)
    turn = (gv.conj() * v).imag.sum(axis=-2, keepdims=True)
    return gv + 1j * xp.where(pivot, turn / xp.where(pivot, size, 1), 0)
