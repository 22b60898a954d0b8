import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

import batcheig
from batcheig import BatchError, Packed, eigh, eigvalsh, funmh, solve_many
from tests.arrays.stacks import CALLS, A, B, assert_same_result, definite, general, hermitian
from tests.processes import run_python

torch = pytest.importorskip("torch")
# PyTorch's forward mode and its compiler warn about their own code.
pytestmark = pytest.mark.filterwarnings("ignore:`torch.jit.script:DeprecationWarning")


@pytest.fixture
def compiled():
    torch.compiler.reset()
    return lambda f, backend="aot_eager", **keywords: torch.compile(f, fullgraph=True, backend=backend, **keywords)


@pytest.mark.parametrize("requires_grad", [False, True])
@pytest.mark.parametrize("name", CALLS)
def test_equals_numpy(name, requires_grad):
    a, b = (torch.tensor(x, requires_grad=requires_grad) for x in (A, B))
    assert_same_result(CALLS[name](a, b), CALLS[name](A, B), torch.Tensor)


@pytest.mark.parametrize(
    "view", [lambda a: a.conj(), lambda a: a.mH, lambda a: a.conj().imag, lambda a: a[::2, :1].expand(-1, 7, -1, -1)]
)
def test_views(view):
    tensor = view(torch.tensor(A))
    assert_same_result(eigh(tensor), eigh(tensor.numpy(force=True)), torch.Tensor)


def test_nothing_is_copied(engine_calls):
    a = torch.tensor(A)[::2].mT
    w, v = eigh(a)
    components = torch.tensor(general((6, 9)))
    eigvalsh(Packed(components, "upper", axis=0))
    dense, packed = engine_calls
    assert dense.a.ctypes.data == a.data_ptr()
    assert [x.ctypes.data for x in dense.outputs] == [w.data_ptr(), v.data_ptr()]
    assert packed.a.parts[0].ctypes.data == components.data_ptr()


@pytest.mark.parametrize("dtype", ["float16", "bfloat16", "int8", "bool", "float8_e5m2"])
def test_narrow_types_are_solved_in_single_precision(dtype):
    w = eigvalsh(torch.ones(2, 2).to(getattr(torch, dtype)))
    assert w.dtype == torch.float32
    assert_allclose(w, [0, 2], atol=1e-6)


def test_half_precision_gets_its_gradient():
    a = torch.eye(2, dtype=torch.bfloat16, requires_grad=True)
    funmh(a, "sqrt").sum().backward()
    assert a.grad.dtype == torch.bfloat16
    assert a.grad.tolist() == [[0.5, 0.5], [0.5, 0.5]]


def test_autocast_leaves_the_precision_alone():
    a = torch.tensor(definite((8, 8), np.float32), requires_grad=True)

    def value_and_gradient():
        root = funmh(a, "sqrt")
        return root.detach(), *torch.autograd.grad(root.sum(), a)

    with torch.autocast("cpu"):
        got = value_and_gradient()
    assert_array_equal(got, value_and_gradient())


def test_the_input_and_the_root_may_be_changed_before_the_backward_pass():
    leaf = torch.eye(3, requires_grad=True)
    a = leaf * 4
    root = funmh(a, "sqrt")
    a.zero_()
    root.mul_(2).sum().backward()
    assert_allclose(leaf.grad, 2)


def test_empty_matrices_go_through_the_backward_pass():
    a, scale = torch.ones(2, 0, 0, dtype=torch.cfloat, requires_grad=True), torch.ones((), requires_grad=True)
    (eigh(a)[1].abs().sum() + funmh(a, "sqrt").abs().sum() + scale).backward()
    assert scale.grad == 1


def test_a_number_held_in_a_tensor_is_read_at_every_call():
    a, number = torch.tensor([1.0, 2, 3]).diag(), torch.tensor(0)
    for k in range(3):
        number.fill_(k)
        assert_allclose(funmh(a, number)[1, 1], 2**k)
        assert eigvalsh(a, subset_by_index=(number, number)) == k + 1


def test_subset_by_value():
    a = torch.tensor([[1.0, 5, 2], [3, -1, 2.5]]).diag_embed().requires_grad_()
    w = eigvalsh(a, subset_by_value=(1.5, np.inf), order="descending")
    assert w.tolist() == eigvalsh(a.detach(), subset_by_value=(1.5, np.inf), order="descending").tolist()
    w[:, 0].sum().backward()
    assert a.grad.diagonal(0, 1, 2).tolist() == [[0, 1, 0], [1, 0, 0]]


@pytest.mark.parametrize("requires_grad", [False, True])
@pytest.mark.parametrize("func", ["log", torch.log])
def test_failures_are_raised(func, requires_grad):
    a = torch.tensor(definite((2, 3, 3, 3)))
    a[0, 1], a[1, 2] = -a[0, 1], torch.nan
    for solve in funmh, torch.vmap(funmh, (0, None)):
        with pytest.raises(BatchError, match=r"NaN.*\(1, 2\).*domain.*\(0, 1\)"):
            solve(a.requires_grad_(requires_grad), func)


def test_out():
    a, w, v = torch.tensor(B), torch.zeros(5, 3, dtype=float), torch.zeros(3, 3, 5, dtype=float).permute(2, 0, 1)
    result = eigh(a, out=(w, v), where=torch.arange(5) > 0)
    assert result[0] is w
    assert result[1] is v
    assert_array_equal(v, [np.zeros((3, 3)), *eigh(B[1:])[1]])
    assert funmh(a, torch.reciprocal, out=v) is v
    assert_allclose(v, np.linalg.inv(B))


def test_autograd_notices_that_out_was_overwritten():
    w, x = torch.ones(3), torch.ones(3, requires_grad=True)
    loss = w @ x
    eigvalsh(torch.eye(3), out=w)
    with pytest.raises(RuntimeError, match="inplace"):
        loss.backward()


@pytest.mark.parametrize(
    ("call", "error", "message"),
    [
        (lambda a: eigvalsh(a, out=np.ones(3, "f")), TypeError, "same kind"),
        (lambda a: eigvalsh(a, out=torch.ones(3).bfloat16()), TypeError, "dtype"),
        (lambda a: eigvalsh(a, out=a[0]), ValueError, "shares memory"),
        (lambda a: funmh(a + 0j, "exp", out=(a + 0j).conj()), ValueError, "conjugate"),
        (lambda a: eigvalsh(a.requires_grad_(), out=torch.ones(3)), ValueError, "gradients"),
        (lambda a: funmh(a, lambda w: w * torch.ones(1, requires_grad=True), out=a * 0), ValueError, "gradients"),
        (lambda a: funmh(a, torch.ones(2, requires_grad=True)), ValueError, "one real number"),
        (lambda a: funmh(a, torch.sum), ValueError, "`func` must return"),
        (lambda a: eigh(a.to_sparse()), ValueError, "sparse"),
        (lambda a: eigh(a[:2]), ValueError, "square"),
        (lambda a: eigh(a, "b"), ValueError, "`b` must be an array of real"),
        (lambda a: eigh(a, a.to("meta")), ValueError, "both cpu and meta"),
        (lambda a: eigh(a, where=a[0, 0]), TypeError, "boolean"),
        (lambda a: eigh(a, where=a[0] > 0), ValueError, "broadcast"),
        (lambda a: eigh(a.to("meta"), subset_by_value=(0, 1)), ValueError, "subset_by_index"),
    ],
)
def test_refusals(call, error, message):
    with pytest.raises(error, match=message):
        call(torch.eye(3))


def test_explain():
    plan = batcheig.explain(eigh, torch.ones(9, 3, 3, dtype=torch.bfloat16, requires_grad=True), np.eye(3, dtype="F"))
    assert (plan.problem.count, plan.problem.dtype, plan.problem.operation.b) == (9, np.complex64, 1)


def test_vmap_is_one_call(engine_calls):
    inner = torch.vmap(eigh, in_dims=(0, None))
    got = torch.vmap(inner, in_dims=(1, 0), out_dims=1)(torch.tensor(A), torch.tensor(B))
    assert len(engine_calls) == 1
    assert_same_result(got, eigh(A, B), torch.Tensor)


@pytest.mark.parametrize("name", CALLS)
def test_every_call_and_its_gradient_under_vmap(name):
    def loss(a, b):
        result = CALLS[name](a, b)
        return (result[-1] if isinstance(result, tuple) else result).real.nansum()

    solve = loss if name == "homogeneous" else torch.func.grad(loss, argnums=1)
    a, b = torch.tensor(np.stack([A, 2 * A])), torch.tensor(np.stack([B, B[::-1]]))
    torch.testing.assert_close(torch.vmap(solve)(a, b), torch.stack([*map(solve, a, b)]))


def test_vmap_over_the_mask_alone():
    masks = np.eye(5, dtype=bool)
    got = torch.vmap(lambda mask: eigh(torch.tensor(B), where=mask))(torch.tensor(masks))
    assert_same_result(got, eigh(np.broadcast_to(B, (5, *B.shape)), where=masks), torch.Tensor)


@pytest.mark.parametrize("func", ["log", torch.log])
def test_vmap_and_grad_in_either_order(func):
    def log_determinant(a):
        return funmh(a, func).trace()

    a = torch.tensor(B, requires_grad=True)
    torch.vmap(log_determinant)(a).sum().backward()
    assert_allclose(a.grad, np.linalg.inv(B))
    assert_allclose(torch.vmap(torch.func.grad(log_determinant))(torch.tensor(B)), np.linalg.inv(B))


@pytest.mark.parametrize("solve", [lambda a: tuple(eigh(a + a.mH)), lambda a: funmh(a + a.mH, "exp")])
def test_pytorchs_own_gradient_checks(solve):
    a = torch.tensor(general((2, 2), complex), requires_grad=True)
    torch.autograd.gradcheck(solve, a, check_forward_ad=True, fast_mode=True)
    torch.autograd.gradgradcheck(solve, a, check_fwd_over_rev=True, fast_mode=True)


def test_forward_mode_twice():
    a, jacfwd = torch.tensor(hermitian((2, 2))), torch.func.jacfwd
    got, expected = (jacfwd(jacfwd(lambda a, f=f: f(a + a.T)))(a) for f in (eigvalsh, torch.linalg.eigvalsh))
    assert_allclose(got, expected, atol=1e-12)


@pytest.mark.slow
@pytest.mark.parametrize(
    "name",
    ["eigh", "numpy b", "where", "failures", "packed list", "eig", "floor", "callable", "svd", "svdvals", "polar"],
)
def test_compiles_without_a_graph_break(compiled, name):
    a, b = (torch.tensor(x, requires_grad=True) for x in (A, B))
    got, eager = compiled(CALLS[name])(a, b), CALLS[name](a, b)
    assert_same_result(got, CALLS[name](A, B), torch.Tensor)
    losses = [(x[-1] if isinstance(x, tuple) else x).real.nansum() + (a + b).real.sum() for x in (got, eager)]
    torch.testing.assert_close(*[torch.autograd.grad(loss, (a, b)) for loss in losses])


@pytest.mark.slow
@pytest.mark.parametrize("dynamic", [False, True])
@pytest.mark.parametrize(
    ("solver", "keywords"), [(eigh, {}), (eigvalsh, {"b": 2 * np.eye(3)}), (funmh, {"func": torch.log})]
)
def test_solve_many_compiles_whole(compiled, solver, keywords, dynamic):
    tensors = [torch.tensor(x, requires_grad=True) for x in (B[0], B, B[1], B[2].astype(complex))]
    got = compiled(lambda tensors: solve_many(solver, tensors, **keywords), dynamic=dynamic)(tensors)
    expected = [solver(a, **keywords) for a in tensors]
    torch.testing.assert_close(got, expected)
    losses = [sum(x[0].real.sum() for x in results) for results in (got, expected)]
    torch.testing.assert_close(*[torch.autograd.grad(loss, tensors) for loss in losses])


@pytest.mark.parametrize("compiles", [False, pytest.param(True, marks=pytest.mark.slow)])
def test_a_python_number_keeps_packed_tensors_single(compiled, compiles):
    def solve(x):
        return eigvalsh(Packed([x, 0.5, x], "upper"))

    torch.testing.assert_close((compiled(solve) if compiles else solve)(torch.ones(1)), torch.tensor([[0.5, 1.5]]))


@pytest.mark.slow
def test_one_compilation_serves_every_batch_size(compiled):
    solve = compiled(lambda a, b: eigvalsh(a, b, where=b[:, 0, 0] > 0, workers=-1), dynamic=True)
    solve(torch.tensor(definite((7, 3, 3))), torch.tensor(definite((7, 3, 3))))
    with torch.compiler.set_stance("fail_on_recompile"):
        assert_allclose(solve(torch.tensor(B), torch.tensor(B)), 1)


@pytest.mark.slow
def test_compiled_arguments_may_change(compiled):
    solve = compiled(lambda a, p, k: funmh(a, p, floor=p)[:, 0] + eigvalsh(a, subset_by_index=(k, k)))
    for k, p in enumerate([0.5, 2.5, 3.5]):
        assert_allclose(solve(torch.tensor(B), p, k), funmh(B, p, floor=p)[:, 0] + eigvalsh(B)[:, k, None])


@pytest.mark.slow
def test_the_default_compiler_keeps_gradients_and_errors(compiled):
    solve, a = compiled(lambda a: funmh(a.mT, "log"), "inductor"), torch.tensor(B, requires_grad=True)
    solve(a).diagonal(0, 1, 2).sum().backward()
    assert_allclose(a.grad, np.linalg.inv(B))
    with pytest.raises(BatchError, match="domain"):
        solve(torch.tensor(-B, requires_grad=True))


@pytest.mark.slow
def test_the_first_call_of_a_process_may_be_compiled():
    run_python("""
        import torch, warnings
        warnings.simplefilter("error", UserWarning)
        w, v = torch.compile(batcheig.eigh, fullgraph=True, backend="eager")(torch.ones(2, 2))
        assert w.round().tolist() == [0, 2]
    """)


@pytest.mark.slow
def test_an_exported_program_solves_but_refuses_gradients():
    class Roots(torch.nn.Module):
        def forward(self, a):
            return funmh(a, "sqrt")

    program = torch.export.export(Roots(), (torch.ones(5, 3, 3, dtype=float),)).module()
    assert_allclose(program(torch.tensor(B)), funmh(B, "sqrt"))
    with pytest.raises(RuntimeError, match="derivative"):
        program(torch.tensor(B, requires_grad=True)).sum().backward()


@pytest.mark.slow
def test_another_device_makes_a_round_trip_with_one_warning():
    pytest.importorskip("torch._lazy.ts_backend").init()  # a device that needs no hardware
    a, w = torch.tensor(B, device="lazy"), torch.zeros(5, 3, dtype=float, device="lazy")
    with pytest.warns(RuntimeWarning, match="lazy.*keep them on the CPU") as warned:
        results = eigvalsh(a), eigvalsh(a, out=w)
    assert len(warned) == 1
    for result in *results, w:
        assert result.device == a.device
        assert_array_equal(result.cpu(), eigvalsh(B))


def test_the_operator_reads_the_requests_of_the_first_release():
    """They are in the programs that it exported."""
    import batcheig.arrays.torch  # noqa: F401

    request = '[%s, true, false, false, true, 1, null, null, null, %s, null, null, null, null, "raise", false]'
    a = torch.diag(torch.tensor([4.0, 9]))
    for flag in "true", "false":
        assert torch.ops.batcheig.solve(request % (flag, "null"), a, None, None)[0].tolist() == [4, 9]
        assert torch.ops.batcheig.solve(request % (flag, "null"), a, a, None)[0].tolist() == [1, 1]
    assert torch.ops.batcheig.solve(request % ("true", '"sqrt"'), a, None, None)[0].tolist() == [[2, 0], [0, 3]]
