"""The class that is modelled, judged by a fit to labels that are swapped."""

import numpy as np
import pandas as pd
import pytest
from matplotlib.figure import Figure
from numpy.testing import assert_allclose, assert_array_equal
from sklearn.metrics import roc_auc_score

import kblp

RNG = np.random.default_rng(0)
X = pd.DataFrame({"income": RNG.random(200)})
BAD = RNG.random(200) > X.income
STATUS = pd.Series(np.where(BAD, "bad", "good"), name="status")
RULE = "decreasing(income)"


@pytest.mark.parametrize("kind", [kblp.KnowledgeGAMClassifier, kblp.KnowledgeClassifier])
def test_rules_speak_of_it_and_scikit_learns_order_stays(kind):
    chosen = kind(RULE, positive="bad").fit(X, STATUS)
    swapped = kind(RULE).fit(X, BAD)
    assert chosen.classes_.tolist() == ["bad", "good"]
    assert_allclose(chosen.model_.predict(X), swapped.model_.predict(X))
    assert_allclose(chosen.decision_function(X), -swapped.decision_function(X))
    assert_array_equal(chosen.predict(X) == "bad", swapped.predict(X))
    assert roc_auc_score(STATUS, chosen.decision_function(X)) > 0.7


@pytest.mark.parametrize(
    ("labels", "positive", "column"),
    [(STATUS, "good", 1), (1 * BAD, 0, 0), (1.0 * BAD, 0, 0), (BAD, False, 0), (BAD, 1, 1)],
)
def test_the_model_gives_its_column_of_the_probabilities(labels, positive, column):
    gam = kblp.KnowledgeGAMClassifier(positive=positive).fit(X, labels)
    assert_allclose(gam.model_.predict(X), gam.predict_proba(X)[:, column])


def test_summaries_pictures_and_exports_name_it(tmp_path):
    path = tmp_path / "file"
    kblp.KnowledgeGAMClassifier(RULE, positive="bad").fit(X, STATUS).model_.save(path)
    model = kblp.load(path)
    assert "probability of status = 'bad', against 'good'" in str(model)
    for kind in ("slices", "effects", "residuals"):
        ax = model.plot(Figure().add_subplot(), kind=kind, X=X, y=STATUS)
        assert "status = 'bad'" in ax.get_ylabel()
    for write in (model.to_c, model.to_onnx):
        write(path)
        assert b'"bad"' in path.read_bytes()
        assert b"good" not in path.read_bytes()


@pytest.mark.parametrize("positive", ["Bad", 1, ["bad"]])
def test_a_label_that_y_lacks(positive):
    with pytest.raises(kblp.InputError, match="positive must be one of y's classes, 'bad', 'good'"):
        kblp.KnowledgeGAMClassifier(positive=positive).fit(X, STATUS)
