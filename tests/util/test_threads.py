import multiprocessing
import subprocess
import sys
import threading
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack
from itertools import permutations
from types import SimpleNamespace

import pytest
from threadpoolctl import ThreadpoolController

from kblp._util import threads
from kblp._util.threads import each_chunk, over_rows, own_threads

OUTLIVING = """
import threading
import numpy as np
import kblp

def fit():
    threading.main_thread().join()
    X = np.linspace(0, 1, 12)
    floor = kblp.Knowledge(lower=0.0, mesh=np.linspace(0, 1, 30), nu=10.0)
    problem = kblp.Problem(X, X - 0.2, kernel=kblp.Gaussian(3), knowledge=[floor, "f <= 0.7"])
    for backend in ("interior", "highs", "scipy"):
        model = problem.solve(backend)
        print(model.report.status, len(model.predict(np.linspace(0, 1, 200_000))))
    print(kblp.KnowledgeGAM().fit(X[:, None], X).model_.report.status)  # loads scikit-learn

threading.Thread(target=fit).start()
"""


class Library:
    """A BLAS that allows four threads, and keeps its limit in `holder`."""

    user_api = internal_api = "blas"
    prefix = filepath = "mock"

    def __init__(self, holder):
        self.holder = holder

    @property
    def num_threads(self):
        return getattr(self.holder, "limit", 4)

    def get_num_threads(self):
        return self.num_threads

    def set_num_threads(self, limit):
        self.holder.limit = limit

    def info(self, *_, **__):
        return {key: getattr(self, key) for key in dir(self) if key[0] != "_"}


def use(monkeypatch, *libraries):
    controller = ThreadpoolController().select(user_api="none")
    controller.lib_controllers = list(libraries)
    monkeypatch.setattr(threads, "_blas", lambda: controller)


@pytest.fixture(params=["each thread's", "the process's", "the real one"])
def blas(request, monkeypatch):
    if request.param != "the real one":
        holder = threading.local() if request.param == "each thread's" else SimpleNamespace()
        library = Library(holder)
        use(monkeypatch, library)
        yield library
        return
    libraries = threads._blas().lib_controllers
    if not libraries:
        pytest.skip("this BLAS has no limit to set")
    before = libraries[0].num_threads

    def set_limit(limit):  # from a thread that ends, so that none stays in control of it
        with ThreadPoolExecutor(1) as setter:
            setter.submit(libraries[0].set_num_threads, limit).result()

    set_limit(2)
    yield libraries[0]
    set_limit(before)


@pytest.mark.parametrize("leaving", list(permutations(range(3))))
def test_overlapping_fits_hold_the_limit_and_restore_it(blas, leaving):
    with ExitStack() as stack:
        users = [stack.enter_context(ThreadPoolExecutor(1)) for _ in leaving]
        holds = [ExitStack() for _ in leaving]

        def limits(indices):
            return [users[i].submit(blas.get_num_threads).result() for i in indices]

        before = limits(leaving)
        for user, hold in zip(users, holds, strict=True):
            user.submit(hold.enter_context, own_threads()).result()
        for gone, i in enumerate(leaving):
            assert set(limits(leaving[gone:])) == {1}
            users[i].submit(holds[i].close).result()
        assert limits(leaving) == before


def test_workers_hold_their_own_limit_too(monkeypatch):
    library = Library(threading.local())
    use(monkeypatch, library)
    assert over_rows(lambda _: library.num_threads, 1000, 1000) == [1, 1, 1, 1]


@pytest.mark.parametrize(("asked", "cores"), [("1", 1), ("3,2", 3), ("", 8), ("0", 8), ("x", 8)])
def test_omp_num_threads_counts_when_blas_cannot_be_asked(asked, cores, monkeypatch):
    use(monkeypatch)
    monkeypatch.setattr("os.cpu_count", lambda: 8)
    monkeypatch.setenv("OMP_NUM_THREADS", asked)
    with own_threads() as allowed:
        assert allowed == cores


def test_ctrl_c_stops_the_workers_too(monkeypatch):
    use(monkeypatch, Library(SimpleNamespace()))
    done = []

    def work(piece):
        if piece.start == 0:
            raise KeyboardInterrupt
        time.sleep(0.01)
        done.append(piece)

    with pytest.raises(KeyboardInterrupt):
        each_chunk(work, 100_000, 1000)
    assert len(done) < 250  # of the workers' 750


def every_row_is_visited():
    assert sum(over_rows(lambda share: share.stop - share.start, 1000, 1000)) == 1000


@pytest.mark.skipif("fork" not in multiprocessing.get_all_start_methods(), reason="needs fork")
@pytest.mark.filterwarnings("ignore:.*fork:DeprecationWarning")
def test_a_forked_process_gets_workers_of_its_own(monkeypatch):
    use(monkeypatch, Library(SimpleNamespace()))
    every_row_is_visited()
    child = multiprocessing.get_context("fork").Process(target=every_row_is_visited, daemon=True)
    child.start()
    child.join(60)
    assert child.exitcode == 0


def test_a_fit_may_outlive_the_main_thread(monkeypatch):
    monkeypatch.setenv("OPENBLAS_NUM_THREADS", "2")
    ended = subprocess.run([sys.executable, "-c", OUTLIVING], capture_output=True, text=True)
    assert ended.stdout == "optimal 200000\n" * 3 + "optimal\n", ended.stderr
