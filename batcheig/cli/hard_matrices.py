"""The matrices of `batcheig check`: kinds that break eigensolvers."""

from collections.abc import Iterator

import numpy as np

from batcheig.core import Array, DType

_WIDEST_DECIMAL_EXPONENT = 140
"""The check itself squares the entries, in double precision."""


def hard_matrices(n: int, dtype: DType) -> dict[str, Array]:
    return {name: matrix.astype(dtype) for name, matrix in _families(n, dtype)}


def _families(n: int, dtype: DType) -> Iterator[tuple[str, Array]]:
    random, limits, k = np.random.default_rng(n), np.finfo(dtype), np.arange(n)
    parts, eps = random.standard_normal((2, n, n)), float(limits.eps)
    dense = parts[0] + 1j * parts[1] if dtype.kind == "c" else parts[0]
    basis, above, decay = np.linalg.qr(dense).Q, np.eye(n, k=1), np.geomspace(1, eps, n)
    units, shuffle = np.exp2(random.integers(-10, 11, n)), random.permutation(n)
    extreme = 10.0 ** min(_WIDEST_DECIMAL_EXPONENT, limits.maxexp // 4)

    def disguised(matrix: Array) -> Array:
        return basis @ matrix @ basis.conj().T

    yield "dense", dense
    yield "huge", dense * extreme
    yield "tiny", dense / extreme
    yield "rank one", np.ones((n, n))
    yield "tied diagonal", np.diag(k % 2 + 1.0)
    yield "cluster", disguised(np.diag(1 + eps * k))
    yield "close pairs", disguised(np.diag(1 + k // 2 + k % 2 * eps**0.5))
    yield "geometric spectrum", disguised(np.diag(decay))
    yield "Wilkinson", np.diag(abs(k - n // 2)) + above + above.T
    yield "graded", dense * decay * decay[:, None]
    yield "badly scaled", dense * units / units[:, None]
    yield "shuffled blocks", (dense * (k[:, None] // 2 <= k // 2))[shuffle][:, shuffle]
    yield "defective", disguised(np.eye(n) + above)
    yield "cycle", np.eye(n)[k - 1]
    yield "companion", np.vstack([np.append(dense[0, :-1], eps**2), np.eye(n - 1, n)])
