"""Telling one model of CPU from another."""

import ctypes
import os
import sys
from contextlib import suppress
from functools import cache
from itertools import takewhile

from batcheig.backends.cpu.extension import native

# A hypervisor may give one name to several generations, and ARM has no name at all.
_NUMBERS = "cpu family", "model", "CPU implementer", "CPU part"


@cache
def cpu_identity() -> str:
    """The same on every node with this model of CPU, however many of its cores a job is given."""
    facts = {"model name": _mac_name()} if sys.platform == "darwin" else _first_processor()
    numbers = [f"{key.lower()} {facts[key]}" for key in _NUMBERS if key in facts]
    name = " ".join(facts.get("model name", facts.get("cpu", "CPU")).split())
    return f"{name} ({', '.join([os.uname().machine, *numbers, native.targets()[-1]])})"


def _first_processor() -> dict[str, str]:
    with suppress(OSError), open("/proc/cpuinfo", errors="replace") as file:
        pairs = (line.partition(":") for line in takewhile(str.strip, file))
        return {key.strip(): value.strip() for key, _, value in pairs}
    return {}


def _mac_name() -> str:
    name = ctypes.create_string_buffer(256)
    size = ctypes.c_size_t(len(name))
    ctypes.CDLL(None).sysctlbyname(b"machdep.cpu.brand_string", name, ctypes.byref(size), None, ctypes.c_size_t(0))
    return name.value.decode(errors="replace")
