"""One round of the search: a stack that its seed determines, the verdict on it, and a small matrix for each fault."""

from contextlib import contextmanager
from typing import NamedTuple

import numpy as np

from batcheig import BackendError
from batcheig.backends.registry import BACKENDS
from batcheig.engine.execution.job import forget_plans
from tests.matrices import DTYPES
from tests.search.families import FAMILIES, draw
from tests.search.judges import JUDGES

CPU_BACKENDS = [name for name, backend in BACKENDS.items() if not backend.on_device]
SMALL_SIZES = 1, 2, 2, 3, 3, 3, 3, 4, 4, 4, 4, 5, 5, 6, 7, 8
LARGEST_N = 200
MOST_SHRINKING_STEPS = 200
MOST_SHRINKING_WORK = 2_000_000  # steps times n³


class Round(NamedTuple):
    operation: str
    seed: int
    number: int

    def generator(self, purpose):
        return np.random.default_rng([self.seed, self.number, list(JUDGES).index(self.operation), purpose])

    def case(self):
        """The family, the backend and the stack. Rounds take about equally long, so small matrices are the most."""
        rng = self.generator(0)
        n = rng.choice(SMALL_SIZES) if rng.random() < 0.7 else int(9 * (LARGEST_N / 9) ** rng.random() ** 1.5)
        family, dtype = (choices[rng.integers(len(choices))] for choices in (FAMILIES, DTYPES))
        backend = rng.choice(CPU_BACKENDS, p=[0.4, 0.15, 0.05, 0.4])
        with np.errstate(all="ignore"):
            return family.__name__, str(backend), draw(rng, family, (3 + 100_000 // (n + 1) ** 2, n, n), dtype)

    def verdicts(self, backend, a):
        with np.errstate(all="ignore"):
            found = JUDGES[self.operation](a, backend, self.generator(1))
            return [(what, np.nan_to_num(error, nan=np.inf, posinf=np.inf)) for what, error in found]

    def play(self):
        """Returns how many matrices were judged, and a report on the first fault, if there is one."""
        family, backend, a = self.case()
        if backend != "cpu-blocked" or self.generator(2).random() < 0.5:
            return self.judge(family, backend, a)
        with shrunk_tuning():
            return self.judge(f"{family} at the shrunk tuning", backend, a)

    def judge(self, family, backend, a):
        try:
            verdicts = self.verdicts(backend, a)
        except BackendError:  # it does not take this operation
            return 0, None
        for what, error in verdicts:
            if (error > 1).any():
                small = self.shrink(backend, what, a[error.argmax()])
                return len(a), (
                    f"{self.operation} on {backend}: {what} is {error.max():.3g} times its gate, and over it in "
                    f"{(error > 1).sum()} of {len(a)} ({family}, n = {a.shape[-1]}, seed {self.seed}, round "
                    f"{self.number})\nnp.{a.dtype}({small.tolist() if len(small) < 13 else small.shape})"
                )
        return len(a), None

    def shrink(self, backend, what, a):
        """Takes simpler matrices for as long as one of them has the same fault."""
        for _ in range(min(MOST_SHRINKING_STEPS, MOST_SHRINKING_WORK // len(a) ** 3)):
            for stack in simplifications(a):
                errors = np.max([error for name, error in self.verdicts(backend, stack) if name == what] or [0], 0)
                if np.any(errors > 1):
                    a = stack[errors.argmax()]
                    break
            else:
                break
        return a


@contextmanager
def shrunk_tuning():
    """So that small matrices reach the blocked solver's methods for large ones."""
    forget_plans()
    with BACKENDS["cpu-blocked"].shrunk():
        yield
    forget_plans()


def simplifications(a):
    """Stacks of candidates: without a row and its column, then with one entry zero, real or a power of two."""
    n = len(a)
    if n > 1:
        yield np.array([np.delete(np.delete(a, k, 0), k, 1) for k in range(0, n, 1 + n // 8)])
    with np.errstate(all="ignore"):
        rounded = np.sign(a.real) * np.exp2(np.round(np.log2(abs(a.real))))
    for simpler in (0 * a, a.real, rounded) if n < 13 else ():
        rows, columns = np.nonzero(simpler != a)
        if len(rows):
            stack = np.repeat(a[None], len(rows), 0)
            stack[np.arange(len(rows)), rows, columns] = simpler[rows, columns]
            yield stack
