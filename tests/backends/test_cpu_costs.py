from dataclasses import replace

import pytest

from batcheig.backends.cpu import simd
from batcheig.backends.registry import BACKENDS
from batcheig.engine.planning.profile import KINDS
from batcheig.operations.eigh import Eigh
from batcheig.operations.funmh import Funmh

CPU_BACKENDS = [backend for backend in BACKENDS.values() if not backend.on_device]


@pytest.mark.parametrize("backend", CPU_BACKENDS, ids=lambda backend: backend.name)
@pytest.mark.parametrize("dtype", ["float32", "float64", "complex64", "complex128"])
@pytest.mark.parametrize("n", [10, 100, 3000])
def test_more_work_costs_more(backend, dtype, n):
    whole = KINDS[f"eigh {dtype}"].sized(n)
    rising = [
        Eigh(vectors=False),
        Eigh(subset_by_index=(0, 0)),
        Eigh(subset_by_index=(0, n // 2)),
        Eigh(),
        Funmh("sqrt"),
        Eigh(b=1),
    ]
    seconds = [backend.built_in_cost(replace(whole, operation=operation)).per_group for operation in rising]
    assert seconds[0] > 0
    assert seconds == sorted(set(seconds))


def test_wider_vectors_take_longer_for_a_group_but_less_for_a_matrix():
    problem = KINDS["eigh float64"].sized(40)
    narrow, middle, wide = (simd._COSTS.seconds(problem, name) for name in ("baseline", "avx2", "avx512"))
    assert narrow < middle < wide
    assert narrow / 16 > middle / 32 > wide / 64
