"""The values that every layer shares. Imports nothing else of ours."""

from batcheig.core.call import Call, OnError, Options, Precision
from batcheig.core.devices import fill_with_nan, namespace, namespace_of, nan_of, to_host
from batcheig.core.errors import BackendError, BatchError, DeviceError, DeviceMemoryError, SwitchedOffError
from batcheig.core.family import Family
from batcheig.core.packed import Packed, Source, Triangle, arrays_in, source_of
from batcheig.core.problem import DType, Problem, Shape, Spec, check_mask, describe, spec_of
from batcheig.core.results import Array, Factors, Result, Status, Values
