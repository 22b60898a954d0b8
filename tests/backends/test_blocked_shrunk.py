"""The blocked solvers' methods for large matrices on the hard families, at the small sizes of the shrunk tuning."""

import numpy as np
import pytest

import batcheig
from batcheig.backends.registry import BACKENDS
from tests import errors
from tests.backends import test_blocked, test_blocked_general
from tests.backends.test_blocked import BLOCKED, every_dtype, no_second_try  # noqa: F401
from tests.matrices import covariance, general_families, hard_stack, hermitian_families, random_general

pytestmark = pytest.mark.usefixtures("no_second_try", "shrunk_tuning")


def on_a_team(solver, a, threads):
    problem = batcheig.explain(solver, a, backend=BLOCKED).problem
    outputs = [np.zeros(shape, dtype) for shape, dtype in problem.outputs(a.shape[:1])]
    assert not BACKENDS[BLOCKED].prepare(problem, threads)(a, None, outputs, np.zeros(len(a), np.int8), None)
    return outputs


@every_dtype
def test_hermitian_families(dtype, rng):
    for n in 9, 25, 51:  # with vectors, only the last is reduced in two stages
        names, a = hard_stack(hermitian_families, rng, n, dtype)
        test_blocked.assert_solves(a, names)
    for subset in (0, 2), (20, 40):
        test_blocked.assert_solves(a, names, subset)


@every_dtype
def test_general_families(dtype, rng):
    for n in 13, 49:
        names, a = hard_stack(general_families, rng, n, dtype)
        test_blocked_general.assert_solves(a, names)
        t, z = batcheig.schur(a, backend=BLOCKED)
        errors.assert_below(errors.schur_residual(a, t, z), errors.GENERAL_GATE, names)


@every_dtype
def test_teams_change_no_bit(dtype, rng):
    full = random_general(rng, (70, 70), dtype)
    halves = np.arange(70) % 2
    stack = np.array([full, full * (halves[:, None] == halves), covariance(rng, np.where(halves, 1, 1e-6), dtype)])
    for solver in batcheig.eigh, batcheig.eigvalsh, batcheig.eig:
        errors.assert_identical(on_a_team(solver, stack, 7), on_a_team(solver, stack, 1))


def test_it_is_another_tuning(rng, monkeypatch):
    a = random_general(rng, (1, 51, 51))
    shrunk = [on_a_team(solver, a, 1)[0] for solver in (batcheig.eigh, batcheig.eig)]
    monkeypatch.setattr(BACKENDS[BLOCKED], "algorithm", "blocked")
    for solver, values in zip((batcheig.eigh, batcheig.eig), shrunk, strict=True):
        assert not np.array_equal(np.sort(values), np.sort(on_a_team(solver, a, 1)[0]))
