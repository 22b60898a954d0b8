"""As much of CuPy as batcheig uses, and as strict: no mixing with NumPy arrays, and float32 subnormals flushed."""

import operator
from contextlib import contextmanager
from types import ModuleType, SimpleNamespace

import numpy as np
import scipy.linalg

from tests.backends.cuda.fake.kernels import module_class, set_attribute
from tests.backends.cuda.fake.machine import POISON, Block, OutOfMemoryError, Stream, require

CREATING = ["arange", "eye", "full", "tri", "zeros"]
MOVING = [
    "broadcast_to",
    "concatenate",
    "may_share_memory",
    "moveaxis",
    "roll",
    "shares_memory",
    "take_along_axis",
    "tril",
    "where",
]
COMPUTING = ["abs", "argsort", "count_nonzero", "exp", "frexp", "isfinite", "log", "maximum", "sign", "sqrt"]
VIEWING_METHODS = ["copy", "diagonal", "reshape", "swapaxes", "view"]
COMPUTING_METHODS = ["all", "any", "astype", "conj", "max", "min", "sum"]
_OPERATORS = [
    "add",
    "sub",
    "mul",
    "truediv",
    "floordiv",
    "pow",
    "matmul",
    "and",
    "or",
    "lt",
    "le",
    "gt",
    "ge",
    "eq",
    "ne",
]


class CUDARuntimeError(RuntimeError):
    status = 0


class CUDADriverError(RuntimeError):
    status = 0


class CUBLASError(RuntimeError):
    status = 1  # NOT_INITIALIZED


def flushed(x):
    if not isinstance(x, np.ndarray | np.generic) or x.dtype.char not in "fF":
        return x
    copy = np.array(x)
    for part in (copy.real, copy.imag) if x.dtype.kind == "c" else (copy,):
        part[abs(part) < np.finfo(np.float32).tiny] = 0
    return copy


def cast(x, dtype):
    changes_precision = x.dtype.kind in "fc" and (x.dtype.char in "fF") != (np.dtype(dtype).char in "fF")
    return flushed(flushed(x).astype(dtype)) if changes_precision else x.astype(dtype, copy=False)


class ndarray:
    __array_ufunc__ = __hash__ = None

    def __init__(self, block, view):
        self._block, self._view = block, view

    def __array__(self, *_, **__):
        raise TypeError("Implicit conversion to a NumPy array is not allowed. Please use `.get()`.")

    def __getattr__(self, name):
        if name in ("shape", "dtype", "ndim", "size", "strides", "itemsize", "nbytes"):
            return getattr(self._view, name)
        if name in ("real", "imag", "T"):
            return ndarray(self._block, getattr(self._view, name))
        if name not in VIEWING_METHODS + COMPUTING_METHODS:
            raise AttributeError(name)

        def method(*arguments, **keywords):
            self._machine.calls.add((f"ndarray.{name}", 1 + len(arguments), tuple(keywords)))
            return run(
                self._machine, getattr(np.ndarray, name), self, *arguments, flush=name in COMPUTING_METHODS, **keywords
            )

        return method

    @property
    def _machine(self):
        return self._block.machine

    @property
    def device(self):
        return SimpleNamespace(id=self._block.stream.device)

    @property
    def flags(self):
        return SimpleNamespace(c_contiguous=self._view.flags.c_contiguous)

    @property
    def data(self):
        require(self._view.flags.c_contiguous, "a raw pointer is taken to an array that is not contiguous")
        with self._machine.lock:
            self._machine.addressed[self._block.start] = self._block
        return SimpleNamespace(ptr=self._view.ctypes.data)

    def __len__(self):
        return len(self._view)

    def __bool__(self):
        return bool(self.get())

    def tolist(self):
        return self.get().tolist()

    def __neg__(self):
        return run(self._machine, operator.neg, self, flush=True)

    def __getitem__(self, index):
        index = _index(index)
        whole = index if any(item is ... for item in index) else (*index, ...)  # a view, not a scalar
        return run(self._machine, lambda x: x[whole], self)

    def __setitem__(self, index, values):
        index = _index(index)
        write(self, lambda x, y: x.__setitem__(index, cast(np.asarray(y), x.dtype)), values)

    def astype(self, dtype, copy=True):
        return run(self._machine, lambda x: cast(x.copy() if copy else x, dtype), self)

    def get(self, out=None, blocking=True):
        machine, source = self._machine, self._view
        out = np.empty(self.shape, self.dtype) if out is None else out
        require((out.shape, out.dtype) == (self.shape, self.dtype) and out.flags.c_contiguous, "`out` does not match")
        machine.log.append(("download", len(source) if source.ndim else 1))
        with _on_device(machine, self.device.id):
            stream = machine.current_stream()
            if not source.flags.c_contiguous:
                with stream:  # CuPy makes its contiguous copy in such a block
                    pass
            if blocking:
                stream.submit(lambda: np.copyto(out, source), [(self._block, source)])
                stream.synchronize()
            else:
                _, target = pinned = machine.at(out.ctypes.data, out.dtype, out.size, pinned=True)
                stream.submit(lambda: np.copyto(target, source.ravel()), [(self._block, source)], [pinned])
        return out

    def set(self, array):
        machine, target = self._machine, self._view
        require((array.shape, array.dtype) == (self.shape, self.dtype), "the host array does not match")
        require(target.flags.c_contiguous, "cannot set a non-contiguous array")
        machine.log.append(("upload", len(target) if target.ndim else 1))
        pinned = machine.find(array.ctypes.data, array.nbytes, pinned=True)
        source = pinned[1].view(array.dtype).reshape(array.shape) if pinned else array.copy()
        machine.current_stream().submit(
            lambda: np.copyto(target, source), [pinned] * bool(pinned), [(self._block, target)]
        )


def _define_operator(name):
    function = getattr(operator, f"__{name}__")
    setattr(ndarray, f"__{name}__", lambda x, y: run(x._machine, function, x, y, flush=True))
    setattr(ndarray, f"__r{name}__", lambda x, y: run(x._machine, function, y, x, flush=True))


for _name in _OPERATORS:
    _define_operator(_name)


def _index(index):
    """An index may hold NumPy arrays."""
    return tuple(x.get() if isinstance(x, ndarray) else x for x in (index if isinstance(index, tuple) else (index,)))


def _unwrapped(x, found):
    if isinstance(x, ndarray):
        found.append(x)
        return x._view
    if isinstance(x, tuple | list):
        return type(x)(_unwrapped(item, found) for item in x)
    if isinstance(x, np.ndarray) or (isinstance(x, int) and type(x) not in (int, bool)):
        raise TypeError(f"Unsupported type {type(x)}")
    return x


def run(machine, function, *arguments, flush=False, **keywords):
    """Compute at once, after what is queued on the current stream. A result that is a view has touched no memory."""
    found, stream = [], machine.current_stream()
    arguments = _unwrapped(arguments, found)
    keywords = {name: _unwrapped(value, found) for name, value in keywords.items()}

    def compute():
        with np.errstate(all="ignore"):
            return function(*(map(flushed, arguments) if flush else arguments), **keywords)

    def wrapped(x):
        x = np.asarray(flushed(x) if flush else x)
        return ndarray(Block(machine, x if x.flags.owndata else (x := x.copy("K")), stream), x)

    with machine.lock:
        result = compute()
        if isinstance(result, bool):
            return result
        if isinstance(result, np.ndarray) and found and np.may_share_memory(result, found[0]._view):
            return ndarray(found[0]._block, result)
        if stream.queue:
            stream.drain()
            result = compute()
        results = list(map(wrapped, result if isinstance(result, tuple) else [result]))
        stream.submit(None, [(x._block, x._view) for x in found], [(x._block, x._view) for x in results])
    return tuple(results) if isinstance(result, tuple) else results[0]


def write(target, function, *arguments):
    found, stream = [], target._machine.current_stream()
    arguments = _unwrapped(arguments, found)
    stream.submit(
        lambda view=target._view: function(view, *arguments),
        [(x._block, x._view) for x in found],
        [(target._block, target._view)],
    )
    stream.drain()


@contextmanager
def _on_device(machine, device):
    before, machine.thread.device = machine.thread.device, device
    try:
        yield
    finally:
        machine.thread.device = before


def solve_triangular(a, b, trans=0, lower=False):
    require(a.shape[:-2] == b.shape[:-2] and a.dtype == b.dtype, "incompatible batch count or dtype")

    if not a._machine.has_room_for_a_handle():
        raise CUBLASError

    def solve(a, b):
        pairs = zip(a, b, strict=True)
        return np.array([scipy.linalg.solve_triangular(x, y, trans, lower, check_finite=False) for x, y in pairs])

    return run(a._machine, solve, a, b)


def _cuda(machine):
    class Device:
        compute_capability = property(lambda self: str(machine.capabilities[self.id]))

        def __init__(self, device):
            self.id, self._scope = device, _on_device(machine, device)

        def use(self):
            machine.thread.device = self.id

        def __enter__(self):
            self._scope.__enter__()

        def __exit__(self, *_):
            self._scope.__exit__(None, None, None)

    runtime = SimpleNamespace(
        CUDARuntimeError=CUDARuntimeError,
        getDevice=lambda: machine.thread.device,
        getDeviceCount=lambda: len(machine.default_streams),
        getDeviceProperties=lambda _: {"name": b"Fake GPU"},
    )
    return SimpleNamespace(
        Device=Device,
        Module=module_class(machine),
        Stream=lambda non_blocking=False: Stream(machine, machine.thread.device),
        cublas=SimpleNamespace(CUBLASError=CUBLASError),
        memory=SimpleNamespace(OutOfMemoryError=OutOfMemoryError),
        get_current_stream=machine.current_stream,
        runtime=runtime,
        driver=SimpleNamespace(CUDADriverError=CUDADriverError, funcSetAttribute=set_attribute),
    )


def cupy_module(machine):
    def empty(shape, dtype):
        view = np.empty(shape, dtype)
        view.reshape(-1).view(np.uint8)[:] = POISON
        return ndarray(Block(machine, view, machine.current_stream()), view)

    def asarray(x):
        if isinstance(x, ndarray):
            return x
        host = np.asarray(x)
        return run(machine, lambda: host.astype(host.dtype.newbyteorder("=")))

    def ascontiguousarray(x, dtype=None):
        return run(machine, lambda y: np.ascontiguousarray(cast(y, dtype or y.dtype)), x)

    def copyto(target, values, where=True):
        write(target, lambda x, y, mask: np.copyto(x, y, where=mask), values, where)

    def like_numpy(name):
        def function(*arguments, **keywords):
            machine.calls.add((name, len(arguments), tuple(keywords)))
            return run(machine, getattr(np, name), *arguments, flush=name in COMPUTING, **keywords)

        return function

    def free_all_blocks():
        machine.pooled = machine.in_use

    pool = SimpleNamespace(free_bytes=lambda: machine.pooled - machine.in_use, free_all_blocks=free_all_blocks)
    module = ModuleType("cupy")
    vars(module).update({name: like_numpy(name) for name in CREATING + MOVING + COMPUTING})
    vars(module).update({function.__name__: function for function in (empty, asarray, ascontiguousarray, copyto)})
    vars(module).update(ndarray=ndarray, cuda=_cuda(machine), get_default_memory_pool=lambda: pool, __version__="14")
    module.get_default_pinned_memory_pool = lambda: SimpleNamespace(free_all_blocks=machine.idle_pinned.clear)
    return module
