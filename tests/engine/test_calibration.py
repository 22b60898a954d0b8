"""Calibration. The schedule runs on a simulated clock, so that no test depends on a real timing."""

import json
import math
import random
from dataclasses import replace
from functools import partial

import numpy as np
import pytest

import batcheig
from batcheig.backends.cpu.identity import cpu_identity
from batcheig.backends.registry import BACKENDS
from batcheig.engine.calibration import contention, run, schedule
from batcheig.engine.calibration.trial import Runner, Trial, WrongAnswer, random_stack
from batcheig.engine.planning.cost_model import BUILT_IN, call_seconds
from batcheig.engine.planning.planner import make_plan
from batcheig.engine.planning.profile import KINDS, Profile, Section
from batcheig.engine.planning.profile_file import read_profile, write_profile
from batcheig.engine.planning.thresholds import thresholds
from tests.engine.synthetic import PCIE, Synthetic, synthetic_gpu

KIND = KINDS["eigh float64"]


class SimulatedMachine:
    """A backend takes its built-in cost times its entry of `slowdowns`, and at random far longer."""

    def __init__(self, monkeypatch):
        self.now, self.slowdowns, self.noise, self.trials = 0.0, {}, 0.0, []
        self._random = random.Random(0)
        self.is_busy = lambda: False
        monkeypatch.setattr(schedule, "is_quiet", lambda threads: not self.is_busy())
        for module in run, schedule:
            monkeypatch.setattr(module, "perf_counter", lambda: self.now)
        monkeypatch.setattr(schedule, "KINDS", {"": KIND})
        monkeypatch.setattr(schedule, "random_stack", lambda problem: None)
        monkeypatch.setattr(
            schedule, "Runner", lambda trial, _: type("", (), {"seconds": lambda k: self.run(trial, k)})
        )

    def run(self, trial, repeats):
        backend, problem, threads = trial
        cost = backend.built_in_cost(problem)
        slowdown = self.slowdowns.get(backend.name, lambda n: 1)(problem.n)
        seconds = call_seconds(replace(cost, per_group=cost.per_group * slowdown), BUILT_IN, problem.count, threads)
        seconds *= 3 if self._random.random() < self.noise else 1
        seconds *= 8 if threads > 1 and self.is_busy() else 1
        self.now += seconds * repeats
        self.trials.append(trial)
        return seconds

    def calibrate(self, budget=30):
        return run.measure_machine(budget, 4, lambda _: None)[0]


@pytest.fixture
def machine(monkeypatch):
    return SimulatedMachine(monkeypatch)


@pytest.mark.parametrize("noise", [0, 0.3])
def test_a_crossover_that_the_built_in_costs_miss_is_found(machine, registry, noise):
    registry(Synthetic("cpu-small", 1e-9), Synthetic("cpu-large", 3e-9))
    machine.noise, machine.slowdowns = noise, {"cpu-small": lambda n: n / 20}
    winners = next(t.winners for t in thresholds(machine.calibrate(), 4) if t[:4] == ("eigh", "float64", None, 1024))
    (_, first), (start, second) = winners.items()
    assert (first, second) == ("cpu-small", "cpu-large")
    assert start == pytest.approx(60, abs=3)


@pytest.mark.parametrize("budget", [0.5, 3, 30])
@pytest.mark.parametrize("slowdown", [1, 20])
def test_the_budget_is_kept_on_a_machine_of_any_speed(machine, registry, budget, slowdown):
    registry(Synthetic("cpu-a", 1e-9), Synthetic("cpu-b", 1e-9))
    machine.slowdowns = dict.fromkeys(BACKENDS, lambda n: slowdown)
    machine.calibrate(budget)
    assert 0.3 * budget < machine.now < 1.1 * budget


def test_a_clear_loser_is_dropped_and_close_rivals_are_timed_again(machine, registry):
    registry(Synthetic("cpu-a", 1e-9), Synthetic("cpu-b", 1.1e-9), Synthetic("cpu-loser", 1e-9))
    machine.slowdowns = {"cpu-loser": lambda n: 30}
    machine.calibrate()
    runs = {name: sum(t.backend.name == name and t.problem.n > 20 for t in machine.trials) for name in BACKENDS}
    assert runs["cpu-loser"] < runs["cpu-b"] / 10


def test_twins_share_their_timings_on_one_thread(machine, registry):
    _, inside = registry(Synthetic("cpu-a", 1e-9), Synthetic("cpu-b", 1e-9, max_threads=1, parallel_fraction=0.5))
    inside.serial_twin, machine.noise = "cpu-a", 0.5
    a, b = ([t for t in s.timings[KIND.kind] if t.threads == 1] for s in machine.calibrate(5).sections.values())
    assert a == b != []


def test_trials_of_a_busy_spell_are_repeated(machine, registry):
    registry(Synthetic("cpu-a", 1e-9))
    quiet = {timing[:3]: timing.seconds for timing in machine.calibrate(10).sections["cpu-a"].timings[KIND.kind]}
    machine.now, machine.is_busy = 0.0, lambda: machine.now < 1.5
    profile, disturbed = run.measure_machine(10, 4, lambda _: None)
    timings = {timing[:3]: timing.seconds for timing in profile.sections["cpu-a"].timings[KIND.kind]}
    assert disturbed == 0
    assert {key: seconds for key, seconds in quiet.items() if key[0] <= 400}.items() <= timings.items()


def test_a_machine_that_stays_busy_is_reported_and_its_threads_are_not_blamed(
    machine, registry, own_profile, monkeypatch
):
    registry(Synthetic("cpu-a", 1e-9))
    machine.is_busy = lambda: True
    monkeypatch.setattr("batcheig.api.calibrate.thread_limit", lambda: 4)
    with pytest.warns(RuntimeWarning, match="busy with other work during 100%.*calibrate again"):
        batcheig.calibrate(5)
    profile = read_profile(own_profile)[0]
    assert {timing.threads for timing in profile.sections["cpu-a"].timings[KIND.kind]} == {1}
    assert make_plan(KIND.sized(100, 1000), None, 4, profile).threads == 4


@pytest.mark.parametrize(("cpus", "is_quiet"), [([2, 2], True), ([1.4, 2], True), ([1.4, 1.5], False)])
def test_contention_is_cpu_time_that_falls_short_twice(monkeypatch, cpus, is_quiet):
    clocks, granted = {"perf_counter": 0.0, "process_time": 0.0}, iter(cpus)

    def spin(threads, seconds):
        clocks["perf_counter"] += seconds
        clocks["process_time"] += seconds * next(granted)

    monkeypatch.setattr(contention.native, "spin", spin)
    for name in clocks:
        monkeypatch.setattr(contention, name, partial(clocks.get, name))
    assert contention.is_quiet(2) == is_quiet


def test_a_gpu_gets_its_link_and_start_measured(machine, registry, monkeypatch):
    cpu, gpu, _ = registry(Synthetic("cpu-a", 1e-9), synthetic_gpu(), synthetic_gpu("gpu-absent", refusal="no"))

    def spend(seconds, result=None):
        machine.now += seconds
        return result

    monkeypatch.setattr(gpu, "prepare", lambda *_: spend(2.5))
    monkeypatch.setattr(gpu, "to_memory", lambda array: spend(1e-5 + 4e-10 * array.nbytes, array))
    sections = machine.calibrate(5).sections
    assert list(sections) == [cpu.name, gpu.name]
    measured = sections[gpu.name].link
    assert (measured.per_call, measured.per_byte, measured.cold_start) == pytest.approx((1e-5, 2e-10, 2.5), rel=0.01)
    assert sections[gpu.name].timings[KIND.kind]
    assert sections[cpu.name].link is None


def test_a_gpu_that_was_started_already_keeps_its_built_in_start(machine, registry):
    (gpu,) = registry(synthetic_gpu())
    gpu.started = True
    assert machine.calibrate(1).sections[gpu.name].link.cold_start == PCIE.cold_start


def test_a_wrong_backend_is_reported_and_the_others_are_calibrated(machine, registry, own_profile):
    def wrong(n):
        raise WrongAnswer("the relative error is 1")

    registry(Synthetic("cpu-wrong", 1e-9), Synthetic("cpu-right", 1e-8))
    machine.slowdowns = {"cpu-wrong": wrong}
    with pytest.warns(RuntimeWarning, match="cpu-wrong failed calibration.*relative error is 1"):
        batcheig.calibrate(5)
    (best, _) = make_plan(KIND.sized(30), None, 1, read_profile(own_profile)[0]).candidates
    assert (best.backend, best.source) == ("cpu-right", "measured")


def test_calibrate_saves_prints_and_takes_effect_at_once(machine, registry, own_profile, capsys):
    registry(Synthetic("cpu-a", 1e-9), Synthetic("cpu-b", 2e-9))
    machine.slowdowns = {"cpu-a": lambda n: 5}
    write_profile(Profile(cpu_identity(), "", {"gpu-of-another-node": Section({}, {})}), own_profile)
    assert batcheig.explain(batcheig.eigh, np.eye(50)).backend == "cpu-a"

    assert batcheig.calibrate(5) == own_profile
    assert batcheig.explain(batcheig.eigh, np.eye(50)).backend == "cpu-b"
    assert set(json.loads(own_profile.read_text())["backends"]) == {"cpu-a", "cpu-b", "gpu-of-another-node"}
    printed = capsys.readouterr()
    assert "Thresholds" in printed.out
    assert "100%" in printed.err


def test_an_unwritable_place_is_refused_before_any_timing(machine, own_profile, monkeypatch):
    own_profile.touch()
    monkeypatch.setenv("BATCHEIG_PROFILE", str(own_profile / "below.json"))
    with pytest.raises(OSError, match=r"cannot write the profile .*below\.json: .* is not a folder"):
        batcheig.calibrate()
    assert not machine.trials


@pytest.mark.parametrize(
    ("budget", "error"),
    [
        (0, ValueError),
        (-1, ValueError),
        (math.nan, ValueError),
        (math.inf, ValueError),
        (1e-9, ValueError),
        ("5", TypeError),
    ],
)
def test_a_bad_budget_is_refused(machine, registry, own_profile, budget, error):
    registry(Synthetic("cpu-a", 1e-9))
    with pytest.raises(error, match="`budget`"):
        batcheig.calibrate(budget)
    assert not own_profile.exists()


@pytest.mark.parametrize("kind", KINDS.values(), ids=str)
def test_every_real_backend_passes_its_trials(kind):
    for problem in kind.sized(2, 300), kind.sized(70, 2):
        for backend in BACKENDS.values():
            if not (backend.unavailable() or backend.declines(problem)):
                assert Runner(Trial(backend, problem, 1), random_stack(problem)).seconds(1) < math.inf


def shift_two_values(w, v, status):
    w[:, :2] += [0.01, -0.01]


def swap_two_vectors(w, v, status):
    v[..., [0, 1]] = v[..., [1, 0]]


def zero_the_vectors(w, v, status):
    v[...] = 0


def spoil_the_last_matrix(w, v, status):
    w[-1] = np.nan


def fail_everywhere(w, v, status):
    status[...] = batcheig.Status.NOT_CONVERGED


@pytest.mark.parametrize(
    "spoil", [shift_two_values, swap_two_vectors, zero_the_vectors, spoil_the_last_matrix, fail_everywhere]
)
@pytest.mark.parametrize("kind", ["eigh float32", "eig complex128", "pencil float64"])
def test_a_wrong_answer_is_noticed(monkeypatch, kind, spoil):
    backend, problem = BACKENDS["cpu-simd"], KINDS[kind].sized(6, 40)
    solve = backend.prepare(problem, 1)

    def spoiled(a, b, outputs, status, scratch):
        solve(a, b, outputs, status, scratch)
        spoil(*outputs, status)

    monkeypatch.setattr(backend, "prepare", lambda *_: spoiled)
    with pytest.raises(WrongAnswer):
        Runner(Trial(backend, problem, 1), random_stack(problem)).seconds(1)
