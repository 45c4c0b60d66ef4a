"""A solver stops when it is told to, and leaves nothing behind."""

import os
import signal
import subprocess
import sys
import tempfile
import threading
import time
from dataclasses import replace

import psutil
import pytest
from scipy import sparse

from kblp_backends import Status, _mps
from kblp_backends._process import workspace
from kblp_backends.backend import Stopwatch
from tests.backends.programs import random_program, slow_program
from tests.solvers import GENERAL, require

pytestmark = pytest.mark.skipif(os.name != "posix", reason="needs POSIX signals")

HOST = """
from kblp_backends._process import workspace
from kblp_backends.backend import Stopwatch
with workspace() as space:
    space.run(["sh", "-c", "touch started; exec sleep 99"], Stopwatch())
"""


def wait_until(condition):
    deadline = time.monotonic() + 60
    while not condition():
        assert time.monotonic() < deadline
        time.sleep(0.01)


def alive(process):
    try:
        return process.status() != psutil.STATUS_ZOMBIE
    except psutil.NoSuchProcess:
        return False


@pytest.fixture
def nothing_left(tmp_path, monkeypatch):
    monkeypatch.setattr(tempfile, "tempdir", str(tmp_path))
    children, threads = set(psutil.Process().children()), set(threading.enumerate())
    yield children, threads
    assert set(psutil.Process().children()) <= children
    assert set(threading.enumerate()) <= threads
    assert not list(tmp_path.iterdir())


def slow_quadratic():
    return replace(slow_program(), Q=sparse.eye_array(len(slow_program().c)))


@pytest.mark.parametrize(
    ("name", "make", "options"),
    [
        *[(name, slow_program, {}) for name in GENERAL],
        ("highs", slow_program, {"solver": "pdlp", "kkt_tolerance": 1e-10}),
        ("highs", slow_quadratic, {}),
        ("highs", slow_quadratic, {"solver": "qpasm"}),
    ],
)
def test_ctrl_c_stops_the_solver(name, make, options, nothing_left):
    backend, lp, (children, threads) = require(name), make(), nothing_left

    def solving():
        # A worker thread, or a solver beside its watchdog.
        more_threads = set(threading.enumerate()) - threads - {interrupter}
        return more_threads or len(set(psutil.Process().children()) - children) == 2

    def interrupt():
        wait_until(solving)
        time.sleep(0.1)
        os.kill(os.getpid(), signal.SIGINT)

    interrupter = threading.Thread(target=interrupt, daemon=True)
    # A test run started in the background inherits a SIGINT that is ignored.
    handler = signal.signal(signal.SIGINT, signal.default_int_handler)
    interrupter.start()
    try:
        with pytest.raises(KeyboardInterrupt):
            backend.solve(lp, options=options)
    finally:
        signal.signal(signal.SIGINT, handler)
    interrupter.join()
    assert backend.solve(random_program(0)).status is Status.OPTIMAL


def test_a_solver_that_a_child_has_started_is_stopped_too(nothing_left):
    with workspace() as space:
        space.run(["sh", "-c", "sleep 99 >/dev/null 2>&1 & echo $! >pid"], Stopwatch())
        grandchild = psutil.Process(int((space.folder / "pid").read_text()))
    wait_until(lambda: not alive(grandchild))


@pytest.mark.parametrize("name", ["SIGTERM", "SIGKILL"])
def test_a_killed_host_takes_its_solver_and_its_folder_along(name, tmp_path):
    environment = os.environ | {"TMPDIR": str(tmp_path)}
    with subprocess.Popen([sys.executable, "-c", HOST], env=environment) as host:
        wait_until(lambda: list(tmp_path.glob("*/started")))
        children = psutil.Process(host.pid).children()
        host.send_signal(getattr(signal, name))
    wait_until(lambda: not any(map(alive, children)))
    assert not list(tmp_path.iterdir())


@pytest.mark.parametrize("name", ["glpk", "cbc"])
def test_the_time_limit_counts_seconds_in_which_the_solver_waits(name, nothing_left, monkeypatch):
    """A solver that gets no processor time is stopped all the same."""
    backend = require(name)

    class Starved(subprocess.Popen):
        def communicate(self, *arguments):
            self.send_signal(signal.SIGSTOP)
            return super().communicate(*arguments)

    monkeypatch.setattr(subprocess, "Popen", Starved)
    assert backend.solve(slow_program(), time_limit=0.5).status is Status.TIME_LIMIT


def test_the_time_limit_cuts_a_hand_over_short(nothing_left, monkeypatch):
    def endless(*_):
        while True:
            time.sleep(0.01)
            yield "* a comment\n"

    monkeypatch.setattr(_mps, "text", endless)
    assert require("glpk").solve(slow_program(), time_limit=0.05).status is Status.TIME_LIMIT


@pytest.mark.parametrize("options", [{}, {"solver": "qpasm"}], ids=["segments", "active set"])
def test_the_time_limit_stops_a_quadratic_program(options, nothing_left):
    solution = require("highs").solve(slow_quadratic(), time_limit=0.05, options=options)
    assert solution.status is Status.TIME_LIMIT
