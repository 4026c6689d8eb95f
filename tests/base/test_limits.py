"""The cores and memory that a process may use, under control groups laid out as Linux shows them."""

import os
import subprocess
import sys
from types import SimpleNamespace

import psutil
import pytest

from hingeline.base import limits
from hingeline.base.threads import thread_count

MB = 1_000_000


@pytest.fixture
def groups(tmp_path, monkeypatch):
    """Puts the process in control groups, on a computer with 16 cores."""

    def forget():
        limits._core_quotas.cache_clear()
        limits._memory_quotas.cache_clear()

    def enter(membership, files):
        for name, text in {"own": membership, **files}.items():
            (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
            (tmp_path / name).write_text(f"{text}\n")

    monkeypatch.setattr(os, "sched_getaffinity", lambda _: range(16), raising=False)
    monkeypatch.setattr(limits, "_OPENMP_THREADS", "")
    monkeypatch.setattr(limits, "_OWN_GROUPS", tmp_path / "own")
    monkeypatch.setattr(limits, "_GROUPS_ROOT", tmp_path)
    monkeypatch.delenv("HINGELINE_MEMORY_MB", raising=False)
    forget()
    yield enter
    forget()


@pytest.mark.parametrize(
    ("membership", "files", "cores"),
    [
        ("0::/", {"cpu.max": "250000 100000"}, 3),
        ("0::/", {"cpu.max": "10000 100000"}, 1),
        ("0::/", {"cpu.max": "max 100000"}, 16),
        ("0::/", {"cpu.max": "6400000 100000"}, 16),
        ("0::/job/step", {"job/cpu.max": "400000 100000", "job/step/cpu.max": "max 100000"}, 4),
        ("0::/job", {"other/cpu.max": "100000 100000"}, 16),
        ("3:cpu,cpuacct:/docker/a", {"cpu/cpu.cfs_quota_us": 200000, "cpu/cpu.cfs_period_us": 100000}, 2),
        ("3:cpu:/", {"cpu/cpu.cfs_quota_us": -1, "cpu/cpu.cfs_period_us": 100000}, 16),
    ],
)
def test_cpu_quotas(groups, membership, files, cores):
    groups(membership, files)
    assert [thread_count(n_jobs) for n_jobs in (None, -1, -2, 20)] == [cores, cores, max(1, cores - 1), 20]


@pytest.mark.parametrize(
    ("membership", "files"),
    [
        ("0::/", {"memory.max": 50 * MB}),
        ("0::/job/step", {"job/memory.max": 50 * MB, "job/step/memory.max": "max"}),
        ("0::/job/a:b", {"job/memory.max": 90 * MB, "job/a:b/memory.max": 50 * MB}),
        (
            "4:memory:/job\n1:cpu:/other\n0::/",
            {
                "memory/memory.limit_in_bytes": 2**63 - 4096,
                "memory/job/memory.limit_in_bytes": 50 * MB,
                "memory/other/memory.limit_in_bytes": MB,
            },
        ),
        ("4:memory:/docker/a", {"memory/memory.limit_in_bytes": 50 * MB}),
    ],
)
def test_the_tightest_enclosing_memory_limit_holds(groups, membership, files):
    groups(membership, files)
    assert limits.memory_limit() == 50 * MB


def test_without_control_groups_the_whole_computer_is_used(groups):
    assert (limits.core_limit(), limits.memory_limit()) == (16, psutil.virtual_memory().total)


def test_windows_has_its_real_memory(monkeypatch):
    monkeypatch.setattr(limits, "os", SimpleNamespace(name="nt", environ={}))
    assert limits.memory_limit() == psutil.virtual_memory().total


COUNT_THREADS = """
import os
os.sched_getaffinity = lambda _: range(16)
from hingeline import LinearClassifier
from hingeline.base import limits
from hingeline.base import threads
limits._core_quotas = list
os.environ["OMP_NUM_THREADS"] = "1"  # as starting a local Dask cluster does
print(threads.thread_count(None), threads.thread_count(5))
"""


@pytest.mark.parametrize(("setting", "default"), [("1", 1), ("3,2", 3), ("99", 16), ("", 16)])
def test_omp_num_threads_limits_the_default_only(setting, default):
    environment = os.environ | {"OMP_NUM_THREADS": setting}
    result = subprocess.run([sys.executable, "-c", COUNT_THREADS], env=environment, capture_output=True)
    assert result.stdout.split() == [b"%d" % default, b"5"]
