"""Letting a CPU backend solve arrays that are on a GPU, by copying each range there and back."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from batcheig.backends.protocol import Solve
from batcheig.core import Array, Call, Source, Status, namespace, namespace_of, to_host
from batcheig.core.devices import downloaded


def moved_to_host(call: Call) -> Call:
    """The same call on host copies. The caller's function still gets the arrays that it expects."""
    xp, function = namespace(call.device), call.function
    moved = call.on(to_host(call.a), to_host(call.b), None, call.where)
    return moved._replace(function=lambda w: to_host(function(xp.asarray(w)))) if function else moved


def staged(solve: Solve) -> Solve:
    def solve_copies(
        a: Source, b: Source | None, outputs: Sequence[Array], status: Array, scratch: dict[str, Any] | None
    ) -> int:
        skips = (status != Status.OK).any()
        copies = [downloaded(output) if skips else np.empty(output.shape, output.dtype) for output in outputs]
        # No scratch: it knows a factored `b` by its address, which the next range's copy may reuse.
        failures = solve(to_host(a), to_host(b), copies, status, None)
        for output, copy in zip(outputs, copies, strict=True):
            if output.flags.c_contiguous:  # which needs no more device memory, whose lack may be why we are here
                output.set(copy)
            else:
                output[...] = namespace_of(output).asarray(copy)
        return failures

    return solve_copies
