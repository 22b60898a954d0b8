"""JAX programs without Python in them, and parameters that vary without a new compilation."""

import numpy as np
import pytest
from numpy.testing import assert_allclose

import batcheig
from tests.processes import run_python

DIAGONAL = np.float32([np.diag([0.25, 4, 9])] * 5)


def powered(exponent, floor):
    return np.array([np.diag(np.maximum([0.25, 4, 9], floor) ** exponent)] * 5)


@pytest.mark.slow
def test_an_exported_gradient_runs_in_a_new_process(tmp_path):
    jax = pytest.importorskip("jax")
    slopes = jax.jit(jax.grad(lambda a: jax.numpy.trace(batcheig.funmh(a, "log").sum(0)) + batcheig.eigvalsh(a).sum()))
    assert "callback" not in slopes.lower(DIAGONAL).as_text()
    allowed = [jax.export.DisabledSafetyCheck.custom_call("batcheig_solve")]
    (tmp_path / "program").write_bytes(jax.export.export(slopes, disabled_checks=allowed)(DIAGONAL).serialize())
    run_python(f"""
        import batcheig.arrays.jax, jax, pathlib
        program = jax.export.deserialize(bytearray(pathlib.Path({str(tmp_path / "program")!r}).read_bytes()))
        slopes = program.call(np.float32([np.diag([1, 2, 4])] * 5))
        np.testing.assert_allclose(slopes, [np.diag([2, 1.5, 1.25])] * 5, atol=1e-6)
    """)


def test_jax_traces_the_exponent_and_the_floor():
    jax = pytest.importorskip("jax")
    function = jax.jit(lambda a, exponent, floor: batcheig.funmh(a, exponent, floor=floor))
    assert "callback" not in function.lower(DIAGONAL, 0.5, 1.0).as_text()
    for parameters in (0.5, 1.0), (-1.0, 5.0):
        assert_allclose(function(DIAGONAL, *parameters), powered(*parameters), rtol=1e-5)
    by_exponent, by_floor = jax.grad(lambda *parameters: function(DIAGONAL, *parameters).sum(), (0, 1))(0.5, 1.0)
    assert_allclose([by_exponent, by_floor], [5 * (2 * np.log(4) + 3 * np.log(9)), 5 * 0.5], rtol=1e-5)


@pytest.mark.slow
@pytest.mark.filterwarnings("ignore::DeprecationWarning")
@pytest.mark.parametrize("as_tensors", [False, True])
def test_torch_compiles_at_most_twice_for_a_changing_exponent_and_floor(as_tensors):
    """Dynamo takes a float for a constant until it has seen it change."""
    torch, graphs = pytest.importorskip("torch"), []
    torch.compiler.reset()

    def counted(graph, _):
        graphs.append(graph)
        return graph

    function = torch.compile(lambda a, p, floor: batcheig.funmh(a, p, floor=floor), backend=counted, fullgraph=True)
    for step in range(6):
        parameters = 0.3 + step / 4, 0.7 + step
        result = function(torch.tensor(DIAGONAL), *(map(torch.tensor, parameters) if as_tensors else parameters))
        assert_allclose(result, powered(*parameters), rtol=1e-5)
    assert len(graphs) <= 2 - as_tensors
