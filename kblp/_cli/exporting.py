"""The work of `export`."""

from collections.abc import Callable
from pathlib import Path

import kblp
from kblp._cli import outputs
from kblp._cli.console import progress, say
from kblp._cli.options import FitOptions
from kblp._model.model import Model
from kblp._util.errors import InputError


def _write_tables(model: Model, path: Path) -> None:
    from kblp._model.exports.csv import write_tables  # pandas is slow to import

    write_tables(model._fit, path)


_WRITERS: dict[outputs.FileKind, Callable[[Model, Path], None]] = {
    outputs.C_SOURCE: Model.to_c,
    outputs.ONNX: Model.to_onnx,
    outputs.TABLES: _write_tables,
}


def export(source: Path, options: FitOptions, dual: bool, output: Path, force: bool) -> None:
    """Write a saved model, or the program of a table's fit, as the output's name says."""
    kind = next((kind for kind in _WRITERS if kind.names(output)), outputs.MPS)
    outputs.check(output, kind, [source, *(options.rule_files or ())], force)
    if kind in _WRITERS:
        if dual or options != FitOptions():
            raise InputError(
                f"{kind.noun} is made from a saved model, and takes none of a fit's options; "
                f"run 'kblp fit ... -o model.json', and then 'kblp export model.json -o {output}'"
            )
        _WRITERS[kind](kblp.load(source), output)
        say(f"wrote {output}")
    elif kind.names(output) or outputs.is_stream(output) or force:
        _export_program(source, options, dual, output)
    else:
        raise InputError(
            f"the name {output} does not say what to write; end it in .mps or .mps.gz for the "
            "program, or in .c, .onnx or .csv for a saved model's function or tables"
        )


def _export_program(data: Path, options: FitOptions, dual: bool, output: Path) -> None:
    """Write the program of the final fit. It takes a solve to place the rules' meshes."""
    from kblp._cli import estimators, fitting  # a saved model is exported without scikit-learn
    from kblp._cli.inputs import read_inputs

    options = estimators.with_model(options, default="kernel")  # an LP, which any solver reads
    if dual and options.model == "gam":
        raise InputError("--dual goes with --model kernel")
    inputs = read_inputs(data, options)
    estimator = estimators.estimator_for(inputs, options)
    with progress("solving"):
        inputs.data.fitted(estimator)
        form = "dual" if dual else "primal"
        lp = estimator.to_lp() if options.model == "gam" else estimator._record.to_lp(form)
        lp.write_mps(output)
    rows, columns = lp.A.shape
    size = f"{rows:,} rows, {columns:,} columns, {lp.A.nnz:,} entries"
    fitting.describe(inputs, estimator, options, ("size", size))
    said = f"\nwrote {output}, in free MPS format"
    if lp.Q is not None:
        said += ", with a quadratic cost that not every solver reads"
    if estimator.model_.report.status == "optimal":
        said += f"; a solver should reach {'minus ' * dual}the objective above"
    say(said)
