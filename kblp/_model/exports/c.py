"""Write a formula as one file of C99."""

import json
import re
import textwrap
from collections.abc import Iterator

import numpy as np

from kblp._model.continuation import Continuation
from kblp._model.exports.formula import Formula, KernelFormula, SplineFormula, input_kind
from kblp._util.numerics import Array
from kblp.kernels import Gaussian, Laplacian

_INVERSES = {"identity": "{}", "logit": "1.0 / (1.0 + exp(-{}))", "log": "exp({})"}
_ACTIVE = re.compile(r"(?<=\*)/|(?<=/)\*|(?<=\?)\?")  # the ends of a comment, and trigraphs

_SPLINES = """\
/* A feature's quadratic B-splines. A category has no knots, and one piece per level. */
typedef struct { int feature, knots, missing; const double *knot, *left, *right; } kblp_axis;

/* A value's three slots in a table, and the number of slots that its feature has. */
typedef struct { int first, slots; double weight[3]; } kblp_place;

static kblp_place kblp_locate(const kblp_axis *axis, double x)
{
    kblp_place at;
    double s = 0.0;
    int p = 0;
    if (isnan(x)) {
        p = axis->missing;
    } else if (!axis->knots) {
        p = x >= 0 && x < axis->missing && x == floor(x) ? (int)x : axis->missing + 1;
    } else {
        x = fmin(fmax(x, axis->knot[0]), axis->knot[axis->knots - 1]);
        while (p < axis->knots - 2 && x >= axis->knot[p + 1])
            p++;
        s = (x - axis->knot[p]) / (axis->knot[p + 1] - axis->knot[p]);
    }
    at.first = p;
    at.slots = axis->missing + 4;
    at.weight[0] = axis->left[p] * (1.0 - s) * (1.0 - s);
    at.weight[2] = axis->right[p] * s * s;
    at.weight[1] = 1.0 - at.weight[0] - at.weight[2];
    return at;
}

/* Sum a table over the slots of `order` axes. `row` is the index in the axes before them. */
static double kblp_term(const double *table, long row, int order, const int *axes,
                        const kblp_place *places)
{
    const kblp_place *at;
    double sum = 0.0;
    if (!order)
        return table[row];
    at = &places[*axes];
    row = row * at->slots + at->first;
    for (int k = 0; k < 3; k++)
        sum += at->weight[k] * kblp_term(table, row + k, order - 1, axes + 1, places);
    return sum;
}
"""

_KERNELS = """\
static void kblp_sums(const double *x, double *f)
{{
    double z[{d}];
    *f = {b!r};
    for (int j = 0; j < {d}; j++) {{
        z[j] = (x[j] - kblp_shift[j]) / kblp_scale[j];
        *f += kblp_w[j] * z[j];
    }}
    for (long i = 0; i < {n}; i++) {{
        const double *c = kblp_centers + i * {d};
        double t = 0.0;
        for (int j = 0; j < {d}; j++)
            t += {step};
        *f += kblp_alpha[i] * {value};
    }}
}}
"""

_WRAP = """\
    if (x[{k}] < kblp_box[2 * {k}] || x[{k}] > kblp_box[2 * {k} + 1])
        z[{k}] = x[{k}] - {period!r} * floor((x[{k}] - {start}) / {period!r});
"""

_SLOPES = """\
    for (int j = 0; j < {d}; j++) {{
        if (z[j] < kblp_box[2 * j] || z[j] > kblp_box[2 * j + 1]) {{
            int edge = 2 * j + (z[j] > kblp_box[2 * j]);
            rise += kblp_slopes[edge] * (z[j] - kblp_box[edge]);
            z[j] = kblp_box[edge];
        }}
    }}
"""

_CONTINUED = """\
/* Beyond the box, f is continued so that its bounds and shapes still hold. */
static void kblp_continued(const double *x, double *f)
{{
    double z[{d}], rise = 0.0;
    int outside = 0;
    for (int j = 0; j < {d}; j++) {{
        z[j] = x[j];
        outside |= x[j] < kblp_box[2 * j] || x[j] > kblp_box[2 * j + 1];
    }}
{moves}    kblp_sums(z, f);
    for (int k = 0; outside && k < {outputs}; k++)
        f[k] = isnan(rise) ? rise : fmin(fmax(f[k] + rise, {low}), {high});
}}
"""

_PREDICT = """\
double kblp_predict(const double *x)
{{
    double f[{outputs}];
    {sums}(x, f);
    return {value};
}}
"""

_QUANTILES = """\
/* The name follows that of kblp_predict, if that is renamed. */
#define KBLP_JOIN(name, end) name##end
#define KBLP_NAME(name, end) KBLP_JOIN(name, end)
#ifndef kblp_predict_quantiles
#define kblp_predict_quantiles KBLP_NAME(kblp_predict, _quantiles)
#endif

void kblp_predict_quantiles(const double *x, double *out)
{{
    {sums}(x, out);
    for (int k = 0; k < {outputs}; k++)
        out[k] = {value};
}}
"""


def c_source(formula: Formula) -> str:
    """Return the file, in ASCII. Users' text appears only in its first comment."""
    body, inverse = formula.body, _INVERSES[formula.link]
    for function, limit in zip(("fmax", "fmin"), formula.limits, strict=True):
        if np.isfinite(limit):
            inverse = inverse.format(f"{function}({{}}, {float(limit)!r})")
    outputs = len(formula.quantiles) or 1
    middle = int(np.abs(np.subtract(formula.quantiles or [0.5], 0.5)).argmin())
    parts = [
        "/*\n"
        + "".join(f" * {line}".rstrip() + "\n" for line in _manual(formula, middle))
        + " */\n",
        "#include <math.h>\n",
        *(_splines(body) if isinstance(body, SplineFormula) else _kernels(body)),
    ]
    sums = "kblp_sums"
    if formula.continuation is not None:
        parts += _continued(formula.continuation, outputs)
        sums = "kblp_continued"
    parts.append(_PREDICT.format(sums=sums, outputs=outputs, value=inverse.format(f"f[{middle}]")))
    if formula.quantiles:
        parts.append(_QUANTILES.format(sums=sums, outputs=outputs, value=inverse.format("out[k]")))
    return "\n".join(parts)


def _manual(formula: Formula, middle: int) -> Iterator[str]:
    yield f"A model of {_quoted(formula.target)}, written by kblp. C99; link with -lm."
    yield ""
    yield "double kblp_predict(const double *x);"
    if formula.meaning:
        kind, label = formula.meaning
        yield f"    gives the {kind} of the class {_quoted(label)}"
    if formula.quantiles:
        yield f"    gives the quantile {formula.quantiles[middle]:g}"
        yield "void kblp_predict_quantiles(const double *x, double *out);"
        yield f"    gives the quantiles {', '.join(f'{q:g}' for q in formula.quantiles)}"
    yield ""
    for j, feature in enumerate(formula.features):
        yield f"x[{j}] is {_quoted(feature.name)}, {input_kind(feature)}"
        for k, level in enumerate(feature.levels or ()):
            yield f"    {k}: {_quoted(level)}"
    if isinstance(formula.body, SplineFormula):
        yield ""
        yield "Pass NAN for a missing value, and -1 for a level that is not listed."
        yield "Do not compile with -ffast-math, which assumes that there is no NAN."
    if formula.untested:
        yield ""
        yield "These rules hold only within the domain of the fit; this code does not test a row:"
        yield from (f"    {_quoted(name)}" for name in formula.untested)


def _quoted(text: str) -> str:
    """Write a JSON string that cannot act on a C comment."""
    return _ACTIVE.sub(lambda found: f"\\u{ord(found[0]):04x}", json.dumps(text))


def _number(value: float) -> str:
    return repr(float(value)).replace("inf", "INFINITY").replace("nan", "NAN")


def _continued(continuation: Continuation, outputs: int) -> Iterator[str]:
    d, (low, high) = len(continuation.box), map(_number, continuation.cut)
    yield _array("box", continuation.box)
    moves = [
        _WRAP.format(k=k, start=f"({start!r})", period=period)
        for k, start, period in continuation.cycles
    ]
    if continuation.slopes is not None:
        yield _array("slopes", continuation.slopes)
        moves.append(_SLOPES.format(d=d))
    yield _CONTINUED.format(d=d, moves="".join(moves), outputs=outputs, low=low, high=high)


def _array(name: str, values: Array) -> str:
    numbers = textwrap.fill(
        ", ".join(map(_number, values.ravel().tolist())), 96, break_on_hyphens=False
    )
    return f"static const double kblp_{name}[] = {{\n{textwrap.indent(numbers, '    ')}\n}};\n"


def _splines(body: SplineFormula) -> Iterator[str]:
    lines = ["    (void)x;"]
    if body.pieces:
        yield _SPLINES
        yield from _axes(body)
        lines = [
            f"    kblp_place at[{len(body.pieces)}];",
            f"    for (int k = 0; k < {len(body.pieces)}; k++)",
            "        at[k] = kblp_locate(&kblp_axes[k], x[kblp_axes[k].feature]);",
        ]
    for q, terms in enumerate(body.sums):
        lines.append(f"    f[{q}] = {body.intercepts[q]!r};")
        for t, (places, table) in enumerate(terms):
            yield _array(f"table{q}_{t}", table)
            axes = f"{len(places)}, (const int[]){{{', '.join(map(str, places))}}}"
            lines.append(f"    f[{q}] += kblp_term(kblp_table{q}_{t}, 0, {axes}, at);")
        if q:
            lines.append(f"    f[{q}] = fmax(f[{q}], f[{q - 1}]);")
    yield "\n".join(["static void kblp_sums(const double *x, double *f)", "{", *lines, "}\n"])


def _axes(body: SplineFormula) -> Iterator[str]:
    entries = []
    for k, axis in enumerate(body.pieces):
        count, knots = 0, "0"
        if axis.knots is not None:
            count, knots = len(axis.knots), f"kblp_knots{k}"
            yield _array(f"knots{k}", axis.knots)
        yield _array(f"left{k}", axis.left) + _array(f"right{k}", axis.right)
        fields = f"{axis.feature}, {count}, {axis.missing}, {knots}, kblp_left{k}, kblp_right{k}"
        entries.append(f"    {{{fields}}},\n")
    yield f"static const kblp_axis kblp_axes[] = {{\n{''.join(entries)}}};\n"


def _kernels(body: KernelFormula) -> Iterator[str]:
    for name in ("shift", "scale", "w", "centers", "alpha"):
        yield _array(name, getattr(body, name))
    kernel = body.kernel
    if isinstance(kernel, Gaussian | Laplacian):
        yield _array("mu", body.mu)
        step = "kblp_mu[j] * (z[j] - c[j]) * (z[j] - c[j])"
        value = "exp(-t)" if isinstance(kernel, Gaussian) else f"exp(-{kernel.mu!r} * sqrt(t))"
    else:
        step, value = "z[j] * c[j]", f"pow(t + {kernel.coef0!r}, {kernel.degree})"
    yield _KERNELS.format(d=len(body.w), n=len(body.alpha), b=body.b, step=step, value=value)
