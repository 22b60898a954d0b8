"""Each GPU backend with the solver that it takes."""

from itertools import product

import pytest

from batcheig import eig, eigh

HERMITIAN_ON_CUSOLVER = "cuda-syevj", "cuda-syev-batched", "cuda-syevd", "cuda-streams"
ON_CUSOLVER = [*((name, eigh) for name in HERMITIAN_ON_CUSOLVER), ("cuda-geev", eig)]

on_cusolver = pytest.mark.parametrize(("backend", "solver"), ON_CUSOLVER)
on_every_backend = pytest.mark.parametrize(
    ("backend", "solver"), [*ON_CUSOLVER, *product(["cuda-lanes", "cuda-warp"], [eigh, eig])]
)


def counts(machine, name):
    """How many matrices each call or copy of this name has had."""
    return [count for logged, count in machine.log if logged == name]
