"""One judge for each operation. It solves a stack, and yields (what, each matrix's error over its gate).

A judge is given the stack, the backend, and a generator for its options, which is seeded alike while a case shrinks.
"""

import numpy as np
import scipy.linalg

import batcheig
from tests import errors
from tests.errors import GENERAL_GATE, HERMITIAN_GATE, norm, taylor_exponential
from tests.matrices import adjoint, from_lower, random_definite
from tests.search import peers
from tests.search.families import wide

RELATIVE_GATE = 4096
LARGE_RELATIVE_GATES = {32: 5e-3, 64: 1e-7}
LARGEST_FOR_JACOBI = 32
LARGEST_LOGARITHM = 1e6  # the exponential of a larger one says nothing about it
ON_LAPACK = "cpu-pool", "cpu-lapack"


class Unit:
    """A stack in double precision with largest entries of about 1, and the unit of its errors."""

    def __init__(self, a):
        self.exponent, side = -np.frexp(abs(a).max((1, 2)))[1], max(a.shape[1:])
        self.a, self.rounding = self.scaled(a), max(side, 4) * float(np.finfo(a.dtype).eps)
        spacing = np.ldexp(float(np.finfo(a.dtype).smallest_subnormal), self.exponent)
        self.error = self.rounding * norm(self.a) + side * spacing

    def scaled(self, x):
        x = np.ascontiguousarray(x, wide(x.dtype))
        return np.ldexp(x.view(float), self.exponent.reshape(-1, *[1] * (x.ndim - 1))).view(x.dtype)

    def small(self, difference, gate=HERMITIAN_GATE):
        return (norm(difference) if difference.ndim == 3 else abs(difference).max(1)) / (gate * self.error)

    def orthonormal(self, q):
        q = (q if q.shape[1] >= q.shape[2] else adjoint(q)).astype(wide(q.dtype))
        return norm(adjoint(q) @ q - np.eye(q.shape[2])) / (HERMITIAN_GATE * self.rounding)

    def residual(self, w, v):
        return self.a @ v - v * self.scaled(w)[:, None]


def solve(function, *arrays, backend, **options):
    return function(*arrays, backend=backend, on_error="nan", **options)


def unless(holds):
    return np.where(holds, 0, 2)


def eigh(a, backend, rng):
    a = from_lower(a)
    unit, n = Unit(a), a.shape[-1]
    w, v = solve(batcheig.eigh, a, backend=backend)
    values = solve(batcheig.eigvalsh, a, backend=backend)
    yield "residual", unit.small(unit.residual(w, v))
    yield "orthogonality", unit.orthonormal(v)
    yield "order", unless((np.diff(w) >= 0).all(1))
    yield "values alone", unit.small(unit.scaled(values) - unit.scaled(w))
    yield "a value that SciPy keeps", peers.lost_values(peers.HERMITIAN, a, w if rng.random() < 0.5 else values)

    first, last = sorted(int(k) for k in rng.random(2) ** 2 * n)
    some, vectors = solve(batcheig.eigh, a, backend=backend, subset_by_index=(first, last))
    yield "subset's values", unit.small(unit.scaled(some) - unit.scaled(w[:, first : last + 1]))
    yield "subset's residual", unit.small(unit.residual(some, vectors))
    yield "subset's orthogonality", unit.orthonormal(vectors)

    # Whitening proves the relative accuracy of a definite matrix's values, with no reference to trust.
    limits, deviations = np.finfo(a.dtype), np.sqrt(np.einsum("kii->ki", a).real.astype(float))
    chosen = np.flatnonzero((deviations**2 > float(limits.tiny / limits.eps)).all(1))
    correlation = a[chosen] / deviations[chosen, None] / deviations[chosen, :, None]
    spectra = np.linalg.eigh(np.where(abs(correlation) < 2, correlation, 2)).eigenvalues
    chosen = chosen[spectra[:, -1] < 30 * spectra[:, 0]]
    if n <= LARGEST_FOR_JACOBI or backend not in ON_LAPACK:
        gate = RELATIVE_GATE * float(limits.eps) if n <= LARGEST_FOR_JACOBI else LARGE_RELATIVE_GATES[limits.bits]
        white, error = v[chosen] / np.sqrt(w[chosen, None].astype(float)), np.zeros((2, len(a)))
        error[0, chosen] = abs(adjoint(white) @ (a[chosen] @ white) - np.eye(n)).max((1, 2), initial=0) / (10 * gate)
        error[1, chosen] = abs(np.c_[values / w, some / w[:, first : last + 1]][chosen] - 1).max(1, initial=0) / gate
        yield from zip(("whitening", "relative values"), error, strict=True)


def definite_pencil(a, backend, rng):
    a, kind = from_lower(a / 64), int(rng.integers(1, 4))
    b = random_definite(rng, a.shape[1:], a.dtype)
    unit, (w, v) = Unit(a), solve(batcheig.eigh, a, b, type=kind, backend=backend)
    b = b.astype(wide(b.dtype))
    left, right = {1: (unit.a, b), 2: (unit.a @ b, np.eye(len(b))), 3: (b @ unit.a, np.eye(len(b)))}[kind]
    yield "residual", unit.small(left @ v - right @ v * unit.scaled(w)[:, None]) / (norm(b) * norm(v))
    metric = np.linalg.inv(b) if kind == 3 else b
    yield "orthogonality", norm(adjoint(v) @ metric @ v - np.eye(len(b))) / (HERMITIAN_GATE * unit.rounding * norm(b))


def funmh(a, backend, rng):
    a = from_lower(a)
    unit = Unit(a)
    if rng.random() < 0.5:
        yield "identity", unit.small(unit.scaled(solve(batcheig.funmh, a, 1, backend=backend)) - unit.a)
        return
    try:
        w, v = np.linalg.eigh(unit.a)
    except np.linalg.LinAlgError:  # its divide and conquer fails on a few
        w, v = map(np.array, zip(*(scipy.linalg.eigh(x, driver="ev") for x in unit.a), strict=True))
    root = solve(batcheig.funmh, a, "sqrt", floor=0, backend=backend) * np.exp2(unit.exponent / 2)[:, None, None]
    yield "square of the root", unit.small(root @ root - (v * w.clip(0)[:, None]) @ adjoint(v), GENERAL_GATE)


def eig(a, backend, rng):
    unit = Unit(a)
    w, left, right = solve(batcheig.eig, a, left=True, backend=backend)
    values = solve(batcheig.eigvals, a, backend=backend)
    yield "right residual", unit.small(unit.residual(w, right), GENERAL_GATE) / norm(right)
    mirrored = Unit(adjoint(a))
    yield "left residual", mirrored.small(mirrored.residual(w.conj(), left), GENERAL_GATE) / norm(left)
    lengths = np.linalg.norm(np.concatenate([left, right], -1).astype(complex), axis=1)
    yield "length", abs(lengths - 1).max(1) / (HERMITIAN_GATE * unit.rounding)
    for x in w, values:
        yield "trace", unit.small((unit.scaled(x).sum(1) - np.einsum("kii", unit.a))[:, None], GENERAL_GATE)
    yield "a value that SciPy keeps", peers.lost_values(peers.GENERAL, a, w if rng.random() < 0.5 else values)
    yield "many values that SciPy keeps", peers.lost_in_bulk(peers.GENERAL, a, w if rng.random() < 0.5 else values)

    # A matrix that is Hermitian and not graded has an orthogonal basis, which rounding cannot take away.
    sizes, condition = abs(unit.a).max(1), np.zeros(len(a))
    chosen = (a == adjoint(a)).all((1, 2)) & (sizes.min(1) > 0.01) & np.isfinite(right).all((1, 2))
    condition[chosen] = np.linalg.cond(right[chosen].astype(complex)) if chosen.any() else 0
    yield "basis", condition / 1000


def pencil(a, backend, rng):
    identity = np.broadcast_to(np.eye(a.shape[-1], dtype=a.dtype), a.shape)
    a, b = [(a, identity), (identity, a), (a, a.swapaxes(1, 2)), (a, np.flip(a, 1))][rng.integers(4)]
    pairs, left, right = solve(batcheig.eig, a, b, left=True, homogeneous_eigvals=True, backend=backend)
    # A numerator or denominator may be subnormal, and then has few digits.
    sizes = [abs(x).max((1, 2))[:, None].astype(float) for x in (a, b)]
    shares = np.maximum(*(abs(pairs[:, k]) / sizes[k] for k in range(2)))
    spacing = float(np.finfo(a.dtype).smallest_subnormal) / np.minimum(*sizes) / np.where(shares > 0, shares, np.inf)
    gate = GENERAL_GATE * (1 + np.nan_to_num(spacing).max(1) / float(np.finfo(a.dtype).eps))
    yield "right residual", errors.pencil_residual(a, b, pairs, right) / gate
    yield "left residual", errors.pencil_residual(adjoint(a), adjoint(b), pairs.conj(), left) / gate


def schur(a, backend, rng):
    unit, (t, z) = Unit(a), solve(batcheig.schur, a, backend=backend)
    yield "residual", unit.small(unit.a @ z - z @ unit.scaled(t), GENERAL_GATE)
    yield "orthogonality", unit.orthonormal(z)
    below = np.diagonal(t, -1, 1, 2) != 0
    blocks_apart = ~(below if t.dtype.kind == "c" else below[:, 1:] & below[:, :-1]).any(1)
    yield "form", unless(blocks_apart & ~np.tril(t, -2).any((1, 2)))


def oblong(a, rng):
    """Half of the time, without some rows or columns."""
    kept = 1 + int(rng.random() * a.shape[-1])
    return [a, a, a[:, :kept], a[:, :, :kept]][rng.integers(4)]


def singular_gate(backend, a):
    """LAPACK's bidiagonal QR drops entries of up to 49 eps, or 99 of its own, whatever n is."""
    return HERMITIAN_GATE + (backend in ON_LAPACK) * 100 / max(4, *a.shape[1:])


def svd(a, backend, rng):
    a = oblong(a, rng)
    unit, k, gate = Unit(a), min(a.shape[1:]), singular_gate(backend, a)
    u, s, vh = solve(batcheig.svd, a, full_matrices=rng.random() < 0.5, backend=backend)
    values = solve(batcheig.svdvals, a, backend=backend)
    yield "residual", unit.small((u[..., :k] * unit.scaled(s)[:, None]) @ vh[:, :k] - unit.a, gate)
    yield "orthogonality", np.maximum(unit.orthonormal(u), unit.orthonormal(vh))
    yield "order", unless((np.diff(s, append=0) <= 0).all(1))
    yield "values alone", unit.small(unit.scaled(values) - unit.scaled(s), gate)
    u, some, vh = solve(batcheig.svd, a, rank=1 + int(rng.random() * k), backend=backend)
    yield "leading values", unit.small(unit.scaled(some) - unit.scaled(s[:, : some.shape[1]]), gate)
    yield "leading residual", unit.small(unit.a @ adjoint(vh) - u * unit.scaled(some)[:, None], gate)
    yield "leading orthogonality", np.maximum(unit.orthonormal(u), unit.orthonormal(adjoint(vh)))
    if a.shape[1] == a.shape[2]:
        yield (
            "a value that SciPy keeps",
            peers.lost_values(*[(peers.SVD, a, s), (peers.SVDVALS, a, values)][rng.integers(2)]),
        )


def polar(a, backend, rng):
    a, side = oblong(a, rng), ["left", "right"][rng.integers(2)]
    unit, (u, p) = Unit(a), solve(batcheig.polar, a, side=side, backend=backend)
    p = unit.scaled(p)
    yield "residual", unit.small((p @ u if side == "left" else u @ p) - unit.a, singular_gate(backend, a))
    yield "orthogonality", unit.orthonormal(u)
    yield "definite factor", unit.small(np.linalg.eigh(np.nan_to_num(p)).eigenvalues.clip(max=0))


def relative(got, exact, dtype):
    """Over the gate. An underflow to the spacing of the subnormals is allowed."""
    limits, n = np.finfo(dtype), got.shape[-1]
    allowed = GENERAL_GATE * max(n, 4) * (limits.eps * norm(exact) + limits.smallest_subnormal)
    return np.float64(norm(got - exact) / allowed)


def against_exponential(measure, x):
    """``measure(rows, exp(x[rows]))``. Extended precision is slow, so it is only for those near the gate."""
    errors = measure(slice(None), taylor_exponential(x, np.float64))
    if (doubtful := ~(errors < 0.5)).any():
        errors[doubtful] = measure(doubtful, taylor_exponential(x[doubtful]))
    return errors


def expm(a, backend, rng):
    a = (Unit(a).a * 2.0 ** rng.integers(-8, 7) / a.shape[-1] ** 0.5).astype(a.dtype)

    def error(x, result):
        size = np.maximum(1, norm(x) / 8)  # rounding the input may do as much as this
        return against_exponential(lambda rows, exact: relative(result[rows], exact, x.dtype) / size[rows], x)

    yield "error", peers.beside(peers.EXPM, error, a, solve(batcheig.expm, a, backend=backend))


def sqrtm(a, backend, rng):
    def error(x, root):
        unit = Unit(x)
        root = root.astype(complex) * np.exp2(unit.exponent / 2)[:, None, None]
        return unit.small(root @ root - unit.a, 2 * GENERAL_GATE)

    root = solve(batcheig.sqrtm, a, backend=backend)
    yield "square", peers.beside(peers.SQRTM, error, a, root)

    # A singular matrix has many roots with the right eigenvalues. The principal one is near its neighbours'.
    gate = max(0.01, 30 * Unit(a[:1]).rounding ** 0.5)

    def neighbours_root(x, upward=0.0):
        unit = Unit(x)
        shift = 1e-10 + 1j * upward * unit.error[:, None, None]
        near = batcheig.sqrtm(unit.a + shift * np.eye(x.shape[-1]), on_error="nan")
        return near * np.exp2(-unit.exponent / 2)[:, None, None]

    def distance(x, root):
        return norm(root - (near := neighbours_root(x))) / norm(near) / gate

    # Not where a step of the size of rounding changes that, as it does across the negative axis.
    judged = a.any((1, 2)) & np.isfinite(root).all((1, 2)) & (distance(a, neighbours_root(a, 10)) < 1)
    distances = np.zeros(len(a))
    distances[judged] = peers.beside(peers.SQRTM, distance, a[judged], root[judged]) if judged.any() else 0
    yield "distance from a neighbour's", distances

    # A root can be far off though its square is right. Double precision tells which to ask the peers about.
    def forward_error(x, root):
        precise = batcheig.sqrtm(x.astype(wide(x.dtype)), on_error="nan")
        w = batcheig.eigvals(Unit(x).a, on_error="nan")
        # An eigenvalue that is off the negative axis by rounding counts as on it.
        is_on_axis = (w.imag < 0) & (-w.imag < np.minimum(10 * Unit(x).error[:, None], -w.real / 16))
        has_subnormal = ((x != 0) & (abs(x) < np.finfo(x.dtype).tiny)).any((1, 2))
        return np.nan_to_num(norm(root - precise) / norm(precise) / gate) * ~(is_on_axis.any(1) | has_subnormal)

    if a.dtype != wide(a.dtype):
        yield "error", peers.beside(peers.SQRTM, forward_error, a, root)
    solved = np.isfinite(root).all((1, 2))[:, None, None]
    unit = Unit(np.where(solved, root, 0))
    yield "branch", np.maximum(-np.einsum("kii->k", unit.a).real, 0) / (GENERAL_GATE * unit.error)


def logm(a, backend, rng):
    """Half of the time on the exponentials, since most of the matrices are singular within rounding."""
    if rng.random() < 0.5:
        a = batcheig.expm(Unit(a).a * 2.0 ** rng.integers(-4, 3) / a.shape[-1] ** 0.5).astype(a.dtype)

    def error(x, logarithm):
        unit, size = Unit(x), np.maximum(1, norm(logarithm))
        is_regular = np.linalg.svd(unit.a, compute_uv=False)[:, -1] > unit.error
        errors = np.where(np.isfinite(logarithm).all((1, 2)), np.inf, 2.0 * is_regular)
        judged = np.flatnonzero(size < LARGEST_LOGARITHM)
        errors[judged] = against_exponential(
            lambda rows, back: relative(back, x[judged[rows]], x.dtype) / size[judged[rows]], logarithm[judged]
        )
        return errors

    yield "exponential", peers.beside(peers.LOGM, error, a, solve(batcheig.logm, a, backend=backend))


JUDGES = {
    judge.__name__: judge for judge in (eigh, definite_pencil, funmh, eig, pencil, schur, svd, polar, expm, sqrtm, logm)
}
