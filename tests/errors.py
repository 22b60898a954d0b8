"""Backward errors, in units of n·eps·‖A‖₁, and the gates that every backend must pass."""

import numpy as np
from numpy.testing import assert_array_equal

from tests.matrices import adjoint

HERMITIAN_GATE, GENERAL_GATE = 10, 20


def norm(a):
    return np.linalg.norm(a, 1, axis=(-2, -1))


def rounding(a):
    return max(a.shape[-1], 4) * float(np.finfo(a.dtype).eps)


def assert_below(errors, gate, names=None):
    errors = np.ravel(errors)
    worst = np.argmax(errors)  # NaN wins
    assert errors[worst] <= gate, f"{errors[worst]:.3g} on {names[worst] if names else worst}"


def assert_identical(got, expected):
    for x, y in zip(got, expected, strict=True):
        assert_array_equal(x, y, strict=True)
        assert np.ascontiguousarray(x).tobytes() == np.ascontiguousarray(y).tobytes(), "zeros or NaNs differ"


def _rescaled(a, w):
    """a and w in double precision with a's largest entry about 1, and the unit of error."""
    exponent = -np.frexp(np.abs(a).max(axis=(-2, -1)))[1][..., None]

    def scaled(x, power):
        return np.ldexp(x.real.astype(float), power) + 1j * np.ldexp(x.imag.astype(float), power)

    unit_a = scaled(a, exponent[..., None])
    spacing = np.ldexp(float(np.finfo(a.dtype).smallest_subnormal), exponent[..., 0])
    return unit_a, scaled(w, exponent), rounding(a) * norm(unit_a) + a.shape[-1] * spacing


def residual(a, w, v):
    a, w, unit = _rescaled(a, w)
    return norm(a @ v - v * w[..., None, :]) / unit


def general_residual(a, w, v):
    return residual(a, w, v) / norm(v)


def pencil_residual(a, b, pairs, v):
    """Of beta A v = alpha B v, with each vector in units of its own ``|beta| ‖A‖ + |alpha| ‖B‖``."""
    (a, alpha, a_unit), (b, beta, b_unit) = _rescaled(a, pairs[..., 0, :]), _rescaled(b, pairs[..., 1, :])
    unit = abs(beta) * a_unit[..., None] + abs(alpha) * b_unit[..., None] + np.finfo(float).tiny
    return norm((a @ v * beta[..., None, :] - b @ v * alpha[..., None, :]) / unit[..., None, :]) / norm(v)


def schur_residual(a, t, z):
    unit_a, columns, unit = _rescaled(a, t.reshape(*t.shape[:-2], -1))
    return norm(unit_a @ z - z @ columns.reshape(t.shape)) / unit


def orthogonality(a, v):
    v = v.astype(complex)
    return norm(adjoint(v) @ v - np.eye(v.shape[-1])) / rounding(a)


def hermitian_value_error(a, w, subset=slice(None)):
    a, w, unit = _rescaled(a, w)
    # Not eigvalsh, which is wrong when squares underflow.
    return np.abs(w - np.linalg.eigh(a).eigenvalues[..., subset]).max(-1) / unit


def general_value_error(a, w):
    """The distance to a matrix that has each eigenvalue, and the error of their sum."""
    a, w, unit = _rescaled(a, w)
    sample = w[..., :: 1 + w.shape[-1] // 6]
    shifted = a[..., None, :, :] - sample[..., None, None] * np.eye(a.shape[-1])
    distance = np.linalg.svd(shifted, compute_uv=False)[..., -1].max(-1)
    return np.maximum(distance, np.abs(np.einsum("...ii", a) - w.sum(-1))) / unit


def assert_hermitian_pairs(a, w, v, names=None):
    assert_below(residual(a, w, v), HERMITIAN_GATE, names)
    assert_below(orthogonality(a, v), HERMITIAN_GATE, names)


def assert_phase_rule(v):
    size = np.abs(v) / np.abs(v).max(-2, keepdims=True)
    decided = (np.abs(size - 0.999) > 1e-5).all(-2)
    pivot = np.take_along_axis(v, np.argmax(size >= 0.999, -2)[..., None, :], -2)[..., 0, :][decided]
    assert pivot.size
    assert (pivot.real > 0).all()
    assert (pivot.imag == 0).all()


def taylor_exponential(a, precision=np.longdouble):
    """By default in extended precision, where the platform has it."""
    a = a.astype(np.result_type(a.dtype, precision))
    squarings = np.maximum(np.frexp(abs(a).sum(-1).max(-1))[1], 0)[..., None, None]
    a, excess = a / precision(2) ** squarings, np.zeros_like(a)
    for k in range(22, 0, -1):
        excess = (a + a @ excess) / k
    # The result is `identity + excess`. They are added only once that costs no digits, as it would on Windows.
    identity = np.broadcast_to(np.eye(a.shape[-1]), a.shape)
    for k in range(squarings.max(initial=0)):
        added = identity * (abs(identity * excess).max((-2, -1), keepdims=True) > 0.5)
        identity, excess = identity - added, excess + added
        excess = np.where(k < squarings, 2 * identity[..., :1, :1] * excess + excess @ excess, excess)
    return identity + excess
