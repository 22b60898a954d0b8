"""What the planner answers, and how it prints."""

import math
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any, NamedTuple

from batcheig.core import Problem


class Candidate(NamedTuple):
    """One backend's refusal, or its predicted time."""

    backend: str
    refusal: str | None = None
    seconds: float = math.inf
    """With transfers, without the cold start."""
    threads: int = 1
    source: str = ""
    """Where the numbers came from."""
    transfer: float = 0.0
    cold_start: float = 0.0
    note: str = ""

    def cells(self) -> list[str]:
        if self.refusal:
            return [self.backend, f"refused: {self.refusal}"]
        remarks = [
            self.source,
            self.transfer and f"{duration(self.transfer)} of it in transfers",
            self.cold_start and f"{duration(self.cold_start)} more to start",
            self.note,
        ]
        return [self.backend, duration(self.seconds), _threads(self.threads), "; ".join(r for r in remarks if r)]


@dataclass(frozen=True)
class Plan:
    problem: Problem
    backend: str
    threads: int
    seconds: float
    wave: int
    """How many matrices keep every lane of every thread busy."""
    threads_in_lockstep: bool
    """Whether they are a BLAS's, which calls that run at the same time cannot divide among them."""
    profile: str
    if_started: Candidate | None
    """A backend that lost only by its cold start."""
    survey: Callable[[], Iterable[Candidate]] = field(compare=False)

    @cached_property
    def candidates(self) -> tuple[Candidate, ...]:
        """Fastest first. This asks even the hopeless backends whether they can run, which a call never does."""
        return tuple(sorted(self.survey(), key=lambda candidate: candidate.seconds + candidate.cold_start))

    @property
    def summary(self) -> str:
        return f"{self.problem}: {self.backend} on {_threads(self.threads)}, about {duration(self.seconds)}"

    def __getstate__(self) -> dict[str, Any]:
        """The survey belongs to this process's backends, so a copy takes its findings instead."""
        return {**vars(self), "candidates": self.candidates, "survey": None}

    def __repr__(self) -> str:
        return f"<Plan for {self.summary}>"

    def __str__(self) -> str:
        refusals = said_once({c.backend: c.refusal for c in self.candidates if c.refusal})
        candidates = [c._replace(refusal=refusals.get(c.backend)) for c in self.candidates]
        rows = [["*" if c.backend == self.backend else "", *c.cells()] for c in candidates]
        return f"{self.summary}\n{table(rows)}\nProfile: {self.profile}"


def duration(seconds: float) -> str:
    rounded = float(f"{seconds:.3g}")
    scale, unit = (1, "s") if rounded >= 1 else (1e3, "ms") if rounded >= 1e-3 else (1e6, "µs")
    return f"{rounded * scale:,g} {unit}"


def said_once(reasons: Mapping[str, str]) -> dict[str, str]:
    """Each backend's reason, or a pointer to the first that has the same."""
    first = {reason: name for name, reason in reversed(list(reasons.items()))}
    return {name: reason if first[reason] == name else f"see {first[reason]}" for name, reason in reasons.items()}


def table(rows: Sequence[Sequence[str]]) -> str:
    """Aligned columns. The last cell of a row may be as long as it likes."""
    columns = range(max(map(len, rows), default=0))
    widths = [max((len(row[k]) for row in rows if k < len(row) - 1), default=0) for k in columns]
    return "\n".join("  ".join(map(str.ljust, row, widths)).rstrip() for row in rows)


def _threads(count: int) -> str:
    return f"{count} thread{'s' * (count > 1)}"
