"""The timings so far, and what they predict."""

import math
from collections import defaultdict
from collections.abc import Sequence

from batcheig.backends.protocol import Backend
from batcheig.core import Problem
from batcheig.engine.calibration.trial import Trial
from batcheig.engine.planning.cost_model import BUILT_IN, Correction, best_threads, call_seconds
from batcheig.engine.planning.fit import Fit
from batcheig.engine.planning.profile import KINDS, Timing


class Record:
    """Noise only ever adds time, so a repeated trial keeps its best."""

    def __init__(self, backends: Sequence[Backend]) -> None:
        self.backends = list(backends)
        self.faults: dict[Backend, str] = {}
        self.trusted: set[Trial] = set()
        """Those that have run while the machine was quiet."""
        self._tried: set[Trial] = set()
        self._best: defaultdict[tuple[str, str], dict[tuple[int, int, int], float]] = defaultdict(dict)
        self._fits: defaultdict[str, dict[Backend, Fit | None]] = defaultdict(dict)

    def add(self, trial: Trial, seconds: float) -> None:
        backend, problem, threads = trial
        self._tried.add(trial)
        kind, key = problem.kind, (problem.n, problem.count, threads)
        twins = [b.name for b in self.backends if threads == 1 and _serial_name(b) == _serial_name(backend)]
        for name in twins or [backend.name]:
            best = self._best[name, kind]
            best[key] = min(seconds, best.get(key, math.inf))
        self._fits.pop(kind, None)

    def drop_disturbed(self) -> float:
        """Return the share of the trials that never ran on a quiet machine, and forget those of them that had threads.

        A busy core slows threads that wait for each other manyfold, while rivals on one thread suffer alike.
        """
        disturbed = self._tried - self.trusted
        for backend, problem, threads in disturbed:
            if threads > 1:
                del self._best[backend.name, problem.kind][problem.n, problem.count, threads]
        self._fits.clear()
        return len(disturbed) / max(1, len(self._tried))

    def timings(self, backend: Backend) -> dict[str, list[Timing]]:
        return {kind: timings for kind in KINDS if (timings := self._timings(backend, kind))}

    def _correction(self, backend: Backend, problem: Problem) -> Correction:
        fit = self._fit(backend, problem.kind)
        return fit.at(problem.n) if fit else BUILT_IN

    def predicted(self, trial: Trial) -> float:
        backend, problem, threads = trial
        return call_seconds(backend.built_in_cost(problem), self._correction(backend, problem), problem.count, threads)

    def least_seconds(self, backend: Backend, problem: Problem, workers: int) -> float:
        cost = backend.built_in_cost(problem)
        return best_threads(cost, self._correction(backend, problem), problem.count, workers)[0]

    def distance(self, backend: Backend, problem: Problem) -> float:
        """The factor between this n and the nearest that was timed."""
        fit = self._fit(backend, problem.kind)
        return min(max(n / problem.n, problem.n / n) for n in fit.sizes) if fit else math.inf

    def _timings(self, backend: Backend, kind: str) -> list[Timing]:
        return sorted(Timing(*key, float(f"{seconds:.4g}")) for key, seconds in self._best[backend.name, kind].items())

    def _fit(self, backend: Backend, kind: str) -> Fit | None:
        fits = self._fits[kind]
        if backend not in fits:
            timings = self._timings(backend, kind)
            fits[backend] = Fit(backend, kind, timings) if timings else None
        return fits[backend]


def _serial_name(backend: Backend) -> str:
    return backend.serial_twin or backend.name
