"""The real GPU backends in the planner and in calibration, on the fake GPU and with synthetic profiles."""

import math
from dataclasses import replace

import pytest

from batcheig.backends.cuda import libraries
from batcheig.backends.registry import BACKENDS
from batcheig.engine.calibration.run import measure_link, start_seconds
from batcheig.engine.calibration.trial import Runner, Trial, random_stack
from batcheig.engine.planning.planner import make_plan
from batcheig.engine.planning.profile import KINDS
from tests.backends.cuda.fake import fake_gpu
from tests.engine.synthetic import synthetic_profile, synthetic_section

GPU_BACKENDS = [backend for backend in BACKENDS.values() if backend.on_device]
SINGLE, DOUBLE = KINDS["eigh float32"], KINDS["eigh float64"]


@pytest.fixture(autouse=True)
def _gpu():
    with fake_gpu():
        yield


def family(problem, workers=8, **more):
    return BACKENDS[make_plan(problem, None, workers, **more).backend].family


@pytest.mark.parametrize("kind", KINDS.values(), ids=str)
def test_small_host_calls_do_not_load_cuda(kind):
    assert {family(kind.sized(n, count), 1) for n, count in [(3, 1), (3, 100_000), (30, 100), (200, 1)]} == {"cpu"}
    assert not libraries.is_loaded()


def test_by_built_in_costs_a_large_stack_goes_to_the_gpu_and_device_arrays_stay():
    assert family(SINGLE.sized(320, 8192), workers=2) == "cuda"
    assert family(replace(SINGLE.sized(3, 1_000_000), device=0)) == "cuda"


@pytest.mark.parametrize(("n", "count"), [(0, 5), (5, 0), (50, 0)])
def test_an_empty_problem_has_a_plan(n, count):
    assert all(c.refusal or c.seconds > 0 for c in make_plan(DOUBLE.sized(n, count), None, 4).candidates)


def test_a_synthetic_profile_with_weak_float64_leaves_that_to_the_cpu():
    sections = {b: synthetic_section(b, lambda kind, n: 1 if kind.dtype.char in "fF" else 64) for b in GPU_BACKENDS}
    profile = synthetic_profile(sections)
    assert [family(kind.sized(320, 8192), 2, profile=profile) for kind in (SINGLE, DOUBLE)] == ["cuda", "cpu"]


@pytest.mark.parametrize("backend", [b for b in GPU_BACKENDS if b.name != "cuda-lanes"], ids=lambda b: b.name)
def test_calibration_can_time_and_check_a_gpu_backend(backend):
    assert not backend.unavailable()
    problem = next(p for p in (DOUBLE.sized(5, 3), KINDS["eig float64"].sized(5, 3)) if not backend.declines(p))
    assert Runner(Trial(backend, problem, 1), random_stack(problem)).seconds(2) < math.inf


def test_the_start_is_timed_only_while_the_gpu_is_cold():
    backend = BACKENDS["cuda-syevd"]
    cold_start = start_seconds(backend)
    assert cold_start is not None
    assert measure_link(backend, cold_start).cold_start == cold_start
    assert start_seconds(backend) is None


def test_a_kernel_with_a_large_stack_runs_only_if_it_is_named():
    problem = replace(KINDS["eig complex128"].sized(16, 1_000_000), device=0)
    plan = make_plan(problem, None, 4)
    assert plan.backend == "cuda-warp"
    assert "512 MB" in next(c.refusal for c in plan.candidates if c.backend == "cuda-lanes")
    assert make_plan(problem, "cuda-lanes", 4).backend == "cuda-lanes"


@pytest.mark.parametrize("n", [8, 16, 32])
def test_our_kernels_are_not_believed_to_beat_cusolver(n):
    plan = make_plan(replace(SINGLE.sized(n, 1_000_000), device=0), None, 4)
    assert plan.backend in ("cuda-syevj", "cuda-syev-batched")


@pytest.mark.parametrize("name", ["cuda-syevd", "cuda-geev"])
def test_a_lone_matrix_waits_for_the_one_block_that_it_gets_around_cusolver(name):
    """In a stack the blocks work side by side. One block handles about an entry a cycle, and passes several times."""
    problem = next(kind.sized(1024) for kind in KINDS.values() if BACKENDS[name].knows(kind))
    lone, two, three = (make_plan(replace(problem, count=count, device=0), name, 1).seconds for count in (1, 2, 3))
    assert lone - (three - two) > 3 * problem.n**2 / 2e9
