"""The planner's decisions, on synthetic backends and synthetic profiles: no figure here is a measurement."""

import logging
import pickle
from dataclasses import replace

import numpy as np
import pytest

import batcheig
from batcheig.backends.registry import BACKENDS
from batcheig.engine.planning.planner import make_plan
from batcheig.engine.planning.profile import KINDS
from tests.engine.synthetic import PCIE, Synthetic, synthetic_gpu, synthetic_profile, synthetic_section

SINGLE, DOUBLE = KINDS["eigh float32"], KINDS["eigh float64"]
CPU_BACKENDS = [backend for backend in BACKENDS.values() if not backend.on_device]


@pytest.fixture
def gpu(registry):
    return registry(*CPU_BACKENDS, synthetic_gpu())[-1]


def with_speed(gpu, slowdown):
    return synthetic_profile({gpu: synthetic_section(gpu, slowdown, link=PCIE)})


def on_device(problem):
    return replace(problem, device=0)


@pytest.mark.parametrize("kind", [SINGLE, DOUBLE], ids=str)
def test_a_synthetic_data_centre_gpu_gets_large_stacks(gpu, kind):
    profile = with_speed(gpu, lambda kind, n: 0.1)
    assert make_plan(kind.sized(320, 8192), None, 4, profile).backend == gpu.name


def test_a_synthetic_gpu_with_weak_float64_gets_only_float32(gpu):
    profile, gpu.started = with_speed(gpu, lambda kind, n: 0.1 if kind.dtype.char in "fF" else 6.4), True
    assert make_plan(SINGLE.sized(320, 8192), None, 16, profile).backend == gpu.name
    assert make_plan(DOUBLE.sized(320, 8192), None, 16, profile).backend.startswith("cpu")


@pytest.mark.parametrize(("n", "count"), [(3, 1), (3, 100_000), (40, 100), (500, 1)])
def test_a_small_host_call_never_starts_the_synthetic_gpu(gpu, n, count):
    profile, gpu.loads = with_speed(gpu, lambda kind, n: 0.01), 0
    assert make_plan(DOUBLE.sized(n, count), None, 4, profile).backend.startswith("cpu")
    assert not gpu.loads


def test_a_slow_synthetic_link_keeps_tiny_matrices_on_the_host(gpu):
    problem, gpu.started = DOUBLE.sized(3, 10_000_000), True
    section = synthetic_section(gpu)
    fast, slow = (replace(section, link=replace(PCIE, per_byte=seconds)) for seconds in (1e-12, 1e-8))
    assert make_plan(problem, None, 2, synthetic_profile({gpu: fast})).backend == gpu.name
    assert make_plan(problem, None, 2, synthetic_profile({gpu: slow})).backend == "cpu-simd"


@pytest.mark.parametrize(("times_slower", "family"), [(0.5, "gpu"), (2, "gpu"), (10, "cpu")])
def test_device_arrays_stay_on_the_synthetic_gpu_unless_the_cpu_is_far_faster(gpu, times_slower, family):
    problem = on_device(DOUBLE.sized(128, 1024))
    ratio = make_plan(problem, "cpu", 4).seconds / make_plan(problem, "gpu", 4).seconds
    profile = with_speed(gpu, lambda kind, n: times_slower * ratio)
    assert make_plan(problem, None, 4, profile).backend.startswith(family)


def test_the_host_pays_for_fetching_device_arrays(gpu):
    problem = DOUBLE.sized(10, 100_000)
    extra = make_plan(on_device(problem), "cpu", 1).seconds - make_plan(problem, "cpu", 1).seconds
    assert extra == pytest.approx(PCIE.per_call + PCIE.per_byte * 100_000 * (100 + 100 + 10) * 8)


@pytest.mark.parametrize("calibrated", [False, True])
def test_threads_that_outnumber_the_matrices_work_inside_them(calibrated):
    profile = synthetic_profile({backend: synthetic_section(backend) for backend in CPU_BACKENDS if calibrated})
    one_each = make_plan(DOUBLE.sized(3000, 1), "cpu", 1, profile).seconds
    for count, cores, most_time in (3, 64, 0.3), (16, 64, 0.5), (3, 2, 1.9):
        plan = make_plan(DOUBLE.sized(3000, count), "cpu", cores, profile)
        assert plan.backend == "cpu-blocked"
        assert plan.threads > min(count, cores - 1)
        assert plan.seconds < most_time * one_each
    assert make_plan(DOUBLE.sized(3000, 640), "cpu", 64, profile).threads == 64


def test_a_claim_outranks_its_own_family_only(registry):
    _, _, gpu = registry(Synthetic("cpu-slow", 1e-6, claims_up_to=8), Synthetic("cpu-fast", 1e-9), synthetic_gpu())
    assert make_plan(DOUBLE.sized(8), None, 1).backend == "cpu-slow"
    assert "gives way to cpu-slow" in str(make_plan(DOUBLE.sized(8), None, 1))
    assert make_plan(DOUBLE.sized(8), "cpu-fast", 1).backend == "cpu-fast"
    assert make_plan(DOUBLE.sized(9), None, 1).backend == "cpu-fast"
    assert make_plan(DOUBLE.sized(8, 1_000_000), None, 1).backend == gpu.name


def test_a_claimant_that_cannot_run_outranks_nobody(registry):
    registry(Synthetic("cpu-a", 1e-9, claims_up_to=8, refusal="it is missing"), Synthetic("cpu-b", 1e-6))
    assert make_plan(DOUBLE.sized(3), None, 1).backend == "cpu-b"


def test_only_leaders_are_asked_whether_they_can_run(registry):
    best, second, third = registry(
        Synthetic("cpu-a", 1e-9, refusal="it is missing"), Synthetic("cpu-b", 2e-9), Synthetic("cpu-c", 3e-9)
    )
    profile = synthetic_profile({third: synthetic_section(third)})
    plan = make_plan(DOUBLE.sized(100), None, 1, profile)
    assert (plan.backend, third.loads) == (second.name, 0)
    assert [(c.backend, c.refusal, c.source) for c in plan.candidates] == [
        (second.name, None, "built-in"),
        (third.name, None, "measured"),
        (best.name, "it is missing", ""),
    ]


@pytest.mark.parametrize(("per_group", "slowdown", "winner"), [(2e-9, 0.1, "cpu-steady"), (5e-10, 10, "cpu-upgraded")])
def test_stale_timings_give_way_to_built_in_costs_whether_they_flatter_or_slander(
    registry, per_group, slowdown, winner
):
    steady, upgraded = registry(Synthetic("cpu-steady", 1e-9), Synthetic("cpu-upgraded", per_group))
    sections = {steady: synthetic_section(steady), upgraded: synthetic_section(upgraded, lambda kind, n: slowdown)}
    profile = synthetic_profile(sections)
    assert make_plan(DOUBLE.sized(100), None, 1, profile).backend != winner

    upgraded.version = "2"
    plan = make_plan(DOUBLE.sized(100), None, 1, profile)
    assert plan.backend == winner
    sources = {candidate.backend: candidate.source for candidate in plan.candidates}
    assert sources == {steady.name: "measured", upgraded.name: "built-in, since library was 1 and is 2"}


def test_a_backend_that_failed_calibration_is_refused_until_its_library_changes(registry):
    broken, _ = registry(Synthetic("cpu-broken", 1e-9), Synthetic("cpu-sound", 1e-6))
    profile = synthetic_profile({broken: replace(synthetic_section(broken), fault="wrong values")})
    assert make_plan(DOUBLE.sized(50), None, 1, profile).backend == "cpu-sound"
    with pytest.raises(batcheig.BackendError, match=r"failed calibration \(wrong values\)"):
        make_plan(DOUBLE.sized(50), broken.name, 1, profile)
    broken.version = "2"
    assert make_plan(DOUBLE.sized(50), None, 1, profile).backend == broken.name


def test_a_refusal_names_every_reason(registry):
    registry(Synthetic("cpu-a", 1e-9, refusal="no a"), Synthetic("cpu-b", 1e-9, refusal="no b"))
    with pytest.raises(batcheig.BackendError, match=r"cpu-a cannot .*no a; cpu-b cannot .*no b"):
        make_plan(DOUBLE.sized(5), "cpu", 1)
    with pytest.raises(batcheig.BackendError, match=r"unknown backend 'tpu'.*cpu-a, cpu-b"):
        make_plan(DOUBLE.sized(5), "tpu", 1)


def test_a_plan_can_be_sent_to_another_process():
    plan = batcheig.explain(batcheig.eigh, np.eye(30))
    copy = pickle.loads(pickle.dumps(plan))
    assert (copy, str(copy)) == (plan, str(plan))


class TestColdStart:
    STACK = np.zeros((100, 20, 20))

    @pytest.fixture
    def gpu(self, registry):
        """Each call takes 0.4 s on the host and next to nothing on the GPU, which takes 1 s to start."""
        return registry(Synthetic("cpu-slow", 0.4 / 100 / 20**3, max_threads=1), synthetic_gpu())[-1]

    def choices(self, caplog):
        return [record.args[0].backend for record in caplog.records]

    def test_a_cached_plan_is_dropped_once_the_gpu_is_warm(self, gpu, caplog):
        caplog.set_level(logging.DEBUG, "batcheig")
        batcheig.eigh(self.STACK)
        gpu.started = True
        batcheig.eigh(self.STACK)
        batcheig.eigh(self.STACK)
        assert self.choices(caplog) == ["cpu-slow", gpu.name]

    def test_a_loop_starts_the_gpu_once_it_has_lost_the_price(self, gpu):
        states = []
        for _ in range(4):
            batcheig.eigh(self.STACK)
            states.append(gpu.started)
        assert states == [False, False, False, True]

    def test_a_missing_gpu_is_looked_for_once(self, registry, gpu, caplog):
        caplog.set_level(logging.DEBUG, "batcheig")
        registry(BACKENDS["cpu-slow"], synthetic_gpu(refusal="no driver"))
        for _ in range(10):
            batcheig.eigh(self.STACK)
        assert self.choices(caplog) == ["cpu-slow"] * 2

    def test_the_start_is_shown_but_is_no_part_of_the_predicted_time(self, gpu):
        plan = batcheig.explain(batcheig.eigh, self.STACK, backend="gpu")
        assert plan.seconds < 0.01
        assert "in transfers; 1 s more to start" in str(plan)


def test_a_logged_choice_asks_no_loser_anything(gpu, caplog):
    caplog.set_level(logging.DEBUG, "batcheig")
    batcheig.eigvalsh(np.ones((7, 3, 3)))
    assert "eigvalsh of 7 × 3×3 float64: cpu-simd on 1 thread" in caplog.text
    assert not gpu.loads
