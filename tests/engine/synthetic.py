"""Synthetic backends and profiles. Every figure here is invented: none was measured on any machine."""

from dataclasses import replace

from batcheig.backends.cpu.pool import PoolBackend
from batcheig.backends.protocol import Backend, Cost, Link
from batcheig.engine.planning.cost_model import BUILT_IN, call_seconds
from batcheig.engine.planning.profile import KINDS, Profile, Section, Timing

PCIE = Link(per_call=3e-5, per_byte=1e-10, cold_start=1.0)


class Synthetic(Backend):
    """It costs `per_group`·n³, solves nothing, and counts the questions that would load a library."""

    takes = PoolBackend.takes

    def __init__(self, name, per_group, *, per_call=1e-6, refusal=None, claims_up_to=0, **terms):
        self.name, self.family = name, name.partition("-")[0]
        self.link = terms.pop("link", None)
        self.started, self.loads, self.version = not self.on_device, 0, "1"
        self._cost = Cost(per_call=per_call, per_group=per_group, **terms)
        self._refusal, self._claims_up_to = refusal, claims_up_to

    def unavailable(self):
        self.loads += 1
        return self._refusal

    def environment(self):
        self.loads += 1
        return {"library": self.version}

    def claims(self, problem):
        return problem.n <= self._claims_up_to

    def is_started(self):
        return self.started

    def built_in_cost(self, problem):
        return replace(
            self._cost,
            per_group=self._cost.per_group * problem.n**3 * (2 if "b" in problem.operation.chosen_options() else 1),
        )

    def prepare(self, problem, threads, second_try=True):
        self.started = True
        return lambda *_: 0


def synthetic_gpu(name="gpu-batched", **changes):
    """Built in, it has the throughput of about twenty cores."""
    return Synthetic(name, 5e-9, **{"per_call": 1e-4, "group": 256, "max_threads": 1, "link": PCIE, **changes})


def synthetic_section(backend, slowdown=lambda kind, n: 1.0, sizes=(2, 8, 32, 128, 512), link=None):
    """Timings on one thread that are the built-in cost times `slowdown`."""

    def timing(kind, n, groups):
        cost = backend.built_in_cost(kind.sized(n))
        count = max(1, groups * cost.group)
        scaled = replace(cost, per_group=cost.per_group * slowdown(kind, n))
        return Timing(n, count, 1, call_seconds(scaled, BUILT_IN, count, 1))

    known = {name: kind for name, kind in KINDS.items() if backend.knows(kind)}
    timings = {name: [timing(kind, n, groups) for n in sizes for groups in (0, 64)] for name, kind in known.items()}
    return Section({"library": "1"} if isinstance(backend, Synthetic) else backend.environment(), timings, link)


def synthetic_profile(sections):
    return Profile("a synthetic CPU", "never", {b.name: section for b, section in sections.items()}, "synthetic")
