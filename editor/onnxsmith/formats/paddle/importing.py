"""From a pair of Paddle files to a finished model."""

from collections import Counter
from dataclasses import replace
from pathlib import Path

import numpy as np

from onnxsmith.builder import build_model
from onnxsmith.builder.importing import (
    at_sufficient_opset,
    check_opset,
    opset_notes,
    precision_notes,
)
from onnxsmith.builder.values import is_anonymous
from onnxsmith.errors import Error, NeedsConsent, os_errors
from onnxsmith.formats.importer import Opened, OpenOptions
from onnxsmith.formats.paddle.files import locate
from onnxsmith.formats.paddle.fusion import fuse_biases
from onnxsmith.formats.paddle.liveness import remove_dead_code
from onnxsmith.formats.paddle.parameters import read_parameters, stored_parameters, without_data
from onnxsmith.formats.paddle.program import Program, read_program
from onnxsmith.formats.paddle.translation import Translation, unsupported_operators
from onnxsmith.model import Entry, Model, Size, Tensor
from onnxsmith.model.record import collector_paused

OLDEST_OPSET = 11
_NO_WEIGHTS = "This model has no weights: only its structure was imported, so it cannot run."


@collector_paused()
def import_model(path: Path, options: OpenOptions) -> Opened:
    """`path` is the program, the parameter file or their folder."""
    check_opset(options.opset, OLDEST_OPSET, "A Paddle model")
    with os_errors(f"read {path}"):
        program_path, parameters_path = locate(path.absolute())
    program = read_program(program_path)
    expected = stored_parameters(program)
    remove_dead_code(program)
    notes: list[str] = []
    marks: list[Entry] = []
    if unsupported := unsupported_operators(program):
        listed = _listed(unsupported)
        if not options.placeholders:
            raise NeedsConsent(
                f"{program_path} uses Paddle operators that cannot be converted: {listed}.",
                option="placeholders",
                offer="Import with Placeholder Nodes",
            )
        notes.append(f"This model cannot run until its placeholder nodes are replaced: {listed}.")
        marks.append(Entry("onnxsmith.placeholders", listed))
    if expected and options.without_weights:
        parameters = without_data(expected)
        notes.append(_NO_WEIGHTS)
        marks.append(Entry("onnxsmith.weights", "none"))
    else:
        parameters = _parameters(parameters_path, expected, program_path) if expected else {}
    translation = _translated(program, parameters, options.opset)
    notes += [*translation.notes, *precision_notes(translation.b)]
    model = _finished(translation, _model_name(program_path))
    model = replace(model, doc_string="\n".join(notes), metadata=tuple(marks))
    if expected and not options.without_weights and parameters_path.stem != program_path.stem:
        notes.append(f"The weights come from {parameters_path.name}.")
    return Opened(model, program_path, notes=(*notes, *opset_notes(translation.b, options.opset)))


def _model_name(program: Path) -> str:
    is_generic = program.stem in ("inference", "model")
    return (program.parent.name if is_generic else program.stem) or "paddle"


def _listed(counts: Counter[str]) -> str:
    return ", ".join(f"{kind} ({count})" for kind, count in sorted(counts.items()))


def _parameters(path: Path, expected: list[Tensor], program: Path) -> dict[str, Tensor]:
    try:
        if not path.is_file():
            raise Error(
                f"The parameter file {path} is missing. It should hold {len(expected):,} "
                f"parameters, of which the first is “{expected[0].name}”."
            )
        return read_parameters(path, expected, program.name)
    except Error as error:
        raise NeedsConsent(
            str(error), option="without_weights", offer="Import the Structure Without Weights"
        ) from error


def _translated(program: Program, parameters: dict[str, Tensor], opset: int | None) -> Translation:
    @np.errstate(all="ignore")  # a constant may overflow, as it does in Paddle
    def attempt(opset: int) -> Translation:
        translation = Translation(program, parameters, opset)
        translation.run(program)
        return translation

    return at_sufficient_opset(attempt, opset)


def _finished(translation: Translation, name: str) -> Model:
    b = translation.b
    if not translation.outputs:
        raise Error(
            "The Paddle program has no outputs: it was not saved for inference. Export it with "
            "paddle.jit.save."
        )
    taken = {value.name: value for value in b.main.inputs}
    symbols: dict[Size, str] = {}
    for _, output, value in sorted(translation.outputs, key=lambda each: each[0]):
        if not output or taken.setdefault(output, value) is not value:
            raise Error(f"The name “{output}” of an output is empty or belongs to another value.")
        b.output(value, output)
        if value.shape and not value.is_sequence:
            value.shape = tuple(
                symbols.setdefault(size, f"{output}_dim{axis}") if is_anonymous(size) else size
                for axis, size in enumerate(value.shape)
            )
    fuse_biases(b)
    # Nothing can infer the types beyond a placeholder, so they are written down.
    return build_model(b, name, value_info=translation.has_placeholders)
