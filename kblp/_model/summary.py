"""The short account that a model gives of itself, as text or for a notebook."""

from html import escape

from kblp._families.links import IDENTITY
from kblp._model.fit import Fit
from kblp._solve.report import StatementReport
from kblp._util.wording import aligned, one_line

_MOST_FEATURES = 8
_MOST_RULES = 12
_LONGEST_CELL = 100


def as_text(fit: Fit) -> str:
    """Return the summary as aligned lines."""
    return "\n\n".join("\n".join(aligned(table)) for table in _tables(fit))


def as_html(fit: Fit) -> str:
    """Return the summary as tables. A $ is set apart, since notebooks read $…$ as TeX."""

    def cell(text: str, heading: bool) -> str:
        tag = "th" if heading else "td"
        plain = escape(text).replace("$", "<span>$</span>")
        return f'<{tag} style="text-align: left">{plain}</{tag}>'

    facts, *rules = _tables(fit)
    tables = [[cell(label, True) + cell(text, False) for label, text in facts]]
    tables += [["".join(cell(c, not k) for c in row) for k, row in enumerate(t)] for t in rules]
    return "".join(f"<table><tr>{'</tr><tr>'.join(rows)}</tr></table>" for rows in tables)


def form_of(fit: Fit) -> str:
    """Say what f is made of."""
    link = fit.family.link
    form = fit.main_function.summary
    return form if link == IDENTITY else f"{form}; {fit.family.spelling} with a {link.name} link"


def unseen_error(fit: Fit) -> str:
    """Give the error on rows that the fit had not seen."""
    held = fit.assessment().held_out
    if held is None:
        return "not measured"
    return f"{held.name} {held.value:.4g} ({held.method})"


def shadow_price(report: StatementReport) -> str:
    """Write a statement's shadow price."""
    return "-" if report.shadow_price is None else f"{report.shadow_price:.3g}"


def _tables(fit: Fit) -> list[list[tuple[str, ...]]]:
    names = [feature.name for feature in fit.features if not feature.identifier]
    left_out = [feature.name for feature in fit.features if feature.identifier]
    report = fit.report
    more = f" and {len(names) - _MOST_FEATURES} more" if len(names) > _MOST_FEATURES else ""
    facts = [
        ("model of", _aim(fit)),
        ("features", ", ".join(names[:_MOST_FEATURES]) + more),
        ("form", form_of(fit)),
        ("unseen error", unseen_error(fit)),
        ("status", f"{report.status}, gap {report.gap:.1e}"),
    ]
    facts += [("left out", f"{name}, which has a level for nearly every row") for name in left_out]
    rules = [("rule", "kind", "shadow price")]
    rules += [(s.name, "hard" if s.hard else "soft", shadow_price(s)) for s in report.statements]
    hidden = len(report.statements) - _MOST_RULES
    if hidden > 0:
        rules[-hidden:] = [(f"and {hidden} more", "", "")]
    tables = (facts, rules) if report.statements else (facts,)
    return [
        [tuple(one_line(cell, _LONGEST_CELL) for cell in row) for row in table] for table in tables
    ]


def _aim(fit: Fit) -> str:
    if fit.classes:
        return f"{fit.quantity}, against {fit.classes[0]!r}"
    levels = fit.family.quantiles
    if levels:
        noun = "quantiles" if fit.outputs.several else "quantile"
        return f"{fit.subject}, {noun} {', '.join(f'{level:g}' for level in levels)}"
    return fit.subject
