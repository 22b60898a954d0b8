"""Fibre directions and anisotropy of a photograph of grass, from the structure tensor of every pixel.

Needs scikit-image and matplotlib. Saves fibres.png.
"""

import time

import matplotlib.pyplot as plt
import numpy as np
from matplotlib.colors import hsv_to_rgb
from skimage import data, feature, img_as_float

import batcheig

image = img_as_float(data.grass())
rr, rc, cc = feature.structure_tensor(image, sigma=3, mode="reflect", order="rc")

start = time.perf_counter()
w, v = batcheig.eigh(batcheig.Packed([rr, rc, cc], "upper"))
ours = time.perf_counter() - start

tensors = np.stack([rr, rc, rc, cc], axis=-1).reshape(*image.shape, 2, 2)
start = time.perf_counter()
numpy_w, numpy_v = np.linalg.eigh(tensors)
theirs = time.perf_counter() - start

# The image changes least along a fibre, which is the direction of the smaller eigenvalue.
along, anisotropy = v[..., 0], (w[..., 1] - w[..., 0]) / w.sum(-1)
np.testing.assert_allclose(w, numpy_w, atol=1e-14 * w.max())
np.testing.assert_allclose(abs((along * numpy_v[..., 0]).sum(-1))[anisotropy > 1e-6], 1)
print(f"{image.size:,} tensors: batcheig {ours * 1e3:.1f} ms, NumPy {theirs * 1e3:.1f} ms")

hue = np.arctan2(along[..., 0], along[..., 1]) / np.pi % 1
panels = {
    "grass": image,
    "anisotropy": anisotropy,
    "direction (hue)": hsv_to_rgb(np.stack([hue, anisotropy.clip(0, 1), image**0.5], axis=-1)),
}
figure, all_axes = plt.subplots(1, 3, figsize=(12, 4.3), layout="constrained")
for axes, (title, picture) in zip(all_axes, panels.items(), strict=True):
    axes.imshow(picture, cmap="gray")
    axes.set(title=title, xticks=[], yticks=[])
figure.savefig("fibres.png")
