"""How much more memory this process may take, on a machine of its own or in a container."""

from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path

import psutil

PROC_CGROUP, CGROUPS = Path("/proc/self/cgroup"), Path("/sys/fs/cgroup")


def free_host_memory() -> int:
    """In bytes. It counts the page cache as free, so it includes the weights that are mapped."""
    return min([int(psutil.virtual_memory().available), *_room_under_limits()])


def _room_under_limits() -> Iterator[int]:
    """For each cgroup that the process is in, as under Docker or SLURM. psutil sees only the machine."""
    for line in PROC_CGROUP.read_text().splitlines() if PROC_CGROUP.exists() else ():
        _, controllers, group = line.split(":", 2)
        if not controllers:  # version 2
            root, limit, used = CGROUPS, "memory.max", "anon"
        elif "memory" in controllers.split(","):
            root, limit, used = CGROUPS / "memory", "memory.limit_in_bytes", "total_rss"
        else:
            continue
        own = Path(group.lstrip("/"))
        for folder in (root / part for part in (own, *own.parents)):
            with suppress(OSError, ValueError, KeyError):  # the group is out of sight, or its limit is "max"
                usage = dict(map(str.split, (folder / "memory.stat").read_text().splitlines()))
                yield int((folder / limit).read_text()) - int(usage[used])
