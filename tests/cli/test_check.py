"""`batcheig check` passes a sound backend, and fails each kind of broken one."""

import numpy as np
import pytest

from batcheig.backends.registry import BACKENDS
from batcheig.cli import check
from batcheig.cli.main import main
from batcheig.core import Status

pytestmark = pytest.mark.usefixtures("own_profile")


@pytest.fixture
def quick(monkeypatch):
    monkeypatch.setattr(check, "_SIZES", (5,))


def rows_of(text):
    return {line.split()[0]: line.split()[1] for line in text.splitlines() if line.startswith(("cpu-", "cuda-"))}


@pytest.mark.slow
def test_this_machine_passes(capsys):
    assert main(["check"]) == 0
    assert set(rows_of(capsys.readouterr().out)) == set(BACKENDS)


@pytest.mark.usefixtures("quick")
def test_the_report_names_the_machine_and_every_backend(capsys, monkeypatch):
    monkeypatch.setattr("batcheig.backends.cuda.libraries._loaded", "there is no GPU")
    assert main(["check"]) == 0
    out = capsys.readouterr().out
    assert rows_of(out) == {name: "unavailable:" if b.on_device else "passed" for name, b in BACKENDS.items()}
    assert np.__version__ in out
    assert main(["check", "--backend", "cuda"]) == main(["check", "--backend", "tpu"]) == 1


@pytest.mark.slow
@pytest.mark.usefixtures("gpu", "quick")
def test_the_gpu_backends_pass(capsys):
    assert main(["check", "--backend", "cuda"]) == 0
    assert set(rows_of(capsys.readouterr().out).values()) == {"passed"}


def wrong_at_large_scales(a, outputs, status):
    outputs[0][abs(a).max(axis=(1, 2)) > 1e20] *= 1.001


def wrong_in_clusters(a, outputs, status):
    w, v = outputs[0], outputs[-1]
    if v.ndim == 3:
        tied = abs(w[:, 0] - w[:, 1]) == 0
        v[tied, :, 1] = v[tied, :, 0]


def blind_to_nan(a, outputs, status):
    outputs[0][status != Status.OK] = 0


def never_converging(a, outputs, status):
    status[...] = Status.NOT_CONVERGED


@pytest.mark.usefixtures("quick")
@pytest.mark.parametrize(
    ("spoil", "complaint"),
    [
        (wrong_at_large_scales, "on huge"),
        (wrong_in_clusters, "on tied diagonal"),
        (blind_to_nan, "NaN got an answer"),
        (never_converging, "matrices failed"),
    ],
)
def test_a_broken_backend_fails(spoil, complaint, capsys, monkeypatch):
    prepare = BACKENDS["cpu-simd"].prepare

    def broken(problem, *route):
        def solve(a, b, outputs, status, scratch):
            prepare(problem, *route)(a, b, outputs, status, scratch)
            spoil(a, outputs, status)
            return np.count_nonzero(status)

        return solve

    monkeypatch.setattr(BACKENDS["cpu-simd"], "prepare", broken)
    assert main(["check", "--backend", "cpu-simd"]) == 1
    out = capsys.readouterr().out
    assert "cpu-simd  FAILED" in out
    assert complaint in out


@pytest.mark.usefixtures("quick")
def test_a_fault_in_the_methods_for_large_matrices_is_found(capsys, monkeypatch):
    blocked = BACKENDS["cpu-blocked"]
    prepare = blocked.prepare

    def broken(*arguments):
        solve, is_large = prepare(*arguments), blocked.algorithm == "shrunk blocked"

        def spoilt(a, b, outputs, status, scratch):
            failures = solve(a, b, outputs, status, scratch)
            outputs[0] *= 1 + is_large / 1000
            return failures

        return spoilt

    monkeypatch.setattr(blocked, "prepare", broken)
    assert main(["check", "--backend", "cpu-blocked"]) == 1
    assert "with the methods for large n" in capsys.readouterr().out
    assert blocked.algorithm == "blocked"
