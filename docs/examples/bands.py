"""The π bands of graphene, in a tight-binding model whose orbitals overlap: H(k) c = E S(k) c."""

import numpy as np

import batcheig

HOPPING, OVERLAP = -3.033, 0.129  # eV, and a pure number
k1, k2 = np.meshgrid(*[np.linspace(0, 2 * np.pi, 600, endpoint=False)] * 2)
neighbours = 1 + np.exp(1j * k1) + np.exp(1j * k2)

hamiltonian = batcheig.Packed([0, HOPPING * neighbours, 0], "upper")
overlap = batcheig.Packed([1, OVERLAP * neighbours, 1], "upper")
energies = batcheig.eigvalsh(hamiltonian, overlap)
valence, states = batcheig.eigh(hamiltonian, overlap, subset_by_index=(0, 0))  # the lowest band alone

signed = abs(neighbours)[..., None] * [1, -1]
np.testing.assert_allclose(energies, HOPPING * signed / (1 + OVERLAP * signed), atol=1e-12)
np.testing.assert_allclose(valence, energies[..., :1], atol=1e-12)
gap = energies[..., 1].min() - valence.max()
print(f"{k1.size:,} k-points: bands from {energies.min():.2f} to {energies.max():.2f} eV, gap {gap:.1e} eV")
