"""The `batcheig` command."""

import json
import os
import subprocess
import sys
from dataclasses import replace

import pytest

from batcheig.backends.cpu.identity import cpu_identity
from batcheig.backends.registry import BACKENDS
from batcheig.cli import bench, plot
from batcheig.cli.main import main
from batcheig.engine.planning.profile_file import write_profile
from tests.engine.synthetic import synthetic_profile, synthetic_section


@pytest.fixture
def run(capsys, own_profile):
    def run(line):
        try:
            code = main(line.split())
        except SystemExit as refusal:
            code = refusal.code
        return code, *capsys.readouterr()

    return run


@pytest.fixture
def half_stale(own_profile):
    """A synthetic profile: cpu-simd is fresh, cpu-pool stale and the rest missing."""
    simd, pool = BACKENDS["cpu-simd"], BACKENDS["cpu-pool"]
    sections = {simd: synthetic_section(simd), pool: replace(synthetic_section(pool), environment={"blas": "old"})}
    write_profile(replace(synthetic_profile(sections), cpu=cpu_identity()), own_profile)


def line_about(text, name):
    return next(line for line in text.splitlines() if line.lstrip("* ").startswith(name))


@pytest.mark.usefixtures("half_stale")
def test_info_says_where_each_backends_costs_come_from(run, own_profile):
    code, out, _ = run("info")
    assert code == 0
    assert "measured costs" in line_about(out, "cpu-simd")
    assert "built-in costs, since its timings are stale: blas was old and is" in line_about(out, "cpu-pool")
    assert "built-in costs, since it is not calibrated" in line_about(out, "cpu-lapack")
    assert cpu_identity() in out
    assert str(own_profile) in out
    assert "float32     cpu-simd, cpu-" in line_about(out, "eigh ")


def test_info_as_json_names_a_damaged_profile(run, own_profile):
    own_profile.write_text("{")
    document = json.loads(run("info --json --workers 1")[1])
    assert document["machine"]["workers"] == 1
    assert list(document["backends"]) == list(BACKENDS)
    assert "not valid JSON" in document["profile"]["error"]
    assert document["thresholds"][0]["winners"]["2"] == "cpu-simd"


def test_info_draws_the_map(run, tmp_path, monkeypatch):
    pytest.importorskip("matplotlib")
    monkeypatch.setattr(plot, "SIZES", [2, 20, 2000])
    assert run(f"info --plot {tmp_path}/map.svg")[0] == 0
    assert "cpu-simd" in (tmp_path / "map.svg").read_text()


def test_the_map_without_matplotlib_says_what_to_install(run, monkeypatch):
    monkeypatch.setitem(sys.modules, "matplotlib", None)
    code, _, err = run("info --plot map.png")
    assert code == 1
    assert "batcheig[plot]" in err


@pytest.mark.usefixtures("half_stale")
def test_explain_needs_no_memory_for_the_stack(run, own_profile):
    code, out, _ = run("explain --shape 100000x100000x3x3 --dtype complex64 --solver eigvals --backend cpu")
    assert code == 0
    assert out.startswith("eigvals of 10,000,000,000 × 3×3 complex64: cpu-simd")
    assert line_about(out, "cpu-simd").startswith("*")
    assert line_about(out, "cpu-simd").endswith("measured")
    assert out.endswith(f"Profile: {own_profile}\n")


@pytest.mark.parametrize("line", ["info", "explain --shape 9,3,3", "explain --shape 9,3,3 --backend cuda"])
def test_a_shared_reason_is_given_once(run, line, monkeypatch):
    monkeypatch.setattr("batcheig.backends.cuda.libraries._loaded", "the GPU is on holiday")
    text = "".join(run(line)[1:])
    assert text.count("the GPU is on holiday") == 1
    assert all(name in text for name, backend in BACKENDS.items() if backend.on_device)


def test_bench_sets_every_backend_beside_numpy(run, monkeypatch):
    monkeypatch.setattr(bench, "_SECONDS_EACH", 0)
    code, out, _ = run("bench --shape 5,4,3,3 --solver eig")
    assert code == 0
    assert all(line_about(out, name).endswith("×") for name in ("cpu-simd", "cpu-pool"))
    assert line_about(out, "numpy.linalg.eig").endswith("1.00×")


@pytest.mark.parametrize(("solver", "peer"), [("svd", "numpy"), ("polar", "scipy")])
def test_oblong_matrices(run, monkeypatch, solver, peer):
    monkeypatch.setattr(bench, "_SECONDS_EACH", 0)
    assert run(f"explain --shape 3,100000,4 --solver {solver}")[1].startswith(
        f"{solver} of 3 × 100000×4 float64: cpu-blocked"
    )
    out = run(f"bench --shape 3,5,40 --solver {solver}")[1]
    assert all(line_about(out, name).endswith("×") for name in ("cpu-blocked", f"{peer}.linalg.{solver}"))


@pytest.mark.parametrize(
    ("line", "cause"),
    [
        ("", "required"),
        ("explain --shape 5,3,4", "square"),
        ("explain --shape 5", "square"),
        ("explain --shape 5,a,3", "positive sizes"),
        ("bench --shape 0,3,3", "positive sizes"),
        ("explain --shape 3,3 --dtype int8", "float32"),
        ("explain --shape 3,3 --backend tpu", "unknown backend"),
        ("explain --shape 3,3 --workers 0", "workers"),
        ("calibrate --budget -1", "budget"),
    ],
)
def test_a_mistake_gets_a_message(run, line, cause):
    code, out, err = run(line)
    assert code in (1, 2)
    assert cause in err
    assert not out


def test_the_module_runs_on_an_ascii_terminal_and_warns_in_one_line(own_profile):
    own_profile.write_text("[]")
    done = subprocess.run(
        [sys.executable, "-m", "batcheig", "explain", "--shape", "(9, 3, 3)"],
        env=os.environ | {"PYTHONIOENCODING": "ascii"},
        capture_output=True,
        text=True,
        check=True,
    )
    assert "cpu-simd" in done.stdout
    assert done.stderr.startswith("batcheig: warning: ")
    assert done.stderr.count("\n") == 1
