"""From a backend's `Cost` to the time of a call: groups, waves, threads and transfers."""

import math
from typing import NamedTuple

from batcheig.backends.protocol import Cost, Link
from batcheig.core import Problem

_WAKE_SHARE = 0.25
"""What each further helper thread adds to the time of waking the first."""
_LEAST_GAIN_INSIDE = 1.2
"""Threads inside a matrix wait for each other at every step, so one busy core can slow them a hundredfold."""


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
    busy = busy_seconds(cost, correction, count, threads)
    if threads > 1:
        busy *= 1 - _parallel_fraction(cost, correction) * (1 - 1 / threads)
        busy *= 1 + _contention(cost, correction) * (min(threads, correction.most_threads) - 1)
    return cost.per_call * correction.per_call + wake_seconds(correction, threads) + busy


def best_threads(cost: Cost, correction: Correction, count: int, workers: int) -> tuple[float, int]:
    """The least time with up to `workers` threads, and the threads for it."""
    alone = call_seconds(cost, correction, count, 1)
    groups = -(-count // cost.group)
    most = workers if cost.parallel_fraction else min(workers, cost.max_threads, groups)
    if most == 1 or alone < correction.wake:
        return alone, 1
    # Gains fall as 1/threads and losses rise linearly, so the sum is least at a square root.
    shared = _parallel_fraction(cost, correction) if cost.parallel_fraction else 1.0
    gain, loss = alone * shared, correction.wake * _WAKE_SHARE
    threads = min(most, 2 + int(math.sqrt(gain / loss)))
    if threads <= correction.most_threads:  # past them, contention has stopped growing
        threads = min(most, 2 + int(math.sqrt(gain / (loss + (alone - gain) * _contention(cost, correction)))))
    if not cost.parallel_fraction:
        waves = -(-groups // threads)
        threads = -(-groups // waves)  # more would only wait for the last wave
    together = call_seconds(cost, correction, count, threads)
    least_gain = _LEAST_GAIN_INSIDE if cost.parallel_fraction else 1
    return (together, threads) if together * least_gain < alone else (alone, 1)


def transfer_seconds(link: Link, problem: Problem) -> float:
    """To take the inputs across, and the outputs back."""
    inputs = problem.n**2 * problem.result_dtype.itemsize * (2 if "b" in problem.operation.chosen_options() else 1)
    outputs = sum(math.prod(shape) * dtype.itemsize for shape, dtype in problem.outputs(()))
    return link.per_call + link.per_byte * problem.count * (inputs + outputs)


def _contention(cost: Cost, correction: Correction) -> float:
    return max(0.0, cost.contention + correction.contention)


def _parallel_fraction(cost: Cost, correction: Correction) -> float:
    return cost.parallel_fraction and min(0.99, max(0.0, cost.parallel_fraction + correction.parallel_fraction))
