import pytest

from batcheig.backends.registry import BACKENDS
from batcheig.engine.execution.job import forget_plans
from batcheig.engine.planning import cold_start


@pytest.fixture
def registry(monkeypatch):
    """A function that leaves only the given backends registered, until the test ends."""
    real = dict(BACKENDS)

    def register(*backends):
        BACKENDS.clear()
        BACKENDS.update({backend.name: backend for backend in backends})
        forget_plans()
        return backends

    monkeypatch.setattr(cold_start, "seconds_lost", 0.0)
    yield register
    register(*real.values())
