"""A fit as one JSON file, which holds numbers and text but no code."""

import json
import math
import os
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import Annotated, Any, Literal

import msgspec
import numpy as np
from msgspec import Meta, Struct

from kblp._components.function import Function
from kblp._data.arrays import as_box
from kblp._data.features import Feature
from kblp._data.mesh import Grid, Mesh, Sobol, mesh_box
from kblp._families.family import Family
from kblp._families.registry import family_from
from kblp._model.fit import Assessment, Fit, HeldOut
from kblp._model.migration import migrated
from kblp._model.terms.tally import Tally
from kblp._model.uncertainty import Uncertainty
from kblp._prediction.continuation import Continuation
from kblp._prediction.guard import Unsaved
from kblp._rules.clipping import NO_LIMITS, Cutoff, LevelLimits, Limits
from kblp._rules.link_scale import on_link_scale
from kblp._rules.outputs import Outputs
from kblp._rules.rule import rule
from kblp._rules.shapes import Peak, peaks_of, with_peaks
from kblp._rules.statement import Statement
from kblp._rules.text.condition import Condition
from kblp._rules.text.edges import strict_comparisons, with_edges
from kblp._solve.report import Report, StatementReport
from kblp._util.errors import InputError
from kblp._util.lazy import Lazy
from kblp._util.numerics import Array
from kblp._util.saved import Count, Number, Positive, decoded, encoded, require, shaped
from kblp.kernels import Kernel
from kblp_backends import write_whole

_FORMAT = "kblp-model"
_VERSION = 5
_SAME_KEYS = 4  # since this version, files have only gained keys and kinds of component
_MAX_MESH_POINTS = 1000
_BOX_MESHES: dict[str, type[Grid | Sobol]] = {"Grid": Grid, "Sobol": Sobol}


class _Mesh(Struct, omit_defaults=True):
    """The `points` themselves, or the `bounds` and `n` of a mesh that makes them."""

    type: Literal["Grid", "Sobol", "points"]
    points: Array | None = None
    bounds: Array | None = None
    n: Count = 0


class _Rule(Struct):
    text: str
    nu: Number | None
    weight: Number | None
    mesh: _Mesh | None
    box: Array
    edges: tuple[Number | None, ...] = ()


class _Statement(Struct, omit_defaults=True):
    """A rule, or else what is remembered of a statement made of callables."""

    rule: _Rule | None = None
    unsaved: Unsaved | None = None


class _File(Struct, omit_defaults=True):
    """The fields of a `Fit`. Most are its own types."""

    format: str
    version: int
    features: Annotated[tuple[Feature, ...], Meta(min_length=1)]
    target_name: str
    family: dict[str, Any]
    function: Any
    domain: Array
    y_scale: Positive
    tol: Positive
    statements: list[_Statement]
    report: Report
    limits: Limits = NO_LIMITS
    level_limits: tuple[LevelLimits, ...] = ()
    classes: tuple[str, ...] = ()
    continuation: Continuation | None = None
    uncertainty: Uncertainty | None = None
    held_out: HeldOut | None = None
    y_spread: Positive | None = None
    exposure_name: str | None = None
    tally: Tally | None = None


# The fields that a file holds just as a `Fit` does.
_UNCHANGED = (
    "features",
    "target_name",
    "domain",
    "y_scale",
    "y_spread",
    "tol",
    "report",
    "classes",
    "exposure_name",
    "continuation",
)


def write_fit(fit: Fit, path: str | os.PathLike[str]) -> None:
    """Write everything but the data and the callables, whole or not at all."""
    pairs = zip(fit.statements, fit.report.statements, strict=False)
    saved = _File(
        _FORMAT,
        _VERSION,
        family={"name": fit.family.name, **encoded(fit.family)},
        function=fit.function,
        limits=fit.cutoff.limits,
        level_limits=fit.cutoff.levels,
        statements=[_saved_statement(fit, *pair) for pair in pairs],
        tally=fit.tally(),
        **fit.assessment()._asdict(),
        **{name: getattr(fit, name) for name in _UNCHANGED},
    )
    # Python writes Infinity and NaN, which are no JSON. Reading them back wraps them in objects.
    document = json.loads(json.dumps(encoded(saved)), parse_constant=lambda word: {"float": word})
    with write_whole(path) as file:
        file.write(f"{json.dumps(document, indent=1)}\n".encode())


def _saved_statement(
    fit: Fit, statement: Statement | Unsaved, report: StatementReport
) -> _Statement:
    if isinstance(statement, Unsaved):
        return _Statement(unsaved=statement)
    if statement.text is None:
        from kblp._model.verdict import remembered  # to load a file, no proof is needed

        return _Statement(unsaved=remembered(fit, statement, report))
    nu, weight = (price and float(price) for price in (statement.nu, statement.weight))
    mesh = _saved_mesh(statement)
    return _Statement(_Rule(statement.text, nu, weight, mesh, statement.box, statement.edges))


def _saved_mesh(statement: Statement) -> _Mesh | None:
    mesh = statement.mesh
    if not isinstance(mesh, np.ndarray):
        kind: Literal["Grid", "Sobol"] = "Grid" if isinstance(mesh, Grid) else "Sobol"
        return None if mesh is None else _Mesh(kind, bounds=mesh_box(mesh), n=mesh.n)
    # Only on an equality can the mesh be all that is known of the region.
    where = statement.where
    has_equality = isinstance(where, Condition) and any(c.equal for c in where.comparisons())
    if len(mesh) > _MAX_MESH_POINTS and not has_equality:
        mesh = mesh[statement.covers(mesh)]
        mesh = mesh[:: math.ceil(len(mesh) / _MAX_MESH_POINTS)]
    return _Mesh("points", mesh)


def read_fit(path: str | os.PathLike[str], kernel: Kernel | None) -> Fit:
    """Read a file that `write_fit` wrote. `kernel` replaces one that could not be saved."""
    name = repr(os.fspath(path))
    try:
        text = Path(path).read_text(encoding="utf-8-sig")
        document = json.loads(text, object_hook=_unwrapped, parse_constant=_refuse)
    except (ValueError, RecursionError) as error:
        raise InputError(f"{name} is damaged, or is not a kblp model file: {error}") from None
    if not isinstance(document, dict) or document.get("format") != _FORMAT:
        raise InputError(f"{name} is not a kblp model file; Model.save writes those")
    try:
        version = decoded(document.get("version"), int)
        if version > _VERSION:
            raise InputError(
                f"it has format version {version}, but this kblp reads up to version "
                f"{_VERSION}; upgrade kblp to load it"
            )
        return _fit(
            decoded(document if version >= _SAME_KEYS else migrated(document), _File), kernel
        )
    except (msgspec.ValidationError, UnicodeError) as error:
        raise InputError(f"cannot load {name}: the file is damaged: {error}") from None
    except InputError as error:
        raise InputError(f"cannot load {name}: {error}") from None


def _refuse(word: str) -> None:
    raise ValueError(f"{word} is no JSON")


def _unwrapped(entry: dict[str, Any]) -> Any:
    return float(str(entry["float"])) if entry.keys() == {"float"} else entry


def _fit(saved: _File, kernel: Kernel | None) -> Fit:
    """Check that the parts of a file go together, and rebuild the fit."""
    features = saved.features
    d = len(features)
    require(len({feature.name for feature in features}) == d, "the features' names must differ")
    require(len(saved.classes) in (0, 2), "classes must be two")
    domain = _box(saved.domain, "domain", d)
    family = family_from(saved.family)
    require(family.is_settled, "its family lacks a parameter")
    outputs = Outputs(family.outputs)
    function = Function.from_entry(saved.function, kernel)
    if kernel is not None and kernel != function.parameters.get("kernel"):
        raise InputError("it holds its own kernel, or a spline; leave out the kernel argument")
    function.validate(outputs.features(features))
    if saved.uncertainty:
        saved.uncertainty.validate(outputs.features(features), features)
    if saved.tally:
        require(saved.uncertainty, "a tally needs its uncertainty")
        saved.tally.validate(outputs.functions(function), features)
    if saved.continuation:
        saved.continuation.validate(d)
    reports = tuple(_checked_report(report, d) for report in saved.report.statements)
    count = len(saved.statements) + len(outputs.ordering(domain))
    require(len(reports) == count, "report.statements must have an entry for each statement")
    cutoff = Cutoff(saved.limits, saved.level_limits)
    cutoff.validate(features)
    pairs = zip(saved.statements, reports, strict=False)
    statements = tuple(_statement(*pair, saved, family, cutoff) for pair in pairs)
    assessment = Lazy(partial(Assessment, saved.uncertainty, saved.held_out))
    unchanged = {name: getattr(saved, name) for name in _UNCHANGED}
    unchanged["report"] = replace(saved.report, statements=reports)
    unchanged["tally"] = Lazy(lambda: saved.tally)
    return Fit(
        function, family, statements=statements, cutoff=cutoff, assessment=assessment, **unchanged
    )


def _box(pairs: Array | None, name: str, features: int) -> Array:
    return as_box(shaped(pairs, name, features, 2), name)


def _checked_report(report: StatementReport, features: int) -> StatementReport:
    shaped(report.at, "at", features)
    shaped(report.v, "v", -1)
    return replace(report, binding=shaped(report.binding, "binding", -1, features))


def _statement(
    entry: _Statement, report: StatementReport, saved: _File, family: Family, cutoff: Cutoff
) -> Statement | Unsaved:
    """Return a statement as the fit imposed it, with its peaks at the places that were found."""
    d = len(saved.features)
    if entry.rule is None:
        require(entry.unsaved, "a statement needs its rule")
        assert entry.unsaved is not None
        shaped(entry.unsaved.at, "a verdict's point", d, finite=False)
        _box(entry.unsaved.box, "a statement's box", d)
        return entry.unsaved
    written = entry.rule
    mesh = _mesh(written.mesh, d) if written.mesh else None
    made = rule(written.text, mesh=mesh, nu=written.nu, weight=written.weight, name=report.name)
    statement = made._bind(saved.features, saved=True)
    if written.edges:
        require(
            len(written.edges) == len(strict_comparisons(statement)), "a rule's edges are amiss"
        )
    statement = on_link_scale(with_edges(statement, written.edges), family.link)
    statement = statement.on(saved.domain, _box(written.box, "a statement's box", d))
    peaks = peaks_of(statement)
    places = shaped(report.peaks, "peaks", len(peaks)).tolist()
    statement = with_peaks(statement, map(Peak.between, peaks, places, places))
    require(cutoff.keeps(statement), "its limits do not go with its rules")
    return cutoff.remainder(statement)


def _mesh(saved: _Mesh, features: int) -> Mesh:
    if saved.type == "points":
        return shaped(saved.points, "a mesh's points", -1, features)
    return _BOX_MESHES[saved.type](_box(saved.bounds, "a mesh's bounds", features), saved.n)
