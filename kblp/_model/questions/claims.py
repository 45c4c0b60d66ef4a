"""Verdicts on statements that the fit never saw. They are about what `predict` returns."""

from collections.abc import Iterator
from dataclasses import replace
from itertools import product

import numpy as np

from kblp._enforce.decision import Question
from kblp._families.links import IDENTITY
from kblp._model.fit import Fit
from kblp._model.judging import Finding, Judge, worst_of
from kblp._model.questions.peaks import single_peak
from kblp._model.questions.regions import in_domain
from kblp._model.verdict import Verdict, as_imposed, met, verdict_of
from kblp._prediction.prediction import Prediction
from kblp._rules.binding import KnowledgeList, items_of
from kblp._rules.everywhere import places_read, shapes_of, unconditional
from kblp._rules.link_scale import on_link_scale, passes_through
from kblp._rules.regions.contraction import hull
from kblp._rules.relations import on_values
from kblp._rules.shapes import Peak
from kblp._rules.statement import Statement
from kblp._util.numerics import outside


def verify_new(judge: Judge, knowledge: KnowledgeList) -> list[Verdict]:
    """Judge each of some statements. All are bound first, so that a slip is refused at once."""
    fit = judge.fit
    items = enumerate(items_of(knowledge))
    bound = [item._bind(fit.features, f"knowledge[{index}]") for index, item in items]
    statements = [in_domain(fit, each) for each in bound]
    return [verdict_of(fit, each.name, finding_about(judge, each)) for each in statements]


def finding_about(judge: Judge, statement: Statement) -> Finding:
    """Judge a statement in its box, for each of the model's outputs."""
    fit = judge.fit
    own = _as_own_rule(judge, statement)
    if own and own.proved:
        return own
    findings = [
        single_peak(judge, each) if isinstance(each.claim, Peak) else judge.finding(each)
        for each in _questions(fit, statement)
    ]
    worst = worst_of(findings or [met(statement, fit.features)])
    return worst._replace(proved=worst.proved and _outputs_in_order(judge, statement))


def _outputs_in_order(judge: Judge, statement: Statement) -> bool:
    """Try to prove that `predict` need not sort several outputs. All are continued alike."""
    fit = judge.fit
    edges = fit.domain if fit.continuation is None else fit.continuation.box
    box = hull(np.array([places_read(statement), np.where(np.isinf(edges), fit.domain, edges)]))
    features = fit.outputs.features(fit.features)
    questions = (Question(Prediction(fit.function), s, features) for s in fit.outputs.ordering(box))
    return all(judge.finding(each).proved for each in questions)


def _as_own_rule(judge: Judge, statement: Statement) -> Finding | None:
    """Judge a hard rule of the model that says the same, since `predict` holds its rows to that."""
    fit = judge.fit
    for rule, report in zip(fit.statements, fit.report.statements, strict=False):
        if isinstance(rule, Statement) and _covers(rule, statement):
            return as_imposed(judge, fit.outputs.statement(rule), report)
    return None


def _covers(rule: Statement, statement: Statement) -> bool:
    """Tell whether a rule is a statement's text, and is imposed or tested in all of its box."""
    same = rule.guaranteed and rule.text is not None and rule.text == statement.text
    has_gaps = bool(rule.edges) and not all(map(on_values, rule.claims))
    return same and not has_gaps and not outside(statement.box.T, rule.box).any()


def _questions(fit: Fit, statement: Statement) -> Iterator[Question]:
    """Yield a question for each claim and each output, on the link's scale if it can be put so."""
    link = fit.family.link
    for written in statement.claims:
        part = replace(statement, claims=(written,))
        linked = passes_through(written, link)
        part = on_link_scale(part, link) if linked else part
        for claim, prediction in product(part.claims, fit.predictions):
            prediction = replace(prediction, link=IDENTITY if linked else link)
            if linked and shapes_of(claim) and claim in unconditional(fit.rules):
                prediction = replace(prediction, guard=None)  # it breaks none of the model's shapes
            yield Question(prediction, part, fit.features, fit.searched_rows)
