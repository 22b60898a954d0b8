"""Numba's arrays: the machine code that hands them to the C entry point. Its caller is in `api/numba.py`."""

import json
from typing import Any

import numpy as np
from llvmlite import binding, ir
from numba import from_dtype, types
from numba.core import cgutils
from numba.extending import intrinsic
from numba.np.numpy_support import as_dtype

from batcheig.backends.cpu.extension import native

_INT, _INDEX, _POINTER = ir.IntType(32), cgutils.intp_t, cgutils.voidptr_t

for _name, _address in native.symbols.items():  # by name, so that a cached function holds no address
    binding.add_symbol(_name, _address)


def array_types(request: str) -> list[Any]:
    """Of the outputs and the status."""
    return [types.Array(from_dtype(np.dtype(dtype)), rank, "C") for rank, dtype in json.loads(request)["outputs"]]


@intrinsic(prefer_literal=True)
def recall(_: Any, request: Any, numbers: Any) -> Any:
    """The plan, which is 0 if there is none, and the shapes of its arrays, end to end."""
    shapes = types.UniTuple(types.intp, sum(x.ndim for x in array_types(request.literal_value)))

    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        text = context.insert_const_string(builder.module, request.literal_value)
        lengths = cgutils.alloca_once(builder, context.get_value_type(shapes))
        given = _address_of(builder, arguments[1]), _INT(len(numbers))
        plan = _call(builder, "batcheig_recall", _POINTER, text, *given, builder.bitcast(lengths, _POINTER))
        results = builder.ptrtoint(plan, _INDEX), builder.load(lengths)
        return context.make_tuple(builder, signature.return_type, results)

    return types.Tuple([types.intp, shapes])(request, numbers), generate


@intrinsic(prefer_literal=True)
def allocated(_: Any, request: Any, shapes: Any) -> Any:
    kinds = array_types(request.literal_value)

    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        lengths, arrays = iter(cgutils.unpack_tuple(builder, arguments[1])), []
        for kind in kinds:
            shape_type = types.Tuple([types.intp] * kind.ndim)
            shape = context.make_tuple(builder, shape_type, [next(lengths) for _ in range(kind.ndim)])
            typed = kind(shape_type, types.DType(kind.dtype))
            arrays.append(context.compile_internal(builder, _empty, typed, [shape, context.get_dummy_value()]))
        return context.make_tuple(builder, signature.return_type, arrays)

    return types.Tuple(kinds)(request, shapes), generate


@intrinsic
def solve(_: Any, plan: Any, inputs: Any, outputs: Any) -> Any:
    """`batcheig_api.solve`, for two tuples of arrays."""

    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        lists = []
        for kinds, arrays in zip((inputs, outputs), arguments[1:], strict=True):
            pairs = zip(kinds, cgutils.unpack_tuple(builder, arrays), strict=True)
            described = cgutils.pack_array(builder, [_described(context, builder, *pair) for pair in pairs])
            lists += [_address_of(builder, described), _INT(len(kinds))]
        return _call(builder, "batcheig_solve", _INDEX, builder.inttoptr(arguments[0], _POINTER), *lists, _POINTER(None))

    return types.intp(types.intp, inputs, outputs), generate


def _empty(shape: Any, dtype: Any) -> Any:
    return np.empty(shape, dtype)


def _described(context: Any, builder: Any, kind: Any, value: Any) -> Any:
    """A `batcheig_array`."""
    array, dtype = context.make_array(kind)(context, builder, value), as_dtype(kind.dtype)
    numbers = _INT(ord(dtype.kind)), _INT(dtype.itemsize), _INT(kind.ndim)
    axes = _address_of(builder, array.shape), _address_of(builder, array.strides)
    return cgutils.pack_struct(builder, [builder.bitcast(array.data, _POINTER), *numbers, *axes])


def _address_of(builder: Any, value: Any) -> Any:
    return builder.bitcast(cgutils.alloca_once_value(builder, value), _POINTER)


def _call(builder: Any, name: str, result: Any, *arguments: Any) -> Any:
    signature = ir.FunctionType(result, [x.type for x in arguments])
    return builder.call(cgutils.get_or_insert_function(builder.module, signature, name), arguments)
