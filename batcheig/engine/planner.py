"""Choosing the backend and the thread count: a pure function that knows no backend by name.

Predicting is cheap, while asking a backend whether it can run, or whether its timings are stale, may load SciPy or
CUDA. So every backend is predicted on trust, and only the leader is checked, until a checked one leads.
"""

from collections.abc import Iterator

from batcheig.backends.protocol import Backend, Cost, Link
from batcheig.backends.registry import BACKENDS
from batcheig.core.errors import BackendError
from batcheig.core.problem import Problem
from batcheig.engine.cost_model import BUILT_IN, best_threads, transfer_seconds
from batcheig.engine.fit import correction_for
from batcheig.engine.plan import Candidate, Plan
from batcheig.engine.profile import Kind, Profile, Section

__all__ = ["Plan", "make_plan"]

_HANDICAP_OFF_DEVICE = 3.0
"""Leaving the device also stalls the caller's stream, so the host must be this many times faster."""
_NO_PROFILE = Profile()


def make_plan(
    problem: Problem, forced: str | None, workers: int, profile: Profile = _NO_PROFILE, credit: float = 0.0
) -> Plan:
    """`credit` is the time that earlier calls have lost by avoiding a cold start, and comes off its price."""
    backends = [backend for backend in BACKENDS.values() if forced in (None, backend.name, backend.family)]
    if not backends:
        raise BackendError(f"unknown backend {forced!r}; the known ones are {', '.join(BACKENDS)}")
    contest = _Contest(problem, backends, workers, profile, credit)
    best = contest.winner()
    cost = contest.cost(BACKENDS[best.backend])
    wave = cost.group * min(best.threads, cost.max_threads)
    if_started = contest.held_back_by_start(best)
    return Plan(problem, best.backend, best.threads, best.seconds, wave, profile.origin, if_started, contest.survey)


class _Contest:
    def __init__(self, problem: Problem, backends: list[Backend], workers: int, profile: Profile, credit: float):
        self._problem, self._backends, self._workers, self._credit = problem, backends, workers, credit
        self._sections, self._kind = profile.sections, Kind.of(problem)
        self._costs: dict[Backend, Cost] = {}
        self._checked: dict[Backend, Candidate] = {}
        self._running: dict[Backend, Candidate] = {}
        claimants = [b for b in backends if b.claims(problem) and not self._check(b).refusal]
        self._outranked = {b: by.name for by in claimants for b in backends if b.family == by.family}
        for backend in claimants:
            del self._outranked[backend]

    def cost(self, backend: Backend) -> Cost:
        if backend not in self._costs:
            self._costs[backend] = backend.built_in_cost(self._problem)
        return self._costs[backend]

    def winner(self) -> Candidate:
        running = self._running = {b: self._trusting(b) for b in self._backends if b not in self._outranked}
        if self._sections and len(running) > 1:
            self._check_built_in_favourite()
        ranks = {backend: self._rank(backend, candidate) for backend, candidate in running.items()}
        while ranks:
            leader = min(ranks, key=ranks.__getitem__)
            checked = self._check(leader)
            if checked is running[leader] and not checked.refusal:
                return checked
            running[leader], ranks[leader] = checked, self._rank(leader, checked)
            if checked.refusal:
                del running[leader], ranks[leader]
        raise BackendError("; ".join(f"{c.backend} cannot solve {self._problem}: {c.refusal}" for c in self.survey()))

    def held_back_by_start(self, winner: Candidate) -> Candidate | None:
        faster = [c for c in self._running.values() if c.cold_start > self._credit and c.seconds < winner.seconds]
        return min(faster, key=lambda candidate: candidate.seconds, default=None)

    def survey(self) -> Iterator[Candidate]:
        for backend in self._backends:
            if refusal := self._refusal(backend):
                yield Candidate(backend.name, refusal)
            else:
                candidate = self._running.get(backend) or self._trusting(backend)
                yield candidate._replace(note=self._note(backend))

    def _check_built_in_favourite(self) -> None:
        """Stale timings from a slower GPU or BLAS would else keep a backend from ever being checked."""
        favourite = min(self._running, key=lambda backend: self._rank(backend, self._predict(backend, None)))
        if favourite.name in self._sections:
            self._running[favourite] = self._check(favourite)

    def _trusting(self, backend: Backend) -> Candidate:
        return self._checked.get(backend) or self._predict(backend, self._sections.get(backend.name))

    def _check(self, backend: Backend) -> Candidate:
        if backend not in self._checked:
            section = self._sections.get(backend.name)
            if refusal := self._refusal(backend):
                candidate = Candidate(backend.name, refusal)
            elif section and (change := section.staleness(backend)):
                candidate = self._predict(backend, None)._replace(source=f"built-in, since {change}")
            else:
                candidate = self._running.get(backend) or self._predict(backend, section)
            self._checked[backend] = candidate
        return self._checked[backend]

    def _refusal(self, backend: Backend) -> str | None:
        if refusal := backend.unavailable() or backend.declines(self._problem):
            return refusal
        section = self._sections.get(backend.name)
        if section and section.fault and not section.staleness(backend):
            return f"it failed calibration ({section.fault}); `batcheig calibrate` tries it again"
        return None

    def _predict(self, backend: Backend, section: Section | None) -> Candidate:
        problem, cost = self._problem, self.cost(backend)
        correction = correction_for(backend, section, self._kind, problem) if section else BUILT_IN
        seconds, threads = best_threads(cost, correction, problem.count or 1, self._workers)
        transfer = cold_start = 0.0
        if backend.on_device != (problem.device is not None):
            link = (section and section.link) or cost.link or self._any_link()
            transfer = transfer_seconds(link, problem) if link else 0.0
            cold_start = link.cold_start if link and not backend.is_started() else 0.0
        return Candidate(backend.name, None, seconds + transfer, threads, correction.source, transfer, cold_start)

    def _any_link(self) -> Link | None:
        """For a host backend, which has none of its own."""
        measured = (section.link for section in self._sections.values())
        built_in = (self.cost(backend).link for backend in BACKENDS.values() if backend.on_device)
        return next(filter(None, measured), None) or next(built_in, None)

    def _rank(self, backend: Backend, candidate: Candidate) -> float:
        if self._leaves_device(backend):
            return candidate.seconds * _HANDICAP_OFF_DEVICE
        return candidate.seconds + max(0.0, candidate.cold_start - self._credit)

    def _leaves_device(self, backend: Backend) -> bool:
        return self._problem.device is not None and not backend.on_device

    def _note(self, backend: Backend) -> str:
        if backend in self._outranked:
            return f"gives way to {self._outranked[backend]}, so that a stack equals a loop"
        return f"must be {_HANDICAP_OFF_DEVICE:g}× faster to leave the device" if self._leaves_device(backend) else ""
