"""get_include."""

from pathlib import Path


def get_include() -> str:
    """Return the folder of ``batcheig.h``, for building an extension that calls batcheig from C."""
    return str(Path(__file__).parents[1] / "native" / "include")
