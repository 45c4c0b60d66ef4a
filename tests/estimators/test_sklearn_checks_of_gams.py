from sklearn.utils.estimator_checks import parametrize_with_checks

from kblp import KnowledgeGAM, KnowledgeGAMClassifier


# The checks fit some 300 times. Other tests cover the search for interactions.
@parametrize_with_checks(
    [kind(interactions="none") for kind in (KnowledgeGAM, KnowledgeGAMClassifier)]
)
def test_scikit_learn_checks(estimator, check):
    check(estimator)
