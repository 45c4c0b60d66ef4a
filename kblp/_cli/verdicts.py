"""Print what is known of a model's rules: whether they hold, and what they cost."""

import math
from collections.abc import Sequence
from typing import Any

from kblp._cli.console import progress, say, say_table
from kblp._data.features import spell_point
from kblp._model.model import Model
from kblp._model.summary import shadow_price
from kblp._model.verdict import Verdict
from kblp._rules.rule import Rule
from kblp._util.errors import SolveError

_DOUBTFUL = 0.05  # a p-value


def verdicts_of(
    model: Model, tol: float | None = None, rules: Sequence[Rule] | None = None
) -> list[Verdict]:
    """Verify some rules, or else the model's own. `tol` is absolute."""
    with progress("verifying the rules"):
        return model.verify(tol, knowledge=rules)


def require_hard_rules_met(model: Model, verdicts: Sequence[Verdict]) -> None:
    """Refuse a fit in which a hard rule is violated."""
    for report, verdict in zip(model.report.statements, verdicts, strict=True):
        if report.hard and verdict.status == "violated":
            raise SolveError(
                f"the fit breaks the hard rule {verdict.name!r} by {verdict.worst:.2g} at "
                f"{spell_point(verdict.at, model._fit.features)}, so nothing was written. Allow "
                "more time if you set --time-limit, or make the rule soft with '; weight=10'"
            )


def show_verdicts(model: Model, verdicts: Sequence[Verdict]) -> None:
    """Print each rule's status."""
    if not verdicts:
        say("the model has no rules")
        return
    rows = [("rule", "status", "worst", "")]
    for verdict in verdicts:
        at = f"at {spell_point(verdict.at, model._fit.features)}"
        place = at if verdict.status == "violated" else ""
        rows.append((verdict.name, verdict.status, f"{verdict.worst:z.2g}", place))
    say_table(rows)
    if any(verdict.status == "sampled" for verdict in verdicts):
        say("\n'sampled' means that a search found no violation, but there is no proof")
    if any(math.isinf(verdict.worst) for verdict in verdicts):
        say("\n'inf' means that f has a step or a corner there")


def show_checks(model: Model, estimator: Any) -> None:
    """Print each rule's shadow price and, if the estimator can tell, whether the data doubt it."""
    rows: list[tuple[str, ...]] = [("rule", "shadow price")]
    rows += [(report.name, shadow_price(report)) for report in model.report.statements]
    if hasattr(estimator, "check_rules"):
        with progress("checking the rules against the data"):
            checks = estimator.check_rules()
        rows[0] += ("binds", "p-value", "")
        del rows[1 + len(checks) :]  # that outputs never cross is no claim about the data
        for k, check in enumerate(checks, 1):
            doubt = f"the data contradict it, most at {spell_point(check.at, model._fit.features)}"
            binds = "yes" if check.binds else "no"
            rows[k] += (binds, f"{check.p_value:.2g}", doubt if check.p_value < _DOUBTFUL else "")
    say_table(rows)
