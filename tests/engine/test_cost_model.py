"""The model, and its fit to synthetic timings."""

from dataclasses import replace

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from batcheig.backends.protocol import Cost
from batcheig.backends.registry import BACKENDS
from batcheig.engine.planning.cost_model import BUILT_IN, Correction, best_threads, busy_seconds, call_seconds
from batcheig.engine.planning.fit import Fit, correction_for
from batcheig.engine.planning.profile import KINDS, Section, Timing
from batcheig.operations.eigh import Eigh
from tests.engine.synthetic import Synthetic, synthetic_section

KIND = KINDS["eigh float64"]
LANES = Cost(per_call=0, per_group=1, group=8, lone_fraction=0.3)


@pytest.mark.parametrize(
    ("count", "threads", "seconds"),
    [(1, 1, 0.3), (4, 1, 0.6), (8, 1, 1), (9, 1, 1.3), (9, 2, 1), (16, 2, 1), (17, 2, 1.3), (25, 2, 2), (8, 64, 1)],
)
def test_partly_filled_groups_and_the_last_wave(count, threads, seconds):
    assert busy_seconds(LANES, BUILT_IN, count, threads) == pytest.approx(seconds)


@settings(max_examples=150)
@given(
    exponent=st.floats(-8, 0),
    count=st.integers(1, 5000),
    workers=st.integers(1, 128),
    terms=st.sampled_from([{}, {"group": 8}, {"max_threads": 16}, {"max_threads": 1, "parallel_fraction": 0.8}]),
    contention=st.sampled_from([0, 0.02]),
)
def test_the_thread_count_is_nearly_the_best_of_all(exponent, count, workers, terms, contention):
    cost = Cost(per_call=3e-6, per_group=10**exponent, **terms)
    correction = Correction(contention=contention, most_threads=128)
    seconds, threads = best_threads(cost, correction, count, workers)
    assert 1 <= threads <= workers
    assert seconds == call_seconds(cost, correction, count, threads)
    assert seconds <= (1.2 if cost.parallel_fraction else 1.15) * min(
        call_seconds(cost, correction, count, k) for k in range(1, workers + 1)
    )


@pytest.mark.parametrize(("parallel_fraction", "threads"), [(0.2, 1), (0.5, 2)])
def test_threads_go_inside_a_matrix_only_for_a_gain_that_is_worth_the_risk(parallel_fraction, threads):
    cost = Cost(per_call=0, per_group=1, max_threads=1, parallel_fraction=parallel_fraction)
    assert best_threads(cost, BUILT_IN, 1, 2)[1] == threads


def timings_of(backend, truth, threads=(1, 8), sizes=(4, 16, 64, 256)):
    return [
        Timing(n, count, k, call_seconds(backend.built_in_cost(KIND.sized(n)), truth, count, k))
        for n in sizes
        for k in threads
        for count in ((1, 4096) if k == 1 else (64, 32768))
    ]


def predicted(backend, correction, n, count, threads):
    return call_seconds(backend.built_in_cost(KIND.sized(n)), correction, count, threads)


@pytest.mark.parametrize(
    ("n", "count", "threads"), [(5, 3, 1), (10, 100, 4), (100, 999, 2), (2000, 70, 1), (200, 70, 8)]
)
def test_the_fit_recovers_a_machine_at_shapes_and_thread_counts_that_were_not_timed(n, count, threads):
    backend = Synthetic("cpu-lanes", 1e-9, group=8)
    truth = Correction(per_call=2, full_group=3, lone_matrix=2, wake=30e-6, contention=0.05, most_threads=8)
    fitted = Fit(backend, KIND.kind, timings_of(backend, truth)).at(n)
    assert predicted(backend, fitted, n, count, threads) == pytest.approx(
        predicted(backend, truth, n, count, threads), rel=0.1
    )


def test_the_fit_recovers_the_parallel_fraction():
    backend = Synthetic("cpu-inside", 1e-9, max_threads=1, parallel_fraction=0.5)
    fit = Fit(backend, KIND.kind, timings_of(backend, Correction(parallel_fraction=0.3), (1, 4), (100, 200, 400)))
    assert fit.at(300).parallel_fraction == pytest.approx(0.3)


def test_threads_that_lose_inside_small_matrices_are_still_used_inside_large_ones():
    backend = Synthetic("cpu-inside", 1e-9, max_threads=1, parallel_fraction=0.7)
    truth = Correction(parallel_fraction=-0.7, contention=0.4, most_threads=2)
    fit = Fit(backend, KIND.kind, timings_of(backend, truth, (1, 2), (100, 200)))
    threads = [best_threads(backend.built_in_cost(KIND.sized(n)), fit.at(n), 1, 2)[1] for n in (200, 2000)]
    assert threads == [1, 2]


def test_a_neighbour_that_was_busy_during_calibration_does_not_cost_the_threads():
    backend = Synthetic("cpu-pool", 1e-9)
    fitted = Fit(backend, KIND.kind, timings_of(backend, Correction(contention=1.5, most_threads=2), (1, 2))).at(100)
    cost = backend.built_in_cost(KIND.sized(100))
    assert [best_threads(cost, fitted, 6400, workers)[1] for workers in (2, 64)] == [2, 64]


def test_one_disturbed_threaded_timing_is_ignored():
    backend = Synthetic("cpu-pool", 1e-9)
    timings = [
        t._replace(seconds=3 * t.seconds) if (t.n, t.threads) == (64, 8) else t for t in timings_of(backend, BUILT_IN)
    ]
    assert Fit(backend, KIND.kind, timings).at(64).contention == pytest.approx(0, abs=1e-9)


def test_what_was_not_timed_is_scaled_from_what_was_and_says_so():
    backend = Synthetic("cpu-pool", 1e-9)
    whole = synthetic_section(backend, lambda kind, n: 5 if kind.dtype.char in "dD" else 1)
    section = replace(whole, timings={kind: whole.timings[kind] for kind in ("eigh float32", KIND.kind)})

    def found(problem):
        correction = correction_for(backend, section, problem)
        return round(correction.full_group, 1), correction.source

    assert found(KIND.sized(50)) == (5, "measured")
    assert found(KIND.sized(5000)) == (5, "extrapolated")
    assert found(replace(KIND.sized(50), operation=Eigh(b=1))) == (5, "extrapolated")
    assert found(KINDS["eigvalsh complex128"].sized(50)) == (5, "extrapolated")
    assert found(KINDS["eig float64"].sized(50)) == (1, "built-in")


@settings(max_examples=100)
@given(
    timings=st.lists(
        st.builds(Timing, st.integers(1, 9999), st.integers(1, 9999), st.integers(1, 999), st.floats(1e-15, 1e5)),
        max_size=8,
    ),
    backend=st.sampled_from(list(BACKENDS.values())),
    n=st.integers(1, 5000),
    count=st.integers(1, 10**9),
)
def test_any_timings_that_a_profile_may_hold_give_a_positive_finite_time(timings, backend, n, count):
    problem = KIND.sized(n, count)
    correction = correction_for(backend, Section({}, {KIND.kind: timings}), problem)
    seconds, _ = best_threads(backend.built_in_cost(problem), correction, count, 64)
    assert 0 < seconds < float("inf")
