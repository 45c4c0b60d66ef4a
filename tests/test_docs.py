"""The examples in the manual and in the docstrings run, and the manual's links lead somewhere."""

import doctest
import inspect
import re
from pathlib import Path

import matplotlib.pyplot as plt
import numpy as np
import pytest

import kblp
from docs import reference
from tests.solvers import require

ROOT = Path(__file__).parent.parent
PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md"))]
PUBLIC = {name: getattr(module, name) for module in (kblp, kblp.kernels) for name in module.__all__}


def examples(page):
    return re.findall(r"^```python\n(.*?)^```", page.read_text(encoding="utf-8"), re.M | re.S)


@pytest.mark.parametrize("page", [p for p in PAGES if examples(p)], ids=lambda page: page.name)
def test_examples_run(page, tmp_path, monkeypatch):
    for name, program in (("glpk", "glpsol"), ("cbc", "cbc")):
        if any(f'"{name}"' in code or f'"{program}"' in code for code in examples(page)):
            require(name)
    monkeypatch.chdir(tmp_path)
    plt.switch_backend("agg")
    namespace = {"__name__": "__docs__"}
    for code in examples(page):
        exec(compile(code, page.name, "exec"), namespace)
    plt.close("all")
    assert "kblp" in namespace


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_links(page):
    for target, anchor in re.findall(r"\]\(([^):#]*)(?:#([^)]+))?\)", page.read_text("utf-8")):
        linked = page.parent / target if target else page
        assert linked.exists(), target
        if anchor:
            headings = re.findall(r"^#+ (.*)", linked.read_text("utf-8"), re.M)
            assert anchor in [re.sub(r"[^\w -]", "", h).lower().replace(" ", "-") for h in headings]


@pytest.mark.parametrize("name", PUBLIC)
def test_public_names_are_documented(name):
    public = PUBLIC[name]
    assert public.__doc__
    for label, member in vars(public).items() if inspect.isclass(public) else ():
        if not label.startswith("_") and isinstance(member, property | type(examples)):
            assert member.__doc__, label
    runner = doctest.DocTestRunner()
    for test in doctest.DocTestFinder().find(public, name, globs=PUBLIC | {"kblp": kblp, "np": np}):
        runner.run(test)
    assert not runner.failures


def test_the_reference_is_current():
    assert reference.PAGE.read_text(encoding="utf-8") == reference.page(), "run: make reference"
