"""Connected bands, and their Berry phases, of two dimerised chains side by side. Saves berry_phase.png."""

import matplotlib.pyplot as plt
import numpy as np

import batcheig

k = np.linspace(-np.pi, np.pi, 401)
hamiltonian = np.zeros((len(k), 4, 4), complex)  # the lower triangle is enough
hamiltonian[:, 1, 0] = 0.6 + 1.0 * np.exp(1j * k)  # stronger between the cells than inside them: topological
hamiltonian[:, 3, 2] = 1.1 + 0.2 * np.exp(1j * k)  # and the reverse

ascending, states = batcheig.eigh(hamiltonian)
bands, states = batcheig.track(ascending, states)
# Around a closed path, the phase that is left over is Berry's.
phases = abs(np.angle((states[0].conj() * states[-1]).sum(axis=0)))

trivial, topological = abs(hamiltonian[:, 3, 2]), abs(hamiltonian[:, 1, 0])
np.testing.assert_allclose(bands.T, [-trivial, -topological, topological, trivial], atol=1e-12)
np.testing.assert_allclose(phases, [0, np.pi, np.pi, 0], atol=1e-9)

figure, (left, right) = plt.subplots(1, 2, sharey=True, figsize=(9, 4), layout="constrained")
left.plot(k, ascending)
left.set(title="eigh: ascending", xlabel="k", ylabel="energy")
right.plot(k, bands, label=[f"{phase / np.pi:.0f} π" for phase in phases])
right.set(title="track: connected", xlabel="k")
right.legend(title="Berry phase", loc="center")
figure.savefig("berry_phase.png", dpi=80)
