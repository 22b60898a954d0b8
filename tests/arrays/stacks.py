"""Seeded input, and the calls that every kind of array must answer as NumPy's does."""

import numpy as np
from numpy.testing import assert_allclose, assert_array_equal

from batcheig import Packed, eig, eigh, eigvals, eigvalsh, funmh, polar, svd, svdvals
from tests.matrices import random_definite, random_general, random_hermitian


def _seeded(make):
    return lambda shape, dtype=float, seed=0: make(np.random.default_rng(seed), shape, dtype)


general, hermitian, definite = map(_seeded, (random_general, random_hermitian, random_definite))
A, B, MASK = hermitian((4, 5, 3, 3), complex), definite((5, 3, 3), seed=1), np.arange(5) % 2 == 0
CALLS = {
    "eigh": lambda a, b: eigh(a),
    "upper triangle": lambda a, b: eigh(a + 1j * b, lower=False),
    "subset and order": lambda a, b: eigvalsh(a, subset_by_index=[1, 2], order="-magnitude"),
    "pencil": lambda a, b: eigh(a, b, type=2),
    "numpy b": lambda a, b: eigh(a, B[0]),
    "numpy a": lambda a, b: eigh(A, b),
    "where": lambda a, b: eigh(a, where=MASK),
    "failures": lambda a, b: eigh(b, a + b, on_error="nan"),
    "packed": lambda a, b: eigh(Packed(a.reshape(4, 5, 9)[..., :6], "upper")),
    "packed list": lambda a, b: eigh(Packed([b[:, 0, 0], a[..., 1, 1].real, b[:, 0, 1]], "voigt")),
    "packed number": lambda a, b: eigh(Packed([b[:, 0, 0], 0.1, 2], "upper")),
    "eig": lambda a, b: eig(a + 1j * b, b, left=True, order="magnitude"),
    "homogeneous": lambda a, b: eigvals(a, b, homogeneous_eigvals=True),
    "floor": lambda a, b: funmh(a, -0.25, floor=0.5, precision="double"),
    "domain": lambda a, b: funmh(a + b, "log", on_error="nan"),
    "callable": lambda a, b: funmh(a, lambda w: w / (1 + w * w), floor=-1, where=MASK),
    "complex callable": lambda a, b: funmh(b, lambda w: 1 / (w + 1j)),
    "svd": lambda a, b: svd((a + 1j * b)[..., :2]),
    "thin svd": lambda a, b: svd(b[:, :2], full_matrices=False, where=MASK),
    "svdvals": lambda a, b: svdvals(a @ (b + 0j)),
    "polar": lambda a, b: polar((a + 1j * b)[..., :2, :], "left"),
    "rotation": lambda a, b: polar(a.real + a.imag + b, rotation=True),
    "one matrix": lambda a, b: eigh(b[0]),
    "no matrices": lambda a, b: eigh(b[:0]),
    "empty matrices": lambda a, b: eigh(b[:, :0, :0]),
}
"""Each takes `A` and `B` as some kind of array."""


def assert_same_result(got, expected, kind):
    if isinstance(expected, tuple):
        assert isinstance(got.status, kind)
        assert_array_equal(np.asarray(got.status), expected.status, strict=True)
    else:
        got, expected = [got], [expected]
    for x, y in zip(got, expected, strict=True):
        assert isinstance(x, kind)
        array = np.asarray(x.detach() if hasattr(x, "detach") else x)
        assert (array.shape, array.dtype) == (y.shape, y.dtype)
        assert_allclose(array, y, atol=1e-12)
