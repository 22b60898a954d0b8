"""Turning raw timings into corrections of the built-in costs.

What is interpolated over n is the ratio of a timing to its built-in cost, and beyond the timings the last ratio is
kept. So the built-in cost lends its shape to sizes that were never timed, and to pencils, subsets and the rest.
"""

import math
from bisect import bisect_left
from collections.abc import Iterable, Sequence
from functools import lru_cache
from typing import NamedTuple

from batcheig.backends.protocol import Backend, Cost
from batcheig.core import Problem
from batcheig.engine.planning.cost_model import BUILT_IN, Correction, busy_seconds, call_seconds, wake_seconds
from batcheig.engine.planning.profile import KINDS, Section, Timing

_SHORT_IN_WAKES = 10
"""A threaded call this short shows the time to wake threads, and a longer one their contention."""
_MOST_CONTENTION = 0.6
"""That of two threads on one core. More is another process at work, which must not cost us our threads for good."""


class Curve:
    """Values over n: straight between the points against log n, and level beyond them."""

    def __init__(self, points: Iterable[tuple[int, float]], default: float = 0.0) -> None:
        at_size = dict(points) or {1: default}
        self.sizes = sorted(at_size)
        self.values = [at_size[n] for n in self.sizes]

    def __call__(self, n: int) -> float:
        sizes, values = self.sizes, self.values
        k = bisect_left(sizes, n)
        if k == 0 or k == len(sizes):
            return values[-1 if k else 0]
        position = math.log(n / sizes[k - 1]) / math.log(sizes[k] / sizes[k - 1])
        return values[k - 1] + position * (values[k] - values[k - 1])

    def without_spikes(self) -> "Curve":
        """Each value as the median of itself and its neighbours."""
        return Curve((n, _median(self.values[max(0, k - 1) : k + 2])) for k, n in enumerate(self.sizes))


class _Sample(NamedTuple):
    cost: Cost
    n: int
    matrices: int
    threads: int
    seconds: float

    @property
    def is_inside(self) -> bool:
        """Whether all its threads worked on one matrix at a time."""
        return self.matrices == 1 if self.cost.largest_team else self.cost.parallel_fraction > 0


class Fit:
    """One backend at one kind. Each stage explains what the stages before it leave over."""

    def __init__(self, backend: Backend, kind: str, timings: Sequence[Timing]) -> None:
        costs = {n: backend.built_in_cost(KINDS[kind].sized(n)) for n in {timing.n for timing in timings}}
        samples = [_Sample(costs[timing.n], *timing) for timing in sorted(timings)]
        self.sizes = sorted(costs)
        self._per_call, self._wake, self._most_threads = 1.0, BUILT_IN.wake, max(s.threads for s in samples)
        self._largest_threaded = max((s.n for s in samples if s.threads > 1), default=0)
        self._full = self._lone = Curve([], 1.0)
        self._parallel = self._contention = Curve([])
        if serial := [s for s in samples if s.threads == 1]:
            self._fit_serial(serial)
        self._fit_threads([s for s in samples if s.threads > 1])

    def at(self, n: int, source: str = "measured") -> Correction:
        # Timings of threads are the noisiest, and their overheads count for ever less beside n³ of work.
        fading = min(1.0, self._largest_threaded / n)
        return Correction(
            per_call=self._per_call,
            full_group=self._full(n),
            lone_matrix=self._lone(n),
            parallel_fraction=self._parallel(n) * fading,
            contention=self._contention(n) * fading,
            wake=self._wake,
            most_threads=self._most_threads,
            source=source,
        )

    def _fit_serial(self, samples: list[_Sample]) -> None:
        quickest = min(samples, key=lambda s: s.seconds)
        self._per_call = quickest.seconds / call_seconds(quickest.cost, BUILT_IN, quickest.matrices, 1)

        def ratio(s: _Sample) -> tuple[int, float]:
            busy = max(s.seconds - s.cost.per_call * self._per_call, s.seconds / 100)
            return s.n, busy / busy_seconds(s.cost, BUILT_IN, s.matrices)

        # The samples are sorted, so at each n the longest stack has the last word.
        self._full = Curve(map(ratio, [s for s in samples if s.matrices >= s.cost.group] or samples))
        self._lone = Curve(map(ratio, [s for s in samples if s.matrices == 1] or samples))

    def _fit_threads(self, samples: list[_Sample]) -> None:
        # In lockstep, the fewest threads show best how much is parallel, and the most what they cost. A team has no
        # contention in the model, so there the most threads must show both.
        inside = [s for s in samples if s.is_inside]
        inside.sort(key=lambda s: s.threads if s.cost.largest_team else -s.threads)
        self._parallel = Curve((s.n, self._parallel_shift(s)) for s in inside).without_spikes()
        samples = [s for s in samples if not (s.is_inside and s.cost.largest_team)]

        short = [s for s in samples if not s.is_inside and self._busy(s) < _SHORT_IN_WAKES * BUILT_IN.wake]
        if short:
            late = _median([self._excess(s) / wake_seconds(BUILT_IN, s.threads) for s in short])
            self._wake *= min(max(1 + late, 0.3), 3)

        crowded = [s for s in samples if s.threads == self._most_threads and s not in short]
        self._contention = Curve((s.n, self._contention_shift(s)) for s in crowded).without_spikes()

    def _parallel_shift(self, s: _Sample) -> float:
        alone = call_seconds(s.cost, self.at(s.n), s.matrices, 1)
        team = min(s.threads, s.cost.largest_team or s.threads)
        fraction = (1 - (s.seconds - wake_seconds(BUILT_IN, s.threads)) / alone) / (1 - 1 / team)
        return min(1.0, max(0.0, fraction)) - s.cost.parallel_fraction

    def _contention_shift(self, s: _Sample) -> float:
        contention = (self._excess(s) / self._busy(s)) / (s.threads - 1)
        return min(_MOST_CONTENTION, max(0.0, contention)) - s.cost.contention

    def _excess(self, s: _Sample) -> float:
        """Over the time without contention."""
        return s.seconds - call_seconds(s.cost, self.at(s.n)._replace(most_threads=1), s.matrices, s.threads)

    def _busy(self, s: _Sample) -> float:
        """The part of the predicted time that contention stretches."""
        solving_alone = self.at(s.n)._replace(per_call=0.0, wake=0.0, most_threads=1)
        return call_seconds(s.cost, solving_alone, s.matrices, s.threads)


def correction_for(backend: Backend, section: Section, problem: Problem) -> Correction:
    """A short or an old calibration may lack a kind. Precision counts most: a GPU can be good at one alone."""
    names = problem.operation.timed_as

    def distance(kind: str) -> tuple[int, ...]:
        other = KINDS[kind]
        return (
            other.is_single != problem.is_single,
            names.index(other.operation.timed_as[0]),
            other.dtype != problem.dtype,
        )

    timed = [
        kind for kind, timings in section.timings.items() if timings and KINDS[kind].operation.timed_as[0] in names
    ]
    if not timed:
        return BUILT_IN
    kind, n = min(timed, key=distance), problem.n
    fit, plain, asked = _fit(backend, section, kind), KINDS[kind].operation, problem.operation
    is_same = (kind, plain.name, plain.details(n)) == (problem.kind, asked.name, asked.details(n))
    return fit.at(n, "measured" if is_same and fit.sizes[0] <= n <= fit.sizes[-1] else "extrapolated")


@lru_cache(maxsize=512)
def _fit(backend: Backend, section: Section, kind: str) -> Fit:
    return Fit(backend, kind, section.timings[kind])


def _median(values: Sequence[float]) -> float:
    return sorted(values)[(len(values) - 1) // 2]
