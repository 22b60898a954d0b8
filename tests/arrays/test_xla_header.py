"""native/entry/xla.hpp against the header of the installed jaxlib. The compiler does the comparing."""

import os
import subprocess
from pathlib import Path

import pytest

import batcheig

NATIVE = Path(batcheig.get_include()).parent
CODES = {
    "major_version": "API_MAJOR",
    "asks_for_metadata": "Extension_Metadata",
    "executing": "ExecutionStage_EXECUTE",
    "array_attribute": "AttrType_ARRAY",
    "text_attribute": "AttrType_STRING",
    "invalid_argument": "Error_Code_INVALID_ARGUMENT",
    "out_of_memory": "Error_Code_RESOURCE_EXHAUSTED",
    "internal_error": "Error_Code_INTERNAL",
    "boolean": "DataType_PRED",
    **{f"int{bits}": f"DataType_S{bits}" for bits in (8, 32, 64)},
    **{f"float{bits}": f"DataType_F{bits}" for bits in (32, 64)},
    **{f"complex{bits}": f"DataType_C{bits}" for bits in (64, 128)},
}
HEAD = "head.bytes=struct_size head.extension=extension_start"
MEMBERS = {
    ("Version", "Api_Version"): f"{HEAD} major=major_version minor=minor_version",
    ("Metadata", "Metadata"): "bytes=struct_size version=api_version traits=traits",
    ("Extension", "AnyExtension"): "bytes=struct_size kind=type next=next",
    ("Extension", "Metadata_Extension"): "metadata=metadata",
    ("Complaint", "Error_Create_Args"): f"{HEAD} message=message code=errc",
    ("Runtime", "Api"): f"{HEAD} version=api_version make_error=XLA_FFI_Error_Create",
    ("Buffer", "Buffer"): f"{HEAD} element=dtype data=data rank=rank shape=dims",
    ("Buffers", "Args"): f"{HEAD} count=size kinds=types items=args",
    ("Buffers", "Rets"): f"{HEAD} count=size kinds=types items=rets",
    ("Text", "ByteSpan"): "characters=ptr length=len",
    ("Numbers", "Array"): "element=dtype count=size data=data",
    ("Attributes", "Attrs"): f"{HEAD} count=size kinds=types names=names values=attrs",
    ("Frame", "CallFrame"): f"{HEAD} runtime=api context=ctx stage=stage operands=args results=rets attributes=attrs",
}


def test_each_offset_and_code_is_jaxlibs():
    include = pytest.importorskip("jax").ffi.include_dir()
    claims = [f"int(batcheig::xla::{ours}) == int(XLA_FFI_{theirs})" for ours, theirs in CODES.items()]
    for (ours, theirs), members in MEMBERS.items():
        for x, y in (pair.split("=") for pair in members.split()):
            claims.append(f"offsetof(batcheig::xla::{ours}, {x}) == offsetof(XLA_FFI_{theirs}, {y})")
            claims.append(f"sizeof(batcheig::xla::{ours}::{x}) == sizeof(XLA_FFI_{theirs}::{y})")
    source = '#include "entry/xla.hpp"\n#include "xla/ffi/api/c_api.h"\n'
    source += "using XLA_FFI_AnyExtension = decltype(XLA_FFI_Metadata_Extension::extension_base);\n"  # it was renamed
    source += "".join(f'static_assert({claim}, "{claim}");\n' for claim in claims)
    command = [os.environ.get("CXX", "c++"), "-std=c++17", "-fsyntax-only", f"-I{NATIVE}", f"-I{include}", "-xc++", "-"]
    done = subprocess.run(command, input=source, capture_output=True, text=True)
    assert done.returncode == 0, done.stderr
