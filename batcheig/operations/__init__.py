"""What can be computed: the protocol, and one file an operation."""

from batcheig.operations.eig import Eig
from batcheig.operations.eigh import Eigh
from batcheig.operations.funmh import Funmh
from batcheig.operations.protocol import Operation
from batcheig.operations.schur import Schur

TIMED: list[Operation] = [Eigh(), Eigh(vectors=False), Eig(), Eig(right=False), Schur(), Eig(b=True)]
"""Those that calibration times. The cost of any other is scaled from one of these."""
