from sklearn.utils.estimator_checks import parametrize_with_checks

from kblp import KnowledgeClassifier, KnowledgeRegressor, KnowledgeRegressorCV


@parametrize_with_checks(
    [KnowledgeRegressor(), KnowledgeClassifier(), KnowledgeRegressorCV(cv=2, Cs=[1.0])]
)
def test_scikit_learn_checks(estimator, check):
    check(estimator)
