"""Living in someone else's process: imports, threads, fork, Ctrl-C, memory and floating-point modes."""

import ctypes
import ctypes.util
import gc
import platform
import shutil
import subprocess
import sys
import weakref
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import numpy as np
import pytest

import batcheig
from tests.errors import assert_identical
from tests.matrices import random_general
from tests.processes import run_python

on_linux = pytest.mark.skipif(sys.platform != "linux", reason="reads Linux's accounts of the process")


@on_linux
def test_import_and_one_worker_are_quiet():
    printed = run_python(
        """
        import os, sys
        print(sorted({"scipy", "torch", "jax", "cupy", "nvmath", "dask", "matplotlib", "tqdm"} & set(sys.modules)))
        for backend in "cpu-simd", "cpu-pool", "cpu-lapack":
            batcheig.eigh(np.ones((3000, 9, 9)), backend=backend, workers=1, progress=True)
        print(len(os.listdir("/proc/self/task")))
        """,
        OPENBLAS_NUM_THREADS="1",
    )
    assert printed.split() == ["[]", "1"]


def test_a_checkout_without_the_extension_says_what_to_do(tmp_path):
    shutil.copytree(Path(batcheig.__file__).parent, tmp_path / "batcheig", ignore=shutil.ignore_patterns("*.so"))
    # -S keeps an editable install from supplying the extension.
    script = f"import sys; sys.path += {sys.path[1:]!r}; import batcheig"
    done = subprocess.run([sys.executable, "-S", "-c", script], cwd=tmp_path, capture_output=True, text=True)
    assert "pip install -e ." in done.stderr


def test_concurrent_callers(rng):
    stacks = [random_general(rng, (30_000 // n**2, n, n)) for n in (2, 3, 8, 20)] * 6
    expected = [batcheig.eigh(a, backend="cpu-simd", workers=1) for a in stacks]
    with ThreadPoolExecutor(8) as callers:
        for got, wanted in zip(
            callers.map(lambda a: batcheig.eigh(a, backend="cpu-simd"), stacks), expected, strict=True
        ):
            assert_identical(got, wanted)


def test_fork_after_the_pool_has_run():
    run_python("""
        import os
        a = np.random.default_rng(0).random((4000, 9, 9))
        solve = lambda: [batcheig.eigvalsh(a, backend=name, workers=2) for name in ("cpu-simd", "cpu-pool")]
        expected = solve()
        if (child := os.fork()) == 0:
            os._exit(0 if np.array_equal(solve(), expected) else 1)
        assert os.waitpid(child, 0)[1] == 0
    """)


def test_exit_while_a_daemon_thread_solves():
    run_python("""
        import threading
        started = threading.Event()
        def work():
            while True:
                batcheig.eigh(np.ones((500, 5, 5)))
                started.set()
        threading.Thread(target=work, daemon=True).start()
        started.wait()
    """)


@pytest.mark.parametrize("backend", ["cpu-simd", "cpu-pool"])
def test_ctrl_c_stops_a_call_that_would_take_hours(backend):
    printed = run_python(f"""
        import signal
        a = np.broadcast_to(np.random.default_rng(0).random((150, 150)), (10**7, 150, 150))
        batcheig.eigvalsh(a[0], backend="{backend}")
        signal.signal(signal.SIGALRM, signal.default_int_handler)
        signal.setitimer(signal.ITIMER_REAL, 0.2)
        try:
            batcheig.eigvalsh(a, subset_by_index=(0, 0), backend="{backend}")
        except KeyboardInterrupt:
            print(batcheig.eigvalsh(np.ones((9, 30, 30)), backend="{backend}")[8, -1].round(9))
    """)
    assert printed == "30.0"


@on_linux
@pytest.mark.parametrize(
    "call",
    [
        "batcheig.eigh(np.moveaxis(data.reshape(3, 3, -1), -1, 0), backend='cpu')",
        "[batcheig.eigvalsh(data.view('>i4').reshape(-1, 3, 3), backend='cpu')]",
        "[batcheig.eigvalsh(batcheig.Packed(list(data.reshape(6, -1)), 'upper'), precision='double', backend='cpu')]",
        "batcheig.eigh(data.reshape(-1, 12, 12), subset_by_index=(11, 11), backend='cpu-simd')",
    ],
)
def test_the_stack_is_not_copied(call):
    extra = run_python(f"""
        # Not ru_maxrss, which starts at the parent's.
        peak = lambda: 1024 * int(open("/proc/self/status").read().partition("VmHWM:")[2].split()[0])
        data = np.ones(144 * 200_000, np.float32)
        before = peak()
        outputs = {call}
        print(peak() - before - sum(x.nbytes for x in outputs))
    """)
    assert int(extra) < 32 << 20


@on_linux
@pytest.mark.parametrize("backend", ["cpu-pool", "cpu-lapack"])
def test_a_workspace_too_large_for_memory_says_so(backend):
    printed = run_python(f"""
        import resource
        batcheig.eigvalsh(np.eye(20), backend="{backend}")
        size = 1024 * int(open("/proc/self/status").read().partition("VmSize:")[2].split()[0])
        resource.setrlimit(resource.RLIMIT_AS, (size + (1 << 29), resource.getrlimit(resource.RLIMIT_AS)[1]))
        try:
            batcheig.eigvalsh(np.broadcast_to(np.float32(1), (30000, 30000)), backend="{backend}")
        except MemoryError as error:
            print(error)
    """)
    assert all(word in printed for word in (backend, "n = 30000", "float32"))


def _with_torch(function):
    torch = pytest.importorskip("torch")
    batcheig.funmh(torch.eye(3), function, out=torch.empty(3, 3))
    batcheig.funmh(torch.eye(3, requires_grad=True), function).sum().backward()


def _with_jax(function):
    jax = pytest.importorskip("jax")
    batcheig.funmh(jax.numpy.eye(3), function)
    jax.jit(jax.grad(lambda a: batcheig.funmh(a, function).sum()))(jax.numpy.eye(3))


@pytest.mark.parametrize(
    "use",
    [
        pytest.param(lambda f: batcheig.funmh(np.eye(3), f), id="numpy"),
        pytest.param(lambda f: batcheig.explain(batcheig.funmh, np.eye(3), f), id="explain"),
        pytest.param(lambda f: batcheig.solve_many(batcheig.funmh, [np.eye(3)] * 2, func=f), id="many"),
        pytest.param(lambda f: batcheig.funmh(pytest.importorskip("dask.array").eye(3), f).compute(), id="dask"),
        _with_torch,
        pytest.param(_with_jax, marks=pytest.mark.slow),
    ],
)
def test_a_callable_is_not_kept_alive(use):
    def function(w):
        return w * w

    use(function)
    alive = weakref.ref(function)
    del function
    gc.collect()
    assert alive() is None


@pytest.mark.skipif(platform.machine() not in ("x86_64", "aarch64", "arm64"), reason="needs the value of FE_UPWARD")
def test_the_callers_rounding_mode_is_ignored_and_kept(rng):
    libm, a = ctypes.CDLL(ctypes.util.find_library("m")), random_general(rng, (9, 5, 5))
    upward, expected = 0x800 if platform.machine() == "x86_64" else 0x400000, batcheig.eigh(a)
    assert libm.fesetround(upward) == 0
    try:
        got = batcheig.eigh(a)
        still_upward = np.float64(1) + np.float64(1e-30) > 1
    finally:
        libm.fesetround(0)
    assert still_upward
    assert_identical(got, expected)
