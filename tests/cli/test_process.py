"""What only a real process shows: imports, pipes, signals, limits and terminals."""

import json
import os
import pty
import resource
import signal
import subprocess
import sys
from contextlib import suppress
from pathlib import Path

import pytest
from models import identity_model

HINGELINE = [sys.executable, "-m", "hingeline"]
HEAVY = {"sklearn", "numba", "scipy", "pandas", "pyarrow", "matplotlib", "torch"}
PIPES = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE}


@pytest.fixture(autouse=True)
def signals_are_not_ignored():
    """Children would inherit that from a test run started in the background."""
    numbers = (signal.SIGINT, signal.SIGHUP)
    usual = {number: signal.signal(number, signal.default_int_handler) for number in numbers}
    yield
    for number, handler in usual.items():
        signal.signal(number, handler)


@pytest.fixture(autouse=True)
def model(blobs):
    identity_model().save("m")


def patched(patch, line):
    """The command, in a process that first runs `patch`."""
    return [sys.executable, "-c", f"{patch}\nimport hingeline.__main__", *line.split()]


@pytest.mark.parametrize(
    ("line", "unwanted"),
    [
        ("--help", HEAVY | {"numpy", "rich"}),
        ("train data.svm -C 1 -o m", HEAVY),
        ("predict m data.svm", HEAVY),
    ],
)
def test_small_jobs_import_nothing_heavy(line, unwanted):
    command = patched("import atexit, sys; atexit.register(lambda: print(*sys.modules))", line)
    imported = set(subprocess.run(command, check=True, text=True, **PIPES).stdout.splitlines()[-1].split())
    assert "hingeline.cli" in imported
    assert not imported & unwanted


@pytest.mark.parametrize("line", ["predict m data.svm", "evaluate m data.svm"])
def test_a_closed_pipe_is_silent(line):
    reader, writer = os.pipe()
    os.close(reader)
    result = subprocess.run([*HINGELINE, *line.split()], stdout=writer, stderr=subprocess.PIPE)
    os.close(writer)
    assert (result.returncode, result.stderr) == (141, b"")


@pytest.mark.parametrize("redirection", ["2>&-", "2</dev/null"], ids=["closed", "unwritable"])
def test_notes_with_nowhere_to_go_stop_nothing(redirection):
    command = [
        "sh",
        "-c",
        f'"$@" {redirection}',
        "sh",
        *HINGELINE,
        "train",
        "data.svm",
        "-C1",
        "-onew",
        "--json",
    ]
    result = subprocess.run(command, check=True, env=os.environ | {"PYTHONUNBUFFERED": ""}, **PIPES)
    assert json.loads(result.stdout)["certified"]
    assert Path("new").exists()


def test_data_can_come_through_a_pipe():
    result = subprocess.run([*HINGELINE, "predict", "m", "/dev/stdin"], input=b"3:1\n1:1\n", **PIPES)
    assert result.stdout == b"prediction\nc\na\n"


@pytest.mark.parametrize(
    ("line", "name"), [("train data.svm -C 1 -o m", "m"), ("predict m data.svm", "standard output")]
)
def test_a_full_disk(line, name):
    before = Path("m").read_bytes()
    with Path("out").open("wb") as out:
        result = subprocess.run(
            [sys.executable, "-B", "-u", "-m", "hingeline", *line.split()],
            preexec_fn=lambda: resource.setrlimit(resource.RLIMIT_FSIZE, (50, 50)),
            stdout=out,
            stderr=subprocess.PIPE,
            text=True,
        )
    assert result.returncode == 1
    assert result.stderr.splitlines()[-1].startswith(f"hingeline: error: {name}: ")
    assert Path("m").read_bytes() == before
    assert sorted(path.name for path in Path().iterdir()) == ["data.svm", "m", "out"]


@pytest.mark.parametrize("stop", [signal.SIGINT, signal.SIGTERM, signal.SIGHUP, signal.SIGKILL])
def test_a_signal_during_a_save_leaves_the_old_model(stop):
    before = Path("m").read_bytes()
    patch = f"import os, signal; os.fsync = lambda _: signal.raise_signal({int(stop)})"
    result = subprocess.run(patched(patch, "train data.svm -C 1 -o m"), text=True, **PIPES)
    assert Path("m").read_bytes() == before
    assert result.returncode == (-stop if stop == signal.SIGKILL else 128 + stop)
    assert "Traceback" not in result.stderr
    if stop != signal.SIGKILL:
        assert sorted(path.name for path in Path().iterdir()) == ["data.svm", "m"]


LOST_SIGNAL = """
import signal, time
from hingeline.cli import inspect

class Finaliser:
    def __del__(self):
        signal.raise_signal(signal.SIGINT)

def run(args):
    Finaliser()
    for _ in range({steps}):
        time.sleep(0.01)
    raise RuntimeError("a library trips over its unfinished work")

inspect.run = run
"""


@pytest.mark.parametrize("steps", [0, 10**5])
def test_ctrl_c_works_where_python_discards_exceptions(steps):
    result = subprocess.run(patched(LOST_SIGNAL.format(steps=steps), "inspect m"), timeout=60, **PIPES)
    assert (result.returncode, result.stderr) == (130, b"hingeline: interrupted\n")


SLOW_STEPS = """
import time
from hingeline.cli.progress import Bar
show = Bar.gap
Bar.gap = lambda bar, point: (show(bar, point), [time.sleep(0.01) for _ in range(3000)])
"""


def test_a_terminal_shows_the_gap_until_ctrl_c():
    ours, theirs = pty.openpty()
    command = patched(SLOW_STEPS, "train data.svm -C 1 -o new")
    with subprocess.Popen(command, stderr=theirs, env=os.environ | {"TERM": "xterm"}) as process:
        os.close(theirs)
        screen = b""
        while b"gap " not in screen:
            screen += os.read(ours, 4096)
        process.send_signal(signal.SIGINT)
        with suppress(OSError):  # how Linux reports that the other end has closed
            while piece := os.read(ours, 4096):
                screen += piece
    os.close(ours)
    assert process.returncode == 130
    assert screen.rstrip().endswith(b"hingeline: interrupted")
    assert b"\x1b[?25h" in screen  # the cursor is back
    assert not Path("new").exists()


def test_compiling_is_announced_on_the_first_run_only(tmp_path):
    command = patched(
        "from hingeline.readers import libsvm; libsvm.INTERPRETED_BYTES = 0", "predict m data.svm"
    )
    environment = os.environ | {"NUMBA_CACHE_DIR": str(tmp_path / "cache")}
    runs = [subprocess.run(command, env=environment, check=True, text=True, **PIPES) for _ in range(2)]
    assert [run.stderr.count("compiling") for run in runs] == [1, 0]
