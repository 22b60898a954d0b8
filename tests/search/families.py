"""Stacks for the search. Each family takes (rng, shape, dtype), and returns square matrices in double precision."""

import numpy as np

from tests.matrices import adjoint, every_magnitude, from_lower, random_general


def wide(dtype):
    return np.promote_types(dtype, np.float64)


def dense(rng, shape, dtype):
    return random_general(rng, shape, wide(dtype))


def each(rng, shape, low=0.0, high=1.0):
    """One number for each matrix."""
    return rng.uniform(low, high, (shape[0], 1, 1))


def offsets(shape):
    return np.arange(shape[-1]) - np.arange(shape[-1])[:, None]


def shuffled(rng, a):
    """The same permutation of each matrix's rows and columns."""
    order = rng.random(a.shape[:2]).argsort(1)
    return a[np.arange(len(a))[:, None, None], order[:, :, None], order[:, None, :]]


def units(rng, shape, dtype, reach):
    """A row of scales for each matrix, over up to this share of the dtype's exponents: in slopes, steps or no order."""
    n = shape[-1]
    levels = rng.random((shape[0], 1, n))
    steps = rng.integers(2, 5)
    levels = [levels, np.floor(levels * steps) / (steps - 1), np.linspace(0, 1, n) + 0 * levels][rng.integers(3)]
    levels = [levels, np.sort(levels), np.sort(levels)[..., ::-1]][rng.integers(3)]
    return np.exp2(levels * each(rng, shape) ** 2 * reach * np.finfo(dtype).minexp)


def sparse(rng, shape, dtype):
    return dense(rng, shape, dtype) * (rng.random(shape) < each(rng, shape))


def integers(rng, shape, dtype):
    return np.round(sparse(rng, shape, dtype))


def whole_range(rng, shape, dtype):
    return every_magnitude(rng, shape, dtype).astype(wide(dtype)) * (rng.random(shape) < each(rng, shape, 0.2, 1.5))


def softmax(rng, shape, dtype):
    logits = rng.normal(size=shape) * 10 ** each(rng, shape, 0, 3.5)
    return np.exp(logits - logits.max(-1, keepdims=True))


def distances(rng, shape):
    points = rng.random((*shape[:2], 2))
    return np.linalg.norm(points[:, :, None] - points[:, None], axis=-1)


def kernel(rng, shape, dtype):
    return np.exp(-((distances(rng, shape) * 10 ** each(rng, shape, -1, 2)) ** 2))


def graph(rng, shape, dtype):
    edges = 1.0 * (distances(rng, shape) < each(rng, shape, 0, 0.7))
    return np.eye(shape[-1]) * edges.sum(-1, keepdims=True) - edges


def graded(rng, shape, dtype):
    scales = units(rng, shape, dtype, 0.45)
    return dense(rng, shape, dtype) * scales * [1, adjoint(scales)][rng.integers(2)]


def graded_downward(rng, shape, dtype):
    """The order in which LAPACK keeps the most small eigenvalues."""
    scales = float(np.finfo(dtype).eps) ** (np.linspace(0, 1, shape[-1]) * each(rng, shape, 0.3, 1.2))
    return dense(rng, shape, dtype) * scales * adjoint(scales)


def covariance(rng, shape, dtype):
    samples = dense(rng, (*shape[:2], 4 * shape[-1]), dtype) * adjoint(units(rng, shape, dtype, 0.4))
    return samples @ adjoint(samples)


def unbalanced(rng, shape, dtype):
    scales = np.exp2(np.round(np.log2(units(rng, shape, dtype, 0.45))))
    return [dense, sparse][rng.integers(2)](rng, shape, dtype) * scales / adjoint(scales)


def steep_chain(rng, shape, dtype):
    slope = np.exp2(each(rng, shape, -0.45, 0.45) * np.finfo(dtype).maxexp)
    entries = [1, dense(rng, shape, dtype)][rng.integers(2)]
    a = entries * (abs(offsets(shape)) <= 1) * slope ** offsets(shape).clip(-1, 1)
    # A diagonal that is small but not negligible keeps the QR algorithm from deflating.
    shift = np.maximum(slope, 1 / slope) * float(np.finfo(dtype).eps) ** each(rng, shape)
    return a + np.eye(shape[-1]) * shift * (rng.random() < 0.3)


def banded(rng, shape, dtype):
    below, above = (np.floor(shape[-1] ** each(rng, shape, -0.3, 0.7)) for _ in range(2))
    return dense(rng, shape, dtype) * (offsets(shape) >= -below) * (offsets(shape) <= above)


def lattice(rng, shape, dtype):
    hopping = np.isin(abs(offsets(shape)), [1, rng.integers(1, 2 + shape[-1] ** 0.5)])
    return np.eye(shape[-1]) * rng.normal(size=shape) * each(rng, shape, -1, 1).clip(0) - hopping


def triangular(rng, shape, dtype):
    a = np.triu([dense, integers][rng.integers(2)](rng, shape, dtype))
    return [a, adjoint(a), shuffled(rng, a)][rng.integers(3)]


def sectors(rng, shape, dtype):
    """Separate blocks in no order, each with its own scale, and some of them zero."""
    label = rng.integers(0, rng.integers(2, 5), (shape[0], 1, shape[-1]))
    scales = np.take_along_axis(units(rng, (shape[0], 4, 4), dtype, 0.9) * (rng.random(4) < 0.9), label, -1)
    return dense(rng, shape, dtype) * (label == adjoint(label)) * scales


def low_rank(rng, shape, dtype):
    weights = np.arange(shape[-1]) < shape[-1] ** each(rng, shape, -0.5, 1)
    left = dense(rng, shape, dtype)
    return (left * weights) @ [adjoint(left), dense(rng, shape, dtype)][rng.integers(2)]


def rotations(rng, shape, dtype):
    return np.linalg.qr(dense(rng, shape, dtype)).Q


def ties(rng, shape, dtype):
    """Eigenvalues that are repeated, exactly or nearly."""
    basis, values = rotations(rng, shape, dtype), rng.integers(-1, 3, (shape[0], 1, shape[-1]))
    apart = rng.normal(size=values.shape) * float(np.finfo(dtype).eps) ** each(rng, shape, 0.3, 3)
    return (basis * (values + apart)) @ adjoint(basis)


def power_law(rng, shape, dtype):
    root = dense(rng, shape, dtype) / np.arange(1, shape[-1] + 1) ** each(rng, shape, 0, 4)
    return root @ adjoint(root)


def rates(rng, shape, dtype):
    a = abs(sparse(rng, shape, dtype)) ** each(rng, shape, 1, 6)
    return a - np.eye(shape[-1]) * a.sum(-1, keepdims=True)


def oscillators(rng, shape, dtype):
    half, a = shape[-1] // 2, np.zeros(shape, wide(dtype))
    root = dense(rng, (shape[0], half, half), dtype)
    a[:, :half, half : 2 * half], a[:, half : 2 * half, :half] = np.eye(half), -root @ adjoint(root)
    a[:, half : 2 * half, half : 2 * half] = a[:, half : 2 * half, :half] * each(rng, shape, -0.1, 0.1).clip(0)
    return a


def companion(rng, shape, dtype):
    a = np.zeros(shape, wide(dtype)) + np.eye(shape[-1], k=-1)
    a[:, :1] = (dense(rng, shape, dtype) * units(rng, shape, dtype, 0.3))[:, :1]
    return a


def permutations(rng, shape, dtype):
    noise = sparse(rng, shape, dtype) * float(np.finfo(dtype).eps) ** each(rng, shape, 0.2, 4)
    return np.eye(shape[-1])[rng.random(shape[:2]).argsort(1)] + noise * rng.integers(2)


FAMILIES = (
    *(dense, sparse, integers, whole_range, whole_range, softmax, kernel, graph, graded, covariance, unbalanced),
    *(steep_chain, banded, lattice, triangular, sectors, low_rank, rotations, ties, power_law, rates, oscillators),
    *(companion, permutations, graded_downward),
)


def draw(rng, family, shape, dtype):
    """Now and then real in a complex array, Hermitian, or anywhere in the range that can hold the results."""
    limits, n = np.finfo(dtype), shape[-1]
    a = family(rng, shape, dtype).astype(wide(dtype))
    a = a.real if rng.random() < 0.1 else a
    a = from_lower(a) if rng.random() < 0.1 else a
    top = np.frexp(abs(a).max((1, 2), keepdims=True))[1]
    room = limits.maxexp - 2 - np.ceil(np.log2(n)) - top
    shift = np.round(each(rng, shape, limits.minexp, limits.maxexp)) * (rng.random() < 0.2)
    return (a * np.exp2(np.minimum(shift, room).clip(-1000, 1000))).astype(dtype)
