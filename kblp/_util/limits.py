"""Refuse a job that cannot fit, before anything is allocated."""

import os

from kblp._util.errors import InputError


def require_memory(size: float, job: str, advice: str) -> None:
    """Raise InputError if `size` bytes are more than the machine has."""
    if not hasattr(os, "sysconf"):  # Windows does not overcommit, so allocation fails cleanly
        return
    memory = os.sysconf("SC_PHYS_PAGES") * os.sysconf("SC_PAGE_SIZE")
    if size > memory:
        raise InputError(
            f"{job} needs about {size / 1e9:,.1f} GB of memory, but this machine has "
            f"{memory / 1e9:,.1f} GB; {advice}"
        )
