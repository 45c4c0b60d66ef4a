"""The examples in the manual and in the docstrings print what they show, and links work."""

import doctest
import inspect
import re
from pathlib import Path
from unittest.mock import patch

import matplotlib.pyplot as plt
import numpy as np
import pytest

import kblp
from docs import headline, reference
from kblp._families import FAMILIES
from tests.shown import BLOCK, Output, outputs
from tests.solvers import require, require_program

ROOT = Path(__file__).parent.parent
PAGES = [ROOT / "README.md", ROOT / "CHANGELOG.md", *sorted((ROOT / "docs").glob("*.md"))]
PUBLIC = {name: getattr(module, name) for module in (kblp, kblp.kernels) for name in module.__all__}


def examples(page):
    blocks = BLOCK.findall(page.read_text(encoding="utf-8"))
    return [body for language, body in blocks if language in ("python", "console")]


def wrong_outputs(text):
    return [output for output in outputs(text, "the page") if not output.agrees]


@pytest.mark.parametrize("page", [p for p in PAGES if examples(p)], ids=lambda page: page.name)
def test_examples_print_what_the_page_shows(page, tmp_path, monkeypatch):
    for name, program in (("glpk", "glpsol"), ("cbc", "cbc")):
        if any(f'"{name}"' in code or f"{program} " in code for code in examples(page)):
            require(name)
    if any('"ipopt"' in code for code in examples(page)):
        require_program("ipopt")
    monkeypatch.chdir(tmp_path)
    plt.switch_backend("agg")
    with patch.dict(FAMILIES):  # a recipe adds to it
        wrong = wrong_outputs(page.read_text(encoding="utf-8"))
    plt.close("all")
    assert not wrong, "\n".join([*map(str, wrong), "A remark on a print needs a line of its own."])


@pytest.mark.parametrize(
    "page",
    [
        "```python\nprint(1)\nprint(6 * 7)  # {}\n```",
        "```python\nprint(\n    6 * 7\n)  # {}\n```",
        "```python\nfor x in (6, 42):\n    print(x)\n```\n\n```text\n6\n{}\n```",
        "```console\n$ echo 1\n1\n$ echo 42\n{}\n```",
    ],
    ids=["comment", "comment on a long call", "text block", "console block"],
)
def test_a_wrong_output_is_noticed(page):
    assert not wrong_outputs(page.format(42))
    assert len(wrong_outputs(page.format(43))) == 1


@pytest.mark.parametrize(
    ("shown", "right", "wrong"),
    [
        ("[-6.24]", "[-6.2449]", "[-6.2451]"),
        ("[0.50 12.00]", "[ 0.5 12. ]", "[-0.5 12. ]"),
        ("gap 1.2e-07", "gap 1.24e-07", "gap 1.24e-06"),
        ("... 0.25 ...", "a 0.251 b", "a 10.25 b"),
        ("x,0.5...", "x,0.58", "x,0.49"),
        ("['proved']", "['proved']", "['sampled']"),
        ("9 rows", "9  rows", "9 rows and more"),
        ("f*f\n^^^", "f*f\n^^^", "f*f\n ^^^"),
    ],
)
def test_only_rounding_padding_and_dots_are_forgiven(shown, right, wrong):
    assert Output(1, shown, right).agrees
    assert not Output(1, shown, wrong).agrees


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
    assert reference.PAGE.read_text(encoding="utf-8") == reference.page(), "run: make docs"


def test_the_readmes_figures_are_those_of_the_tables():
    assert headline.README.read_text(encoding="utf-8") == headline.readme(), "run: make docs"
