"""Speeding up a function that cannot be edited."""

import numpy as np

import batcheig


def their_anisotropy(tensors):
    w = np.linalg.eigvalsh(tensors)
    return w.std(-1) / np.sqrt((w**2).mean(-1))


tensors = np.random.default_rng(0).normal(size=(100_000, 3, 3))
with batcheig.patch():
    anisotropy = their_anisotropy(tensors)

np.testing.assert_allclose(anisotropy, their_anisotropy(tensors))
print(f"mean anisotropy {anisotropy.mean():.3f}, the same with and without the patch")
