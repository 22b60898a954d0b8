"""From a backend's `Cost` to the time of a call: groups, waves, threads and transfers."""

import math
from typing import NamedTuple

from batcheig.backends.protocol import Cost, Link
from batcheig.core import Problem

_WAKE_SHARE = 0.25
"""What each further helper thread adds to the time of waking the first."""
_LEAST_GAIN_IN_LOCKSTEP = 1.2
"""One busy core can slow such threads a hundredfold."""


class Correction(NamedTuple):
    """How a machine differs from the built-in cost, for one backend at one kind and size. By default, not at all."""

    per_call: float = 1.0
    """This and the next two are factors."""
    full_group: float = 1.0
    lone_matrix: float = 1.0
    parallel_fraction: float = 0.0
    """This and the next are added."""
    contention: float = 0.0
    wake: float = 15e-6
    """Seconds lost in bringing in a second thread."""
    most_threads: int = 2
    """The most that were timed. Contention is not assumed to grow beyond them."""
    source: str = "built-in"


BUILT_IN = Correction()


def busy_seconds(cost: Cost, correction: Correction, count: int, threads: int = 1) -> float:
    """The solving alone, if the threads shared the groups perfectly and nothing else."""
    full = cost.per_group * correction.full_group
    lone = cost.per_group * cost.lone_fraction * correction.lone_matrix
    group = cost.group
    earlier_waves, others_in_last = divmod(count - 1, group * min(threads, cost.max_threads))
    filled = min(others_in_last, group - 1) / max(1, group - 1)
    return max(lone, earlier_waves * full + lone + (full - lone) * filled)


def wake_seconds(correction: Correction, threads: int) -> float:
    return correction.wake * (1 + _WAKE_SHARE * (threads - 2)) if threads > 1 else 0.0


def call_seconds(cost: Cost, correction: Correction, count: int, threads: int) -> float:
    if cost.largest_team:
        # The matrices that make no whole wave divide the threads among them.
        rest = count % threads
        busy = _crowded_seconds(cost, correction, count - rest, threads) if count > rest else 0.0
        if rest:
            team = min(threads / rest, cost.largest_team)
            busy += _crowded_seconds(cost, correction, rest, rest) * _amdahl(cost, correction, team)
    else:
        busy = _crowded_seconds(cost, correction, count, threads) * _amdahl(cost, correction, threads)
    return cost.per_call * correction.per_call + wake_seconds(correction, threads) + busy


def best_threads(cost: Cost, correction: Correction, count: int, workers: int) -> tuple[float, int]:
    """The least time with up to `workers` threads, and the threads for it."""
    alone = call_seconds(cost, correction, count, 1)
    if workers == 1 or alone < correction.wake:
        return alone, 1
    best = alone, 1
    if not cost.threads_in_lockstep:
        groups = -(-count // cost.group)
        waves = -(-groups // min(workers, cost.max_threads, groups, _worth_waking(correction, alone)))
        threads = -(-groups // waves)  # more would only wait for the last wave
        best = min(best, (call_seconds(cost, correction, count, threads), threads))
    if cost.parallel_fraction:
        gain = alone * _parallel_fraction(cost, correction)
        threads = min(workers, _worth_waking(correction, gain))
        if cost.largest_team:
            threads = min(threads, cost.max_threads, count * cost.largest_team)
        elif threads <= correction.most_threads:  # past them, contention has stopped growing
            threads = min(workers, _worth_waking(correction, gain, (alone - gain) * _contention(cost, correction)))
        together = call_seconds(cost, correction, count, threads)
        if together * (_LEAST_GAIN_IN_LOCKSTEP if cost.threads_in_lockstep else 1) < best[0]:
            best = together, threads
    return best


def transfer_seconds(link: Link, problem: Problem) -> float:
    """To take the inputs across, and the outputs back."""
    matrices = 2 if "b" in problem.operation.chosen_options() else 1
    inputs = matrices * math.prod(problem.shape) * problem.result_dtype.itemsize
    outputs = sum(math.prod(shape) * dtype.itemsize for shape, dtype in problem.outputs(()))
    return link.per_call + link.per_byte * problem.count * (inputs + outputs)


def _worth_waking(correction: Correction, gain: float, other_loss: float = 0.0) -> int:
    """Gains fall as 1/threads and losses rise linearly, so the sum is least at a square root."""
    return 2 + int(math.sqrt(gain / (correction.wake * _WAKE_SHARE + other_loss)))


def _crowded_seconds(cost: Cost, correction: Correction, count: int, threads: int) -> float:
    slowdown = 1 + _contention(cost, correction) * (min(threads, correction.most_threads) - 1)
    return busy_seconds(cost, correction, count, threads) * slowdown


def _amdahl(cost: Cost, correction: Correction, threads: float) -> float:
    return 1 - _parallel_fraction(cost, correction) * (1 - 1 / threads)


def _contention(cost: Cost, correction: Correction) -> float:
    return max(0.0, cost.contention + correction.contention)


def _parallel_fraction(cost: Cost, correction: Correction) -> float:
    return cost.parallel_fraction and min(0.99, max(0.0, cost.parallel_fraction + correction.parallel_fraction))
