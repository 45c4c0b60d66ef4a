"""No command loses a file: without --force, it replaces only its own kind."""

import gzip
from pathlib import Path

import matplotlib.image
import numpy as np
import pytest
from onnx import helper

FIT = "data.csv --target y --C 10 --gamma 0.5"
COMMANDS = {
    "out.json": f"fit {FIT} -o",
    "out": f"fit {FIT} -o",
    "fit.png": f"fit {FIT} --plot",
    "demo.png": "demo hyperboloid --plot",
    "out.svg": "plot m.json -o",
    "out.pdf": "plot m.json -o",
    "out.jpg": "plot m.json -o",
    "out.mps": f"export {FIT} -o",
    "out.mps.gz": f"export {FIT} -o",
    "out.c": "export m.json -o",
    "out.onnx": "export m.json -o",
}


@pytest.fixture(autouse=True)
def model(folder, run):
    Path("data.csv").write_text("x,y\n1,0.3\n2,0.5\n3,0.4\n4,0.9\n")
    run("fit", *FIT.split(), "-o", "m.json")


def write_foreign(path):
    """Write a sound file of the format that the name says, but not by kblp."""
    texts = {
        ".c": b"/* My program. */\nint main(void) { return 0; }\n",
        ".mps": b"NAME diet\nROWS\n N cost\nENDATA\n",
        ".gz": gzip.compress(b"NAME diet\nROWS\n N cost\nENDATA\n"),
        ".onnx": helper.make_model(helper.make_graph([], "net", [], [])).SerializeToString(),
    }
    if path.suffix in (".png", ".svg", ".pdf", ".jpg"):
        matplotlib.image.imsave(path, np.eye(3))
    else:
        path.write_bytes(texts.get(path.suffix, b'{"format": "settings"}'))
    return path.read_bytes()


@pytest.mark.parametrize("name", COMMANDS)
def test_only_a_file_of_the_same_kind_is_replaced(run, name):
    command, path = (*COMMANDS[name].split(), name), Path(name)
    foreign = write_foreign(path)
    assert "would be lost; choose another name, or pass --force" in run(*command, code=2).stderr
    assert path.read_bytes() == foreign
    run(*command, "--force")
    assert path.read_bytes() != foreign
    run(*command)


def test_a_picture_with_no_name_does_not_replace_a_photo(run):
    photo = write_foreign(Path("m.png"))
    assert "m.png is not a picture from kblp" in run("plot", "m.json", code=2).stderr
    assert Path("m.png").read_bytes() == photo


def test_a_program_does_not_replace_a_saved_model(run):
    saved = Path("m.json").read_bytes()
    assert "would be lost" in run("export", *FIT.split(), "-o", "m.json", code=2).stderr
    assert Path("m.json").read_bytes() == saved


def test_an_empty_file_is_replaced(run):
    Path("out.json").touch()
    run("fit", *FIT.split(), "-o", "out.json")
    assert Path("out.json").stat().st_size


def test_force_never_replaces_an_input(run):
    assert "is an input" in run("fit", *FIT.split(), "-o", "data.csv", "--force", code=2).stderr


@pytest.mark.parametrize(
    ("command", "name", "message"),
    [
        (f"export {FIT}", "model.onx", "does not say what to write"),
        ("export m.json", "model.onx", "does not say what to write"),
        (f"export {FIT}", "model.onnx.gz", "does not say what to write"),
        (f"export {FIT}", "model.json", "is a name for a saved model"),
        (f"fit {FIT}", "model.onnx", "is a name for an ONNX file"),
        (f"fit {FIT}", "fit.png", "is a name for a picture"),
    ],
)
def test_a_misleading_name_is_refused(run, command, name, message):
    assert message in run(*command.split(), "-o", name, code=2).stderr
    assert not Path(name).exists()


def test_force_writes_a_program_under_any_name(run):
    run("export", *FIT.split(), "-o", "program.txt", "--force")
    assert Path("program.txt").read_text().startswith("NAME ")
