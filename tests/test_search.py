"""A seeded minute of the differential search."""

import pytest

from tests.search.judges import JUDGES
from tests.search.rounds import Round

ROUNDS = 60


@pytest.mark.slow
@pytest.mark.parametrize("operation", JUDGES)
def test_the_search_finds_no_fault(operation):
    counts, reports = zip(*(Round(operation, 0, number).play() for number in range(ROUNDS)), strict=True)
    assert sum(counts) > 1000 * ROUNDS
    assert not any(reports), "\n".join(filter(None, reports))
