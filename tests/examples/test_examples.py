import io
import re
import subprocess
import sys
from types import SimpleNamespace

import numpy as np
import pandas as pd
import pytest
from scipy import optimize, special, stats

import kblp
from kblp._examples import (
    credit,
    engel,
    growth,
    hepatitis,
    hyperboloid,
    lymph_nodes,
    reactor,
    run_example,
    tower,
)


def row(result, label):
    """Return the numbers that a table prints after a label."""
    (line,) = re.findall(rf"^  {re.escape(label)}  (.*)$", result.text, re.MULTILINE)
    return [float(number) for number in re.findall(r"-?\d[\d.]*(?:e-\d+)?", line)]


def titles(result):
    figure = result.draw()
    assert figure.canvas.manager is None  # so pyplot has no part in it
    return [ax.get_title() for ax in figure.axes]


def test_the_registry_loads_no_example():
    code = "import sys, kblp._examples; print(*sys.modules)"
    loaded = subprocess.check_output([sys.executable, "-c", code], text=True).split()
    assert not {"matplotlib", "pandas", "sklearn", "joblib", "kblp._examples.tower"} & set(loaded)


def test_the_tower_comes_out_at_the_papers_price():
    result = run_example("tower")
    assert row(result, "without knowledge")[0] == 0.615
    assert row(result, "with knowledge")[0] == 0.197
    assert "281.80" in result.text
    assert titles(result)[0] == "the tower"


def test_the_towers_rules_give_the_reference_objectives():
    """The references are SciPy's linprog on equation 10, with the knowledge f = tower."""
    assert tower.fit(None).objective == pytest.approx(271.580103, rel=1e-6)
    assert tower.fit(1e3).objective == pytest.approx(283216.739, rel=1e-6)


def test_the_hyperboloids_rule_gives_the_reference_objectives():
    result = run_example("hyperboloid")
    assert row(result, "without knowledge") == pytest.approx([4.95, 4.8351, 61.3151523], rel=1e-6)
    assert row(result, "with knowledge") == pytest.approx([0.131, 0.2023, 39127.1062], rel=1e-6)
    result.draw().savefig(io.BytesIO(), dpi=40)


def test_a_quadratic_kernel_recovers_the_hyperboloid():
    points = np.random.default_rng(0).uniform(-5, 5, (100, 2))
    model = hyperboloid.fits()["with knowledge, quadratic kernel"]
    truth = points.prod(axis=1)
    assert model.predict(points) == pytest.approx(truth, abs=1e-6 * truth.std())  # the solver's tol


def test_laplaces_equation_fills_in_the_square():
    result = run_example("laplace")
    assert row(result, "with knowledge")[1] < 1e-2 < row(result, "without knowledge")[1]
    assert len(titles(result)) == 3


def test_knowledge_completes_the_checkerboard():
    result = run_example("checkerboard")
    assert row(result, "without knowledge")[0] < 75 < 85 < row(result, "with knowledge")[0]
    assert len(titles(result)) == 3


def test_the_polar_map_follows_the_spirals():
    result = run_example("spirals")
    assert row(result, "Gaussian kernel")[0] < 80 < 98 < row(result, "polar map with knowledge")[0]
    assert len(titles(result)) == 3


def test_engels_curve_is_proved_and_the_line_is_the_published_one(data_file, monkeypatch):
    monkeypatch.setattr(engel, "FOLDS", 2)
    result = run_example("engel", data_file("engel.csv"))
    assert result.text.count("proved") == 3
    assert "gives 81.482 + 0.56018 * income" in " ".join(result.text.split())
    assert row(result, "with knowledge")[1] == 0
    assert titles(result) == ["without knowledge", "with knowledge"]


@pytest.fixture(scope="module")
def patients():
    rng = np.random.default_rng(0)
    size = rng.gamma(4, 0.7, 60).round(1)
    return np.column_stack([size, rng.poisson(size)])


def test_the_complete_patients_are_read(data_file):
    size, nodes = lymph_nodes.read(data_file("wpbc.data")).T
    assert (len(size), (nodes == 0).sum(), size[0], nodes[1]) == (194, 87, 5, 2)


def test_a_left_out_patient_has_no_say_in_its_own_prediction(patients):
    size, nodes = patients.T

    def fitter(patients, C):
        shrunk_mean = patients[:, 1].sum() / (len(patients) + 30 / C)
        return SimpleNamespace(predict=lambda at: np.full(len(at), shrunk_mean))

    def predictions(nodes):
        return lymph_nodes.left_out_errors(np.column_stack([size, nodes]), fitter, seed=0) + nodes

    before = predictions(nodes)
    for k in range(0, len(size), 7):
        moved = predictions(nodes + 100 * (np.arange(len(size)) == k)) - before
        assert np.flatnonzero(np.abs(moved) < 1e-9).tolist() == [k]


def test_a_reduced_lymph_node_run(patients, tmp_path, monkeypatch):
    monkeypatch.setattr(lymph_nodes, "CS", (4.0,))
    np.savetxt(tmp_path / "few.data", np.column_stack([np.ones((60, 33)), patients]), delimiter=",")
    result = lymph_nodes.run(tmp_path / "few.data", splits=1)

    # Least squares has a closed form for the residuals of leaving one out.
    size, nodes = lymph_nodes.split(patients, seed=0)[0].T
    design = np.vander(size, 2)
    hat = design @ np.linalg.pinv(design)
    residuals = (nodes - hat @ nodes) / (1 - np.diag(hat))
    assert row(result, "least-squares line")[0] == round(np.sqrt(np.mean(residuals**2)), 2)
    assert row(result, "with knowledge")[-1] == 5.04
    assert row(result, "squared loss, with knowledge")[0] < row(result, "constant (the mean)")[0]
    assert len(titles(result)) == 2


def test_a_smaller_gain_is_called_smaller():
    table = pd.DataFrame(
        {"without knowledge": [5, 5, 5], "with knowledge": [5, 4.5, 4], "least-squares line": 4.2}
    )
    text = " ".join(lymph_nodes.describe(table, 194).split())
    assert "gain from knowledge 10.0% 0.0% to 20.0% 14.8%" in text
    assert "gain is smaller" in text
    assert "on 2 of 3 splits" in text


@pytest.mark.parametrize("name", ["engel", "lymph-nodes"])
@pytest.mark.parametrize(
    "content",
    [
        b"",
        b"\xff\xfe\x00",
        b"a,b\n1,2\n",
        b"income,foodexp\n",
        b"income,foodexp\n" + b"1,\n" * 9,
        b"income,foodexp\n" + b"1,much\n" * 9,
        (b"a," * 34 + b"a\n") * 99,
        (b"1," * 34 + b"1\n") * 99,
    ],
    ids=range(8),
)
def test_a_wrong_data_file_is_refused(tmp_path, name, content):
    (tmp_path / "wrong").write_bytes(content)
    with pytest.raises(kblp.InputError, match=r"wrong is not (engel\.csv|wpbc\.data)"):
        run_example(name, tmp_path / "wrong")


def test_a_path_is_given_exactly_when_data_is_needed(tmp_path):
    with pytest.raises(kblp.InputError, match=r"wpbc\.data.*UCI"):
        run_example("lymph-nodes")
    with pytest.raises(kblp.InputError, match="leave out the path"):
        run_example("tower", tmp_path)


def deviance_of_logistic_line(path):
    """Maximise the binomial likelihood with SciPy alone."""
    table = pd.read_csv(path).rename(columns={"hepatitis_A_positive": "positive"})
    table = table[table["total"] > 0]
    centuries = table["age"] / 100

    def surprise(chance):
        return -stats.binom.logpmf(table["positive"], table["total"], chance).sum()

    best = optimize.minimize(lambda w: surprise(special.expit(w[0] + w[1] * centuries)), [0, 0])
    return 2 * (best.fun - surprise(table["positive"] / table["total"]))


def test_hepatitis_beats_the_two_parameter_glm(data_file):
    result = run_example("hepatitis", data_file("hepatitis.csv"))
    (free,) = row(result, "curve without the rule")
    (curve,) = row(result, "increasing curve")
    (line,) = row(result, "two-parameter GLM")
    assert free <= curve < line
    assert curve == pytest.approx(76.6, abs=0.5)
    assert line == round(deviance_of_logistic_line(data_file("hepatitis.csv")), 1)
    assert "increasing(age)  proved" in result.text
    assert len(titles(result)) == 2


def test_a_constant_force_of_infection_is_recovered():
    ages = np.arange(1.0, 41)
    gam = kblp.KnowledgeGAM("increasing(age)", family="binomial")
    model = gam.fit(pd.DataFrame({"age": ages}), -np.expm1(-0.05 * ages), 1e4).model_
    assert hepatitis.force_of_infection(model, ages[5:-5]) == pytest.approx(0.05, rel=0.05)


def test_the_growth_charts_levels_hold_on_unseen_boys(data_file):
    result = run_example("growth", data_file("head_circumference.csv"))
    error = np.sqrt(np.multiply(growth.LEVELS, growth.LEVELS[::-1]) / 1408)
    assert (
        abs(np.subtract(row(result, "share of test rows below"), growth.LEVELS)) < 3 * error
    ).all()
    assert result.text.count("proved") == len(titles(result)) == 2


def test_the_credit_data_contradict_only_the_false_rule(data_file):
    result = run_example("credit", data_file("default.csv"))
    verdict, true_rule = re.findall(r"increasing\(balance\) +(\S+)", result.text)
    (false_rule,) = row(result, credit.BELIEF)
    assert false_rule < 0.02  # about 0.01, from 1,999 random draws
    assert verdict == "proved"
    assert float(true_rule) > 0.5
    (loss,) = row(result, "with the rule")
    (line,) = row(result, "logistic regression")
    assert loss == pytest.approx(line, rel=0.02)
    assert len(titles(result)) == 3


def test_the_reactors_best_setting_is_near_the_simulators():
    result = run_example("reactor")
    lost = optimize.minimize_scalar(lambda t: -reactor.true_yield(t, 30), bounds=(60, 140)).fun
    assert re.findall("violated|proved", result.text) == ["violated", "proved", "proved"]
    assert row(result, "the simulator's yield there") == [pytest.approx(-lost, abs=0.002)]
    assert row(result, "predicted yield") == [pytest.approx(-lost, abs=0.02)]
    (star,) = [line for line in result.draw().axes[0].lines if line.get_marker() == "*"]
    assert star.get_xydata()[0] == pytest.approx([94, 30], abs=2)
