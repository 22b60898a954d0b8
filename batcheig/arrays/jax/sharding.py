"""JAX's types say how an array is spread over devices, and a foreign call's results say nothing."""

from typing import Any

import jax
from jax.sharding import PartitionSpec

from batcheig.core import Array


def gathered(x: Array) -> Array:
    """Whole on every device, as XLA makes a foreign call's operands anyway."""
    sharding = jax.typeof(x).sharding
    return jax.reshard(x, sharding.update(spec=PartitionSpec())) if any(sharding.spec) else x


def varying_like(arrays: Any, others: Any) -> Any:
    """Inside `shard_map`, marked as differing between devices wherever one of the others does."""
    axes = {axis for x in jax.tree.leaves(others) for axis in _varying(x)}
    return jax.tree.map(lambda x: jax.lax.pcast(x, tuple(axes - _varying(x)), to="varying"), arrays)


def _varying(x: Array) -> set[Any]:
    return set(jax.typeof(x).manual_axis_type.varying)
