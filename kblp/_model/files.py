"""A fit as one JSON file, which holds numbers and text but no code."""

import json
import math
import os
from dataclasses import asdict, dataclass, fields, replace
from pathlib import Path
from typing import Any, TypeVar

import numpy as np

from kblp._function.kernel_basis import Basis, Function
from kblp._function.kernel_calls import Kernel
from kblp._knowledge.rule import rule
from kblp._knowledge.statement import Statement
from kblp._knowledge.text.condition import Condition
from kblp._model.fit import Fit
from kblp._solve.report import Report, StatementReport
from kblp._util.errors import InputError
from kblp._util.inputs import Array, as_box
from kblp._util.mesh import Grid, Mesh, Sobol
from kblp.kernels import Gaussian, Laplacian, Linear, Polynomial
from kblp_backends import write_whole

T = TypeVar("T")

_FORMAT = "kblp-model"
_VERSION = 1
_MAX_MESH_POINTS = 1000
_PROBED_CENTERS = 4
_PROBE_TOLERANCE = 1e-8  # leaves room for another machine's exp and another order of summation
_KINDS = {dict: "an object", list: "a list", str: "text", bool: "true or false", float: "a number"}


def write_fit(fit: Fit, path: str | os.PathLike[str]) -> None:
    """Write everything but the data and the callables, whole or not at all."""
    basis = fit.function.basis
    document = {
        "format": _FORMAT,
        "version": _VERSION,
        "feature_names": fit.feature_names,
        "target_name": fit.target_name,
        "domain": fit.domain,
        "y_scale": fit.y_scale,
        "kernel": _kernel_entry(basis, fit.domain),
        "standardize": basis.standardize,
        "mean": basis.mean,
        "spread": basis.spread,
        "centers": basis.centers,
        "alpha": fit.function.alpha,
        "b": fit.function.affine[0],
        "w": fit.function.affine[1:] if basis.linear else None,
        "statements": [
            {"box": box, "rule": _rule_entry(statement)}
            for statement, box in zip(fit.statements, fit.boxes, strict=True)
        ],
        "report": _report_entry(fit.report),
    }
    text = json.dumps(document, indent=1, allow_nan=False, default=lambda array: array.tolist())
    with write_whole(path) as file:
        file.write(f"{text}\n".encode())


def _kernel_entry(basis: Basis, domain: Array) -> dict[str, object]:
    kernel: Any = basis.kernel
    if type(kernel) is Linear:
        return {"type": "Linear"}
    if type(kernel) in (Gaussian, Laplacian, Polynomial):  # a subclass may compute anything
        return {"type": type(kernel).__name__, **asdict(kernel)}
    # Points at several distances from the centres tell narrow kernels apart as well as wide ones.
    centers = basis.centers[:_PROBED_CENTERS]
    inside = domain @ (1 / math.e, 1 - 1 / math.e)
    points = np.vstack([centers + share * (inside - centers) for share in (0, 0.01, 0.1, 1)])
    name = str(getattr(kernel, "__name__", type(kernel).__name__))
    return {"type": "custom", "name": name, "points": points, "values": _probe(basis, points)}


def _probe(basis: Basis, points: Array) -> Array:
    return replace(basis, centers=basis.centers[:_PROBED_CENTERS]).kernel_part(points)


def _rule_entry(statement: Statement | None) -> dict[str, object] | None:
    if statement is None or statement.text is None:
        return None
    prices = {"nu": statement.nu, "weight": statement.weight}
    return {
        "text": statement.text,
        **{key: None if price is None else float(price) for key, price in prices.items()},
        "mesh": _mesh_entry(statement),
    }


def _mesh_entry(statement: Statement) -> dict[str, object] | None:
    mesh, where = statement.mesh, statement.where
    if mesh is None:
        return None
    if not isinstance(mesh, np.ndarray):
        return {"type": "Grid" if isinstance(mesh, Grid) else "Sobol", **asdict(mesh)}
    # Only on an equality can the mesh be all that is known of the region.
    has_equality = isinstance(where, Condition) and any(c.equal for c in where.comparisons())
    if len(mesh) > _MAX_MESH_POINTS and not has_equality:
        mesh = mesh[statement.covers(mesh)]
        mesh = mesh[:: math.ceil(len(mesh) / _MAX_MESH_POINTS)]
    return {"type": "points", "points": mesh}


def _report_entry(report: Report | StatementReport) -> dict[str, object]:
    entry = {field.name: getattr(report, field.name) for field in fields(report)}
    for key, value in entry.items():
        if isinstance(value, float) and not math.isfinite(value):
            entry[key] = str(value)  # JSON has no such number
    if isinstance(report, Report):
        entry["statements"] = [_report_entry(statement) for statement in report.statements]
    return entry


@dataclass(frozen=True)
class _Entry:
    """A part of the document, which names its place when it is not what was expected."""

    value: object
    place: str = ""

    def __getitem__(self, key: str) -> "_Entry":
        place = f"{self.place}.{key}".lstrip(".")
        if key not in (members := self.of(dict)):
            raise InputError(f"the file is damaged: {place} is missing")
        return _Entry(members[key], place)

    def of(self, kind: type[T]) -> T:
        if not isinstance(self.value, kind):
            raise self.must_be(_KINDS[kind])
        return self.value

    def must_be(self, what: str) -> InputError:
        return InputError(f"the file is damaged: {self.place} must be {what}")

    def items(self, length: int | None = None) -> list["_Entry"]:
        values = self.of(list)
        if length not in (None, len(values)):
            raise self.must_be(f"a list of length {length}, not {len(values)}")
        return [_Entry(value, f"{self.place}[{k}]") for k, value in enumerate(values)]

    def number(self) -> float:
        if not math.isfinite(value := self.of(float)):
            raise self.must_be("finite")
        return value

    def figure(self) -> float:
        """Read a number of the report, which need not be finite."""
        return float(str(self.value)) if self.value in ("inf", "-inf", "nan") else self.number()

    def positive(self) -> float:
        if (value := self.number()) <= 0:
            raise self.must_be("positive")
        return value

    def count(self) -> int:
        if (value := self.number()) < 0 or not value.is_integer():
            raise self.must_be("a whole number")
        return int(value)

    def vector(self, length: int | None = None) -> Array:
        return np.array([item.number() for item in self.items(length)])

    def matrix(self, rows: int | None, columns: int) -> Array:
        vectors = [row.vector(columns) for row in self.items(rows)]
        return np.array(vectors).reshape(len(vectors), columns)

    def box(self, features: int) -> Array:
        return as_box(self.matrix(features, 2), self.place)


def read_fit(path: str | os.PathLike[str], kernel: Kernel | None) -> Fit:
    """Read a file that `write_fit` wrote. `kernel` stands in for one that could not be saved."""
    name = repr(os.fspath(path))
    try:
        document = json.loads(Path(path).read_text(encoding="utf-8-sig"), parse_int=float)
    except (ValueError, RecursionError) as error:
        raise InputError(f"{name} is damaged, or is not a kblp model file: {error}") from None
    if not isinstance(document, dict) or document.get("format") != _FORMAT:
        raise InputError(f"{name} is not a kblp model file; Model.save writes those")
    if isinstance(version := document.get("version"), float) and version > _VERSION:
        raise InputError(
            f"{name} has format version {version:g}, but this kblp reads up to version "
            f"{_VERSION}; upgrade kblp to load it"
        )
    try:
        return _fit(_Entry(document), kernel)
    except InputError as error:
        raise InputError(f"cannot load {name}: {error}") from None


def _fit(root: _Entry, kernel: Kernel | None) -> Fit:
    if root["version"].count() != _VERSION:
        raise root["version"].must_be(str(_VERSION))
    names = tuple(name.of(str) for name in root["feature_names"].items())
    if not names or len(set(names)) < len(names):
        raise root["feature_names"].must_be("one or more different names")
    d, linear = len(names), root["w"].value is not None
    centers = root["centers"].matrix(None, d)
    basis = Basis(
        _kernel(root["kernel"], d, kernel),
        centers,
        linear,
        root["mean"].vector(d),
        np.array([spread.positive() for spread in root["spread"].items(d)]),
        root["standardize"].of(bool),
    )
    if root["kernel"]["type"].value == "custom":
        _check_custom_kernel(root["kernel"], basis)
    affine = np.array([root["b"].number(), *(root["w"].vector(d) if linear else ())])
    report = _report(root["report"], d)
    statements = root["statements"].items(len(report.statements))
    return Fit(
        function=Function(basis, root["alpha"].vector(len(centers)), affine),
        feature_names=names,
        target_name=root["target_name"].of(str),
        domain=root["domain"].box(d),
        y_scale=root["y_scale"].positive(),
        statements=tuple(
            _statement(entry["rule"], on_mesh.name, names)
            for entry, on_mesh in zip(statements, report.statements, strict=True)
        ),
        boxes=tuple(entry["box"].box(d) for entry in statements),
        report=report,
    )


def _kernel(entry: _Entry, features: int, given: Kernel | None) -> Kernel:
    if entry["type"].value != "custom":
        saved = _built_in_kernel(entry, features)
        if given not in (None, saved):
            raise InputError(f"it holds its own kernel, {saved!r}; leave out the kernel argument")
        return saved
    name = entry["name"].of(str)
    if not callable(given) or isinstance(given, type):
        raise InputError(
            f"it was fitted with a custom kernel, {name!r}, which a file cannot hold; "
            "pass it again, as in kblp.load(path, kernel=...)"
        )
    return given


def _built_in_kernel(entry: _Entry, features: int) -> Kernel:
    match entry["type"].value:
        case "Gaussian" if isinstance(entry["mu"].value, list):
            return Gaussian([mu.positive() for mu in entry["mu"].items(features)])
        case "Gaussian":
            return Gaussian(entry["mu"].positive())
        case "Laplacian":
            return Laplacian(entry["mu"].positive())
        case "Polynomial":
            return Polynomial(entry["degree"].count(), entry["coef0"].number())
        case "Linear":
            return Linear()
    raise entry["type"].must_be("Gaussian, Laplacian, Polynomial, Linear or custom")


def _check_custom_kernel(entry: _Entry, basis: Basis) -> None:
    found = _probe(basis, entry["points"].matrix(None, len(basis.mean)))
    saved = entry["values"].matrix(*found.shape)
    difference = np.abs(found - saved).max(initial=0.0)
    if difference > _PROBE_TOLERANCE * np.abs(saved).max(initial=0.0):
        raise InputError(
            f"kernel is not the one it was fitted with, {entry['name'].value!r}: their values "
            f"differ by {difference:.3g}; pass the same kernel with the same parameters"
        )


def _statement(entry: _Entry, name: str, feature_names: tuple[str, ...]) -> Statement | None:
    if entry.value is None:
        return None
    nu, weight = (None if e.value is None else e.number() for e in (entry["nu"], entry["weight"]))
    mesh = _mesh(entry["mesh"], len(feature_names))
    text = entry["text"].of(str)
    return rule(text, mesh=mesh, nu=nu, weight=weight, name=name)._bind(feature_names, name)


def _mesh(entry: _Entry, features: int) -> Mesh | None:
    if entry.value is None:
        return None
    match entry["type"].value:
        case "Grid":
            return Grid(entry["bounds"].box(features), entry["n"].count())
        case "Sobol":
            return Sobol(entry["bounds"].box(features), entry["n"].count())
        case "points":
            return entry["points"].matrix(None, features)
    raise entry["type"].must_be("Grid, Sobol or points")


def _report(entry: _Entry, features: int) -> Report:
    return Report(
        status=entry["status"].of(str),
        backend=entry["backend"].of(str),
        rounds=entry["rounds"].count(),
        gap=entry["gap"].figure(),
        complexity=entry["complexity"].figure(),
        data_cost=entry["data_cost"].figure(),
        statements=tuple(_statement_report(s, features) for s in entry["statements"].items()),
        seconds={phase: entry["seconds"][phase].number() for phase in entry["seconds"].of(dict)},
        notes=tuple(note.of(str) for note in entry["notes"].items()),
    )


def _statement_report(entry: _Entry, features: int) -> StatementReport:
    return StatementReport(
        name=entry["name"].of(str),
        hard=entry["hard"].of(bool),
        rows=entry["rows"].count(),
        worst=entry["worst"].figure(),
        at=entry["at"].vector(features),
        violation=entry["violation"].figure(),
        cost=entry["cost"].figure(),
        binding=entry["binding"].matrix(None, features),
        v=entry["v"].vector(),
    )
