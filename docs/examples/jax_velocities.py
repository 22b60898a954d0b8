"""Group velocities of a two-band chain. The function is written for one wave number, and all are solved in one call."""

import jax
import jax.numpy as jnp
import numpy as np

import batcheig


def upper_band(k):
    hopping = 1 + 0.5 * jnp.exp(1j * k)
    return batcheig.eigvalsh(jnp.array([[0, hopping.conj()], [hopping, 0]]))[1]


k = jnp.linspace(-jnp.pi, jnp.pi, 100_000)
energy, velocity = jax.jit(jax.vmap(jax.value_and_grad(upper_band)))(k)

np.testing.assert_allclose(velocity, -0.5 * np.sin(k) / np.sqrt(1.25 + np.cos(k)), atol=1e-5)
print(f"band from {energy.min():.3f} to {energy.max():.3f}, top speed {velocity.max():.3f}")
