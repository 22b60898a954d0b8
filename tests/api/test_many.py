import numpy as np
import pytest
from numpy.testing import assert_allclose

from batcheig import BatchError, Packed, Status, eig, eigh, eigvalsh, funmh, solve_many
from batcheig.engine.execution.schedule import Piece, count_alone
from tests import errors
from tests.matrices import DTYPES, random_definite


@pytest.mark.parametrize("workers", [1, 2])
def test_results_come_in_order(workers, rng):
    shapes = [(3, 3)] * 40 + [(20, 20)] * 30 + [(4, 3, 3)] * 2 + [(150, 150), (90, 90), (90, 90), (0, 2, 2), (0, 2, 2)]
    arrays = [random_definite(rng, shapes[k], DTYPES[k % 4 // 2]) for k in rng.permutation(len(shapes))]
    for a, result in zip(arrays, solve_many(eigh, iter(arrays), workers=workers), strict=True):
        assert (result.eigenvectors.shape, result.eigenvectors.dtype) == (a.shape, a.dtype)
        assert result.status.shape == a.shape[:-2]
        if a.size:
            errors.assert_hermitian_pairs(a, *result)


def test_each_result_is_that_of_its_own_call():
    turn, swap = [[0.0, 1], [-1, 0]], [[0.0, 1], [1, 0]]
    for got, a in zip(solve_many(eig, [turn, swap]), [turn, swap], strict=True):
        errors.assert_identical(got, eig(a))
    found = solve_many(eigvalsh, [np.eye(2), np.diag([1.0, 5]), Packed([1, 0, 2], "upper")], subset_by_value=(0, 3))
    assert [w.tolist() for w in found] == [[1, 1], [1], [1, 2]]
    b = np.array([np.eye(2), 2 * np.eye(2)])
    assert_allclose(solve_many(eigvalsh, [np.eye(2), 4 * np.eye(2)], b=b), [[[1, 1], [0.5, 0.5]], [[4, 4], [2, 2]]])
    assert solve_many(eigh, []) == []


def test_errors_name_the_array():
    arrays = [np.ones((4, 2, 2)) for _ in range(3)]
    arrays[2][1] = np.nan
    with pytest.raises(BatchError, match=r"`arrays\[2\]`.* index \(1,\)"):
        solve_many(eigh, arrays)
    assert solve_many(eigh, arrays, on_error="nan")[2].status[1] == Status.NOT_FINITE
    with pytest.raises(ValueError, match=r"`arrays\[1\]`.*square"):
        solve_many(eigh, [np.eye(2), np.ones(2), np.ones(2)])
    with pytest.raises(TypeError, match="`out`"):
        solve_many(eigh, arrays, out=(None, None))


def test_tensors_keep_their_gradients():
    torch = pytest.importorskip("torch")
    tensors = [(scale * torch.eye(n)).requires_grad_() for scale, n in [(1, 2), (2, 3), (4, 2)]]
    sum(x.trace() for x in solve_many(funmh, tensors, func="log")).backward()
    assert_allclose([x.grad[0, 0] for x in tensors], [1, 0.5, 0.25])


def test_only_a_piece_that_would_hold_up_the_rest_runs_alone():
    def piece(seconds):
        return Piece(print, on_one_thread=seconds, on_all_threads=seconds / 3)

    assert count_alone([piece(1)] * 10, threads=64) == 0
    assert count_alone([piece(100), *[piece(1)] * 10], threads=64) == 1
    assert count_alone([piece(1e-5)] * 3, threads=64) == 3
