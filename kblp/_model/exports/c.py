"""Write a model as one file of C99."""

import json
import re
import textwrap
from collections import Counter
from collections.abc import Iterator, Sequence

from kblp._model.exports.notes import input_kind
from kblp._model.fit import Fit
from kblp._util.formula import Value, Writer
from kblp._util.numerics import Array

_ACTIVE = re.compile(r"(?<=\*)/|(?<=/)\*|(?<=\?)\?")  # the ends of a comment, and trigraphs
_OPERATIONS = {
    "add": "{} + {}",
    "subtract": "{} - {}",
    "multiply": "{} * {}",
    "divide": "{} / {}",
    "negative": "-{}",
    "positive": "{}",
    "power": "pow({}, {})",
    "less": "{} < {}",
    "greater": "{} > {}",
    "greater_equal": "{} >= {}",
    "equal": "{} == {}",
    "bitwise_or": "{} || {}",
    "choose": "{} ? {} : {}",
}
"""Any other operation is the function of that name in libm."""

_FILE = """\
/*
{manual} */

#include <math.h>

{arrays}
static void kblp_outputs(const double *x, double *f)
{{
    long i = 0;
{steps}    (void)i;
}}

double kblp_predict(const double *x)
{{
    double f[{outputs}];
    kblp_outputs(x, f);
    return f[{main}];
}}
"""

_QUANTILES = """
/* The name follows that of kblp_predict, if that is renamed. */
#define KBLP_JOIN(name, end) name##end
#define KBLP_NAME(name, end) KBLP_JOIN(name, end)
#ifndef kblp_predict_quantiles
#define kblp_predict_quantiles KBLP_NAME(kblp_predict, _quantiles)
#endif

void kblp_predict_quantiles(const double *x, double *out)
{
    kblp_outputs(x, out);
}
"""


class _CWriter(Writer):
    """A number is a local variable. A vector is an expression in i, until a loop adds it up."""

    def __init__(self) -> None:
        super().__init__()
        self.arrays: list[str] = []
        self.steps: list[str] = []

    def constant(self, numbers: Array) -> str:
        text = ", ".join(map(repr, numbers.ravel().tolist()))
        text = text.replace("inf", "INFINITY").replace("nan", "NAN")
        if not numbers.ndim:
            return f"({text})"
        name = f"kblp_c{len(self.arrays)}"
        lines = textwrap.indent(textwrap.fill(text, 96, break_on_hyphens=False), "    ")
        self.arrays.append(f"static const double {name}[] = {{\n{lines}\n}};\n")
        return f"{name}[i]"

    def step(self, operation: str, operands: Sequence[Value], length: int) -> str:
        name = f"v{len(self.steps)}"
        names = [operand.name for operand in operands]
        if operation == "total":
            loop = f"for (i = 0; i < {operands[0].length}; i++)\n        {name} += {names[0]};"
            self.steps.append(f"double {name} = 0.0;\n    {loop}")
            return name
        if operation == "lookup":
            text = f"{names[0].removesuffix('[i]')}[(long){names[1]}]"
        else:
            text = _OPERATIONS.get(operation, f"{operation}({{}})").format(*names)
        if length:
            return f"({text})"
        self.steps.append(f"const double {name} = {text};")
        return name


def c_source(fit: Fit) -> str:
    """Return the file, in ASCII. Users' text appears only in its first comment."""
    writer = _CWriter()
    outputs = fit.formulas([Value(writer, f"x[{j}]") for j in range(len(fit.features))])
    steps = writer.steps + [f"f[{k}] = {output.name};" for k, output in enumerate(outputs)]
    # A feature that f ignores may still be cut to the domain, and a compiler would warn of that.
    mentions = Counter(re.findall(r"\bv\d+\b", " ".join(steps)))
    steps += [f"(void){name};" for name, count in mentions.items() if count == 1]
    source = _FILE.format(
        manual="".join(f" * {line}".rstrip() + "\n" for line in _manual(fit)),
        arrays="".join(writer.arrays),
        steps="".join(f"    {step}\n" for step in steps),
        outputs=len(outputs),
        main=fit.family.main_output,
    )
    return source + _QUANTILES if fit.outputs.several else source


def _manual(fit: Fit) -> Iterator[str]:
    family = fit.family
    yield f"A model of {_quoted(fit.target_name)}, written by kblp. C99; link with -lm."
    yield ""
    yield "double kblp_predict(const double *x);"
    if fit.classes:
        yield f"    gives the {family.meaning} of the class {_quoted(fit.classes[1])}"
    if fit.exposure_name:
        yield f"    gives a rate: multiply it by {_quoted(fit.exposure_name)} for a row's total"
    if fit.outputs.several:
        yield f"    gives the {family.outputs[family.main_output]}"
        yield "void kblp_predict_quantiles(const double *x, double *out);"
        yield f"    gives the quantiles {', '.join(f'{level:g}' for level in family.quantiles)}"
    yield ""
    for j, feature in enumerate(fit.features):
        yield f"x[{j}] is {_quoted(feature.name)}, {input_kind(feature)}"
        yield from (f"    {k}: {_quoted(level)}" for k, level in enumerate(feature.levels or ()))
    if fit.function.takes_missing:
        yield ""
        yield "Pass NAN for a missing value, and -1 for a level that is not listed."
        yield "Do not compile with -ffast-math, which assumes that there is no NAN."
    if fit.tested_rules:
        yield ""
        yield "These rules hold only within the domain of the fit; this code does not test a row:"
        yield from (f"    {_quoted(name)}" for name in fit.tested_rules)


def _quoted(text: str) -> str:
    """Write a JSON string that cannot act on a C comment."""
    return _ACTIVE.sub(lambda found: f"\\u{ord(found[0]):04x}", json.dumps(text))
