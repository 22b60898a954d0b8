"""Numba's entry point. Every program that uses Numba runs it, so it stays outside batcheig, which it would import."""

import sys


def register() -> None:
    """If batcheig is imported later, it calls this again."""
    if sys.modules.get("batcheig"):
        from batcheig.api import numba

        numba.register()
