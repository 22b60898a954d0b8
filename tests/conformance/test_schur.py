"""What every backend owes on Schur decompositions."""

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

from batcheig import BatchError, Status, schur
from tests import errors
from tests.conformance.sizes import sizes_taken
from tests.matrices import DTYPES, every_magnitude, general_families, hard_stack, random_general

REGIONS = {
    "lhp": lambda w: w.real < 0,
    "rhp": lambda w: w.real >= 0,
    "iuc": lambda w: abs(w) <= 1,
    "ouc": lambda w: abs(w) > 1,
}


def assert_schur_form(a, t, z, names=None):
    errors.assert_below(errors.schur_residual(a, t, z), errors.GENERAL_GATE, names)
    errors.assert_below(errors.orthogonality(a, z), errors.GENERAL_GATE, names)
    assert not np.tril(t, -2 if np.isrealobj(t) else -1).any()
    below, diagonal, above = (t.diagonal(k, -2, -1).real for k in (-1, 0, 1))
    block = below != 0
    assert not (block[..., 1:] & block[..., :-1]).any()
    assert_array_equal(diagonal[..., 1:][block], diagonal[..., :-1][block])
    assert_array_equal(np.sign(below[block]), -np.sign(above[block]))


@pytest.mark.parametrize("dtype", DTYPES)
def test_hard_matrices(schur_backend, dtype, rng):
    for n in sizes_taken(schur, schur_backend, [1, 2, 3, 4, 7, 18, 40]):
        names, a = hard_stack(general_families, rng, n, dtype, draws=1 + 12 // n)
        t, z = schur(a, backend=schur_backend)
        assert t.dtype == z.dtype == dtype
        assert_schur_form(a, t, z, names)


@pytest.mark.parametrize("dtype", DTYPES)
def test_entries_of_every_magnitude(schur_backend, dtype, rng):
    for n in sizes_taken(schur, schur_backend, [2, 3, 5]):
        a = every_magnitude(rng, (200, n, n), dtype)
        assert_schur_form(a, *schur(a, backend=schur_backend))


@pytest.mark.parametrize("dtype", [np.float32, np.float64])
def test_pairs_on_the_point_of_being_real(schur_backend, dtype, rng):
    turns = np.linalg.qr(rng.normal(size=(300, 2, 2))).Q
    a = (turns @ [[1, 1], [0, 1]] @ turns.swapaxes(1, 2)).astype(dtype)
    t, z = schur(a, backend=schur_backend)
    assert 0 < np.count_nonzero(t[:, 1, 0]) < len(a)
    assert_schur_form(a, t, z)


def test_a_block_beside_a_large_entry_keeps_its_eigenvalues(schur_backend):
    t, _ = schur(np.float32([[1e20, 0, 0], [0, 2, 1], [0, 1, 2]]), backend=schur_backend)
    assert_allclose(np.sort(t.diagonal()), [1, 3, 1e20], rtol=1e-6)


@pytest.mark.parametrize("output", ["real", "complex"])
@pytest.mark.parametrize("region", REGIONS)
def test_sorting(schur_backend, region, output, rng):
    a, inside = random_general(rng, (19, 7, 7)) / 2, REGIONS[region]
    t, z, count = schur(a, output, sort=region, backend=schur_backend)
    assert_schur_form(a, t, z)
    assert_array_equal(count, inside(np.linalg.eigvals(a)).sum(-1))
    assert all(inside(np.linalg.eigvals(form[:k, :k])).all() for form, k in zip(t, count, strict=True))
    by_function = schur(a, output, sort=lambda x, y=0: inside(x + 1j * y), backend=schur_backend)
    assert_schur_form(a, *by_function[:2])  # the signs of the Schur vectors are free
    assert_allclose(by_function[0].diagonal(0, 1, 2), t.diagonal(0, 1, 2), atol=1e-11)
    assert_array_equal(by_function[2], count)


def test_the_edges_of_the_regions(schur_backend):
    a = np.diag([2.0, 0, -1, 1])
    counts = {region: schur(a, sort=region, backend=schur_backend)[2] for region in REGIONS}
    assert counts == {"lhp": 1, "rhp": 3, "iuc": 3, "ouc": 1}


def test_a_result_is_the_matrix_s_own(schur_backend, rng):
    _, a = hard_stack(general_families, rng, 5, np.float64)
    keywords = {"sort": "lhp", "on_error": "nan", "backend": schur_backend}
    errors.assert_identical(schur(a, **keywords), map(np.array, zip(*(schur(x, **keywords) for x in a), strict=True)))


@pytest.mark.parametrize("sort", ["lhp", lambda x: x < 0])
def test_failures_and_masks(schur_backend, sort, rng):
    a = random_general(rng, (4, 3, 3))
    a[1, 0, 2] = np.inf
    with pytest.raises(BatchError, match=r"NaN or infinity, at index \(1,\)"):
        schur(a, sort=sort, backend=schur_backend)
    t, z, count = result = schur(a, sort=sort, where=np.arange(4) < 3, on_error="nan", backend=schur_backend)
    assert result.status.tolist() == [Status.OK, Status.NOT_FINITE, Status.OK, Status.SKIPPED]
    assert np.isnan([t[1::2], z[1::2]]).all()
    assert count[1::2].tolist() == [-1, -1]
    assert_schur_form(a[::2], t[::2], z[::2])
