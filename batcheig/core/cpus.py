"""How many CPUs this process may use, which `os.cpu_count` does not say."""

import math
import os
from collections.abc import Iterator
from contextlib import suppress
from functools import cache
from itertools import product
from pathlib import Path

from batcheig.core.forks import after_fork


@cache
def usable_cpus() -> int:
    """The CPUs that affinity and the cgroup quota allow."""
    allowed = len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1
    return min([allowed, *cgroup_quotas(Path("/proc/self/cgroup"), Path("/sys/fs/cgroup"))])


def cgroup_quotas(membership: Path, root: Path) -> Iterator[int]:
    """The CPU quota, rounded up, of each enclosing cgroup that has one (version 2 or 1)."""
    try:
        entries = [line.split(":", 2) for line in membership.read_text().splitlines()]
    except OSError:
        return
    for _, controllers, name in entries:
        if controllers and "cpu" not in controllers.split(","):
            continue
        files = ("cpu.cfs_quota_us", "cpu.cfs_period_us") if controllers else ("cpu.max",)
        group = Path(name.lstrip("/"))
        # Version 1 may name the mount's controllers in another order.
        mounts = [path for path in root.glob("*cpu*") if "cpu" in path.name.split(",")] if controllers else [root]
        for mount, folder in product(mounts, (group, *group.parents)):
            with suppress(OSError, ValueError):  # no such level inside a container, or "max"
                text = " ".join((mount / folder / file).read_text() for file in files)
                quota, period = map(int, text.split())
                if quota > 0:
                    yield math.ceil(quota / period)


# A forked worker is often pinned to fewer cores before its first call.
after_fork(usable_cpus.cache_clear)
