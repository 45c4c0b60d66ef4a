"""Refuse a model that breaks a hard rule between the points at which the rule was imposed."""

from kblp._data.features import spell_point
from kblp._model.model import Model
from kblp._util.errors import SolveError


def require_hard_rules(model: Model) -> Model:
    """Return the model of an outside solver's answer, if no search refutes a hard rule.

    An export has the rows that kblp's own answer needed, and another answer can slip between them.
    A rule with a mesh of its own was asked for on that mesh alone.
    """
    fit = model._fit
    for statement, verdict in zip(fit.statements, model.verify(), strict=True):
        everywhere = statement is not None and statement.hard and statement.mesh is None
        if everywhere and verdict.status == "violated":
            raise SolveError(
                f"the solution breaks the hard rule {verdict.name!r} by {verdict.worst:.2g} at "
                f"{spell_point(verdict.at, fit.features)}, between the exported rows. Raise tol to "
                "accept that, or give the rule a fine mesh of its own and export again"
            )
    return model
