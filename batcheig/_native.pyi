from collections.abc import Callable, Sequence
from contextvars import ContextVar
from typing import Any

def task(**members: float) -> bytes:
    """A `batcheig_task` of native/include/batcheig.h. The members that are not given are zero."""

enums: dict[str, list[str]]
"""The enumerators of that header in the order of their codes, by the member of a task that holds one."""

class Plan:
    """A checked task and its route (native/entry/plan.hpp). It checks the arrays too, and gives a second try."""

    def __init__(
        self, algorithm: str, fallback: str, task: bytes, threads: int, blas_threads: int, follows_limit: bool, /
    ) -> None: ...
    def solve(self, a: Any, b: Any, outputs: Sequence[Any], status: Any, scratch: dict[str, Any] | None, /) -> int:
        """A `backends.protocol.Solve`. It releases the GIL."""
    def solve_where(self, inputs: Sequence[Any], outputs: Sequence[Any], status: Any, where: Any, /) -> int:
        """As from C: it sets each status from a mask or an earlier status, and fills the outputs that it skips."""

watch: ContextVar[Callable[[], None] | None]
"""Called whenever a solve looks for Ctrl-C inside a matrix, on any thread. It ends the solve by raising."""

def start_helpers(count: int, /) -> None:
    """Grow the pool, for calls that will run side by side. By itself it grows only to what one call asks for."""

def spin(threads: int, seconds: float, /) -> None:
    """Keep so many threads busy."""

def track(w: Any, value_eps: float, v: Any, b: Any, b_index: Any, stop: Any, threads: int) -> None:
    """Follow the paths in place, or give up once `stop` is set. The arrays are those of native/tracking/paths.hpp."""

def targets() -> list[str]:
    """The instruction sets that this build and CPU share, narrowest first."""

slow_baseline: bool
"""Whether this build was made for a wider instruction set, and its baseline is barely optimised."""

def group_size(target: str, algorithm: str, single: bool, /) -> int:
    """How many matrices the algorithm solves side by side."""

most_lapack_callers: int
"""How many threads of the process can be inside LAPACK or the BLAS at once. Any others wait."""

def define_routine(name: str, capsule: object, /) -> str:
    """Register one of SciPy's LAPACK or BLAS routines, and return its C signature."""

def set_blas_control(
    get_shared: int = 0, set_shared: int = 0, get_local: int = 0, set_local: int = 0, exchange_local: int = 0
) -> None:
    """Addresses of the functions that set the BLAS's thread count (native/runtime/blas_threads.hpp)."""

def blas_threads() -> tuple[int, int]:
    """The count that the process shares: now, and once our calls have ended."""

def defer_blas_threads(threads: int, /) -> bool:
    """If one of our calls is limiting the shared count, set the count that is to follow, and return True."""

def use_target(target: str, /) -> None:
    """The instruction set of the plans that follow."""

def forget_plans(thread_limit: int, /) -> None:
    """Drop the plans that Numba's calls remember, and set the limit that the others follow."""

def last_message() -> str:
    """Of this thread's latest error in the C entry point."""

def last_failure() -> tuple[bytes, list[int], int]:
    """Of this thread's latest call from Numba that is to raise: the statuses, their shape, and how many inputs."""

def last_interruption() -> BaseException:
    """What a signal's handler raised during a call from Numba. It is handed over once."""

xla_handler: object
symbols: dict[str, int]
"""The addresses of the functions that Numba's code calls."""
