"""What a tall or wide matrix costs beyond the square one of its shorter side."""

from collections.abc import Mapping

from batcheig.core import Problem

# Nanoseconds for one group of real numbers in 32 bytes: for each further entry, and for each of its multiply-adds.
_LANES = 3.0, 0.5
_ALONE = 0.5, 0.08


def oblong_seconds(problem: Problem, task: Mapping[str, float], has_lanes: bool) -> float:
    n, length = problem.n, max(problem.shape)
    further, beyond_thin = n * (length - n), problem.entries - n * length
    entries = further * (2 if task["right_vectors"] else 1) + beyond_thin
    multiply_adds = n * (further * (4 if task["right_vectors"] else 2) + 2 * beyond_thin)
    per_entry, per_multiply_add = _LANES if has_lanes else _ALONE
    parts, size = 1 + problem.is_complex, 1 if has_lanes or problem.is_single else 2
    return 1e-9 * size * (parts * entries * per_entry + parts**2 * multiply_adds * per_multiply_add)
