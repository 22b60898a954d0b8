import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

import batcheig
from batcheig import BackendError, BatchError, Status, eig, eigh, eigvalsh, funmh
from tests.arrays.stacks import CALLS, A, B, assert_same_result, definite, hermitian
from tests.processes import run_python


@pytest.mark.parametrize("name", CALLS)
def test_equals_numpy_under_jit(jax, name):
    assert_same_result(jax.jit(CALLS[name])(A, B), CALLS[name](A, B), jax.Array)


@pytest.mark.parametrize("name", CALLS)
def test_equals_numpy(jax, name):
    assert_same_result(CALLS[name](*jax.device_put((A, B))), CALLS[name](A, B), jax.Array)


def native_calls(lowered):
    """The line of each in the program. Nothing in it may call Python."""
    assert "callback" not in lowered.as_text()
    return [line for line in lowered.as_text().splitlines() if "@batcheig_solve" in line]


def test_vmap_is_one_call(jax):
    mapped = jax.jit(jax.vmap(jax.vmap(eigh), (0, None)))
    [call] = native_calls(mapped.lower(A, B))
    assert "x".join(map(str, A.shape)) in call
    assert_same_result(mapped(A, B), eigh(A, B), jax.Array)


def test_vmap_over_the_mask_alone(jax):
    masks = np.eye(5, dtype=bool)
    got = jax.vmap(lambda mask: eigh(jax.device_put(B), where=mask))(masks)
    assert_same_result(got, eigh(np.broadcast_to(B, (5, *B.shape)), where=masks), jax.Array)


def test_vmap_of_grad_solves_once(jax):
    gradient = jax.jit(jax.vmap(jax.grad(lambda a: funmh(a, "log").trace())))
    assert_allclose(gradient(B), np.linalg.inv(B))
    assert sum('algorithm = "lanes"' in call for call in native_calls(gradient.lower(B))) == 1


def test_derivatives_outside_jit(jax):
    assert_allclose(jax.grad(lambda a: eigvalsh(a).sum())(B[0]), np.eye(3), atol=1e-14)
    assert_allclose(jax.jvp(eigvalsh, (B[0],), (np.eye(3),))[1], 1)


@pytest.mark.slow
def test_grad_through_scan_and_checkpoint(jax):
    def total(a):
        return jax.lax.scan(lambda sum_, x: (sum_ + jax.checkpoint(eigvalsh)(x).sum(), None), 0.0, a)[0]

    assert_allclose(jax.grad(total)(A[0]), np.broadcast_to(np.eye(3), (5, 3, 3)), atol=1e-14)


@pytest.mark.parametrize("dtype", ["bfloat16", "float16", "int32", "bool"])
def test_without_x64_everything_is_single_precision(jax, dtype):
    with jax.enable_x64(False):
        for solve in eigvalsh, jax.jit(eigvalsh):
            w = solve(jax.numpy.ones((2, 2), dtype), np.eye(2))
            assert w.dtype == np.float32
            assert_allclose(w, [0, 2], atol=1e-6)


def test_real_eigenvectors_of_eig_stay_complex(jax):
    assert eig(jax.device_put(B))[1].dtype == complex


def test_failures_are_raised_outside_a_trace_and_nan_inside(jax):
    a = jax.numpy.array([B[0], -B[0], B[0] * np.nan])
    for func in "log", jax.numpy.log:
        with pytest.raises(BatchError, match=r"NaN.*\(2,\).*domain.*\(1,\)"):
            funmh(a, func)
    value, gradient = jax.jit(lambda a: (funmh(a, "log"), jax.grad(lambda a: funmh(a, "log").sum())(a)))(a)
    assert_array_equal(np.isnan([value, gradient]).all((2, 3)), [[False, True, True]] * 2)
    assert jax.jit(eigh)(a).status.tolist() == [Status.OK, Status.OK, Status.NOT_FINITE]


def test_subset_by_value_works_only_outside_a_trace(jax):
    a = jax.numpy.diag(jax.numpy.arange(4.0))
    assert eigvalsh(a, subset_by_value=(0.5, 2)).tolist() == [1, 2]
    with pytest.raises(ValueError, match="subset_by_index"):
        jax.jit(lambda a: eigvalsh(a, subset_by_value=(0.5, 2)))(a)


def test_refusals(jax):
    a = jax.device_put(B)
    with pytest.raises(TypeError, match="immutable"):
        funmh(a, "log", out=a)
    with pytest.raises(BackendError, match="unknown"):
        jax.jit(lambda a: eigh(a, backend="abacus"))(a)
    with pytest.raises(ValueError, match="square"):
        jax.vmap(eigh)(a[0])


def test_the_options_of_the_trace_are_compiled_in(jax):
    with batcheig.options(backend="cpu-pool", workers=1):
        lowered = jax.jit(eigvalsh).lower(B)
    [call] = native_calls(lowered)
    assert 'algorithm = "lapack"' in call
    np.testing.assert_array_equal(lowered.compile()(B), eigvalsh(B, backend="cpu-pool"))


def test_subnormals_survive_although_xla_flushes_them(jax):
    a = hermitian((4, 3, 3), np.float32) * np.float32(1e-40)
    assert_array_equal(jax.jit(eigvalsh)(a), eigvalsh(a))


def test_explain(jax):
    assert batcheig.explain(eigh, jax.numpy.ones((9, 3, 3), "bfloat16")).problem.dtype == np.float32


def test_another_platform_makes_a_round_trip_with_one_warning(jax, monkeypatch):
    monkeypatch.setattr(jax.lax, "platform_dependent", lambda *inputs, default, **routes: default(*inputs))
    a, b = hermitian((2, 7, 7)), definite((7, 7))
    solve = jax.jit(jax.vmap(eigh, (0, None)))
    with pytest.warns(RuntimeWarning, match="copied to the CPU") as warned:
        results = [jax.block_until_ready(solve(a, b)) for _ in range(2)]
    assert len(warned) == 1
    assert_same_result(results[1], eigh(a, b), jax.Array)


@pytest.mark.slow
def test_a_stack_sharded_over_devices(jax):
    code = """
        import jax
        from jax.sharding import AxisType, PartitionSpec as P

        def total(a, b):
            return batcheig.eigvalsh(a, b).sum() + batcheig.funmh(a, "log").trace(axis1=1, axis2=2).sum()

        a, b = np.eye(3, dtype="f") * np.arange(1, 9, dtype="f")[:, None, None], np.eye(3, dtype="f")
        by_device = jax.shard_map(lambda a, b: jax.lax.psum(total(a, b), "x"), in_specs=(P("x"), P()), out_specs=P())
        for kind, solve in (AxisType.Auto, total), (AxisType.Explicit, total), (AxisType.Explicit, by_device):
            with jax.set_mesh(jax.make_mesh((2,), ("x",), (kind,), devices=jax.devices("cpu"))):
                sharded = jax.device_put(a, P("x"))
                value, gradients = jax.jit(jax.value_and_grad(solve, (0, 1)))(sharded, b)
                np.testing.assert_allclose([value, jax.jit(solve)(sharded, b), total(sharded, b)], total(a, b), 1e-6)
                np.testing.assert_allclose(gradients[0], b + np.linalg.inv(a), atol=1e-6)
                np.testing.assert_allclose(gradients[1], -a.sum(0), atol=1e-4)
        second = jax.devices("cpu")[1]
        assert batcheig.eigvalsh(jax.device_put(a, second)).devices() == {second}
    """
    run_python(code, JAX_NUM_CPU_DEVICES="2")
