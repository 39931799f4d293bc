"""How many CPUs this process may use. Python's own counts see a container's cpuset, but not its CPU limit."""

import math
import os
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path

_QUOTA_FILES = {"cgroup2": ["cpu.max"], "cgroup": ["cpu.cfs_quota_us", "cpu.cfs_period_us"]}


def cores(process: Path = Path("/proc/self")) -> int:
    """Part of a CPU counts as one, so that none of a limit goes unused."""
    counts = [len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1]
    with suppress(OSError, ValueError):  # Only Linux has cgroups.
        for files in _quota_files(process):
            with suppress(OSError, ValueError):  # Without a limit they are absent, or say `max` or -1.
                quota, period = (int(word) for file in files for word in file.read_text().split())
                if quota > 0 and period > 0:
                    counts.append(math.ceil(quota / period))
    return min(counts)


def _quota_files(process: Path) -> Iterator[list[Path]]:
    """Of its cgroup and of each above it, whose limits bind it too."""
    own = {}
    for line in os.fsdecode((process / "cgroup").read_bytes()).splitlines():
        _, controllers, path = line.split(":", 2)
        if not controllers or "cpu" in controllers.split(","):
            own["cgroup" if controllers else "cgroup2"] = Path(path)
    for line in os.fsdecode((process / "mountinfo").read_bytes()).splitlines():
        mount, _, filesystem = line.partition(" - ")
        (root, point), kind = mount.split()[3:5], filesystem.partition(" ")[0]
        if kind in own and own[kind].is_relative_to(root):  # A container mounts only its own part of the tree.
            inner = own[kind].relative_to(root)
            for folder in (inner, *inner.parents):
                yield [point / folder / name for name in _QUOTA_FILES[kind]]
