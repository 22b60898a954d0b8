import batcheig


def sizes_taken(solver, backend, sizes, *, matrices=1, **keywords):
    """Those of the sizes that the backend does not decline; there must be some."""
    taken = [n for n in sizes if takes(solver, backend, *[[[0.0] * n] * n] * matrices, **keywords)]
    assert taken
    return taken


def takes(solver, backend, *arrays, **keywords):
    try:
        batcheig.explain(solver, *arrays, backend=backend, **keywords)
    except batcheig.BackendError:
        return False
    return True
