"""How a backend tells the engine that a call must go elsewhere."""

from batcheig.core.errors import BackendError


class SwitchedOffError(BackendError):
    """The backend has become unavailable since the call was planned."""


class DeviceMemoryError(BackendError, MemoryError):
    """Not even one matrix fits in the GPU's free memory."""
