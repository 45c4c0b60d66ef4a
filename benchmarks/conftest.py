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

    def measure(label, job, *arguments, objective, rounds=1, copies=1, rel=1e-6):
        limit = pytestconfig.getoption("--limit")
        with ExitStack() as stack:
            workers = [stack.enter_context(Worker(job, arguments)) for _ in range(copies)]
            results = []

            def once():
                for worker in workers:
                    worker.start()
                results.extend(worker.finish(limit) for worker in workers)

            benchmark.pedantic(once, rounds=rounds)
        benchmark.extra_info.update(label=label, limit=limit, timed_out=None in results)
        if None in results:
            return False
        benchmark.extra_info.update(results[-1])
        assert [r["objective"] for r in results] == pytest.approx(
            [objective] * len(results), rel=rel
        )
        return True

    return measure
