"""Knowledge stated as text."""

from dataclasses import dataclass

import numpy as np
from numpy.typing import ArrayLike

from kblp._data.arrays import as_points
from kblp._data.columns import column_names
from kblp._data.features import Feature
from kblp._data.mesh import Grid, Sobol, mesh_box
from kblp._rules.regions.steps import require_steps
from kblp._rules.statement import Statement, bind_mesh, check_options
from kblp._rules.text.expression import RuleText
from kblp._rules.text.parser import parse
from kblp._util.errors import InputError


@dataclass(frozen=True, eq=False)
class Rule:
    """A statement of knowledge as text. Make one with `rule`, which describes the fields."""

    text: str
    mesh: ArrayLike | Grid | Sobol | None = None
    nu: float | None = None
    weight: float | None = None
    name: str | None = None

    def __post_init__(self) -> None:
        if not isinstance(self.text, str):
            raise InputError(f"a rule must be text, such as 'f >= 0', not {self.text!r}")
        check_options(self.nu, self.weight, self.name)
        parse(RuleText(self.text))
        if self.mesh is not None and not isinstance(self.mesh, Grid | Sobol):
            points = as_points(self.mesh, "mesh")
            if not len(points):
                raise InputError("mesh has no points")
            # A copy keeps the hash fixed. A DataFrame stays one, to be matched by column name.
            own = self.mesh if column_names(self.mesh) and hasattr(self.mesh, "copy") else points
            object.__setattr__(self, "mesh", own.copy())

    def __str__(self) -> str:
        return self.text

    def __repr__(self) -> str:
        options = {"mesh": self.mesh, "nu": self.nu, "weight": self.weight, "name": self.name}
        given = "".join(f", {key}={value!r}" for key, value in options.items() if value is not None)
        return f"rule({self.text!r}{given})"

    def __eq__(self, other: object) -> bool:
        return self._key() == other._key() if isinstance(other, Rule) else NotImplemented

    def __hash__(self) -> int:
        return hash(self._key())

    def _key(self) -> tuple[object, ...]:
        mesh: object = self.mesh
        if mesh is not None and not isinstance(mesh, Grid | Sobol):
            points = as_points(mesh, "mesh") + 0.0  # -0.0 equals 0.0, but not as bytes
            mesh = tuple(column_names(mesh) or ()), points.shape, points.tobytes()
        return self.text, mesh, self.nu, self.weight, self.name

    def _bind(
        self, features: tuple[Feature, ...], default_name: str = "", saved: bool = False
    ) -> Statement:
        """Return the statement for a problem with these features. Its text is its default name.

        `saved` is as in `RuleText`.
        """
        name = self.name or self.text
        mesh = bind_mesh(self.mesh, name, features)
        sizes = 0.0 if mesh is None else tuple(np.abs(mesh_box(mesh)).max(axis=1).tolist())
        source = RuleText(self.text, features, saved)
        where, claims = parse(source, sizes)
        require_steps(source, where, claims)
        return Statement(name, claims, where, mesh, self.nu, self.weight, text=self.text)


def rule(
    text: str,
    *,
    mesh: ArrayLike | Grid | Sobol | None = None,
    nu: float | None = None,
    weight: float | None = None,
    name: str | None = None,
) -> Rule:
    """State knowledge as text: claims about f, after an optional condition and ``=>``.

    The text is parsed, never evaluated. Names of features are checked when the rule meets data.

    Parameters
    ----------
    text
        The rule, in at most 10,000 characters and 100 levels.
    mesh
        Where the rule is imposed: an array of shape (ℓ, d), a `Grid` or a `Sobol`. With None,
        points are placed in the problem's domain and refined until the rule holds.
    nu
        The price ν of a unit of violation at one mesh point.
    weight
        Instead of `nu`: the rule counts as this many data points, whatever the mesh. With
        neither, the rule is hard.
    name
        What reports and errors call the rule. The default is its text.

    Examples
    --------
    >>> print(rule("3 <= wind <= 12 => d(f, wind) >= 0.5"))
    3 <= wind <= 12 => d(f, wind) >= 0.5
    >>> rule("increasing(age) and 0 <= f <= 1", weight=10)
    rule('increasing(age) and 0 <= f <= 1', weight=10)
    """
    return Rule(text, mesh, nu, weight, name)
