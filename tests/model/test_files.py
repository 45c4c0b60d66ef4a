import copy
import json
import math
import os
import pickle
from dataclasses import fields, replace
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

import kblp

FIXTURE = Path(__file__).parent / "fixtures" / "model-v1.json"
X = np.random.default_rng(0).uniform(-1, 1, (25, 2))
Y = np.sin(2 * X[:, 0]) + X[:, 1] ** 2
FRESH = np.random.default_rng(1).uniform(-2, 2, (200, 2))
SQUARE = [(-1, 1), (-1, 1)]


def cauchy(A, B, width=1.0):
    return 1 / (1 + ((A[:, None] - B) ** 2).sum(axis=2) / width)


def ceiling(points):
    return 1 + 0.1 * points[:, 0]


class Doubled(kblp.Gaussian):
    def __call__(self, A, B):
        return 2 * super().__call__(A, B)


def fit(kernel=None, **options):
    return kblp.Problem(X, Y, kernel=kernel or kblp.Gaussian(1), C=10, **options).solve()


def described(report):
    def plain(value):
        if isinstance(value, np.ndarray):
            return value.shape, value.tolist()
        return described(value) if isinstance(value, kblp.StatementReport) else value

    values = {field.name: plain(getattr(report, field.name)) for field in fields(report)}
    return values | {"statements": list(map(plain, values.get("statements", ())))}


def verdicts(model):
    return [(v.name, v.status, v.worst, v.at.tolist()) for v in model.verify(1e-4)]


def nearly_the_verdicts(model):
    # A loaded model has no rows to start its searches from, so they end a hair apart.
    return [
        (name, status, pytest.approx(worst, abs=1e-10), pytest.approx(at, abs=1e-5))
        for name, status, worst, at in verdicts(model)
    ]


@pytest.fixture
def path(tmp_path):
    return tmp_path / "model.json"


@pytest.fixture(scope="module")
def knowing():
    circle = np.linspace(0, 6, 1500)
    return fit(
        knowledge=[
            "x1 >= 1.2 and x1 <= 1.5 => f <= 0.5",
            kblp.rule("increasing(x1)", mesh=kblp.Grid(SQUARE, 4), nu=np.int64(2), name="rises"),
            kblp.rule("f >= -0.5", mesh=kblp.Sobol(SQUARE, 16), weight=3),
            kblp.rule(
                "x1^2 + x2^2 == 1 => f <= 1", mesh=np.column_stack([np.cos(circle), np.sin(circle)])
            ),
            kblp.Knowledge(upper=ceiling, mesh=kblp.Grid(SQUARE, 5), name="ceiling"),
        ]
    )


@pytest.mark.parametrize("options", [{}, {"linear": True, "standardize": True}])
@pytest.mark.parametrize(
    "kernel",
    [
        kblp.Gaussian(0.3),
        kblp.Gaussian([1 / 3, 2]),
        kblp.Laplacian(0.7),
        kblp.Polynomial(3, coef0=0.1),
        kblp.Linear(),
    ],
    ids=repr,
)
def test_predictions_are_identical(path, kernel, options):
    model = fit(kernel, **options)
    model.save(path)
    loaded = kblp.load(path)
    assert loaded.predict(FRESH).tobytes() == model.predict(FRESH).tobytes()
    assert loaded.kernel == kernel
    assert np.array_equal(loaded.w, model.w)


def test_a_constant_has_no_centres(path):
    kblp.Problem(X, np.full(len(X), 3.0), kernel=cauchy).solve().save(path)
    loaded = kblp.load(path, kernel=cauchy)
    assert loaded.centers.shape == (0, 2)
    assert loaded.predict(FRESH) == pytest.approx(3)


def test_the_report_comes_back_whole(path, knowing):
    knowing.save(path)
    assert described(kblp.load(path).report) == described(knowing.report)


def test_rules_are_verified_again_and_callables_keep_their_report(path, knowing):
    knowing.save(path)
    *rules, callables = verdicts(kblp.load(path))
    assert rules == verdicts(knowing)[:-1]
    assert rules[0][1] == "proved"
    assert callables[:3] == ("ceiling", "sampled", knowing.report.statements[-1].worst)


def test_rules_keep_their_options(path, knowing):
    knowing.save(path)
    _, rises, floor, _, callables = kblp.load(path)._fit.statements
    assert (rises.text, rises.nu, rises.mesh) == ("increasing(x1)", 2, kblp.Grid(SQUARE, 4))
    assert (floor.weight, floor.mesh) == (3, kblp.Sobol(SQUARE, 16))
    assert callables.name == "ceiling"


def test_a_large_mesh_is_not_stored(path):
    mesh = kblp.Grid(SQUARE, 150).points()
    model = fit(knowledge=[kblp.rule("x1 <= x2 => f <= 1", mesh=mesh)])
    model.save(path)
    assert path.stat().st_size < mesh.nbytes / 3
    assert verdicts(kblp.load(path)) == nearly_the_verdicts(model)


def test_a_loaded_model_saves_the_same_file(path, knowing):
    knowing.save(path)
    first = path.read_bytes()
    kblp.load(path).save(path)
    assert path.read_bytes() == first


def test_models_pickle(path, knowing):
    knowing.save(path)
    for model in (knowing, kblp.load(path)):
        twin = pickle.loads(pickle.dumps(model))
        assert np.array_equal(twin.predict(FRESH), knowing.predict(FRESH))
        assert described(twin.report) == described(knowing.report)


def test_names_survive_and_the_data_is_left_out(path):
    frame = pd.DataFrame(X, columns=['größe "a"\n', "\\b"])
    kblp.Problem(frame, pd.Series(Y, name="ÿ"), kernel=kblp.Gaussian(1)).solve().save(path)
    assert kblp.load(path).feature_names == tuple(frame.columns)
    assert not any(repr(value) in path.read_text() for value in Y.tolist())


def test_an_infinite_gap_is_still_strict_json(path):
    model = fit()
    kblp.Model(replace(model._fit, report=replace(model.report, gap=math.inf))).save(path)
    json.loads(path.read_text(), parse_constant=pytest.fail)
    assert kblp.load(path).gap == math.inf


@pytest.mark.parametrize(
    ("kernel", "wrong"),
    [
        (cauchy, lambda A, B: cauchy(A, B, 1.001)),
        (Doubled(1), kblp.Gaussian(1)),
        (Doubled(1e4), Doubled(2e4)),
        (kblp.FeatureMap(np.sin), kblp.FeatureMap(np.tanh)),
    ],
)
def test_a_custom_kernel_is_passed_again_and_checked(path, kernel, wrong):
    model = fit(kernel)
    model.save(path)
    with pytest.raises(kblp.InputError, match=r"custom kernel.*kernel=\.\.\."):
        kblp.load(path)
    with pytest.raises(kblp.InputError, match="kernel is not the one"):
        kblp.load(path, kernel=wrong)
    kblp.load(path, kernel=kernel).save(path)
    assert np.array_equal(kblp.load(path, kernel=kernel).predict(FRESH), model.predict(FRESH))


def test_a_built_in_kernel_cannot_be_replaced():
    with pytest.raises(kblp.InputError, match="its own kernel"):
        kblp.load(FIXTURE, kernel=cauchy)


def test_a_failed_write_leaves_the_old_file(path, knowing, monkeypatch):
    def full(descriptor):
        raise OSError(28, "No space left on device")

    path.write_text("old")
    monkeypatch.setattr(os, "fsync", full)
    with pytest.raises(OSError, match="No space"):
        knowing.save(path)
    assert [file.read_text() for file in path.parent.iterdir()] == ["old"]


def places(value, place=()):
    """Yield the path to every member, and to the first item of every list of numbers."""
    if isinstance(value, dict):
        members = value.items()
    elif isinstance(value, list):
        members = enumerate(value if value and isinstance(value[0], dict) else value[:1])
    else:
        return
    for key, member in members:
        yield (*place, key)
        yield from places(member, (*place, key))


def test_any_damage_is_refused(path):
    saved = json.loads(FIXTURE.read_text())
    free_length = {"v", "notes", "binding", "points"}
    for *parents, key in places(saved):
        for damage in ("remove", "nest", "nan", "retype", "lengthen"):
            parent = document = copy.deepcopy(saved)
            for step in parents:
                parent = parent[step]
            old = parent[key]
            if damage == "remove" and not {*parents[-1:]} & {*free_length, "seconds"}:
                del parent[key]
            elif damage == "lengthen" and isinstance(old, list) and key not in free_length:
                old.append(old[-1])
            elif damage in ("nest", "nan", "retype"):
                other = "1" if isinstance(old, bool) else True
                parent[key] = {"nest": [[old]], "nan": math.nan, "retype": other}[damage]
            else:
                continue
            path.write_text(json.dumps(document))
            with pytest.raises(kblp.InputError, match=r"model\.json"):
                kblp.load(path)


@pytest.mark.parametrize(
    ("content", "message"),
    [
        (b"", "damaged"),
        (b'{"format": "kblp-model", "version": 1, "feat', "damaged"),
        (b"[" * 100_000, "damaged"),
        (pickle.dumps([1.5]), "damaged"),
        (b"[1, 2]", "not a kblp model file"),
        (b'{"version": 7}', "not a kblp model file"),
        (b'{"format": "kblp-model", "version": 6}', "version 6.*upgrade"),
        (b'{"format": "kblp-model", "version": 1}', "damaged"),
    ],
    ids=range(8),
)
def test_other_files_are_refused(path, content, message):
    path.write_bytes(content)
    with pytest.raises(kblp.InputError, match=message):
        kblp.load(path)


def test_a_rule_in_a_file_is_never_evaluated(path):
    saved = json.loads(FIXTURE.read_text())
    saved["statements"][0]["rule"]["text"] = "f <= print(1)"
    path.write_text(json.dumps(saved))
    with pytest.raises(kblp.InputError, match="unknown function 'print'"):
        kblp.load(path)
