"""A program reaches neither the host nor the next program, and stays within its limits."""

import os
import socket
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack
from unittest.mock import ANY

import pytest

from skipbench.contracts.sandbox import Check, open_sandbox
from support.sandboxes import ISOLATED, require, run, status

SURROUNDINGS = """
import builtins, math, os, resource
def f():
    files = os.listdir("."), os.listdir("/dev/shm"), open("/proc/sysvipc/shm").read().count("\\n")
    processes = sum(name.isdigit() for name in os.listdir("/proc"))
    settings = os.nice(0), resource.getrlimit(resource.RLIMIT_NOFILE), os.stat(".").st_mode
    return files, processes, settings, hasattr(builtins, "mark"), math.pi
"""


def test_the_hosts_network_is_out_of_reach(sandbox):
    with socket.create_server(("127.0.0.1", 0)) as listener:
        code = f"import socket\ndef f(): return socket.socket().connect_ex({listener.getsockname()})"
        assert status(sandbox, code, "assert f() != 0") == "passed"
        listener.setblocking(False)
        with pytest.raises(BlockingIOError):
            listener.accept()
    code = "def f(): return open('/proc/net/route').readlines()[1:]"
    assert status(sandbox, code, "assert f() == []") == "passed"


@pytest.mark.parametrize("name", ISOLATED)
def test_the_hosts_files_and_environment_are_out_of_sight(name, request, tmp_path, monkeypatch):
    require(name, request)
    monkeypatch.setenv("SKIPBENCH_TEST_MARK", "1")
    (tmp_path / "mark").touch()
    code = "import os\ndef exists(path): return os.path.exists(path)\ndef names(): return list(os.environ)"
    tests = [f"assert not exists({str(path)!r})" for path in (tmp_path / "mark", __file__)]
    with open_sandbox(name) as sandbox:
        assert run(sandbox, code, *tests, "assert 'SKIPBENCH_TEST_MARK' not in names()").failure is None


def test_it_has_no_privileges_and_a_read_only_root(sandbox):
    code = """
        import os
        def status(): return dict(map(str.split, filter(lambda x: x[:3] in ("Cap", "NoN"), open("/proc/self/status"))))
        def user(): return os.getuid()
        def read_only(path): return bool(os.statvfs(path).f_flag & os.ST_RDONLY)
    """
    tests = ["assert user() != 0", "assert read_only('/') and read_only('/usr')"]
    tests += ["assert int(status()['CapEff:'], 16) == 0 and status()['NoNewPrivs:'] == '1'"]
    assert run(sandbox, code, *tests).failure is None


MESSES = {
    "files": "os.makedirs('a/b'); open('a/b/c', 'w'); open('/dev/shm/d', 'w'); os.symlink('/usr', 'e')",
    "a locked folder": "os.makedirs('a/b'); os.chmod('a', 0)",
    "a daemon": "os.fork() or (os.setsid(), os.fork() and os._exit(0), time.sleep(99))",
    "patches": "import builtins, math; builtins.mark = math.pi = 3",
    "shared memory": "import ctypes; ctypes.CDLL(None).shmget(7, 4096, 0o1600)",
    "the supervisor's priority": "os.setpriority(os.PRIO_PROCESS, 1, 19)",
    "the supervisor's limits": "import resource; resource.prlimit(1, resource.RLIMIT_NOFILE, (40, 40))",
    "a killed parent": "os.kill(os.getppid(), signal.SIGKILL); os.kill(os.getppid(), signal.SIGINT)",
    "a killed runner": "os.kill(-1, signal.SIGKILL)",
    "a stopped runner": "os.kill(-1, signal.SIGSTOP)",
    "a fork bomb": "while True:\n  try: os.fork()\n  except OSError: pass",
}


@pytest.mark.parametrize("mess", MESSES.values(), ids=MESSES)
def test_nothing_left_behind_reaches_the_next_program(sandbox, mess):
    before = run(sandbox, SURROUNDINGS, "assert not f()").failure
    assert before.detail.startswith("It returned (([], [], 1), 3, ")
    assert status(sandbox, f"import os, signal, time\n{mess}\ndef f(): pass", "assert f()", seconds=1) != "passed"
    assert run(sandbox, SURROUNDINGS, "assert not f()").failure == before


def test_programs_that_wait_together_get_their_own_verdicts(sandbox):
    clean = run(sandbox, SURROUNDINGS, "assert not f()").failure
    messes = [MESSES[name] for name in ("files", "shared memory", "a killed runner", "patches")]
    programs, expected = [], []
    for number in range(96):
        if number % 24 == 5:
            programs.append((f"import os, signal\n{messes.pop()}\ndef f(): pass", "assert f()"))
            expected.append(ANY)
        elif number % 24 == 9:
            programs.append(("def f(): return 3", "math.pi = 3\nassert f() == math.pi"))
            expected.append(None)
        elif number % 3 == 0:
            programs.append((SURROUNDINGS, "assert not f()"))
            expected.append(clean)
        else:
            programs.append((f"def f(): return {number}", "assert f() < math.pi - 0.1"))
            expected.append(Check("failed", f"It returned {number}.") if number > 3 else None)
    with ThreadPoolExecutor(len(programs)) as threads:
        assert list(threads.map(lambda program: run(sandbox, *program).failure, programs)) == expected


def test_what_one_programs_tests_change_does_not_reach_the_next(sandbox):
    assert status(sandbox, "def f(): return 3", "math.pi = 3\nassert f() == math.pi") == "passed"
    assert status(sandbox, "def f(): return 3", "assert f() == math.pi") == "failed"


ENDLESS = {
    "loop": "def f():\n  while True:\n    try: 0\n    except BaseException: pass",
    "one long call": "def f(): return 9 ** 9 ** 9",
    "sleep": "import time\ndef f(): time.sleep(999)",
    "generator": "def f():\n  while True: yield",
    "raw output": "import os\ndef f():\n  while True: os.write(1, b'x' * 9999); os.write(2, b'x')",
}


@pytest.mark.parametrize("code", ENDLESS.values(), ids=ENDLESS)
def test_time_is_limited(sandbox, code):
    result = run(sandbox, code, "assert any(f())", "assert f()", seconds=1)
    assert result.checks == (Check("timeout", "It timed out."), Check("not_run"))
    assert 1 < result.seconds < 2


def test_waiting_for_a_core_is_not_charged(sandbox):
    core = min(os.sched_getaffinity(0))
    # It shares a core with two busy processes, so it gets about a third of the time that passes.
    code = f"""
        import os, time
        def f():
            os.sched_setaffinity(0, [{core}])
            began = time.monotonic()
            while time.monotonic() - began < 1.5: pass
            return True
    """
    busy = f"import os; os.sched_setaffinity(0, [{core}])\nwhile True: pass"
    with ExitStack() as stack:
        for _ in range(2):
            # Linux shares a core among sessions first, so a rival in ours would split its share with other tests.
            rival = stack.enter_context(subprocess.Popen([sys.executable, "-c", busy], start_new_session=True))
            stack.callback(rival.kill)
        assert status(sandbox, code, "assert f()", seconds=1) == "passed"


@pytest.mark.parametrize(
    ("body", "detail"),
    [
        ("bytearray(2 * 2**30)", "It raised MemoryError."),
        ("while True: print('x' * 999)", "It printed too much."),
        ("return 'x' * 40 * 2**20", "It returned too much data."),
        ("while True: os.fork() or time.sleep(99)", "It raised BlockingIOError"),
        ("for n in range(200): Path(str(n)).write_bytes(bytes(2**20))", "It raised OSError: [Errno 28]"),
        ("x = bytes([1]) * 300 * 2**20; os.fork(); os.fork(); time.sleep(99)", "It raised MemoryError."),
    ],
)
def test_memory_output_processes_and_disk_are_limited(sandbox, body, detail):
    code = f"import os, time\nfrom pathlib import Path\ndef f():\n  {body}"
    assert run(sandbox, code, "assert f()").failure.detail.startswith(detail)


def test_huge_and_deep_programs_get_a_verdict(sandbox):
    assert status(sandbox, "#" * 9 * 2**20, "assert f()") == "invalid"
    assert status(sandbox, "x = " + "-" * 50_000 + "1", "assert x") == "syntax"
    assert status(sandbox, "x = '\0\ud800'", "assert x") == "syntax"
    assert status(sandbox, "def f():\n  x = []\n  x.append(x)\n  return x", "assert f() == []") == "raised"
