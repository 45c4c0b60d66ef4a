"""Rewrite a model file of format 1, 2 or 3 in today's format. Each only added keys to the last."""

from typing import Any

import numpy as np

from kblp._util.errors import InputError
from kblp._util.saved import require

_LINKED_FAMILIES = {"logit": "binomial", "log": "poisson"}


def migrated(old: dict[str, Any]) -> dict[str, Any]:
    """Return the document as version 4 has it. What is not named here is unchanged."""
    try:
        require(old["version"] >= 1, "its version must be at least 1")
        reports = list(map(_with_floats, old["report"]["statements"]))
        new = {
            "tol": old.get("tol", 1e-6),
            "features": old.get("features") or [{"name": name} for name in old["feature_names"]],
            "family": _family(old),
            "function": _spline(old["spline"]) if "spline" in old else _kernel(old),
            "statements": [_statement(old, s, reports[k]) for k, s in enumerate(old["statements"])],
            "report": _with_floats(old["report"]) | {"statements": reports},
            "limits": _range(old.get("limits")),
        }
        if old.get("continuation"):
            new["continuation"] = _continuation(old["continuation"])
        if old.get("uncertainty"):
            new["uncertainty"] = _uncertainty(old["uncertainty"], old["spline"])
        if old.get("held_out"):
            new["held_out"] = _with_floats(old["held_out"])
        return old | new
    except InputError:
        raise
    except (LookupError, TypeError, ValueError, AttributeError, OverflowError) as error:
        raise InputError(f"the file is damaged: {error!r}") from None


def _with_floats(entry: dict[str, Any]) -> dict[str, Any]:
    """Read the figures that are not finite, which were written as text."""
    spelt = (key for key, value in entry.items() if value in ("inf", "-inf", "nan"))
    return entry | {key: float(entry[key]) for key in spelt if key not in ("name", "backend")}


def _family(old: dict[str, Any]) -> dict[str, Any]:
    if old.get("quantiles"):
        return {"name": "quantile", "levels": old["quantiles"]}
    if old.get("link", "identity") != "identity":
        return {"name": _LINKED_FAMILIES[old["link"]]}
    return {"name": "gaussian" if "spline" in old else "hinge" if old.get("classes") else "plain"}


def _plane(b: float, w: object = (), shift: object = (), scale: object = ()) -> dict[str, Any]:
    return {"kind": "plane", "b": b, "w": w, "basis": {"shift": shift, "scale": scale}}


def _kernel(old: dict[str, Any]) -> dict[str, Any]:
    basis = {key: old[key] for key in ("kernel", "centers", "mean", "spread", "standardize")}
    kernel = dict(basis["kernel"])
    mean, spread = np.array([old["mean"], old["spread"]], dtype=float)
    shift, scale = (mean, spread) if old["standardize"] else (0 * mean, 1 + 0 * mean)
    if "points" in kernel:  # they were in the user's units
        kernel["points"] = (
            (np.reshape(kernel["points"], (-1, len(mean))) - shift) / scale
        ).tolist()
    bumps = {"kind": "kernel", "basis": basis | {"kernel": kernel}, "alpha": old["alpha"]}
    linear = () if old["w"] is None else (old["w"], shift.tolist(), scale.tolist())
    return {"components": [bumps, _plane(old["b"], *linear)], "spread": old["spread"]}


def _spline(old: dict[str, Any]) -> dict[str, Any]:
    spline = {
        "kind": "spline",
        "axes": old["axes"],
        "scopes": [term["features"] for term in old["terms"]],
        "coefficients": [term["coefficients"] for term in old["terms"]],
    }
    spread = [float(np.ptp(axis["knots"]) / 12**0.5) or 1.0 for axis in old["axes"]]
    return {"components": [spline, _plane(old["intercept"])], "spread": spread}


def _statement(
    old: dict[str, Any], entry: dict[str, Any], report: dict[str, Any]
) -> dict[str, Any]:
    box = {"box": entry["box"]}
    if entry["rule"] is not None:
        return {"rule": entry["rule"] | box}
    # Before version 3, only the report's findings on the mesh were kept.
    verdict = entry.get("verdict") or report | {"unit": old["y_scale"], "tested": False}
    return {"unsaved": _with_floats(verdict) | box | {"name": report["name"]}}


def _range(ends: Any) -> list[Any]:
    low, high = ends or (None, None)
    return [-np.inf if low is None else low, np.inf if high is None else high]


def _continuation(old: dict[str, Any]) -> dict[str, Any]:
    return old | {"box": list(map(_range, old["box"])), "bounds": _range(old["bounds"])}


def _uncertainty(old: dict[str, Any], spline: dict[str, Any]) -> dict[str, Any]:
    part = {
        "kind": "spline basis",
        "axes": spline["axes"],
        "modes": old["modes"],
        "terms": old["terms"],
    }
    limits = _range(old.get("spread_limits"))
    return old | {
        "basis": {"parts": [part], "spread": _spline(spline)["spread"], "plane": {}},
        "digits": old["root"],
        "scales": old["root_scales"],
        "noise": {"dispersion": old["noise"], "errors": old["errors"]},
        "spread": old["spread"]
        and {"logarithm": _spline(old["spread"]["spline"]), "limits": limits},
    }
