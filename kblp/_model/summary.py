"""The short account that a model gives of itself, as text or for a notebook."""

from collections import Counter
from html import escape

from kblp._components.kernel.basis import KernelSum
from kblp._components.spline.spline import Spline
from kblp._families.links import IDENTITY
from kblp._model.fit import Fit
from kblp._solve.report import StatementReport, aligned

_MOST_FEATURES, _MOST_RULES, _LONGEST_CELL = 8, 12, 100
_TERMS = {1: "curve", 2: "pair", 3: "triple"}


def as_text(fit: Fit) -> str:
    """Return the summary as aligned lines."""
    return "\n\n".join("\n".join(aligned(table)) for table in _tables(fit))


def as_html(fit: Fit) -> str:
    """Return the summary as tables. A $ is set apart, since notebooks read $…$ as TeX."""

    def cell(text: str, heading: bool) -> str:
        tag, plain = "th" if heading else "td", escape(text).replace("$", "<span>$</span>")
        return f'<{tag} style="text-align: left">{plain}</{tag}>'

    facts, *rules = _tables(fit)
    tables = [[cell(label, True) + cell(text, False) for label, text in facts]]
    tables += [["".join(cell(c, not k) for c in row) for k, row in enumerate(t)] for t in rules]
    return "".join(f"<table><tr>{'</tr><tr>'.join(rows)}</tr></table>" for rows in tables)


def form_of(fit: Fit) -> str:
    """Say what f is made of."""
    f = fit.functions[0]
    if isinstance(f, KernelSum):
        kernel = type(f.basis.kernel).__name__
        return (
            f"{_counted(len(f.alpha), 'centre')} of a {kernel} kernel"
            + " and a linear term" * bool(f.w.any())
        )
    assert isinstance(f, Spline)
    counts = sorted(Counter(map(len, f.tables)).items())
    terms = ", ".join(_counted(count, _TERMS[order]) for order, count in counts) or "a constant"
    return terms if fit.link is IDENTITY else f"{terms}, through a {fit.link.name} link"


def unseen_error(fit: Fit) -> str:
    """Give the error on rows that the fit had not seen."""
    if (held := fit.unseen_error) is None:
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
    facts: list[tuple[str, ...]] = [
        ("model of", _aim(fit)),
        ("features", ", ".join(names[:_MOST_FEATURES]) + more),
        ("form", form_of(fit)),
        ("unseen error", unseen_error(fit)),
        ("status", f"{report.status}, gap {report.gap:.1e}"),
    ]
    facts += [("left out", f"{name}, which has a level for nearly every row") for name in left_out]
    rules: list[tuple[str, ...]] = [("rule", "kind", "shadow price")]
    rules += [(s.name, "hard" if s.hard else "soft", shadow_price(s)) for s in report.statements]
    if (hidden := len(report.statements) - _MOST_RULES) > 0:
        rules[-hidden:] = [(f"and {hidden} more", "", "")]
    tables = [facts, rules] if report.statements else [facts]
    return [[tuple(map(_one_line, row)) for row in table] for table in tables]


def _aim(fit: Fit) -> str:
    if fit.classes:
        return f"{fit.target_name}: {fit.classes[1]!r} against {fit.classes[0]!r}"
    if fit.quantiles:
        levels = ", ".join(f"{level:g}" for level in fit.quantiles)
        return f"{fit.target_name}, quantile{'s' * (len(fit.quantiles) > 1)} {levels}"
    return fit.target_name


def _counted(count: int, noun: str) -> str:
    return f"{count:,} {noun}{'s' * (count != 1)}"


def _one_line(text: str) -> str:
    line = "".join(c if c.isprintable() else " " for c in text)
    return line if len(line) <= _LONGEST_CELL else line[: _LONGEST_CELL - 3] + "..."
