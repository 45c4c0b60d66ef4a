"""Refuse a job that cannot fit, before anything is allocated."""

import os
from contextlib import suppress
from functools import cache
from pathlib import Path

from kblp._util.errors import InputError


def require_memory(size: float, job: str, advice: str) -> None:
    """Raise InputError if `size` bytes are more than the machine, or its container, has."""
    if not hasattr(os, "sysconf"):  # Windows does not overcommit, so allocation fails cleanly
        return
    machine = os.sysconf("SC_PHYS_PAGES") * os.sysconf("SC_PAGE_SIZE")
    memory = min([machine, *_container_limits()])
    if size > memory:
        holder = "this machine has" if memory == machine else "this process is limited to"
        raise InputError(
            f"{job} needs about {size / 1e9:,.1f} GB of memory, but {holder} "
            f"{memory / 1e9:,.1f} GB; {advice}"
        )


@cache
def _container_limits(root: Path = Path("/")) -> list[int]:
    """Return the memory limits, in bytes, of the Linux control groups that hold this process."""
    try:
        memberships = (root / "proc/self/cgroup").read_text().splitlines()
    except OSError:
        return []
    limits = []
    for membership in memberships:
        _, controllers, path = membership.split(":", 2)
        if not controllers:  # version 2
            pattern = "sys/fs/cgroup/{}/memory.max"
        elif "memory" in controllers.split(","):  # version 1
            pattern = "sys/fs/cgroup/memory/{}/memory.limit_in_bytes"
        else:
            continue
        # A parent's limit binds too, and a container may see its own group mounted as the top.
        for group in (path, *Path(path).parents):
            with suppress(OSError, ValueError):  # no limit: the file is absent, or says "max"
                limits.append(int((root / pattern.format(group)).read_text()))
    return limits
