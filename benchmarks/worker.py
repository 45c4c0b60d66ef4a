"""Run a job in a process of its own, so that it has its own peak memory and can be stopped."""

import multiprocessing
import os
import resource
import signal
import sys


class Worker:
    """A prepared job. Each `start` and `finish` runs its timed call once."""

    def __init__(self, job, arguments):
        self._pipe, theirs = multiprocessing.Pipe()
        # On Linux, a process that is spawned from this one would inherit its peak memory.
        context = multiprocessing.get_context("forkserver")
        self._process = context.Process(target=_serve, args=(theirs, job, arguments))
        self._process.start()
        theirs.close()
        self._pipe.recv()

    def __enter__(self):
        return self

    def __exit__(self, *_):
        os.killpg(self._process.pid, signal.SIGKILL)  # with any solver that it has started
        self._process.join()

    def start(self):
        self._pipe.send(None)

    def finish(self, seconds):
        """Return the job's details, or None if it takes longer than `seconds`."""
        return self._pipe.recv() if self._pipe.poll(seconds) else None


def _serve(pipe, job, arguments):
    os.setsid()
    from benchmarks import workloads

    # Imports and thread start-up are paid once per program, so they are not timed.
    solver = arguments[2] if job == "on_mesh" and arguments[2] != "quantreg" else "interior"
    workloads.on_mesh("cap", 4, solver)()
    run = getattr(workloads, job)(*arguments)
    pipe.send(None)
    while pipe.recv() is None:
        details = run()
        usage = map(resource.getrusage, (resource.RUSAGE_SELF, resource.RUSAGE_CHILDREN))
        peak = sum(part.ru_maxrss for part in usage) * (1 if sys.platform == "darwin" else 1024)
        pipe.send(details | {"peak_bytes": peak})
