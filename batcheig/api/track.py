"""track."""

import operator
import sys
from typing import Any

import numpy as np

from batcheig.arrays.numpy import as_numbers
from batcheig.core import Array, Packed
from batcheig.core.options import checked_workers
from batcheig.core.problem import solver_dtype
from batcheig.engine.execution.tracking import follow


def track(
    w: Array, v: Array, axis: int = 0, b: Array | None = None, *, workers: int | None = None
) -> tuple[Array, Array]:
    """Return new eigenpairs in which column j follows one band along a batch axis.

    The first step stays as it is. Each later one is permuted so that the magnitudes of its overlaps with the last good
    step have the largest sum, and rephased so that each overlap is real and positive. The vectors of a repeated
    eigenvalue are turned within their space to match. Where vectors are too nearly parallel to tell, the nearest
    eigenvalues are joined. A step that holds NaN is left as it is and passed over.

    It takes NumPy arrays and PyTorch tensors on the CPU, and has no gradient.

    Parameters
    ----------
    w : (..., k) array
        Eigenvalues: all of them, or a subset. If they are real, the vectors of each step must be orthogonal, as from
        `eigh`. If they are complex, as from `eig`, overlaps are taken against the dual basis.
    v : (..., n, k) array
        Their vectors, as columns.
    axis : int
        The batch axis along which the steps lie. A negative one counts from the last batch axis.
    b : (..., n, n) array, optional
        The metric of the overlaps, as of ``eigh(a, b)``, with both triangles. It broadcasts to the batch.
    workers : int, optional
        As in `eigh`. The threads share the other batch axes.

    Examples
    --------
    >>> import batcheig
    >>> crossing = [np.diag([t, -t]) for t in (-2.0, -1.0, 1.0, 2.0)]
    >>> w, v = track(*batcheig.eigh(crossing))
    >>> w[:, 0]
    array([-2., -1.,  1.,  2.])
    """
    has_tensor = any(map(_is_tensor, (w, v)))
    w, v, b = _on_host(w, "w"), _on_host(v, "v"), None if b is None else _on_host(b, "b")
    _check_shapes(w, v, b)
    axis = _batch_axis(axis, w.shape[:-1])
    dtype = solver_dtype("v", v.dtype)
    if b is not None and b.dtype.kind == "c":
        dtype = np.result_type(dtype, np.complex64)
    threads = None if workers is None else checked_workers(workers)
    w, v = follow(w.astype(solver_dtype("w", w.dtype), copy=False), v, dtype, b, axis, threads)
    return (sys.modules["torch"].from_numpy(w), sys.modules["torch"].from_numpy(v)) if has_tensor else (w, v)


def _is_tensor(x: Any) -> bool:
    return isinstance(x, getattr(sys.modules.get("torch"), "Tensor", ()))


def _on_host(x: Any, name: str) -> Array:
    if _is_tensor(x):
        from batcheig.arrays.torch.autograd import TORCH

        if x.device.type != "cpu":
            raise TypeError(f"`track` works on the CPU, but `{name}` is on {x.device}: pass `{name}.cpu()`")
        if TORCH.tracks(x):
            raise ValueError(f"`track` has no gradient: pass `{name}.detach()`, outside any transform of torch.func")
        return TORCH.cast(x, TORCH.numpy_dtype(x)).numpy(force=True)
    is_foreign = hasattr(x, "__dlpack__") or hasattr(x, "__dask_graph__") or isinstance(x, Packed)
    if is_foreign and not isinstance(x, np.ndarray):
        kind = f"{type(x).__module__.partition('.')[0]}.{type(x).__name__}"
        raise TypeError(f"`track` takes NumPy arrays and PyTorch tensors on the CPU, but `{name}` is a {kind}")
    return as_numbers(x, name)


def _check_shapes(w: Array, v: Array, b: Array | None) -> None:
    if v.ndim < 3 or w.shape != (*v.shape[:-2], v.shape[-1]) or v.shape[-1] > v.shape[-2]:
        raise ValueError(
            "`w` and `v` must be stacks of shapes (..., k) and (..., n, k), with k ≤ n, "
            f"but have shapes {w.shape} and {v.shape}"
        )
    if b is not None:
        whole = (*v.shape[:-1], v.shape[-2])
        sizes = zip(b.shape[::-1], whole[::-1], strict=False)
        if b.shape[-2:] != whole[-2:] or b.ndim > v.ndim or any(size not in (1, wanted) for size, wanted in sizes):
            raise ValueError(f"`b` of shape {b.shape} does not broadcast to {whole}, as `v` of shape {v.shape} needs")


def _batch_axis(axis: Any, batch: tuple[int, ...]) -> int:
    try:
        index = operator.index(axis)
    except TypeError:
        raise TypeError(f"`axis` must be an integer, not {axis!r}") from None
    if not -len(batch) <= index < len(batch):
        raise ValueError(f"`axis` must be one of the batch's, whose shape is {batch}, but is {index}")
    return index % len(batch)
