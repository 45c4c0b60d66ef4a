"""What a solve did and found."""

import textwrap
from dataclasses import dataclass

from kblp._util.numerics import Array
from kblp._util.saved import Count, Number
from kblp._util.wording import aligned, counted, printable


@dataclass(frozen=True, eq=False)
class StatementReport:
    """How one statement fared on its mesh.

    Attributes
    ----------
    name
        The statement's name.
    hard
        Whether it had no price.
    rows
        The number of inequalities and equations that imposed it.
    worst, at
        Its largest violation at a mesh point, never negative, and that point, of shape (d,).
    violation
        The sum of its violations over the mesh: the paper's Σz.
    cost
        Its part of the objective, ν·Σz.
    binding
        The mesh points at which it holds f in place; shape (k, d).
    v
        The paper's multipliers: one per component of g, lower side first. They are zero unless
        the statement has ``restrict=False``.
    shadow_price
        How fast the objective would fall if each of its bounds were loosened, per unit of the
        claim. Zero means that the statement costs nothing. None if it is not known: it can take
        one more solve, for which there may be no time left, and it is not sought under an `edit`.
    peaks
        For each ``unimodal`` claim, in order, the place that was found for its peak.
    """

    name: str
    hard: bool
    rows: Count
    worst: float
    at: Array
    violation: float
    cost: float
    binding: Array
    v: Array
    shadow_price: float | None = None
    peaks: tuple[Number, ...] = ()


@dataclass(frozen=True, eq=False, repr=False)
class Report:
    """What a solve did and found. It prints as a table.

    Attributes
    ----------
    status
        ``"optimal"`` if the check passed; otherwise ``"time limit"`` or ``"inaccurate"``.
    backend
        The back end whose answer this is.
    rounds
        How many programs were solved.
    gap
        The relative duality gap, over every row and column.
    complexity, data_cost
        Two parts of the objective: the penalty, and the loss times C.
    statements
        A `StatementReport` for each statement, in order.
    seconds
        The time spent in each phase.
    notes
        What else was done, and why the status is not ``"optimal"``.
    method
        How the program was solved. With ``"direct"`` and ``"working-set"`` the back end's solver
        got all of it, or parts. kblp's own back end also has ``"nearest"``, a projection.
        Empty for an outside answer, and in files that do not record it.
    edit_cost
        What an `edit` adds to the objective, by its own columns and by the costs that it changes.
    """

    status: str
    backend: str
    rounds: Count
    gap: float
    complexity: float
    data_cost: float
    statements: tuple[StatementReport, ...]
    seconds: dict[str, Number]
    notes: tuple[str, ...]
    method: str = ""
    edit_cost: float = 0.0

    @property
    def knowledge_cost(self) -> float:
        """The third part of the objective: ν·Σz over all statements."""
        return sum((statement.cost for statement in self.statements), 0.0)

    @property
    def objective(self) -> float:
        """The sum of the three parts, and of `edit_cost`."""
        return self.complexity + self.data_cost + self.knowledge_cost + self.edit_cost

    def __repr__(self) -> str:
        parts = (
            f"{self.objective:.9g} = coefficients {self.complexity:.6g} + data "
            f"{self.data_cost:.6g} + knowledge {self.knowledge_cost:.6g}"
        )
        if self.edit_cost:
            parts += f" + edit {self.edit_cost:.6g}"
        phases = ", ".join(f"{phase} {seconds:.3f}" for phase, seconds in self.seconds.items())
        lines = aligned(
            [
                ("status", f"{self.status}, gap {self.gap:.1e}"),
                ("objective", parts),
                ("back end", f"{solver_of(self)}, {counted(self.rounds, 'LP')}"),
                ("seconds", phases),
            ]
        )
        if self.statements:
            header = ("statement", "rows", "binding", "worst", "sum z", "cost", "shadow price", "v")
            lines += ["", *aligned([header, *map(_cells, self.statements)])]
        for note in self.notes:
            lines += ["", textwrap.fill(f"Note: {note}.", 100)]
        return "\n".join(lines)


def solver_of(report: Report) -> str:
    """Name the back end, and its method."""
    return f"{report.backend} ({report.method})" if report.method else report.backend


def _cells(s: StatementReport) -> tuple[str, ...]:
    return (
        printable(s.name),
        f"{s.rows:,}",
        f"{len(s.binding):,}",
        f"{s.worst:.3g}",
        f"{s.violation:.6g}",
        "hard" if s.hard else f"{s.cost:.6g}",
        "-" if s.shadow_price is None else f"{s.shadow_price:.4g}",
        " ".join(f"{v:.4g}" for v in s.v) or "-",
    )
