from sklearn.utils.estimator_checks import parametrize_with_checks

from kblp import KnowledgeGAM, KnowledgeGAMClassifier


@parametrize_with_checks([KnowledgeGAM(), KnowledgeGAMClassifier()])
def test_scikit_learn_checks(estimator, check):
    check(estimator)
