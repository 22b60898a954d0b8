"""The values that we lose and SciPy keeps. Luck does not count: SciPy must keep them in any order, and transposed."""

import warnings
from typing import Any, NamedTuple

import mpmath
import numpy as np
import scipy.linalg

from tests.errors import GENERAL_GATE, rounding
from tests.search.families import shuffled, wide

ORDERS_TRIED = 300
FUNCTION_ORDERS_TRIED = 30
SCALES_TRIED = 10
MOST_SUSPECTS = 6
LARGEST_FOR_MPMATH = 10
SMALLEST_FOR_BULK = 16  # in a smaller matrix, one lucky step can keep them all
LARGEST_FOR_EXACT_FUNCTIONS = 7


class Peers(NamedTuple):
    stacked: Any
    scipy: Any
    mpmath: Any


GENERAL = Peers(np.linalg.eigvals, scipy.linalg.eigvals, lambda x: mpmath.eig(x, right=False))
HERMITIAN = Peers(
    lambda a: np.linalg.eigh(a).eigenvalues,  # eigvalsh is wrong where squares underflow
    lambda a: scipy.linalg.eigh(a)[0],
    lambda x: mpmath.eigh(x, eigvals_only=True),
)
SVDVALS = Peers(
    lambda a: np.linalg.svd(a, compute_uv=False), scipy.linalg.svdvals, lambda x: mpmath.svd(x, compute_uv=False)
)
SVD = SVDVALS._replace(scipy=lambda a: scipy.linalg.svd(a)[1])


class Function(NamedTuple):
    scipy: Any
    scalar: Any

    def exact(self, a, ranges=3):
        """Huge or not finite where there is none. A shift far below the dtype's range makes eigenvalues distinct."""
        reach = ranges * np.finfo(a.dtype).maxexp
        with mpmath.workprec(3 * reach):
            shifts = [mpmath.mpc(k + 1, k + 1) * mpmath.ldexp(1, -reach) for k in range(len(a))]
            w, v = mpmath.eig(mpmath.matrix(a.tolist()) + mpmath.diag(shifts))
            try:
                result = (v * mpmath.diag([self.scalar(x) for x in w]) * v**-1).tolist()
            except ZeroDivisionError:
                result = a * np.nan
            return np.array(result, complex).astype(np.result_type(a.dtype, np.complex64))


def scipy_logm(a):
    """It takes roots for ever once one has overflowed."""
    if not abs(scipy.linalg.sqrtm(a)).max() < 1e12 * abs(a).max() ** 0.5:
        raise OverflowError
    return scipy.linalg.logm(a)


EXPM = Function(scipy.linalg.expm, None)  # its judge has the exact result
SQRTM, LOGM = Function(scipy.linalg.sqrtm, mpmath.sqrt), Function(scipy_logm, mpmath.log)


def misses(values, reference):
    """The relative distance from each reference value to the nearest of the values."""
    return abs(values[..., None, :] - reference[..., None]).min(-1) / abs(reference)


def lost_values(peers, a, ours):
    """For each matrix, 2 if it has a value that SciPy gets to 1000 eps and we miss by eps^(1/3), or else 0."""
    limits, rng, lost = np.finfo(a.dtype), np.random.default_rng(0), np.zeros(len(a))
    right, wrong = 1000 * float(limits.eps), float(limits.eps) ** (1 / 3)

    def variants(x):
        x = np.where(rng.random((len(x), 1, 1)) < 0.5, x, x.swapaxes(1, 2))
        return shuffled(rng, x * (1 + 4 * float(limits.eps) * symmetric_noise(rng, x.shape)))

    try:
        reference = peers.stacked(a.astype(wide(a.dtype)))
        missed = (misses(ours, reference) > wrong) & (abs(reference) > float(limits.tiny / limits.eps))
        suspects = np.flatnonzero(missed.any(1))
        for _ in range(2):
            again = peers.stacked(variants(a[suspects].astype(wide(a.dtype))))
            missed[suspects] &= misses(again, reference[suspects]) < right
            suspects = np.flatnonzero(missed.any(1))
        for k in suspects[:MOST_SUSPECTS]:
            # Some exchanges of rows are exact only for some digits, so the scale varies too.
            scales = np.r_[1, rng.uniform(0.5, 1, ORDERS_TRIED)]
            for count, scale in enumerate(scales):
                if missed[k].any():
                    x = variants(a[k : k + 1])[0] if count else a[k]
                    missed[k] &= misses(peers.scipy((x * scale).astype(a.dtype)) / scale, reference[k]) < right
            if missed[k].any() and a.shape[-1] <= LARGEST_FOR_MPMATH:
                with mpmath.workprec(3 * limits.maxexp):
                    exact = np.array([complex(x) for x in peers.mpmath(mpmath.matrix(a[k].tolist()))])
                missed[k] &= misses(exact, reference[k]) < right
            lost[k] = 2 * missed[k].any()
    except (np.linalg.LinAlgError, RuntimeError):  # a peer that does not converge has no verdict
        pass
    return lost


def lost_in_bulk(peers, a, ours):
    """Like `lost_values`, for the many that SciPy keeps only in the order given, as of a matrix graded downward.

    It judges single precision, where double is a reference that does not share SciPy's errors.
    """
    limits, rng, lost = np.finfo(a.dtype), np.random.default_rng(0), np.zeros(len(a))
    wrong, many = float(limits.eps) ** (1 / 3), max(4, a.shape[-1] / 8)
    if a.dtype == wide(a.dtype) or a.shape[-1] < SMALLEST_FOR_BULK:
        return lost
    try:
        reference = peers.stacked(a.astype(wide(a.dtype)))
        missed = (misses(ours, reference) > wrong) & (abs(reference) > float(limits.tiny / limits.eps))
        for k in np.flatnonzero(missed.sum(1) > many)[:MOST_SUSPECTS]:
            for scale in np.r_[1, rng.uniform(0.5, 1, SCALES_TRIED)]:
                x = a[k] * scale * (1 + 4 * float(limits.eps) * symmetric_noise(rng, a[:1].shape)[0])
                missed[k] &= misses(peers.scipy(x.astype(a.dtype)) / scale, reference[k]) < wrong / 10
            lost[k] = missed[k].sum() / many
    except (np.linalg.LinAlgError, RuntimeError):
        pass
    return lost


def beside(function, error, a, ours):
    """Our ``error(a, ours)`` over the gate, but zero where SciPy's function is not ten times better in every order."""
    rng, errors = np.random.default_rng(0), np.nan_to_num(error(a, ours), nan=np.inf, posinf=np.inf)
    suspects = np.flatnonzero(errors > 1)
    verdicts = np.where(errors > 1, 0, errors)
    for k in suspects[:MOST_SUSPECTS]:
        for count in range(FUNCTION_ORDERS_TRIED):
            x = shuffled(rng, a[k : k + 1].swapaxes(1, 1 + count % 2)) * rng.uniform(0.9, 1) if count else a[k : k + 1]
            try:
                with warnings.catch_warnings(action="ignore"):
                    theirs = function.scipy(x[0])[None]
            except Exception:  # it has many ways to refuse
                break
            if not (np.isfinite(theirs).all() and error(x, theirs)[0] <= min(1, errors[k] / 10)):
                break
        else:
            verdicts[k] = 0 if is_excused(function, error, a[k], ours[k]) else errors[k]
    return verdicts


def is_excused(function, error, a, ours):
    """Whether the exact result misses the gate too, or ours is near it: within the gate, or ten times SciPy's error.

    Rounding alone gives a large root or logarithm a large residual.
    """
    if function.scalar is None or len(a) > LARGEST_FOR_EXACT_FUNCTIONS:
        return False
    exact = function.exact(a)
    if abs(function.exact(a, ranges=4)).max() / 2 > abs(exact).max():  # it grows without limit, so there is none
        return True
    with warnings.catch_warnings(action="ignore"):
        theirs = abs(function.scipy(a) - exact).max()
    allowed = max(10 * theirs, GENERAL_GATE * rounding(a) * abs(exact).max())
    if a.dtype.kind == "f" and not ours.imag.any() and exact.imag.any():  # a negative eigenvalue counted as zero
        allowed = max(allowed, 4 * rounding(a) ** 0.5 * abs(exact).max())
    is_near = abs(ours - exact).max() <= allowed
    return is_near or not np.isfinite(exact).all() or not error(a[None], exact[None])[0] <= 1


def symmetric_noise(rng, shape):
    """It keeps a Hermitian matrix Hermitian."""
    noise = rng.uniform(-1, 1, shape)
    return noise + noise.swapaxes(1, 2)
