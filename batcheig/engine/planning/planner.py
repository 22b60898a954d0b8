"""Choosing the backend and the thread count, without knowing any backend or operation by name.

Predicting is cheap, while asking a backend whether it can run, or whether its timings are stale, may load SciPy or
CUDA. So every backend is predicted on trust, and only the leader is checked, until a checked one leads.
"""

from collections import defaultdict
from collections.abc import Iterator
from dataclasses import replace
from functools import lru_cache

from batcheig.backends.protocol import Backend, Cost, Link
from batcheig.backends.registry import BACKENDS
from batcheig.core import BackendError, Problem
from batcheig.engine.planning.cost_model import BUILT_IN, Correction, best_threads, transfer_seconds
from batcheig.engine.planning.fit import correction_for
from batcheig.engine.planning.plan import Candidate, Plan
from batcheig.engine.planning.profile import Profile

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
    cost, _ = contest.terms(BACKENDS[best.backend])
    wave = cost.group * min(best.threads, cost.max_threads)
    in_lockstep, if_started = cost.threads_in_lockstep, contest.held_back_by_start(best)
    return Plan(
        problem, best.backend, best.threads, best.seconds, wave, in_lockstep, profile.origin, if_started, contest.survey
    )


@lru_cache(maxsize=256)
def _known_terms(one_matrix: Problem, profile: Profile) -> dict[Backend, tuple[Cost, Correction]]:
    """Filled on demand, and shared by the stacks of every length."""
    return {}


class _Contest:
    def __init__(self, problem: Problem, backends: list[Backend], workers: int, profile: Profile, credit: float):
        self._problem, self._backends, self._workers, self._credit = problem, backends, workers, credit
        self._sections, self._terms = profile.sections, _known_terms(replace(problem, count=1), profile)
        self._candidates: dict[Backend, Candidate] = {}
        self._checked: set[Backend] = set()
        claimants = [b for b in backends if b.claims(problem) and not self._refusal(b)]
        self._outranked = {b: by for by in claimants for b in backends if b.family == by.family and b not in claimants}

    def terms(self, backend: Backend) -> tuple[Cost, Correction]:
        if backend not in self._terms:
            problem = self._problem if self._problem.n else replace(self._problem, n=1)  # costs may divide by n
            section = self._sections.get(backend.name)
            correction = correction_for(backend, section, problem) if section else BUILT_IN
            self._terms[backend] = backend.built_in_cost(problem), correction
        return self._terms[backend]

    def winner(self) -> Candidate:
        """A backend's rank starts as its fixed cost, which is all that most small calls need to know of a GPU."""
        ranks = {}
        for backend in self._backends:
            if backend not in self._outranked and backend.knows(self._problem):
                cost, correction = self.terms(backend)
                ranks[backend] = cost.per_call * correction.per_call
        while ranks:
            backend = min(ranks, key=ranks.__getitem__)
            if backend not in self._candidates:
                self._candidates[backend] = self._measured(backend)
            elif backend not in self._checked:
                self._check(backend)
            elif slandered := self._better_if_stale(backend):
                self._check(backend := slandered)
            else:
                return self._candidates[backend]
            ranks[backend] = self._rank(backend, self._candidates[backend])
            if self._candidates[backend].refusal:
                del ranks[backend]
        refusing = defaultdict(list)
        for candidate in self.survey():
            refusing[candidate.refusal].append(candidate.backend)
        sentences = (f"{', '.join(names)} cannot solve {self._problem}: {why}" for why, names in refusing.items())
        raise BackendError("; ".join(sentences))

    def held_back_by_start(self, winner: Candidate) -> Candidate | None:
        faster = [c for c in self._candidates.values() if c.cold_start > self._credit and c.seconds < winner.seconds]
        return min(faster, key=lambda candidate: candidate.seconds) if faster else None

    def survey(self) -> Iterator[Candidate]:
        # All are predicted first, since asking one may start the GPU for the others.
        predicted = {b: self._candidates.get(b) or self._measured(b) for b in self._backends if b.knows(self._problem)}
        for backend in self._backends:
            refusal = self._refusal(backend)
            yield Candidate(backend.name, refusal) if refusal else predicted[backend]._replace(note=self._note(backend))

    def _check(self, backend: Backend) -> None:
        self._checked.add(backend)
        section = self._sections.get(backend.name)
        if refusal := self._refusal(backend):
            self._candidates[backend] = Candidate(backend.name, refusal)
        elif section and (change := section.staleness(backend)):
            self._candidates[backend] = self._predict(backend)._replace(source=f"built-in, since {change}")

    def _better_if_stale(self, leader: Backend) -> Backend | None:
        """One that leads by built-in costs. Timings from a slower GPU or BLAS would keep it from ever being checked."""
        suspects = [b for b in self._candidates if b not in self._checked and b.name in self._sections]
        if not suspects:
            return None
        favourite = min([leader, *suspects], key=lambda backend: self._rank(backend, self._predict(backend)))
        return None if favourite is leader else favourite

    def _measured(self, backend: Backend) -> Candidate:
        section = self._sections.get(backend.name)
        return self._predict(backend, self.terms(backend)[1], section.link if section else None)

    def _refusal(self, backend: Backend) -> str | None:
        if refusal := backend.unavailable() or backend.declines(self._problem):
            return refusal
        if len(self._backends) > 1 and (refusal := backend.reluctance(self._problem)):
            return f"{refusal}, so it runs only if it is named"
        section = self._sections.get(backend.name)
        if section and section.fault and not section.staleness(backend):
            return f"it failed calibration ({section.fault}); `batcheig calibrate` tries it again"
        return None

    def _predict(self, backend: Backend, correction: Correction = BUILT_IN, link: Link | None = None) -> Candidate:
        problem, cost = self._problem, self.terms(backend)[0]
        seconds, threads = best_threads(cost, correction, problem.count or 1, self._workers)
        transfer = cold_start = 0.0
        if backend.on_device != (problem.device is not None):
            link = link or backend.link or self._any_link()
            transfer = transfer_seconds(link, problem) if link else 0.0
            cold_start = link.cold_start if link and not backend.is_started() else 0.0
        return Candidate(backend.name, None, seconds + transfer, threads, correction.source, transfer, cold_start)

    def _any_link(self) -> Link | None:
        """For a host backend, which pays it for arrays that are on the device. A measured one goes first."""
        links = [section.link for section in self._sections.values()] + [b.link for b in BACKENDS.values()]
        return next(filter(None, links), None)

    def _rank(self, backend: Backend, candidate: Candidate) -> float:
        if self._leaves_device(backend):
            return candidate.seconds * _HANDICAP_OFF_DEVICE
        return candidate.seconds + max(0.0, candidate.cold_start - self._credit)

    def _leaves_device(self, backend: Backend) -> bool:
        return self._problem.device is not None and not backend.on_device

    def _note(self, backend: Backend) -> str:
        if backend in self._outranked:
            return f"gives way to {self._outranked[backend].name}, so that a stack equals a loop"
        return f"must be {_HANDICAP_OFF_DEVICE:g}× faster to leave the device" if self._leaves_device(backend) else ""
