"""The memory limit of this process, and recognition of failed allocations, without torch."""

import errno
import os
import re
import sys
from contextlib import suppress
from pathlib import Path

from inpaint_zoo.errors import UserError

# Versions 2 and 1, as a container sees them.
CGROUP_LIMIT_FILES = ("/sys/fs/cgroup/memory.max", "/sys/fs/cgroup/memory/memory.limit_in_bytes")
# torch, OpenCV and the dynamic loader raise generic error types, so only the message identifies it.
ALLOCATION_FAILURE = re.compile(
    r"out of memory|not enough memory|insufficient memory|(can't|cannot) allocate memory|bad_alloc"
    r"|invalid buffer size|size calculation overflowed|failed to map segment|_ALLOC_FAILED",
    re.IGNORECASE,
)


def get_memory_limit() -> int:
    """Return the least of physical memory, the container's limit and `ulimit`, in bytes."""
    limits = [sys.maxsize]
    if sys.platform != "win32":
        import resource

        limits.append(os.sysconf("SC_PHYS_PAGES") * os.sysconf("SC_PAGE_SIZE"))
        limits += [resource.getrlimit(key)[0] for key in (resource.RLIMIT_AS, resource.RLIMIT_DATA)]
    for file in CGROUP_LIMIT_FILES:
        with suppress(OSError, ValueError):
            limits.append(int(Path(file).read_text()))
    return min(limit for limit in limits if limit > 0)


def require_memory(byte_count: int, subject: str, hint: str) -> None:
    """Refuse `subject` if `byte_count`, a lower bound of its memory use, exceeds the limit."""
    if byte_count > (limit := get_memory_limit()):
        raise UserError(
            f"{subject} needs at least {byte_count / 2**30:,.1f} GiB of memory, and this process "
            f"can use {limit / 2**30:,.1f} GiB. {hint}"
        )


def is_out_of_memory(error: BaseException) -> bool:
    """Tell whether `error`, or an error that caused it, is a failed host or device allocation."""
    if isinstance(error, MemoryError):
        return True
    if isinstance(error, OSError):
        return error.errno == errno.ENOMEM
    if ALLOCATION_FAILURE.search(str(error)):
        return True
    return error.__cause__ is not None and is_out_of_memory(error.__cause__)
