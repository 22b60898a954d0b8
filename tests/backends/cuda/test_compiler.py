"""Our kernels compile with the real NVRTC, which needs no GPU. bench/kernel_resources.py compiles more of them."""

import numpy as np
import pytest

from batcheig import BackendError, eig, eigh, eigvals, eigvalsh, explain
from batcheig.backends.cuda import compiler
from batcheig.backends.cuda.compiler import cached_binary, compile_binary, defines_of
from batcheig.backends.registry import BACKENDS

SCALE = defines_of({"FROM": "float", "TO": "double"})
ELF = b"\x7fELF"


@pytest.fixture(scope="module")
def nvrtc():
    module = pytest.importorskip("cuda.bindings.nvrtc")
    try:
        module.nvrtcVersion()
    except RuntimeError as error:
        pytest.skip(str(error))
    return module


# Each kind meets each dtype, each set of outputs, each architecture, and unrolled as well as rolled loops.
@pytest.mark.parametrize("solvers", [(eigvalsh, eigh), (eigvals, eig)])
@pytest.mark.parametrize(
    ("n", "dtype", "vectors", "keywords", "capability"),
    [
        (1, "D", True, {}, 90),
        (2, "d", False, {}, 75),
        (3, "f", True, {}, 90),
        (6, "F", True, {"order": "descending"}, 75),
    ],
)
def test_lanes_compile(nvrtc, solvers, n, dtype, vectors, keywords, capability):
    problem = explain(solvers[vectors], np.eye(n, dtype=dtype), backend="cpu", **keywords).problem
    assert compile_binary(nvrtc, "lanes", defines_of(BACKENDS["cuda-lanes"].macros(problem)), capability).startswith(
        ELF
    )


@pytest.mark.parametrize("capability", [75, 90])
@pytest.mark.parametrize("source", ["float", "double"])
@pytest.mark.parametrize("target", ["float", "double"])
def test_scale_compiles(nvrtc, capability, source, target):
    assert compile_binary(nvrtc, "scale", defines_of({"FROM": source, "TO": target}), capability).startswith(ELF)


def test_a_gpu_newer_than_nvrtc_gets_ptx_that_keeps_subnormals(nvrtc):
    ptx = compile_binary(nvrtc, "scale", SCALE, 990)
    assert b".entry scale(" in ptx
    assert b"cvt.f64.f32" in ptx
    assert b".ftz" not in ptx


def test_a_compile_error_shows_the_log(nvrtc):
    with pytest.raises(BackendError, match=r"(?s)cannot compile scale.cu for sm_90.*nonsense"):
        compile_binary(nvrtc, "scale", defines_of({"FROM": "nonsense", "TO": "float"}), 90)


def test_the_disk_cache_is_used_and_survives_damage(nvrtc, tmp_path, monkeypatch):
    monkeypatch.setattr("platformdirs.user_cache_path", lambda _: tmp_path)
    binary = cached_binary(nvrtc, "scale", SCALE, 90)
    [file] = tmp_path.glob("kernels/*")
    file.write_bytes(file.read_bytes()[:-9])
    assert cached_binary(nvrtc, "scale", SCALE, 90) == binary
    assert cached_binary(nvrtc, "scale", SCALE, 75) != binary
    monkeypatch.setattr(compiler, "compile_binary", pytest.fail)
    assert cached_binary(nvrtc, "scale", SCALE, 90) == binary
