"""Exposure, the modelled class, scores and look-up tables, on the command line."""

import io
import re
import shlex
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose
from sklearn import metrics

import kblp

RNG = np.random.default_rng(0)
DATA = pd.DataFrame(
    {
        "policy": np.arange(400),
        "term": RNG.choice(["=1+1", "café", "long, 60"], 400),
        "age": RNG.integers(18, 60, 400),
        "years": RNG.uniform(0.1, 1, 400).round(3),
    }
)
DATA["claims"] = RNG.poisson(DATA.years * 5 * np.exp(-DATA.age / 25))
DATA["cost"] = RNG.gamma(2 * DATA.claims, 300).round(2)
DATA["lapsed"] = 1 * (RNG.random(400) < DATA.age / 70)
X = DATA[["term", "age"]]
COUNTS = "fit data.csv --target claims --family poisson --exposure Years -o m.json"
COUNTS += " --exclude policy,COST --exclude lapsed --rule decreasing(age)"


@pytest.fixture
def command(run, folder):
    DATA.to_csv("data.csv", index=False)
    return lambda text, code=0: run(*shlex.split(text), code=code)


def tables_in(result):
    """Read what `score` prints: the measures, and the tenths."""
    blocks = result.stdout.split("\n\n")
    return (
        pd.read_csv(io.StringIO(blocks[k].strip()), sep="  +", engine="python") for k in (1, -1)
    )


def test_a_rate_is_fitted_predicted_and_scored(command):
    assert "claims per years from term, age" in command(COUNTS).stdout
    gam = kblp.KnowledgeGAM("decreasing(age)", family="poisson")
    rates = gam.fit(X, DATA.claims, exposure=DATA.years).predict(X)
    printed = command("predict m.json data.csv --exposure years --interval 0.8").stdout
    found = pd.read_csv(io.StringIO(printed)).filter(like="prediction")
    ends = gam.predict_interval(X, 0.8, exposure=DATA.years)
    assert_allclose(found, np.column_stack([rates, rates * DATA.years, ends]))

    measures, tenths = tables_in(command("score m.json data.csv"))
    overall = DATA.claims.sum() / DATA.years.sum()
    expected = [
        metrics.mean_poisson_deviance(DATA.claims / DATA.years, f, sample_weight=DATA.years)
        for f in (rates, np.full(400, overall))
    ]
    assert_allclose(measures.loc["mean deviance"], expected, rtol=1e-5)
    assert tenths.rows.sum() == 400
    assert_allclose(tenths.exposure, DATA.years.sum() / 10, rtol=0.2)
    lowest = DATA.iloc[np.argsort(rates)[: tenths.rows[0]]]
    assert tenths.actual[0] == pytest.approx(lowest.claims.sum() / lowest.years.sum(), rel=1e-3)
    assert tenths.expected @ tenths.exposure == pytest.approx(DATA.claims.sum(), rel=1e-3)
    command("plot m.json data.csv --kind residuals")


def test_the_printed_power_repeats_the_fit(command):
    start = "fit data.csv --target cost --features age --exposure years"
    first = command(f"{start} --family tweedie").stdout
    assert command(f"{start} {re.search('--family tweedie:1.*', first)[0]}").stdout == first


@pytest.mark.parametrize("positive", [0, 1])
def test_a_class_is_chosen_and_its_auc_is_scikit_learns(command, positive):
    fitted = command(f"fit data.csv --target lapsed --features age --positive {positive} -o m.json")
    assert f"lapsed = '{positive}'" in fitted.stdout
    chances = kblp.load("m.json").predict(DATA)
    assert chances.mean() == pytest.approx(np.mean(DATA.lapsed == positive), abs=1e-4)
    measures, _ = tables_in(command("score m.json data.csv --weights years"))
    area = metrics.roc_auc_score(DATA.lapsed == positive, chances, sample_weight=DATA.years)
    assert_allclose(measures.loc["AUC"], [area, 0.5], rtol=1e-5)
    command("export m.json -o tables.csv")
    assert f"lapsed = '{positive}'" in pd.read_csv("tables.csv").note[0]


def test_equal_numbers_are_one_class(command):
    DATA.astype({"lapsed": float}).to_csv("floats.csv", index=False)
    command("fit floats.csv --target lapsed --features age --positive 1 -o m.json")
    assert command("score m.json data.csv").stdout == command("score m.json floats.csv").stdout


def test_booleans_are_no_numbers(command):
    old = (DATA.age > 40).to_frame("old")
    kblp.KnowledgeGAM().fit(old, DATA.claims).model_.save("m.json")
    Path("new.csv").write_text("old\nTRUE\nfalse\n")
    found = pd.read_csv(io.StringIO(command("predict m.json new.csv").stdout))
    assert_allclose(found.prediction, kblp.load("m.json").predict([[True], [False]]))


def test_a_kernel_classifier_is_scored_by_its_classes(command):
    classifier = kblp.KnowledgeClassifier(positive=0).fit(DATA[["age"]], DATA.lapsed)
    classifier.model_.save("m.json")
    printed = command("score m.json data.csv").stdout
    wrong = float(re.search(r"misclassified +(\S+)", printed)[1])
    assert wrong == pytest.approx(1 - classifier.score(DATA[["age"]], DATA.lapsed))
    assert "tenth" not in printed


def test_a_quantile_is_scored_beside_the_constant_quantile(command):
    command("fit data.csv --target cost --features age --quantile 0.8 -o m.json")
    measures, _ = tables_in(command("score m.json data.csv"))
    constant = np.full(400, np.quantile(DATA.cost, 0.8, method="inverted_cdf"))
    loss = metrics.mean_pinball_loss(DATA.cost, constant, alpha=0.8)
    assert measures.constant["pinball loss"] == pytest.approx(loss, rel=1e-5)


def test_tables_are_written_for_a_spreadsheet(command):
    command(f"{COUNTS} --interactions term,age")
    for _ in range(2):  # the second time over its own file
        command("export m.json -o tables.csv")
    written = pd.read_csv("tables.csv", converters={"effect": float})
    assert list(written) == ["term", "`term`", "age", "effect", "error", "weight", "note"]
    for name, table in kblp.load("m.json").tables().items():
        assert written.effect[written.term == name].tolist() == table.effect.tolist()
    assert "\nterm:age,'=1+1,18," in Path("tables.csv").read_text(encoding="utf-8")
    assert "café" in written["`term`"].tolist()
    assert "would be lost" in command("export m.json -o data.csv", code=2).stderr


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ("--exposure months", "has no column 'months'"),
        ("--exposure lapsed", r"line \d+: column 'lapsed' has '0', but 'claims' is not 0"),
        ("--exposure term", "where a number is needed"),
        ("--exposure age", "used twice"),
        ("--exposure years --C 1", "--exposure goes with --model gam"),
        ("--exclude height", "has no column 'height'"),
        ("--exclude age", "no feature to fit"),
        ("--positive 1", "two classes for --positive"),
        ("--family tweedie:x", "only a power may follow"),
        ("--family tweedie:2", "between 1 and 2"),
        ("--target lapsed --positive yes", "has no class 'yes'; choose from '0', '1'"),
        ("--target lapsed --positive 1 --exposure years", "no total"),
    ],
)
def test_mistakes(command, options, message):
    target = "" if "--target" in options else "--target claims"
    assert re.search(message, command(f"fit data.csv --features age {target} {options}", 2).stderr)


def test_rows_that_lack_the_models_exposure_are_refused(command):
    command(COUNTS)
    DATA.rename(columns={"years": "time"}).to_csv("other.csv", index=False)
    assert "has no column 'years'" in command("score m.json other.csv", code=2).stderr
    command("score m.json other.csv --exposure time")
