import pytest

from tests.backends.cuda.fake import fake_gpu


@pytest.fixture
def machine():
    """The fake GPU, with faults to inject, in a process that has not used it yet."""
    with fake_gpu() as fake:
        yield fake
