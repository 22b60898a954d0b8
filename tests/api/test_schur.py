"""`schur` beside SciPy's, and in everything that takes an operation."""

import pickle

import numpy as np
import pytest
import scipy.linalg
from numpy.testing import assert_allclose, assert_array_equal

import batcheig
from batcheig import schur
from batcheig.cli.main import main

A = np.array([[[3.0, 1, 0], [0, -1, 2], [0, -2, -1]], [[1, 2, 3], [0, 4, 5], [0, 0, -6]]])
STABLE = [2, 1]


def assert_decomposes(a, t, z):
    t, z = np.asarray(t), np.asarray(z)
    assert_allclose(z @ t @ z.conj().swapaxes(-1, -2), a, atol=1e-5)


@pytest.mark.parametrize("output", ["r", "complex"])
@pytest.mark.parametrize("dtype", [bool, np.int8, np.int64, np.float32, np.float64, np.complex64])
@pytest.mark.filterwarnings("ignore::DeprecationWarning")
def test_dtypes_are_scipy_s(dtype, output):
    a = A[0].astype(dtype)
    assert [x.dtype for x in schur(a, output)] == [x.dtype for x in scipy.linalg.schur(a, output)]


@pytest.mark.parametrize("sort", ["lhp", lambda x: x < 0, lambda x, y: y < 0, np.signbit])
def test_one_matrix_has_an_int_for_a_count(sort):
    t, z, count = schur(A[0], sort=sort)
    assert type(count) is int
    assert count == 2
    assert_allclose(t.diagonal(), [-1, -1, 3])
    assert_decomposes(A[0], t, z)


@pytest.mark.parametrize("sort", ["lhp", lambda x: x < 0])
def test_empty_input_and_out(sort):
    assert schur(np.empty((0, 0)), sort=sort)[2] == 0
    assert schur(np.empty((2, 0, 0)), sort=sort)[2].tolist() == [0, 0]
    assert schur(np.empty((0, 2, 2)), sort=sort)[2].shape == (0,)
    out = np.empty_like(A), None, np.empty(4, np.int64)[::2]
    t, z, count = schur(A, sort=sort, out=out)
    assert t is out[0]
    assert count is out[2]
    assert count.tolist() == STABLE
    assert_decomposes(A, t, z)


def test_an_order_that_cannot_hold_is_a_failure():
    answers = iter([False, True] * 2)
    with pytest.raises(batcheig.BatchError, match="could not be sorted"):
        schur(np.diag([1.0, 2]), sort=lambda x: next(answers))


def test_a_failed_sort_is_not_called_a_failure_to_converge(rng):
    """These eigenvalues lie on the imaginary axis. Rounding puts them on either side, and an exchange moves them."""
    x, basis = rng.normal(size=(2, 200, 8, 8))
    a = np.linalg.solve(basis, (x - x.swapaxes(1, 2)) @ basis)
    a[-1] = np.nan
    with pytest.raises(batcheig.BatchError, match=r"contains NaN.* could not be sorted") as caught:
        schur(a, sort="lhp", backend="cpu-pool")
    for error in caught.value, pickle.loads(pickle.dumps(caught.value)):
        assert "converge" not in str(error)
        assert set(error.status[:-1]) == {batcheig.Status.NOT_CONVERGED}


@pytest.mark.parametrize("keywords", [{"output": "both"}, {"sort": "left"}, {"sort": 1}, {"sort": ["lhp"]}])
def test_bad_arguments_are_named(keywords):
    with pytest.raises(ValueError, match=f"`{next(iter(keywords))}` must be"):
        schur(A, **keywords)


def test_the_factors_do_not_pass_for_eigenpairs():
    with pytest.raises(AttributeError, match="not eigenpairs"):
        _ = schur(A).eigenvalues


def test_explain_solve_many_and_the_command_line(capsys):
    assert str(batcheig.explain(schur, A, "complex", sort="lhp").problem) == "schur of 2 × 3×3 complex128, sorted"
    assert [count for *_, count in batcheig.solve_many(schur, list(A), sort="lhp")] == STABLE
    assert main(["explain", "--solver", "schur", "--shape", "100,4,4"]) == 0
    assert "schur of 100 × 4×4 float64: cpu-simd" in capsys.readouterr().out


def test_patch(engine_calls):
    with batcheig.patch():
        t, z, count = result = scipy.linalg.schur(A[1], sort="lhp")
    assert len(engine_calls) == 1
    assert (type(result), count, t.flags.f_contiguous, z.flags.f_contiguous) == (tuple, 1, True, True)
    assert_decomposes(A[1], t, z)


@pytest.mark.parametrize("sort", ["lhp", lambda x: x < 0])
@pytest.mark.parametrize(("package", "make"), [("torch", "tensor"), ("jax.numpy", "array"), ("dask.array", "asarray")])
def test_arrays_go_home(package, make, sort):
    a = getattr(pytest.importorskip(package), make)(A)
    t, z, count = result = schur(a, sort=sort)
    assert {type(x) for x in (*result, result.status)} == {type(a)}
    assert_array_equal(np.asarray(count), STABLE)
    assert_decomposes(A, t, z)


@pytest.mark.gpu
@pytest.mark.parametrize("sort", ["lhp", lambda x: x < 0])
def test_cupy_arrays_go_home(gpu, sort):
    t, z, count = schur(gpu.asarray(A), sort=sort)
    assert count.get().tolist() == STABLE
    assert_decomposes(A, t.get(), z.get())


def test_torch_maps_it_and_has_no_gradient():
    torch = pytest.importorskip("torch")
    a = torch.tensor(A, requires_grad=True)
    t, z, count = torch.vmap(lambda x: schur(x, sort="lhp"))(a)
    assert count.tolist() == STABLE
    assert_decomposes(A, t.detach(), z.detach())
    with pytest.raises(ValueError, match="`schur` has no gradient"):
        t.sum().backward()


@pytest.mark.slow
def test_torch_compiles_it():
    torch = pytest.importorskip("torch")
    t, z, count = torch.compile(lambda x: schur(x, "c", sort="lhp"), fullgraph=True, backend="aot_eager")(
        torch.tensor(A)
    )
    assert count.tolist() == STABLE
    assert_decomposes(A, t, z)


def test_jax_traces_it_and_has_no_gradient():
    jax = pytest.importorskip("jax")
    t, z, count = jax.jit(jax.vmap(lambda x: schur(x, sort="lhp")))(A)
    assert count.tolist() == STABLE
    assert_decomposes(A, t, z)
    with pytest.raises(ValueError, match="`schur` has no gradient"):
        jax.grad(lambda x: schur(x)[0].sum())(A)
