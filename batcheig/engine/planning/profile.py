"""A machine's measurements, and their JSON form (docs/calibration.md). Nothing here is a decision."""

import json
from collections.abc import Mapping, Sequence
from dataclasses import asdict, dataclass, field, fields
from typing import Any, NamedTuple, TypeVar

import numpy as np

from batcheig.backends.protocol import Backend, Link
from batcheig.core import Problem
from batcheig.operations import TIMED

FORMAT = 1
DTYPES = "float32", "float64", "complex64", "complex128"

_MOST_SECONDS = 1e5
_LEAST_SECONDS = 1e-15
_MOST_ITEMS = 1 << 40

_T = TypeVar("_T")


_TEMPLATES = [Problem(operation, 1, 1, dtype, dtype) for operation in TIMED for dtype in map(np.dtype, DTYPES)]
KINDS = {problem.kind: problem for problem in _TEMPLATES}
"""The problems that are timed apart, by their names in a profile, and waiting for a size."""


class Timing(NamedTuple):
    """The best time of one call, on arrays in the backend's own memory."""

    n: int
    matrices: int
    threads: int
    seconds: float


@dataclass(frozen=True, eq=False)
class Section:
    """One backend's measurements. Compared by identity, so that what is fitted to it can be cached."""

    environment: Mapping[str, str]
    timings: Mapping[str, Sequence[Timing]]
    link: Link | None = None
    fault: str | None = None
    """How the backend failed calibration, if it did."""

    def staleness(self, backend: Backend) -> str | None:
        """What has changed since, if anything. This may load the backend's libraries."""
        then, now = self.environment, backend.environment()
        if then == now:
            return None
        changed = [key for key in sorted({*then, *now}) if then.get(key) != now.get(key)]
        return ", ".join(f"{key} was {then.get(key, 'unknown')} and is {now.get(key, 'unknown')}" for key in changed)


@dataclass(frozen=True, eq=False)
class Profile:
    cpu: str = ""
    created: str = ""
    sections: Mapping[str, Section] = field(default_factory=dict)
    origin: str = "none"
    """Where it came from, for people to read. It is not stored."""


class ProfileError(ValueError):
    """A profile cannot be used. The message completes "The profile ..."."""


def to_json(profile: Profile) -> str:
    backends = {
        name: {
            "environment": section.environment,
            "fault": section.fault,
            "link": section.link and asdict(section.link),
            "timings": section.timings,
        }
        for name, section in profile.sections.items()
    }
    return json.dumps(
        {"format": FORMAT, "cpu": profile.cpu, "created": profile.created, "backends": backends}, indent=1
    )


def from_json(content: bytes, origin: str) -> Profile:
    """Members and kinds that this version does not know are ignored, so that a later one may add some."""
    try:
        document = json.loads(content)
    except (ValueError, RecursionError) as error:
        raise ProfileError(f"is not valid JSON ({error})") from None
    version = _member(document, "format", int)
    if version != FORMAT:
        advice = ": it is from a newer batcheig" if version > FORMAT else ""
        raise ProfileError(f"has format {version}, not {FORMAT}{advice}")
    sections = {name: _section(node) for name, node in _member(document, "backends", dict).items()}
    return Profile(_member(document, "cpu", str), _member(document, "created", str), sections, origin)


def _section(node: Any) -> Section:
    environment, timings = _member(node, "environment", dict), _member(node, "timings", dict)
    return Section(
        {key: _member(environment, key, str) for key in environment},
        {name: list(map(_timing, _member(timings, name, list))) for name in timings if name in KINDS},
        None if node.get("link") is None else _link(_member(node, "link", dict)),
        None if node.get("fault") is None else _member(node, "fault", str),
    )


def _link(node: dict[str, Any]) -> Link:
    return Link(**{term.name: _seconds(node.get(term.name)) for term in fields(Link)})


def _timing(row: Any) -> Timing:
    match row:
        case [int(n), int(count), int(threads), seconds] if min(row[:3]) > 0 and n * count * threads < _MOST_ITEMS:
            return Timing(n, count, threads, _seconds(seconds))
    raise ProfileError(f"has {row!r:.60} where [n, matrices, threads, seconds] belongs")


def _seconds(value: Any) -> float:
    if type(value) not in (float, int) or not _LEAST_SECONDS <= value <= _MOST_SECONDS:
        raise ProfileError(f"has the absurd time {value!r:.40}")
    return float(value)


def _member(node: Any, key: str, expected: type[_T]) -> _T:
    value = node.get(key) if isinstance(node, dict) else None
    if not isinstance(value, expected):
        what = {int: "an integer", str: "a string", list: "an array", dict: "an object"}[expected]
        raise ProfileError(f"lacks {what} named {key!r:.40}")
    return value
