import ctypes
import json
import re
import shutil
import subprocess

import numpy as np
import onnx
import onnxruntime
import pandas as pd
import pytest
from scipy.special import expit

import kblp
from kblp._components.spline.axis import Axis
from kblp._data.features import UNSEEN, Feature
from kblp._families.binomial import Binomial
from kblp._families.family import Family
from kblp._families.poisson import Poisson
from kblp._families.quantiles import Quantiles
from kblp._model.exports.c import c_source
from kblp._model.exports.onnx import onnx_bytes
from kblp._model.fit import Fit
from kblp._rules.outputs import Outputs
from tests.builders import spline_function

HOSTILE = ("*/ #error x /*", "a*??/\n/", "end\\", 'q"\r\n\0', "é\u2028%s{0}", "/*/", "???=")
STRICT = ("-std=c99", "-pedantic", "-Wall", "-Wextra", "-Werror", "-shared", "-fPIC")


def run_c(path, X, outputs=0):
    if not (compiler := shutil.which("cc")):
        pytest.skip("there is no C compiler")
    subprocess.run([compiler, *STRICT, "-x", "c", path, "-o", f"{path}.so", "-lm"], check=True)
    library, rows = ctypes.CDLL(f"{path}.so"), np.ascontiguousarray(X, dtype=float)
    library.kblp_predict.restype = ctypes.c_double
    single = np.array([library.kblp_predict(row.ctypes) for row in rows])
    if not outputs:
        return single
    several = np.empty((len(rows), outputs))
    for row, out in zip(rows, several, strict=True):
        library.kblp_predict_quantiles(row.ctypes, out.ctypes)
    assert np.array_equal(single, several[:, outputs // 2])
    return several


def run_onnx(path, X, outputs=0):
    onnx.checker.check_model(path, full_check=True)
    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = 1
    session = onnxruntime.InferenceSession(path, options, ["CPUExecutionProvider"])
    (result,) = session.run(None, {"X": np.asarray(X, dtype=float)})
    return result


WAYS = [(kblp.Model.to_c, run_c), (kblp.Model.to_onnx, run_onnx)]


@pytest.fixture(params=["c", "onnx"])
def exported(request, tmp_path):
    """Write a fit, and run the file."""

    def run(fit, X):
        path = tmp_path / "model"
        if request.param == "c":
            path.write_text(c_source(fit), encoding="ascii")
            return run_c(path, X, len(fit.family.quantiles))
        path.write_bytes(onnx_bytes(fit))
        return run_onnx(path, X)

    return run


def fit_of(function, features, family=None):
    """Return all that an export needs."""
    return Fit(function, family or Family(), features, HOSTILE[0], None, 1.0, 1e-6, (), None)


def assert_close(found, expected):
    assert found.shape == expected.shape
    assert np.abs(found - expected).max() <= 1e-9 * (expected.std() or 1)


def random_axis(rng, knots, degree, has_missing):
    size = Axis(knots, degree, has_missing, None).size
    return Axis(knots, degree, has_missing, rng.dirichlet(np.ones(size)))


@pytest.mark.parametrize(
    ("family", "inverse"),
    [(Quantiles((0.1, 0.5, 0.9)), np.asarray), (Binomial(), expit), (Poisson(), np.exp)],
)
def test_splines_with_gaps_levels_and_points_beyond_the_knots(exported, family, inverse):
    rng = np.random.default_rng(len(family.name))
    knots = [1e9 + np.sort(rng.random(7)), np.array([-1e-9, 2e-9]), np.array([3.0])]
    levels = [np.arange(len(HOSTILE), dtype=float), np.arange(2.0), np.zeros(1)]
    axes = [random_axis(rng, k, 2, rng.random() < 0.5) for k in knots]
    axes += [random_axis(rng, k, 1, rng.random() < 0.5) for k in levels]
    scopes = [(j,) for j in range(6)] + [(0, 1), (0, 3), (2, 5), (3, 4), (0, 1, 4)]
    outputs = Outputs(family.outputs)
    if outputs.several:
        axes.append(random_axis(rng, np.arange(3.0), 1, False))
        scopes += [(6,), (0, 6), (1, 3, 6)]
    tables = {s: rng.normal(size=[axes[j].size for j in s]) for s in scopes}
    f = spline_function(axes, rng.normal(), tables)
    choices = [[*k, *(k[0] + (np.ptp(k) or 1) * rng.uniform(-0.3, 1.3, 30))] for k in knots]
    choices += [[*k, UNSEEN] for k in levels]
    X = np.column_stack([rng.choice(values, 400) for values in choices])
    X[rng.random(X.shape) < 0.1] = np.nan
    features = [Feature(name, HOSTILE if j == 3 else None) for j, name in enumerate(HOSTILE[:6])]
    values = f(outputs.points(X)).reshape(len(outputs), -1)
    expected = inverse(np.maximum.accumulate(values).T).squeeze()
    assert_close(exported(fit_of(f, features, family), X), expected)


def test_a_position_that_is_no_level_gets_the_average(exported):
    axis = Axis(np.arange(2.0), 1, False, np.array([0.25, 0.75]))
    f = spline_function([axis], 1.0, {(0,): np.array([4.0, 8.0])})
    X = np.array([0, 1, 2, 0.5, -7, 1e300, np.inf])[:, None]
    assert exported(fit_of(f, [Feature("a")]), X).tolist() == [5, 9, *[8] * 5]


def test_a_spline_with_no_terms(exported):
    fit = fit_of(spline_function([], -2.0, {}), [Feature("a")])
    assert exported(fit, [[np.nan], [1]]).tolist() == [-2, -2]


def test_names_and_levels_can_be_read_back():
    source = c_source(fit_of(spline_function([], 0.0, {}), [Feature("a", HOSTILE)]))
    assert tuple(map(json.loads, re.findall(r"^ \* +\d+: (.*)$", source, re.MULTILINE))) == HOSTILE


@pytest.mark.parametrize(
    ("kernel", "options"),
    [
        (kblp.Gaussian([0.7, 0.3]), {"standardize": True, "linear": True}),
        (kblp.Gaussian(1), {"C": 1e-6}),
        (kblp.Laplacian(0.3), {}),
        (kblp.Polynomial(3, -0.1), {"standardize": True}),
        (kblp.Linear(), {}),
    ],
)
@pytest.mark.parametrize(("write", "run"), WAYS)
def test_kernels(tmp_path, write, run, kernel, options):
    X, new = np.random.default_rng(0).normal([1, 5], [1, 3], (2, 25, 2))
    y = np.sin(X[:, 0]) + X[:, 1] / 3
    model = kblp.Problem(
        X, y, kernel=kernel, feature_names=HOSTILE[:2], **{"C": 10} | options
    ).solve()
    write(model, tmp_path / "model")
    assert_close(run(tmp_path / "model", [*X, *new]), model.predict([*X, *new]))


@pytest.mark.parametrize(("write", "run"), WAYS)
def test_a_gam_that_is_cut_off_at_its_bounds(tmp_path, write, run):
    rng = np.random.default_rng(0)
    coded = np.column_stack([rng.uniform(-1, 1, (60, 2)), rng.integers(0, 3, 60)])
    coded[:5, 1] = np.nan
    table = [[a, b, sorted(HOSTILE)[int(c)]] for a, b, c in coded]
    gam = kblp.KnowledgeGAM(["increasing(x1)", "0.2 <= f <= 0.7"], family="binomial")
    model = gam.fit(table, expit(3 * coded[:, 0] + coded[:, 2] - 1), np.full(60, 50)).model_
    assert np.isfinite(model._fit.cutoff.limits).all()
    assert np.ptp(model.predict(table)) == pytest.approx(0.5)
    write(model, tmp_path / "model")
    assert_close(run(tmp_path / "model", coded), model.predict(table))


@pytest.mark.filterwarnings("ignore:the hard knowledge", "ignore:f does not follow")
@pytest.mark.parametrize(
    "estimator",
    [
        kblp.KnowledgeRegressor("0.3 <= f <= 1.2"),
        kblp.KnowledgeRegressor("increasing(x1)"),
        kblp.KnowledgeGAM(["convex(x1)", "f <= 3"]),
        kblp.KnowledgeGAM("convex(x1)", quantile=[0.2, 0.5, 0.8]),
        kblp.KnowledgeGAM("f(x2=x2 - 1.5) == f", interactions="none"),
    ],
)
def test_exports_continue_beyond_the_domain_as_predict_does(tmp_path, estimator):
    rng = np.random.default_rng(0)
    X, far = rng.random((40, 2)), rng.uniform(-3, 4, (200, 2))
    model = estimator.fit(X, X[:, 0] ** 2 + X[:, 1] + 0.1 * rng.normal(size=40)).model_
    expected = model.predict([*X, *far])
    for write, run in WAYS:
        write(model, tmp_path / "model")
        assert_close(run(tmp_path / "model", [*X, *far], sum(expected.shape[1:])), expected)


def test_two_models_of_quantiles_link_into_one_program(tmp_path):
    if not (compiler := shutil.which("cc")):
        pytest.skip("there is no C compiler")
    x = np.arange(20.0)[:, None]
    models = {
        name: kblp.KnowledgeGAM(quantile=[0.3, 0.7]).fit(x, sign * x[:, 0] + np.sin(x[:, 0])).model_
        for name, sign in (("up", 1), ("down", -1))
    }
    for name, model in models.items():
        model.to_c(tmp_path / f"{name}.c")
        command = [compiler, "-c", "-fPIC", f"-Dkblp_predict={name}", f"{name}.c"]
        subprocess.run(command, cwd=tmp_path, check=True)
    command = [compiler, "-shared", "up.o", "down.o", "-o", "both.so", "-lm"]
    subprocess.run(command, cwd=tmp_path, check=True)
    library, found = ctypes.CDLL(str(tmp_path / "both.so")), np.empty(2)
    for name, model in models.items():
        library[f"{name}_quantiles"](x[7].ctypes, found.ctypes)
        assert_close(found, model.predict(x[7:8])[0])


def test_exports_name_the_class_a_durations_unit_and_the_rules_that_they_do_not_test(tmp_path):
    X = pd.DataFrame({"wait": pd.to_timedelta(np.arange(30), unit="h")})
    labels = np.where(np.arange(30) % 5 > 2, "late", "early")
    model = kblp.KnowledgeGAMClassifier("wait >= 1 => f <= 0.3").fit(X, labels).model_
    model.to_c(tmp_path / "model.c")
    model.to_onnx(tmp_path / "model.onnx")
    source = (tmp_path / "model.c").read_text()
    assert 'the probability of the class "late"' in source
    assert '"wait", a duration in days' in source
    assert '"wait >= 1 => f <= 0.3"' in source
    notes = {p.key: json.loads(p.value) for p in onnx.load(tmp_path / "model.onnx").metadata_props}
    assert (notes["output"], notes["class"]) == ("probability", "late")
    assert notes["features"][0]["input"] == "a duration in days"
    assert notes["untested_rules"] == ["wait >= 1 => f <= 0.3"]


def test_a_kernel_that_is_code_is_refused(tmp_path):
    class Wider(kblp.Gaussian):
        def __call__(self, X, Y):
            return super().__call__(X, Y) ** 0.5

    with pytest.raises(kblp.InputError, match="cannot be exported"):
        kblp.Problem([0, 1], [0, 1], kernel=Wider(1)).solve().to_c(tmp_path / "model.c")
    assert not list(tmp_path.iterdir())
