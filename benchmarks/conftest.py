from contextlib import ExitStack
from importlib.metadata import version

import pytest

from benchmarks.worker import Worker
from kblp_backends import describe_backends
from tests.conftest import data_file  # noqa: F401


def pytest_addoption(parser):
    parser.addoption("--limit", type=float, default=200, help="seconds allowed to a case")


def pytest_configure(config):
    config.addinivalue_line("markers", "smallest: quick enough to run untimed in CI")
    config.addinivalue_line("markers", "headline: what `make bench-quick` runs")
    config.addinivalue_line("markers", "long: what only `make bench-long` runs")


def pytest_benchmark_update_machine_info(machine_info):
    versions = {name: version(name) for name in ("kblp", "numpy", "scipy", "pyomo")}
    machine_info["versions"] = versions | {b.name: b.version for b in describe_backends()}


@pytest.fixture
def measure(benchmark, pytestconfig):
    """Time a job of `workloads`, assert its objective, and tell whether it finished in time."""

    def measure(label, job, *arguments, objective, rounds=1, copies=1, rel=1e-6, limit=None):
        """A job that is given a `limit` must keep to it by itself."""
        longest = pytestconfig.getoption("--limit")
        with ExitStack() as stack:
            workers = [stack.enter_context(Worker(job, arguments)) for _ in range(copies)]
            results = []

            def once():
                for worker in workers:
                    worker.start()
                results.extend(worker.finish(longest) for worker in workers)

            benchmark.pedantic(once, rounds=rounds)
        timed_out = any(result is None or result.get("timed_out") for result in results)
        if not timed_out:
            found = [result["objective"] for result in results]
            assert found == pytest.approx([objective] * len(results), rel=rel)
        # Only now, so that a case with a wrong objective has no label and reaches no table.
        benchmark.extra_info.update(label=label, limit=limit or longest, timed_out=timed_out)
        benchmark.extra_info.update({} if timed_out else results[-1])
        return not timed_out

    return measure
