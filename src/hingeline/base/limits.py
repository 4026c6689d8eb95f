"""The cores and the memory that this process may use.

Control groups are read here because joblib and psutil see at most the outermost one, which misses the limits
of a Slurm job or a systemd service. Importing joblib would also slow every small command.
"""

import math
import os
from collections.abc import Iterator
from functools import cache
from pathlib import Path

from hingeline.errors import InputError

_OWN_GROUPS = Path("/proc/self/cgroup")
_GROUPS_ROOT = Path("/sys/fs/cgroup")
# Read once, as OpenMP does: Dask sets it in the process that starts a local cluster, for the workers' sake.
_OPENMP_THREADS = os.environ.get("OMP_NUM_THREADS", "").partition(",")[0].strip()


def core_limit() -> int:
    """The least of the cores that the process may run on, its CPU quotas and OMP_NUM_THREADS."""
    cores = len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1
    return min([cores, *_core_quotas(), *_positive([_OPENMP_THREADS])])


def memory_limit() -> float:
    """HINGELINE_MEMORY_MB, or else the least of the computer's, the container's and the process's limits.

    Free memory is not consulted: the same command on the same computer should give the same model.
    """
    if given := os.environ.get("HINGELINE_MEMORY_MB"):
        if not given.isdecimal():
            raise InputError(f"HINGELINE_MEMORY_MB must be a whole number, not {given!r}")
        return int(given) * 1e6
    if os.name != "posix":
        import psutil

        return psutil.virtual_memory().total
    import resource

    computer = os.sysconf("SC_PHYS_PAGES") * os.sysconf("SC_PAGE_SIZE")
    process = resource.getrlimit(resource.RLIMIT_DATA)[0]
    return min(limit for limit in (computer, process, *_memory_quotas()) if limit > 0)


@cache
def _core_quotas() -> list[int]:
    """Each is a time to run over a period. Without a quota, only the period is a positive number."""
    settings = map(_positive, _group_settings("cpu", "cpu.max", "cpu.cfs_quota_us", "cpu.cfs_period_us"))
    return [math.ceil(times[0] / times[1]) for times in settings if len(times) == 2]


@cache
def _memory_quotas() -> list[int]:
    settings = _group_settings("memory", "memory.max", "memory.limit_in_bytes")
    return [limit for words in settings for limit in _positive(words)]


def _group_settings(controller: str, *files: str) -> Iterator[list[str]]:
    """The words in these files, for the process's own control group and each one that encloses it."""
    for line in _text(_OWN_GROUPS).splitlines():
        _, controllers, path = line.split(":", 2)
        if not controllers or controller in controllers.split(","):  # version 2 has one tree for them all
            tree, group = _GROUPS_ROOT / (controllers and controller), Path(path.lstrip("/"))
            for folder in (group, *group.parents):
                yield [word for name in files for word in _text(tree / folder / name).split()]


def _text(path: Path) -> str:
    try:
        return os.fsdecode(path.read_bytes())
    except OSError:  # another system, the other version, or a group that the container hides
        return ""


def _positive(words: list[str]) -> list[int]:
    return [int(word) for word in words if word.isdecimal() and int(word) > 0]
