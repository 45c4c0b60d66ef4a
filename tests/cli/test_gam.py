import io
import re
import shlex
from pathlib import Path

import highspy
import numpy as np
import pandas as pd
import pytest
from sklearn import metrics

import kblp

GAM = ("data.csv", "--model", "gam", "--interactions", "none", "-o", "m.json")
GRADES = ["low", "mid; #2", "high"]
RNG = np.random.default_rng(0)
DATA = pd.DataFrame(
    {
        "age": RNG.uniform(0, 10, 60).round(2),
        "grade": pd.Categorical(RNG.choice(GRADES, 60), GRADES, ordered=True),
        "member": RNG.random(60) < 0.5,
        "day": pd.Timestamp("2024-01-01") + pd.to_timedelta(RNG.integers(0, 300, 60), unit="D"),
        "n": RNG.integers(1, 4, 60),
    }
)
DATA["y"] = (np.sqrt(DATA.age) + DATA.grade.cat.codes + RNG.normal(0, 0.3, 60)).round(3)
DATA["sick"] = np.where(DATA.y + RNG.normal(0, 1, 60) > 3, "yes", "no")
DATA.loc[:3, "age"] = np.nan


@pytest.fixture(autouse=True)
def data(folder):
    DATA.to_csv("data.csv", index=False)


def printed(result):
    return pd.read_csv(io.StringIO(result.stdout))


def figure(result, label):
    line = rf"^{label}  +(\S+)(?:  +\S+)?$"  # `score` puts a constant's figure beside it
    return float(re.search(line, result.stdout, re.MULTILINE)[1])


def test_a_table_as_it_comes_gives_the_estimators_fit(run):
    Path("rules.txt").write_text(
        'GRADE == "mid; #2" => f <= 2 ; weight = 5 # soft\nincreasing(grade)'
    )
    options = "--features age,grade,member,day --weights N --category 'grade=low,mid; #2,high'"
    options += " --rules rules.txt --domain day=2024-01-01:2025-01-01 --time-limit 600"
    result = run("fit", *GAM, "--target", "y", *shlex.split(options))
    assert "note: column 'age' has 4 missing values" in result.stderr
    rules = [kblp.rule('grade == "mid; #2" => f <= 2', weight=5), "increasing(grade)"]
    X = DATA[["age", "grade", "member", "day"]]
    gam = kblp.KnowledgeGAM(rules, interactions="none", domain={"day": (19723, 20089)})
    expected = gam.fit(X, DATA.y, sample_weight=DATA.n).predict(X)
    assert printed(run("predict", "m.json", "data.csv")).prediction.tolist() == pytest.approx(
        expected
    )
    error = metrics.root_mean_squared_error(DATA.y, expected, sample_weight=DATA.n)
    assert figure(run("score", "m.json", "data.csv", "--weights", "n"), "RMS") == pytest.approx(
        error, rel=1e-5
    )

    Path("new.csv").write_text("age,grade,member,day\nNA,top,TRUE,2024-03-01\n")
    assert "'top', which the fit did not see" in run("predict", "m.json", "new.csv").stderr
    at = "--at", "grade=HIGH", "--at", "day=2024-02-01"
    assert run("plot", "m.json", "data.csv", "--features", "age", *at).stdout == "wrote m.png\n"
    assert Path("m.png").read_bytes().startswith(b"\x89PNG")
    run("export", "m.json", "-o", "m.c")
    assert ' *     1: "mid; #2"\n' in Path("m.c").read_text()


def test_fit_doubts_a_false_rule_and_predict_answers_as_the_model_does(run):
    rules = "--rule", 'f(grade="low") >= f(grade="high")', "--rule", "increasing(age)"
    result = run("fit", *GAM, "--target", "y", "--features", "age,grade", *rules)
    false, true = result.stdout.split("\n\n")[2].splitlines()[1:]
    assert "the data contradict it" in false
    assert "contradict" not in true
    model, extras = kblp.load("m.json"), ("--interval", "0.8", "--band", "0.5", "--effects")
    assert (
        f"{model._fit.assessment().held_out.value:.4g}"
        in re.search("unseen error.*", result.stdout)[0]
    )
    found = printed(run("predict", "m.json", "data.csv", *extras))
    intervals = model.predict_interval(DATA, 0.8), model.predict_interval(DATA, 0.5, "mean")
    assert found.filter(regex="_low|_high").to_numpy() == pytest.approx(np.hstack(intervals))
    assert found.filter(like="_effect_").sum(axis=1).tolist() == pytest.approx(
        found.prediction.tolist()
    )


def test_two_classes(run):
    result = run("fit", *GAM, "--target", "sick", "--features", "age,grade")
    assert "sick = 'yes' from age, grade" in result.stdout
    X = DATA[["age", "grade"]].astype({"grade": str})
    chances = kblp.KnowledgeGAMClassifier(interactions="none").fit(X, DATA.sick).predict_proba(X)
    DATA[DATA.sick == "yes"].to_csv("sick.csv", index=False)
    expected = -np.log(chances[DATA.sick == "yes", 1]).mean()
    assert figure(run("score", "m.json", "sick.csv"), "log loss") == pytest.approx(
        expected, rel=1e-5
    )


def test_a_gap_among_classes_is_no_third_class(run):
    DATA.assign(sick=DATA.sick.mask(DATA.index == 5, "NA")).to_csv("data.csv", index=False)
    assert "line 7: column 'sick' has 'NA'" in run("fit", *GAM, "--target", "sick", code=2).stderr


def test_counts(run):
    run("fit", *GAM, "--target", "n", "--features", "y", "--family", "poisson")
    expected = metrics.mean_poisson_deviance(DATA.n, kblp.load("m.json").predict(DATA))
    assert figure(run("score", "m.json", "data.csv"), "mean deviance") == pytest.approx(
        expected, rel=1e-5
    )


def test_several_quantiles(run):
    run("fit", *GAM, "--target", "y", "--features", "age", "--quantile", "0.8", "--quantile", "0.2")
    found = printed(run("predict", "m.json", "data.csv", "--derivative", "AGE"))
    model = kblp.load("m.json")
    assert found.iloc[:, -4:].to_numpy() == pytest.approx(
        np.hstack([model.predict(DATA), model.derivative(DATA, "age")])
    )
    losses = [
        metrics.mean_pinball_loss(DATA.y, found[f"prediction_q{q}"], alpha=q) for q in (0.2, 0.8)
    ]
    assert figure(run("score", "m.json", "data.csv"), "pinball loss") == pytest.approx(
        np.mean(losses), rel=1e-5
    )


def test_an_outside_solver_reaches_the_exported_objective(run):
    options = "--target", "y", "--features", "age", "--rule", "f <= 3", "-o", "p.mps"
    objective = figure(run("export", *GAM[:-2], *options), "objective")
    solver = highspy.Highs()
    solver.silent()
    solver.readModel("p.mps")
    solver.run()
    assert solver.getObjectiveValue() == pytest.approx(objective, rel=1e-5)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ("--C 1", "--C goes with --model kernel"),
        ("--model forest", "'gam', 'kernel'"),
        ("--family cauchy", "family"),
        ("--target sick --family poisson", "two classes"),
        ("--interactions age,size", "a pair such as"),
        ("--target grade", "two classes"),
        ("--target day", "holds dates"),
        ("--target sick --quantile 0.9", "two classes"),
        ("--category grade=low,high", "has 'mid; #2', where one of 'low', 'high' is needed"),
        ("--category grade=low,low", "each level once"),
        ("--weights y", "is the target"),
        ("--weights age", "line 2: column 'age' has an empty cell"),
        ("--rule 'f >= 0; f <= 9'", "weight=10"),
        ("--rule 'f >= 0; weight=0'", "--rule: weight"),
        ("--domain day=0:9", "2024-01-01:2024-12-31"),
        ("--time-limit 0", "time_limit"),
    ],
)
def test_mistakes(run, options, message):
    target = () if "--target" in options else ("--target", "y")
    assert message in run("fit", *GAM, *target, *shlex.split(options), code=2).stderr
