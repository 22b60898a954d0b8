"""Telling one model of CPU from another."""

import ctypes
import os
import re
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
    facts = _facts()
    numbers = [f"{key.lower()} {facts[key]}" for key in _NUMBERS if key in facts]
    name = " ".join(facts.get("model name", facts.get("cpu", "CPU")).split())
    return f"{name} ({', '.join([facts['machine'], *numbers, native.targets()[-1]])})"


if sys.platform == "win32":

    def _facts() -> dict[str, str]:
        import sysconfig
        import winreg

        facts = {"machine": sysconfig.get_platform()}
        place = r"HARDWARE\DESCRIPTION\System\CentralProcessor\0"
        with suppress(OSError), winreg.OpenKey(winreg.HKEY_LOCAL_MACHINE, place) as key:
            facts["model name"] = winreg.QueryValueEx(key, "ProcessorNameString")[0]
            if numbers := re.search(r"Family (\w+) Model (\w+)", winreg.QueryValueEx(key, "Identifier")[0]):
                facts["cpu family"], facts["model"] = numbers.groups()
        return facts

else:

    def _facts() -> dict[str, str]:
        facts = {"model name": _mac_name()} if sys.platform == "darwin" else _first_processor()
        return facts | {"machine": os.uname().machine}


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
