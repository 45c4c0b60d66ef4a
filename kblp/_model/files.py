"""A fit as one JSON file, which holds numbers and text but no code.

This is the frame. Each kind of function describes its own keys, which stand beside the frame's.
"""

import json
import math
import os
from dataclasses import fields
from pathlib import Path
from typing import Annotated, Any, Literal, TypeAlias

import msgspec
import numpy as np
from msgspec import Meta, Struct

from kblp._components.basis import Function
from kblp._components.kernel.basis import KernelSum
from kblp._components.kernel.files import SavedKernelSum
from kblp._components.spline.files import SavedSpline
from kblp._components.spline.spline import Spline
from kblp._data.arrays import as_box
from kblp._data.features import Feature
from kblp._data.mesh import Grid, Mesh, Sobol
from kblp._families.links import LINKS, Link
from kblp._model.continuation_files import SavedContinuation
from kblp._model.fit import Assessment, Fit, HeldOut, Unsaved
from kblp._model.uncertainty_files import SavedUncertainty
from kblp._model.verdict import remembered
from kblp._rules.clipping import NO_LIMITS, beyond_cut, survives
from kblp._rules.link_scale import on_link_scale
from kblp._rules.rule import rule
from kblp._rules.shapes import peaks_of, with_peaks
from kblp._rules.statement import Statement
from kblp._rules.text.condition import Condition
from kblp._rules.text.edges import strict_comparisons, with_edges
from kblp._solve.report import Report, StatementReport
from kblp._util.errors import InputError
from kblp._util.lazy import Lazy
from kblp._util.numerics import Array
from kblp._util.saved import Count, Matrix, Number, Positive, Vector, shaped
from kblp.kernels import Kernel
from kblp_backends import write_whole

_FORMAT = "kblp-model"
_VERSION = 3
# Each kind of function: its keys, and the first version of the format that has all of them.
_KINDS: dict[type, tuple[Any, int]] = {KernelSum: (SavedKernelSum, 1), Spline: (SavedSpline, 3)}
_MAX_MESH_POINTS = 1000

_Figure: TypeAlias = Number | Literal["inf", "-inf", "nan"]  # JSON has no such numbers


class _Grid(Struct, tag="Grid"):
    bounds: Matrix
    n: Count


class _Sobol(Struct, tag="Sobol"):
    bounds: Matrix
    n: Count


class _Points(Struct, tag="points"):
    points: Matrix


class _Rule(Struct, omit_defaults=True):
    text: str
    nu: Number | None
    weight: Number | None
    mesh: _Grid | _Sobol | _Points | None
    edges: tuple[Number | None, ...] = ()


class _Unsaved(Struct):
    worst: Number
    at: list[Number | None]
    unit: Positive
    tested: bool


class _Statement(Struct, omit_defaults=True):
    box: Matrix
    rule: _Rule | None
    verdict: _Unsaved | None = None


class _StatementReport(Struct, omit_defaults=True):
    name: str
    hard: bool
    rows: Count
    worst: _Figure
    at: Vector
    violation: _Figure
    cost: _Figure
    binding: Matrix
    v: Vector
    shadow_price: _Figure | None = None
    peaks: tuple[Number, ...] = ()


class _Report(Struct):
    status: str
    backend: str
    rounds: Count
    gap: _Figure
    complexity: _Figure
    data_cost: _Figure
    statements: list[_StatementReport]
    seconds: dict[str, Number]
    notes: list[str]
    method: str = ""


class _Frame(Struct, omit_defaults=True):
    format: str
    version: Annotated[int, Meta(ge=1)]
    feature_names: Annotated[list[str], Meta(min_length=1)]
    target_name: str
    domain: Matrix
    y_scale: Positive
    statements: list[_Statement]
    report: _Report
    tol: Positive = 1e-6
    features: tuple[Feature, ...] = ()
    link: Literal["identity", "logit", "log"] = "identity"
    quantiles: tuple[Annotated[float, Meta(gt=0, lt=1)], ...] = ()
    limits: tuple[Number | None, Number | None] = (None, None)
    classes: tuple[str, ...] = ()
    held_out: HeldOut | None = None
    uncertainty: SavedUncertainty | None = None
    continuation: SavedContinuation | None = None


def write_fit(fit: Fit, path: str | os.PathLike[str]) -> None:
    """Write everything but the data and the callables, whole or not at all."""
    saved, version = _KINDS[type(fit.function)]
    if fit.continuation or any(s and s.edges for s in fit.statements):
        version = _VERSION
    low, high = map(float, fit.limits)
    plain = fit.features == tuple(map(Feature, fit.feature_names))
    frame = _Frame(
        *(_FORMAT, version, list(fit.feature_names), fit.target_name),
        domain=fit.domain.tolist(),
        y_scale=float(fit.y_scale),
        statements=[_saved_statement(fit, k) for k in range(len(fit.statements))],
        report=_saved_report(fit.report),
        tol=float(fit.tol),
        features=() if plain else fit.features,
        link=fit.link.name,  # type: ignore[arg-type]
        quantiles=fit.quantiles,
        limits=(low if low > -math.inf else None, high if high < math.inf else None),
        classes=fit.classes,
        held_out=fit.unseen_error,
        uncertainty=SavedUncertainty.of(fit.uncertainty) if fit.uncertainty else None,
        continuation=SavedContinuation.of(fit.continuation) if fit.continuation else None,
    )
    parts = msgspec.to_builtins((frame, saved.of(fit.function, fit.domain)), enc_hook=_plain)
    with write_whole(path) as file:
        file.write(f"{json.dumps(parts[0] | parts[1], indent=1, allow_nan=False)}\n".encode())


def _plain(value: Any) -> Any:
    return value.tolist()


def _saved_statement(fit: Fit, index: int) -> _Statement:
    statement, box = fit.statements[index], fit.boxes[index].tolist()
    if statement is None or statement.text is None:
        found = remembered(fit, index)
        at = [None if math.isnan(x) else x for x in found.at.tolist()]
        return _Statement(box, None, _Unsaved(found.worst, at, found.unit, found.tested))
    nu, weight = (price and float(price) for price in (statement.nu, statement.weight))
    saved = _Rule(statement.text, nu, weight, _saved_mesh(statement), statement.edges)
    return _Statement(box, saved)


def _saved_mesh(statement: Statement) -> _Grid | _Sobol | _Points | None:
    mesh, where = statement.mesh, statement.where
    if not isinstance(mesh, np.ndarray):
        kind = _Grid if isinstance(mesh, Grid) else _Sobol
        return None if mesh is None else kind(list(map(list, mesh.bounds)), mesh.n)
    # Only on an equality can the mesh be all that is known of the region.
    has_equality = isinstance(where, Condition) and any(c.equal for c in where.comparisons())
    if len(mesh) > _MAX_MESH_POINTS and not has_equality:
        mesh = mesh[statement.covers(mesh)]
        mesh = mesh[:: math.ceil(len(mesh) / _MAX_MESH_POINTS)]
    return _Points(mesh.tolist())


def _saved_report(report: Report | StatementReport) -> Any:
    entry = {field.name: getattr(report, field.name) for field in fields(report)}
    entry |= {k: str(x) for k, x in entry.items() if isinstance(x, float) and not math.isfinite(x)}
    if isinstance(report, StatementReport):
        return _StatementReport(**entry)
    entry["statements"] = list(map(_saved_report, report.statements))
    return _Report(**entry)


def read_fit(path: str | os.PathLike[str], kernel: Kernel | None) -> Fit:
    """Read a file that `write_fit` wrote. `kernel` stands in for one that could not be saved."""
    name = repr(os.fspath(path))
    try:
        document = json.loads(Path(path).read_text(encoding="utf-8-sig"))
    except (ValueError, RecursionError) as error:
        raise InputError(f"{name} is damaged, or is not a kblp model file: {error}") from None
    if not isinstance(document, dict) or document.get("format") != _FORMAT:
        raise InputError(f"{name} is not a kblp model file; Model.save writes those")
    if isinstance(version := document.get("version"), int) and version > _VERSION:
        raise InputError(
            f"{name} has format version {version}, but this kblp reads up to version "
            f"{_VERSION}; upgrade kblp to load it"
        )
    try:
        return _fit(document, kernel)
    except (msgspec.ValidationError, UnicodeError) as error:
        raise InputError(f"cannot load {name}: the file is damaged: {error}") from None
    except InputError as error:
        raise InputError(f"cannot load {name}: {error}") from None


def _fit(document: dict[str, Any], kernel: Kernel | None) -> Fit:
    frame = msgspec.convert(document, _Frame)
    features = frame.features or tuple(map(Feature, frame.feature_names))
    d, crossing = len(frame.feature_names), len(frame.quantiles) > 1
    if [f.name for f in features] != frame.feature_names or len(set(frame.feature_names)) < d:
        raise InputError("the file is damaged: feature_names must differ, and match features")
    kinds = [saved for saved, _ in _KINDS.values()]
    saved = next((kind for kind in kinds if kind.__struct_fields__[0] in document), kinds[0])
    report = _report(frame.report, d)
    shaped([0] * len(report.statements), "report.statements", len(frame.statements) + crossing)
    domain, link = _box(frame.domain, "domain", d), LINKS[frame.link]
    boxes = tuple(_box(entry.box, "a statement's box", d) for entry in frame.statements)
    low, high = frame.limits
    limits = -math.inf if low is None else low, math.inf if high is None else high
    statements = [
        _imposed(_statement(entry.rule, own.name, features), link, domain, box, own.peaks)
        if entry.rule
        else None
        for entry, own, box in zip(frame.statements, report.statements, boxes, strict=False)
    ]
    safe = limits[0] < limits[1] and all(survives(s, limits) for s in statements if s)
    if limits != NO_LIMITS and not safe:
        raise InputError("the file is damaged: its limits do not go with its rules")
    function, assessment = msgspec.convert(document, saved).function(d + crossing, kernel), None
    _require_levels(function, features)
    if frame.uncertainty and isinstance(function, Spline):
        found = Assessment(frame.uncertainty.uncertainty(function, d), frame.held_out)
        assessment = Lazy(lambda: found)
    return Fit(
        function=function,
        features=features,
        target_name=frame.target_name,
        domain=domain,
        y_scale=frame.y_scale,
        statements=tuple(s and beyond_cut(s, limits) for s in statements),
        boxes=boxes,
        report=report,
        tol=frame.tol,
        link=link,
        quantiles=frame.quantiles,
        limits=limits,
        classes=frame.classes,
        held_out=frame.held_out,
        assessment=assessment,
        continuation=frame.continuation.continuation(d) if frame.continuation else None,
        unsaved={k: _unsaved(s.verdict, d) for k, s in enumerate(frame.statements) if s.verdict},
    )


def _require_levels(function: Function, features: tuple[Feature, ...]) -> None:
    """Refuse a category whose levels are not those of its axis."""
    axes = function.axes if isinstance(function, Spline) else ()
    for k, feature in enumerate(features):
        positions = list(range(len(feature.levels or ())))
        along_levels = bool(axes) and axes[k].degree == 1
        if positions != (axes[k].knots.tolist() if along_levels else []):
            raise InputError(
                f"the file is damaged: the levels of {feature.name!r} do not match its axis"
            )


def _unsaved(saved: _Unsaved, features: int) -> Unsaved:
    shaped([0] * len(saved.at), "a verdict's point", features)
    return Unsaved(saved.worst, np.array(saved.at, dtype=float), saved.unit, saved.tested)


def _box(pairs: Matrix, name: str, features: int) -> Array:
    return as_box(shaped(pairs, name, features, 2), name)


def _statement(saved: _Rule, name: str, features: tuple[Feature, ...]) -> Statement:
    mesh: Mesh | None = None
    if isinstance(saved.mesh, _Points):
        mesh = shaped(saved.mesh.points, "a mesh's points", -1, len(features))
    elif saved.mesh is not None:
        kind = Grid if isinstance(saved.mesh, _Grid) else Sobol
        mesh = kind(_box(saved.mesh.bounds, "a mesh's bounds", len(features)), saved.mesh.n)
    made = rule(saved.text, mesh=mesh, nu=saved.nu, weight=saved.weight, name=name)
    statement = made._bind(tuple(feature.name for feature in features), name, features, saved=True)
    if saved.edges:
        shaped([0] * len(saved.edges), "a rule's edges", len(strict_comparisons(statement)))
    return with_edges(statement, saved.edges)


def _imposed(
    statement: Statement, link: Link, domain: Array, box: Array, places: tuple[float, ...]
) -> Statement:
    """Return a statement as the fit imposed it, with its peaks at the places that were found."""
    statement = on_link_scale(statement, link).on(domain, box)
    peaks = peaks_of(statement)
    shaped(list(places), "peaks", len(peaks))
    return with_peaks(
        statement, (peak.between(x, x) for peak, x in zip(peaks, places, strict=True))
    )


def _report(saved: _Report, features: int) -> Report:
    statements = tuple(
        StatementReport(
            *(s.name, s.hard, s.rows, float(s.worst), shaped(s.at, "at", features)),
            violation=float(s.violation),
            cost=float(s.cost),
            binding=shaped(s.binding, "binding", -1, features),
            v=np.array(s.v),
            shadow_price=None if s.shadow_price is None else float(s.shadow_price),
            peaks=s.peaks,
        )
        for s in saved.statements
    )
    gap, complexity, data_cost = map(float, (saved.gap, saved.complexity, saved.data_cost))
    solve = saved.status, saved.backend, saved.rounds
    notes = tuple(saved.notes)
    return Report(
        *solve, gap, complexity, data_cost, statements, saved.seconds, notes, saved.method
    )
