"""The source is laid out as docs/architecture.md says."""

import ast
import re
from graphlib import TopologicalSorter
from pathlib import Path
from pkgutil import resolve_name

import pytest

from kblp._components.registry import KINDS

ROOT = Path(__file__).parent.parent
PAGE = (ROOT / "docs" / "architecture.md").read_text(encoding="utf-8")
LAYERS = re.findall(r"^\| `(\w+)` \|", PAGE.split("## Layout")[1].split("\n## ")[0], re.MULTILINE)
MODULES = {
    ".".join(path.relative_to(base).with_suffix("").parts).removesuffix(".__init__"): path
    for base, package in [(ROOT, "kblp"), (ROOT / "backends", "kblp_backends")]
    for path in (base / package).rglob("*.py")
    if path.parent != ROOT / "kblp" or not path.name.startswith("__")  # those are the front door
}
CLASSES = [resolve_name(name) for name in KINDS.values()]
TREES = {name: ast.parse(path.read_text(encoding="utf-8")) for name, path in MODULES.items()}


def layer_of(module):
    return module.removeprefix("kblp.").partition(".")[0]


def imports_of(module):
    """Yield the modules of ours that one imports, also inside its functions."""
    for node in ast.walk(TREES[module]):
        if isinstance(node, ast.Import):
            yield from (alias.name for alias in node.names if alias.name in MODULES)
        elif isinstance(node, ast.ImportFrom):
            assert not node.level, f"{module} has a relative import"
            for alias in node.names:
                whole = f"{node.module}.{alias.name}"
                yield from [name for name in (whole, node.module) if name in MODULES][:1]


def test_the_page_lists_every_layer():
    assert sorted(LAYERS) == sorted({layer_of(module) for module in MODULES})


def test_imports_point_one_way():
    upwards = [
        (module, imported)
        for module in MODULES
        for imported in imports_of(module)
        if LAYERS.index(layer_of(imported)) > LAYERS.index(layer_of(module))
    ]
    assert upwards == []


def test_no_modules_import_each_other_in_a_circle():
    graph = {module: set(imports_of(module)) for module in MODULES}
    assert len(list(TopologicalSorter(graph).static_order())) == len(MODULES)  # or CycleError


def test_only_the_examples_and_the_command_line_use_the_front_door():
    users = {
        layer_of(name)
        for name, path in MODULES.items()
        if re.search(r"^\s*(import kblp$|from kblp import )", path.read_text("utf-8"), re.MULTILINE)
    }
    assert users <= {"_examples", "_cli"}


@pytest.mark.parametrize("kind", CLASSES, ids=lambda kind: kind.__name__)
def test_no_other_package_asks_which_kind_a_component_is(kind):
    asking = rf"(isinstance|issubclass)\(.*\b{kind.__name__}\b|\bis (not )?{kind.__name__}\b"
    others = [path for name, path in MODULES.items() if layer_of(name) != "_components"]
    assert [path for path in others if re.search(asking, path.read_text("utf-8"))] == []


def test_the_tests_have_a_folder_for_each_package():
    folders = {path.parent.relative_to(ROOT / "tests") for path in ROOT.glob("tests/**/test_*.py")}
    packages = {
        Path(*(part.lstrip("_") for part in path.parent.relative_to(ROOT / "kblp").parts))
        for path in ROOT.glob("kblp/**/__init__.py")
    }
    assert folders - {Path("backends")} <= packages
    assert {p.parts[0] for p in packages if p.parts} <= {f.parts[0] for f in folders if f.parts}
