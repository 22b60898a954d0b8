"""One call of a solver, with its arguments checked and in one spelling."""

from collections.abc import Callable
from typing import TYPE_CHECKING, Any, Literal, NamedTuple, TypeAlias

if TYPE_CHECKING:
    from batcheig.operations.protocol import Operation

OnError: TypeAlias = Literal["raise", "nan"]
Precision: TypeAlias = Literal["double"] | None


class Options(NamedTuple):
    """How to run."""

    precision: Precision = None
    backend: str | None = None
    workers: int | None = None
    on_error: OnError = "raise"
    progress: bool = False


class Call(NamedTuple):
    """Without the members after the first two it is a constant, which can be hashed and sent elsewhere."""

    operation: "Operation"
    options: Options = Options()
    a: Any = None
    b: Any = None
    out: Any = None
    where: Any = None
    function: Callable[[Any], Any] | None = None
    """The caller's function of the eigenvalues, which no cache may keep."""
    device: int | None = None
    """The CUDA device that holds the arrays, once an adapter has unwrapped them; None is the host."""

    def on(self, a: Any, b: Any = None, out: Any = None, where: Any = None, device: int | None = None) -> "Call":
        return Call(self.operation, self.options, a, b, out, where, self.function, device)

    def with_options(self, **changes: Any) -> "Call":
        return Call(self.operation, self.options._replace(**changes), *self[2:])
