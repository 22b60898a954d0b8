"""Timing calls fairly on a noisy machine."""

import statistics
import time

MOST_ROUNDS = 11
ENOUGH_SECONDS = 2.5
"""Once a race has taken this long it ends after three rounds, and at six times as long after any."""


def wait_until_idle():
    """A library's threads may spin after its call, and take cores from the next one's."""
    for _ in range(100):
        start = time.process_time()
        time.sleep(0.005)
        if time.process_time() - start < 0.001:
            return


def seconds_taken(call):
    start = time.perf_counter()
    call()
    seconds = time.perf_counter() - start
    wait_until_idle()
    return seconds


def best_seconds(call):
    return min(seconds_taken(call) for _ in range(MOST_ROUNDS))


def race(timers):
    """The median of each timer, in turns. A best time would favour short calls, which fit into more quiet spells.

    A timer that is well behind the two leaders stops after two rounds.
    """
    times = {name: [] for name in timers}
    start = time.perf_counter()
    for round_ in range(MOST_ROUNDS):
        if time.perf_counter() - start > ENOUGH_SECONDS * (6 if round_ < 3 else 1):
            break
        for name, timer in timers.items():
            if round_ < 2 or min(times[name]) < 1.3 * sorted(map(min, times.values()))[:2][-1]:
                times[name].append(timer())
    return {name: statistics.median_low(x) for name, x in times.items()}
