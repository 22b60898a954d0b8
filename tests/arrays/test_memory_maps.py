import subprocess
import sys

import pytest

SCRIPT = r"""
import re, resource, sys
import numpy as np, batcheig
from numpy.lib.format import open_memmap

count = 400_000  # 200 MB in and as much out, with 64 MB to spare
a, v = (open_memmap(name, "w+", float, (count, 8, 8)) for name in "av")
w = open_memmap("w", "w+", float, (count, 8))
a[:] = 1
batcheig.eigh(a[:50_000], progress=True), np.ones((300, 300)) @ np.ones((300, 300))  # starts the threads
used = int(re.search(r"VmData:\s+(\d+)", open("/proc/self/status").read())[1]) << 10
resource.setrlimit(resource.RLIMIT_DATA, (used + (64 << 20),) * 2)

batcheig.eigh(np.load("a", mmap_mode="r"), out=(w, v), progress=True)
assert np.allclose(w[:, -1], 8) and np.allclose(v[::97, :, -1], 8**-0.5)
batcheig.funmh(a, 2, out=v, where=np.arange(count) > 0, progress=True)
assert np.allclose(v[1::97], 8) and np.allclose(v[0, :, -1], 8**-0.5)
values = open_memmap("values", "w+", complex, (count, 8))
vectors = open_memmap("vectors", "w+", complex, (count // 2, 8, 8))
batcheig.eig(a[::2], out=(values[::2], vectors), progress=True)
assert np.allclose(values[::98].sum(-1), 8)
"""


@pytest.mark.slow
@pytest.mark.skipif(sys.platform != "linux", reason="only Linux limits private memory alone")
def test_a_stack_larger_than_the_memory_allowed(tmp_path):
    subprocess.run([sys.executable, "-c", SCRIPT], cwd=tmp_path, check=True)
    for file in tmp_path.iterdir():
        file.unlink()
