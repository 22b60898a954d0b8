"""What every backend owes on left eigenvectors."""

from functools import partial

import numpy as np
import pytest
from numpy.testing import assert_allclose

from batcheig import eig
from tests import errors
from tests.conformance.sizes import sizes_taken
from tests.conformance.test_general import assert_exact_pairs
from tests.conformance.test_stacks import Promises
from tests.matrices import DTYPES, adjoint, every_magnitude, general_families, hard_stack, random_general


def assert_left_vectors(a, w, left, names=None):
    errors.assert_below(errors.general_residual(adjoint(a), w.conj(), left), errors.GENERAL_GATE, names)
    errors.assert_phase_rule(left)
    assert_allclose(np.linalg.norm(left, axis=-2), 1, atol=errors.rounding(a))
    if np.isrealobj(a):
        assert_exact_pairs(w, left)


@pytest.mark.parametrize("dtype", DTYPES)
def test_hard_matrices(left_backend, dtype, rng):
    for n in sizes_taken(eig, left_backend, [1, 2, 3, 4, 5, 12, 21], left=True):
        names, a = hard_stack(general_families, rng, n, dtype, draws=1 + 6 // n)
        w, left, right = eig(a, left=True, backend=left_backend)
        errors.assert_below(errors.general_residual(a, w, right), errors.GENERAL_GATE, names)
        assert_left_vectors(a, w, left, names)
        assert_left_vectors(a, *eig(a, left=True, right=False, backend=left_backend), names)


@pytest.mark.parametrize("dtype", DTYPES)
def test_entries_of_every_magnitude(left_backend, dtype, rng):
    for n in sizes_taken(eig, left_backend, [2, 3, 5, 12], left=True):
        a = every_magnitude(rng, (600 // n, n, n), dtype)
        assert_left_vectors(a, *eig(a, left=True, right=False, backend=left_backend))


@pytest.mark.parametrize("dtype", [np.float64, np.complex128])
@pytest.mark.parametrize("order", [None, "-magnitude"])
def test_the_two_sides_are_dual_bases(left_backend, dtype, order, rng):
    for n in sizes_taken(eig, left_backend, [3, 12], left=True):
        _, left, right = eig(random_general(rng, (20, n, n), dtype), left=True, order=order, backend=left_backend)
        overlaps = adjoint(left) @ right
        assert_allclose(overlaps / np.diagonal(overlaps, 0, -2, -1)[..., None] - np.eye(n), 0, atol=1e-10)


class TestStacks(Promises):
    families = staticmethod(general_families)

    @pytest.fixture
    def solve(self, left_backend):
        return partial(eig, left=True, backend=left_backend)
