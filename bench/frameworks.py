"""Time batcheig inside JAX and PyTorch beside their own solvers. Takes --one-core."""

from contest import median_seconds  # first, since it pins the process

# isort: split
import jax
import numpy as np
import torch

import batcheig


def jax_vmap(a):
    x = jax.device_put(a, jax.devices("cpu")[0])
    ours, theirs = (jax.jit(jax.vmap(eigh)) for eigh in (batcheig.eigh, jax.numpy.linalg.eigh))
    return lambda: jax.block_until_ready(ours(x))[0], lambda: jax.block_until_ready(theirs(x))[0]


def torch_log_and_gradient(a):
    x, weights = torch.tensor(a, requires_grad=True), torch.ones(a.shape)

    def by_hand(x):
        w, v = torch.linalg.eigh(x)
        return (v * w.log()[..., None, :]) @ v.mT

    return (
        lambda: torch.autograd.grad(batcheig.funmh(x, "log"), x, weights)[0],
        lambda: torch.autograd.grad(by_hand(x), x, weights)[0],
    )


if __name__ == "__main__":
    print("| float32 | n | batcheig, µs a matrix | The framework's own | Speed-up |\n|---|---|---|---|---|")
    for job in jax_vmap, torch_log_and_gradient:
        for n, count in (3, 50_000), (16, 4000), (128, 64):
            root = np.random.default_rng(0).normal(size=(count, n, n)).astype(np.float32)
            calls = job(root @ root.swapaxes(1, 2) / n + np.eye(n, dtype=np.float32))
            np.testing.assert_allclose(*[call()[:8] for call in calls], atol=1e-2)
            ours, theirs = (seconds / count * 1e6 for seconds in median_seconds(dict(enumerate(calls))).values())
            print(f"| {job.__name__} | {n} | {ours:.3g} | {theirs:.3g} | {theirs / ours:.1f}× |")
