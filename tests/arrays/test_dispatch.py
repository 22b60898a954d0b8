import numpy as np
import pytest

import batcheig
from tests.processes import run_python


def test_two_frameworks_do_not_mix(torch, jax):
    with pytest.raises(TypeError, match="mix torch and jax"):
        batcheig.eigh(torch.eye(2), jax.numpy.eye(2))
    with pytest.raises(TypeError, match="mix torch and jax"):
        batcheig.eigh(batcheig.Packed([torch.ones(2), np.ones(2), jax.numpy.ones(2)], "upper"))


def test_no_framework_is_imported_for_a_caller_who_has_none():
    run_python("""
        import sys
        batcheig.eigh([[1]], [[1]]), batcheig.patch()
        assert not {"torch", "jax", "dask", "cupy"} & sys.modules.keys()
    """)
