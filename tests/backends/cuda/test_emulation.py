"""The host emulation is a fair judge: it passes our kernels in any order of their threads, and fails broken copies."""

import numpy as np
import pytest

from batcheig import BackendError, eig, eigh
from batcheig.backends.cuda.compiler import SOURCES
from tests import errors
from tests.backends.cuda.fake.machine import Misuse
from tests.matrices import random_general, random_hermitian

each_solver = pytest.mark.parametrize(("solver", "make"), [(eigh, random_hermitian), (eig, random_general)])


@each_solver
@pytest.mark.parametrize(
    ("backend", "count", "n"),
    [("cuda-lanes", 300, 3), ("cuda-warp", 37, 7), ("cuda-warp", 11, 9), ("cuda-warp", 5, 17)],
)
def test_whole_blocks_and_a_ragged_last_one_in_any_order(machine, solver, make, backend, count, n, rng):
    a = make(rng, (count, n, n), complex)
    w, v = solver(a, backend=backend)
    errors.assert_below(errors.general_residual(a, w, v), errors.GENERAL_GATE)
    assert sum(matrices for name, matrices in machine.log if f"cuda-{name}" == backend) >= count
    machine.seed = 1000
    np.testing.assert_array_equal(solver(a, backend=backend)[1], v)


def test_the_largest_warp_problem_asks_for_its_shared_memory(machine, rng):
    a, x = random_hermitian(rng, (2, 32, 32), complex), random_general(rng, (32, 32), complex)
    b = x @ x.conj().T + 32 * np.eye(32)
    w, v = eigh(a, b, backend="cuda-warp")
    np.testing.assert_allclose(a @ v, b @ v * w[:, None], atol=1e-12)


def _break(machine, folder, file, old, new):
    source = (SOURCES / file).read_text()
    assert old in source
    (folder / file).parent.mkdir(parents=True)
    (folder / file).write_text(source.replace(old, new, 1))
    machine.sources = folder


def test_a_missing_barrier_gives_a_wrong_answer(machine, tmp_path):
    _break(machine, tmp_path, "algebras/warp/householder.hpp", "own_p;\n    group::sync();", "own_p;")
    with pytest.warns(RuntimeWarning, match="failed its self-check"), pytest.raises(BackendError):
        eigh(np.eye(5), backend="cuda-warp")


@pytest.mark.parametrize(
    ("old", "new", "complaint"),
    [
        ("x, rank, BATCHEIG_GROUP)", "x, rank, 32)", "a shuffle reads a thread outside its mask"),
        ("{ __syncwarp(lanes()); }", "{ __syncwarp(~0u); }", "meet in different ways|never come"),
    ],
)
def test_a_wrong_mask_is_an_error(machine, tmp_path, old, new, complaint):
    _break(machine, tmp_path, "algebras/warp/group.hpp", old, new)
    with pytest.raises(Misuse, match=complaint):
        eigh(np.eye(5), backend="cuda-warp")


@pytest.mark.parametrize("backend", ["cuda-lanes", "cuda-warp"])
def test_a_kernel_that_makes_nan_does_not_report_ok(machine, tmp_path, backend):
    """The copy spoils only a matrix that is far larger than those of the self-check."""
    last_step = {"cuda-lanes": "tile.store<T>(out.first, 1, task.count", "cuda-warp": "store(SpreadMatrix<T>("}[backend]
    spoil = 'if (w[0] > 1e6) w[0] = __builtin_nan("");\n'
    _break(machine, tmp_path, f"cuda/{backend.removeprefix('cuda-')}.cu", last_step, spoil + last_step)
    w, _ = eigh([np.eye(3), 1e7 * np.eye(3)], backend=backend)
    np.testing.assert_allclose(w, [[1] * 3, [1e7] * 3])
