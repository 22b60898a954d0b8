"""First derivatives on the CPU, by the kernels of native/pipelines/derivatives.hpp. The rules are their reference.

A kernel has no derivative of its own: where one is needed, each framework differentiates the reference instead.
"""

from typing import Any

from batcheig.autodiff.framework import Arrays, Framework
from batcheig.autodiff.perturbation import dropped, warn_of_basis
from batcheig.core import Array, Call, Status
from batcheig.operations import Operation


def pull_decomposition(
    values: Operation, pairs: Operation, framework: Framework, call: Call, saved: Arrays, gradients: Arrays
) -> dict[int, Array]:
    """As the `pullback` of a `decomposition_rule` without `b`. The two operations are without and with vectors."""
    (_, w, v, status), (gw, gv) = saved, gradients
    operation, by_vectors = (values, []) if gv is None else (pairs, [gv])
    inputs = v, w, framework.xp.zeros_like(w) if gw is None else gw, *by_vectors
    gradient, codes = framework.kernel("pullback", Call(operation, call.options), ~dropped(call, status), *inputs)
    if framework.is_eager and by_vectors and codes.any() and (codes == Status.OUT_OF_DOMAIN.value).any():
        warn_of_basis()
    return {0: gradient}


def decomposed_function(framework: Framework, call: Call, a: Array, parameters: Any, where: Array | None) -> Arrays:
    """f(a), the status, w and v."""
    plain = Call(call.operation.decomposition, call.options).with_options(on_error="nan")
    w, v, status = framework.solve(plain, a, None, where)
    return [*framework.kernel("function", call, status, v, w, _or_fixed(framework, call, parameters, w)), w, v]


def function_derivative(framework: Framework, call: Call, parameters: Any, saved: Arrays, x: Array) -> Array:
    status, w, v = saved
    return framework.kernel(
        "pullback", call, ~dropped(call, status), v, w, _or_fixed(framework, call, parameters, w), x
    )[0]


def _or_fixed(framework: Framework, call: Call, parameters: Any, w: Array) -> Array:
    if parameters is not None:
        return parameters
    return framework.numbers(call.operation.parameters, w)[(None,) * (w.ndim - 1)]
