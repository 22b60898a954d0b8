import os
import tempfile
from types import SimpleNamespace

import numpy as np
import pytest
from hypothesis import settings

from batcheig.backends.cpu.extension import instruction_set, native
from batcheig.backends.registry import BACKENDS
from batcheig.core.problem import describe
from batcheig.core.request import Request
from batcheig.engine import solve as engine
from batcheig.engine.job import forget_plans

settings.register_profile("seeded", derandomize=True, deadline=None, max_examples=40, database=None)
settings.load_profile("seeded")


def pytest_configure(config):
    """The user's own calibration and settings have no say in the tests."""
    folder = tempfile.TemporaryDirectory()
    config.add_cleanup(folder.cleanup)
    for name in "BATCHEIG_BACKEND", "BATCHEIG_NUM_THREADS":
        os.environ.pop(name, None)
    os.environ["BATCHEIG_PROFILE"] = os.path.join(folder.name, "profile.json")


@pytest.fixture
def rng():
    return np.random.default_rng(20)


@pytest.fixture
def own_profile(monkeypatch, tmp_path):
    """The path of the profile for this test alone. There is no file yet."""
    path = tmp_path / "profile.json"
    monkeypatch.setenv("BATCHEIG_PROFILE", str(path))
    forget_plans()
    yield path
    forget_plans()


@pytest.fixture
def engine_calls(monkeypatch):
    """The request, the stack and the outputs of each call that reaches the engine and returns."""
    calls, solve = [], engine.solve

    def recorded(request, a, *others):
        outputs, status = solve(request, a, *others)
        calls.append(SimpleNamespace(request=request, a=a, outputs=outputs))
        return outputs, status

    monkeypatch.setattr(engine, "solve", recorded)
    return calls


def _variants(hermitian):
    """Every backend that takes this kind of problem, under every instruction set that this CPU and build have."""
    problem = describe(Request(hermitian=hermitian, right_vectors=True), ((8, 8, 8), np.dtype(float))).problem
    return [
        pytest.param((name, target), id=f"{name}-{target}")
        for name, backend in BACKENDS.items()
        if backend.family == "cpu" and not backend.declines(problem)
        for target in native.targets()
    ]


def _use_instruction_set(target, request, monkeypatch):
    monkeypatch.setenv("BATCHEIG_ISA", target)
    for forget in instruction_set.cache_clear, forget_plans:
        forget()
        request.addfinalizer(forget)


def _activate(request, monkeypatch):
    name, target = request.param
    _use_instruction_set(target, request, monkeypatch)
    return name


@pytest.fixture(params=native.targets())
def every_instruction_set(request, monkeypatch):
    _use_instruction_set(request.param, request, monkeypatch)


@pytest.fixture(params=_variants(hermitian=True))
def hermitian_backend(request, monkeypatch):
    return _activate(request, monkeypatch)


@pytest.fixture(params=_variants(hermitian=False))
def general_backend(request, monkeypatch):
    return _activate(request, monkeypatch)
