"""The public solvers by name. Each is written as a function that binds its arguments to a `Call`."""

import inspect
from collections.abc import Callable
from functools import partial, update_wrapper
from typing import Any, ParamSpec, cast

from batcheig.arrays.dispatch import dispatch
from batcheig.core import Call

_P = ParamSpec("_P")

SOLVERS: dict[str, Callable[..., Any]] = {}
_BINDERS: dict[str, Callable[..., Call]] = {}


def solver(binder: Callable[_P, Call]) -> Callable[_P, Any]:
    """The function that carries out the call that `binder` returns."""
    signature = inspect.signature(binder)
    needs_only_a = sum(p.default is p.empty for p in signature.parameters.values()) == 1
    defaults = cast(Any, binder)(None) if needs_only_a else ()
    before_a, after_a = defaults[:2], defaults[3:]

    def solve(*arguments: _P.args, **keywords: _P.kwargs) -> Any:
        if needs_only_a and len(arguments) == 1 and not keywords:  # binding would be a fifth of a small call
            return dispatch(tuple.__new__(Call, before_a + arguments + after_a))
        return dispatch(binder(*arguments, **keywords))

    members = vars(update_wrapper(solve, binder))
    del members["__wrapped__"]
    members["__signature__"] = signature.replace(return_annotation=Any)
    SOLVERS[binder.__name__], _BINDERS[binder.__name__] = solve, binder
    return solve


def bind(solver: Any, /, *arguments: Any, **keywords: Any) -> Call:
    """What `solver` would do with these arguments, which are checked as it checks them."""
    if isinstance(solver, partial):
        return bind(solver.func, *solver.args, *arguments, **{**solver.keywords, **keywords})
    for name, known in SOLVERS.items():
        if solver is known:
            return _BINDERS[name](*arguments, **keywords)
    raise TypeError(f"`solver` must be batcheig's {', '.join(SOLVERS)}, or a functools.partial of one, not {solver!r}")
