"""Aligning flat clouds of points: the best rotation of each onto its own target (the method of Kabsch)."""

import numpy as np
from scipy.spatial.transform import Rotation

import batcheig

rng = np.random.default_rng(0)
source = rng.normal(size=(100_000, 12, 3)) * [1, 1, 1e-4]  # so thin that noise often makes a mirror fit best
truth = Rotation.from_quat(rng.normal(size=(len(source), 4))).as_matrix()
target = source @ truth.swapaxes(1, 2) + rng.normal(size=(len(source), 1, 3)) + 1e-3 * rng.normal(size=source.shape)
source, target = (np.float32(x - x.mean(axis=1, keepdims=True)) for x in (source, target))

covariance = target.swapaxes(1, 2) @ source
rotation, _ = batcheig.polar(covariance, rotation=True)

np.testing.assert_allclose(rotation, truth, atol=5e-3)
mirrors = np.linalg.det(batcheig.polar(covariance)[0]) < 0
distance = np.linalg.norm(source @ rotation.swapaxes(1, 2) - target, axis=-1).mean()
print(f"{len(source):,} clouds aligned to {distance:.1e}; without `rotation`, {mirrors.mean():.0%} would be mirrored")
