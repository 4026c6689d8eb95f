"""Compiled kernels are reused, but never stale or damaged ones, and a cache that fails stops nothing."""

import os
import resource
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

import hingeline

KERNELS = """
from hingeline.deep.factor import FACTOR
from hingeline.base.jit import kernel

@kernel
def scaled(x):
    return FACTOR * x

def adding(amount):
    return kernel(lambda x: x + amount)
"""
PROGRAM = """
import logging
logging.getLogger("hingeline.base.jit").addHandler(logging.StreamHandler())
logging.getLogger("hingeline.base.jit").setLevel(logging.INFO)
from hingeline.sample import adding, scaled
print({})
"""


@pytest.fixture
def package(tmp_path, monkeypatch):
    """An install of Hingeline with a kernel that freezes a constant from another file."""
    package = tmp_path / "site" / "hingeline"
    shutil.copytree(Path(hingeline.__file__).parent, package, ignore=shutil.ignore_patterns("__pycache__"))
    (package / "sample.py").write_text(KERNELS)
    (package / "deep").mkdir()
    (package / "deep" / "factor.py").write_text("FACTOR = 2")
    monkeypatch.setenv("PYTHONPATH", str(package.parent))
    monkeypatch.setenv("HOME", str(tmp_path / "home"))
    for name in ("NUMBA_CACHE_DIR", "XDG_CACHE_HOME"):
        monkeypatch.delenv(name, raising=False)
    return package


def run(expression="scaled(10)", **options):
    """What a new process prints, and how many kernels it had to compile."""
    command = [sys.executable, "-B", "-W", "error", "-c", PROGRAM.format(expression)]
    result = subprocess.run(command, capture_output=True, text=True, **options)
    assert result.returncode == 0, result.stderr
    return result.stdout.strip(), result.stderr.count("compiling")


def cached_in(folder):
    return list(folder.glob("**/kernels/*"))


def test_each_signature_and_closure_is_compiled_once(package):
    expression = "scaled(10), scaled(0.25), adding(1)(10), adding(2)(10)"
    assert [run(expression), run(expression)] == [("20 0.5 11 12", 4), ("20 0.5 11 12", 0)]


def test_a_change_in_another_file_replaces_every_kernel(package):
    assert run("scaled(10), scaled(0.25)") == ("20 0.5", 2)
    source = package / "deep" / "factor.py"
    before = source.stat()
    source.write_text("FACTOR = 3")
    os.utime(source, ns=(before.st_atime_ns, before.st_mtime_ns))
    assert run() == ("30", 1)
    assert len(cached_in(package)) == 1


@pytest.mark.parametrize(
    "damage",
    [lambda content: b"", lambda content: content[:2000] + bytes([content[2000] ^ 1]) + content[2001:]],
    ids=["emptied", "one bit"],
)
def test_a_damaged_kernel_is_compiled_again(package, damage):
    run()
    (path,) = cached_in(package)
    path.write_bytes(damage(path.read_bytes()))
    assert [run(), run()] == [("20", 1), ("20", 0)]


def test_a_full_disk_costs_only_the_compiling(package):
    assert run(preexec_fn=lambda: resource.setrlimit(resource.RLIMIT_FSIZE, (500, 500))) == ("20", 1)
    assert run() == ("20", 1)


def test_an_install_that_cannot_be_written_uses_the_users_cache(package, tmp_path):
    (package / "__pycache__").touch()  # permissions would not stop root
    assert [run(), run()] == [("20", 1), ("20", 0)]
    assert len(cached_in(tmp_path / "home")) == 1


def test_kernels_run_with_nowhere_to_keep_them(package, tmp_path):
    (package / "__pycache__").touch()
    (tmp_path / "home").touch()
    assert run() == ("20", 1)
