"""The public solvers by name. Each is written as a function that binds its arguments to a `Call`."""

import inspect
from collections.abc import Callable
from functools import partial, update_wrapper
from typing import Any, ParamSpec

from batcheig.arrays.dispatch import dispatch
from batcheig.core import Call

_P = ParamSpec("_P")

SOLVERS: dict[str, Callable[..., Any]] = {}
_BINDERS: dict[str, Callable[..., Call]] = {}


def solver(binder: Callable[_P, Call]) -> Callable[_P, Any]:
    """The function that carries out the call that `binder` returns."""

    def solve(*arguments: _P.args, **keywords: _P.kwargs) -> Any:
        return dispatch(binder(*arguments, **keywords))

    members = vars(update_wrapper(solve, binder))
    members["__signature__"] = inspect.signature(members.pop("__wrapped__")).replace(return_annotation=Any)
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
