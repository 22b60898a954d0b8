"""When to start a device that no single call could pay for.

Calls that would be faster on it stay on the host until together they have lost as much time as the start costs. That
is never worse than twice the best choice in hindsight.
"""

from collections.abc import Callable, Mapping, Sequence
from typing import Any

from batcheig.backends.protocol import Backend, Solve
from batcheig.core import Array, Source
from batcheig.engine.planning.plan import Plan

seconds_lost = 0.0


def until_started(plan: Plan, solve: Solve, backends: Mapping[str, Backend], forget_plans: Callable[[], None]) -> Solve:
    """`solve`, made to drop the cached plans once the backend that `plan` passed over is started or paid for."""
    rival = plan.if_started
    if rival is None or not plan.problem.count:
        return solve
    loss_per_matrix = (plan.seconds - rival.seconds) / plan.problem.count

    def counting(a: Source, b: Source | None, outputs: Sequence[Array], status: Array, scratch: Any) -> int:
        global seconds_lost
        seconds_lost += loss_per_matrix * status.size
        if seconds_lost >= rival.cold_start or backends[rival.backend].is_started():
            forget_plans()
        return solve(a, b, outputs, status, scratch)

    return counting
