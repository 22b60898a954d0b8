"""`batcheig bench`: how much faster is it here?"""

import math
from collections.abc import Callable
from functools import partial
from time import perf_counter

import numpy as np

from batcheig.api.solvers import SOLVERS
from batcheig.core import Shape
from batcheig.engine.calibration.trial import random_stack
from batcheig.engine.planning.plan import Plan, duration, table

_SECONDS_EACH = 0.3
_HOPELESS_SECONDS = 5
_HOPELESS_RATIO = 3
"""A backend is not timed if it is predicted to be both that slow and this far behind."""


def bench(solver: str, keywords: dict[str, bool], shape: Shape, plan: Plan) -> str:
    a = random_stack(plan.problem)[0].reshape(shape)
    limit = max(_HOPELESS_SECONDS, _HOPELESS_RATIO * plan.seconds)
    able = [candidate for candidate in plan.candidates if not candidate.refusal]
    solve = partial(SOLVERS[solver], a, **keywords)
    times = {c.backend: _best_time(partial(solve, backend=c.backend)) for c in able if c.seconds < limit}
    peer_name, peer = _peer(solver)
    peer_time = _best_time(partial(peer, a, **keywords))

    def row(name: str, predicted: str, seconds: float | None) -> list[str]:
        figures = [duration(seconds), f"{peer_time / seconds:.2f}×"] if seconds else ["too slow to time"]
        return ["*" if name == plan.backend else "", name, predicted, *figures]

    rows = [row(c.backend, duration(c.seconds), times.get(c.backend)) for c in able]
    heading = ["", "", "predicted", "measured", "speed-up"]
    return f"{plan.problem}\n{table([heading, *rows, row(peer_name, '', peer_time)])}"


def _peer(name: str) -> tuple[str, Callable[..., object]]:
    if hasattr(np.linalg, name):
        return f"numpy.linalg.{name}", getattr(np.linalg, name)
    import scipy.linalg

    return f"scipy.linalg.{name}", lambda a: list(map(getattr(scipy.linalg, name), a.reshape(-1, *a.shape[-2:])))


def _best_time(call: Callable[[], object]) -> float:
    """At least two calls unless they are long: the first may load a library."""
    best, calls, began = math.inf, 0, perf_counter()
    while perf_counter() - began < (_SECONDS_EACH if calls > 1 else _HOPELESS_SECONDS):
        start = perf_counter()
        call()
        best, calls = min(best, perf_counter() - start), calls + 1
    return best
