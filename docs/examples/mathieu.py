"""The stability chart of Mathieu's equation, x'' + (a - 2q cos 2t) x = 0, from Floquet multipliers.

Needs matplotlib. Saves mathieu.png.
"""

import time

import matplotlib.pyplot as plt
import numpy as np
from scipy.special import mathieu_a, mathieu_b

import batcheig

STEPS = 150
q, a = np.meshgrid(np.linspace(0, 6, 400), np.linspace(-4, 12, 400))

# Two independent solutions over one period, by the leapfrog method, are the columns of the monodromy matrix.
x, velocity = np.eye(2)[:, :, None, None] + 0 * a
step = np.pi / STEPS
for t in (np.arange(STEPS) + 0.5) * step:
    x += velocity * (step / 2)
    velocity -= x * (step * (a - 2 * np.cos(2 * t) * q))
    x += velocity * (step / 2)
monodromy = np.moveaxis(np.array([x, velocity]), (0, 1), (2, 3))  # a view, read in place

start = time.perf_counter()
multipliers = batcheig.eigvals(monodromy, order="magnitude")
ours = time.perf_counter() - start
start = time.perf_counter()
reference = np.linalg.eigvals(monodromy)
theirs = time.perf_counter() - start

np.testing.assert_allclose(abs(multipliers[..., 1]), abs(reference).max(-1), rtol=1e-7)
print(f"{a.size:,} monodromy matrices: batcheig {ours * 1e3:.1f} ms, NumPy {theirs * 1e3:.1f} ms")

growth = np.log(abs(multipliers[..., 1])) / np.pi
figure, axes = plt.subplots(layout="constrained")
figure.colorbar(axes.pcolormesh(q, a, np.ma.masked_less(growth, 1e-6)), label="growth rate (white: stable)")
for edge in [mathieu_a(m, q[0]) for m in range(4)] + [mathieu_b(m, q[0]) for m in range(1, 4)]:
    axes.plot(q[0], edge, "r", linewidth=0.7)  # SciPy's characteristic values, which bound the stable regions
axes.set(xlabel="q", ylabel="a", ylim=(a.min(), a.max()))
figure.savefig("mathieu.png")
