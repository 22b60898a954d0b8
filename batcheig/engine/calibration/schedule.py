"""Spending a budget on the timings that decide something.

A heat is the trials of all rivals at one kind and size, run in turns so that a slow spell of the machine hits them
alike. A sweep runs heats from the cheapest up until its time is over. Later sweeps repeat them without the clear
losers, which takes the noise out of the crossovers and leaves time for larger sizes.

Between heats it looks whether other processes take the CPUs. Heats that ran next to a busy look are run again after a
quiet one.
"""

import math
from collections import defaultdict
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import replace
from enum import Enum
from time import perf_counter
from typing import TypeAlias

from batcheig.backends.protocol import Backend, Cost
from batcheig.core import Problem
from batcheig.engine.calibration.contention import is_quiet
from batcheig.engine.calibration.record import Record
from batcheig.engine.calibration.trial import Runner, Trial, random_stack
from batcheig.engine.planning.cost_model import BUILT_IN
from batcheig.engine.planning.profile import KINDS

# No powers of two above the smallest: their cache conflicts would be taken for the rule between them.
_SIZES = 2, 3, 4, 6, 9, 13, 18, 25, 35, 50, 70, 100, 140, 200, 280, 400, 560, 800, 1130, 1600, 2260, 3200
_ROUND_SECONDS = 10
_MOST_ROUNDS = 6
_HEAT_SHARE = 1 / 400
"""A heat that has had this much of the budget is not repeated."""
_CLEAR_LOSS = 1.7
"""A backend this many times slower than a rival is not timed again. The factor grows with the distance in n."""
_STEADY_SECONDS = 1e-3
"""A stack that takes this long shows the time per matrix."""
_MOST_BYTES = 128 << 20
_TURNS = 3
_TURN_SECONDS = 0.012
"""A longer trial gets fewer turns: it averages over the noise by itself."""
_SECONDS_BETWEEN_LOOKS = 0.6

Heat: TypeAlias = dict[Trial, float]
"""With the predicted time of each trial."""


class Sweep(Enum):
    """Timed apart, with these shares of the time.

    A BLAS's threads spin long after a call, which would slow the pool; and a GPU's compiler must not starve the rest.
    """

    ON_THE_POOL = 3
    IN_LOCKSTEP = 1
    ON_DEVICE = 4

    @classmethod
    def of(cls, backend: Backend, cost: Cost) -> "Sweep":
        if backend.on_device:
            return cls.ON_DEVICE
        return cls.IN_LOCKSTEP if cost.threads_in_lockstep else cls.ON_THE_POOL


class Schedule:
    def __init__(self, backends: Sequence[Backend], workers: int, on_progress: Callable[[str], None]) -> None:
        self.record = Record(backends)
        self._workers, self._on_progress = workers, on_progress
        self._sweeps: defaultdict[Sweep, defaultdict[Problem, list[Backend]]] = defaultdict(lambda: defaultdict(list))
        self._setup_seconds: defaultdict[Backend, float] = defaultdict(float)
        self._heat_seconds: defaultdict[tuple[Sweep, Problem], float] = defaultdict(float)
        self._unjudged: list[Heat] = []
        self._disturbed: defaultdict[Sweep, list[Heat]] = defaultdict(list)
        self._was_quiet, self._last_look = is_quiet(workers), perf_counter()
        problems = [kind.sized(n) for kind in KINDS.values() for n in _SIZES]
        for problem in sorted(problems, key=lambda problem: _work(problem, backends)):
            for backend in backends:
                if not (backend.declines(problem) or backend.reluctance(problem)):
                    self._sweeps[Sweep.of(backend, backend.built_in_cost(problem))][problem].append(backend)

    def run(self, deadline: float) -> None:
        budget = deadline - perf_counter()
        rounds = max(1, min(_MOST_ROUNDS, round(budget / _ROUND_SECONDS)))
        sweeps = [sweep for sweep in Sweep if sweep in self._sweeps] * rounds
        for k, sweep in enumerate(sweeps):
            seconds = (deadline - perf_counter()) * sweep.value / sum(later.value for later in sweeps[k:])
            self._sweep(sweep, seconds, budget * _HEAT_SHARE)

    def _sweep(self, sweep: Sweep, seconds: float, enough_for_a_heat: float) -> None:
        deadline = perf_counter() + seconds
        self._setup_seconds.clear()
        for problem, backends in self._sweeps[sweep].items():
            if (start := perf_counter()) > deadline:
                break
            if self._heat_seconds[sweep, problem] > enough_for_a_heat:
                continue
            # A backend that compiles a kernel for every size waits for the next sweep once it has had its share.
            patient = [b for b in backends if self._setup_seconds[b] < seconds / 3 and b not in self.record.faults]
            heat = self._heat(problem, patient)
            if heat and sum(_turns(time) * time for time in heat.values()) < deadline - perf_counter():
                self._on_progress(f"{problem.n}×{problem.n} {problem.dtype}")
                self._race(heat, deadline)
                self._heat_seconds[sweep, problem] += perf_counter() - start
            if perf_counter() - self._last_look > _SECONDS_BETWEEN_LOOKS:
                self._look(sweep, deadline)
        while self._unjudged:
            self._look(sweep, deadline)

    def _look(self, sweep: Sweep, deadline: float) -> None:
        """Judge the heats since the last look. If the machine is quiet now, repeat those that were disturbed."""
        was_quiet, self._was_quiet, disturbed = self._was_quiet, is_quiet(self._workers), self._disturbed[sweep]
        if was_quiet and self._was_quiet:
            self.record.trusted.update(*self._unjudged)
        else:
            disturbed += self._unjudged
        self._unjudged, self._last_look = [], perf_counter()
        while (
            self._was_quiet and disturbed and perf_counter() < min(deadline, self._last_look + _SECONDS_BETWEEN_LOOKS)
        ):
            if not self.record.trusted.issuperset(heat := disturbed.pop(0)):
                self._race(heat, deadline)

    def _heat(self, problem: Problem, backends: list[Backend]) -> Heat:
        """The trials that are worth their time."""
        heat: Heat = {}
        claimed = {backend.family for backend in backends if backend.claims(problem)}
        for backend in backends:
            distance = self.record.distance(backend, problem)
            if backend.family in claimed and not backend.claims(problem) and distance < math.inf:
                continue  # no timing could change the choice
            trials = {trial: self.record.predicted(trial) for trial in self._trials(backend, problem)}
            margins = [time / min(self._rivals(trial).values(), default=math.inf) for trial, time in trials.items()]
            if min(margins) > _CLEAR_LOSS * distance:
                continue
            heat |= {self._as_timed(trial): seconds for trial, seconds in trials.items()}
            if backend.serial_twin:
                # The twin's rivals run too, or it alone would get a further chance at a fast spell.
                lone = Trial(backend, problem, 1)
                close = {rival: time for rival, time in self._rivals(lone).items() if time < _CLEAR_LOSS * trials[lone]}
                heat |= {lone._replace(backend=rival): time for rival, time in close.items()}
        return heat

    def _trials(self, backend: Backend, problem: Problem) -> Iterator[Trial]:
        """One matrix and full groups. With threads: one matrix, a long stack, and a short one for their waking."""
        cost = backend.built_in_cost(problem)
        most = max(1, _MOST_BYTES // (problem.n**2 * problem.dtype.itemsize))

        def stack(seconds: float, threads: int) -> Trial:
            # Whole powers of two, so that a later sweep repeats the very same trial.
            groups = 1 << max(0, round(math.log2(seconds / cost.per_group)))
            sharers = min(threads, cost.max_threads)
            return Trial(backend, replace(problem, count=min(most, groups * cost.group * sharers)), threads)

        yield Trial(backend, problem, 1)
        yield stack(_STEADY_SECONDS, 1)
        if cost.largest_team:
            yield Trial(backend, problem, min(self._workers, cost.largest_team))
        if cost.threads_in_lockstep:
            yield from (Trial(backend, problem, threads) for threads in {self._workers, min(self._workers, 4)})
        elif (threads := min(self._workers, cost.max_threads, most // cost.group)) > 1:
            yield stack(_STEADY_SECONDS, threads)
            if cost.per_group < 4 * BUILT_IN.wake:
                yield stack(4 * BUILT_IN.wake, threads)

    def _rivals(self, trial: Trial) -> dict[Backend, float]:
        """Their times for the same stack. Host and GPU are no rivals: where the arrays are decides between them."""
        backend, problem, threads = trial
        return {
            rival: self.record.least_seconds(rival, problem, threads)
            for rival in self.record.backends
            if rival.on_device == backend.on_device
            and self._as_timed(trial._replace(backend=rival)) != self._as_timed(trial)
            and not (rival in self.record.faults or rival.declines(problem) or rival.reluctance(problem))
        }

    def _as_timed(self, trial: Trial) -> Trial:
        twins = [b for b in self.record.backends if trial.threads == 1 and b.name == trial.backend.serial_twin]
        return trial._replace(backend=twins[0]) if twins else trial

    def _race(self, heat: Heat, deadline: float) -> None:
        self._unjudged.append(heat)
        stack = random_stack(max((trial.problem for trial in heat), key=lambda problem: problem.count))
        runners = {}
        for trial in heat:
            start = perf_counter()
            with self._blaming(trial):
                runners[trial] = Runner(trial, stack)
            self._setup_seconds[trial.backend] += perf_counter() - start
        for turn in range(_TURNS):
            for trial, runner in runners.items():
                if turn < _turns(heat[trial]) and perf_counter() < deadline and trial.backend not in self.record.faults:
                    with self._blaming(trial):
                        repeats = 1 + min(5, int(_STEADY_SECONDS / 2 / heat[trial]))
                        self.record.add(trial, runner.seconds(repeats))

    @contextmanager
    def _blaming(self, trial: Trial) -> Iterator[None]:
        """One broken backend must not end the calibration of the others."""
        try:
            yield
        except MemoryError:
            pass
        except Exception as error:
            self.record.faults.setdefault(trial.backend, f"in {trial.problem}, {error}")


def _turns(seconds: float) -> int:
    return min(_TURNS, 1 + int(_TURN_SECONDS / seconds))


def _work(problem: Problem, backends: Sequence[Backend]) -> float:
    """Roughly proportional to the time of a heat."""
    able = [backend for backend in backends if backend.knows(problem)]
    costs = [backend.built_in_cost(problem) for backend in [b for b in able if not b.on_device] or able[:1]]
    return max((cost.per_group / cost.group for cost in costs), default=0)
