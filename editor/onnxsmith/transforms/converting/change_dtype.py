"""The change-dtype transform."""

from typing import Annotated, Literal

from onnxsmith.analysis.deviation import Tolerance
from onnxsmith.analysis.targets import assess
from onnxsmith.errors import Error
from onnxsmith.model import DType, Edit, Model, Node, Scope, dtype_name, parse_dtype
from onnxsmith.model.dtypes import FLOATS, INTEGERS
from onnxsmith.model.order import sorted_nodes
from onnxsmith.model.text import listed, quoted
from onnxsmith.targets import load_target
from onnxsmith.transforms import Choice, Option, Report, Role, transform
from onnxsmith.transforms.converting.conversion import convert
from onnxsmith.transforms.converting.dataflow import value_key
from onnxsmith.transforms.converting.interface import Prelude, cast_outputs, tensor_type_of
from onnxsmith.transforms.converting.retyping import Retyping, fits
from onnxsmith.transforms.converting.type_groups import TypeGroup
from onnxsmith.transforms.opsets.ir_versions import require_ir_for_dtype
from onnxsmith.transforms.rewriting.refusal import refuse_new_errors

_MODES = (
    Choice("cast", "Add a Cast", "The rest of the graph stays as it is."),
    Choice("carry", "Propagate", "Take the dtype as far through the graph as the operators allow."),
)


@transform(
    "Change Input or Output Dtype…",
    menu="Transform/Inputs and Outputs",
    preserves_outputs=Tolerance(1e-2, 1e-2, 1e-3),
)
def change_dtype(
    edit: Edit,
    *,
    value: Annotated[str, Option("Input or output", role=Role.INPUT_OR_OUTPUT)],
    dtype: Annotated[str, Option("Dtype", "Such as uint8 or float16.", Role.DTYPE)],
    mode: Annotated[Literal["cast", "carry"], Option("Mode", choices=_MODES)] = "cast",
) -> Report:
    """Change the dtype of a graph input or output. It keeps its name."""
    main, target = edit.main, parse_dtype(dtype)
    info = main.input(value) or main.output(value)
    if info is None:
        names = listed([each.name for each in (*main.graph.inputs, *main.graph.outputs)], 8)
        raise Error(f"The model has no input or output {quoted(value)}. It has: {names or 'none'}.")
    source = tensor_type_of(info).dtype
    if source == target:
        return Report(f"{value} is already {dtype_name(target)}")
    report = Report(f"Changed {value} from {dtype_name(source)} to {dtype_name(target)}")
    if mode == "carry":
        carried = _propagate(edit, value, source, target)
        report.notes, report.kept = [f"{carried.summary}.", *carried.notes], carried.kept
    else:
        if main.input(value):
            prelude = Prelude(edit, value)
            prelude.then("Cast", to=source)
            report.created = prelude.finish(prelude.type.with_dtype(target))
        else:
            report.created = [cast.id for cast in cast_outputs(main, [value], source, target)]
        refuse_new_errors(edit, f"{quoted(value)} cannot be cast to {dtype_name(target)}:")
    report.notes += require_ir_for_dtype(edit, target)
    return report


def _propagate(edit: Edit, name: str, source: int, target: int) -> Report:
    if not any({source, target} <= family for family in (FLOATS, INTEGERS)):
        raise Error(
            f"In {dtype_name(target)}, the nodes would compute something else than in "
            f"{dtype_name(source)}. Use the mode cast."
        )
    if (default := edit.main.tensor(name)) and not fits(default, target):
        raise Error(f"The stored value of {quoted(name)} does not fit {dtype_name(target)}.")
    before, without_kernel = edit.model, set[int]()
    report = _convert(edit, name, source, target, without_kernel)
    # The half precisions are meant for other providers than the CPU's.
    if target not in (DType.FLOAT16, DType.BFLOAT16) and (refused := _refused(edit.model)):
        without_kernel = refused - _refused(before)
    if without_kernel:
        edit.set_model(before)
        report = _convert(edit, name, source, target, without_kernel)
    return report


def _refused(model: Model) -> set[int]:
    verdicts = assess(model, load_target("onnxruntime-cpu")).verdicts
    return {node for node, verdict in verdicts.items() if verdict.place == "refused"}


def _convert(edit: Edit, name: str, source: int, target: int, without_kernel: set[int]) -> Report:
    main, retyping = edit.main, _Propagation(edit, source, target, without_kernel)
    retyping.interface = {name}
    if not main.input(name):
        retyping.trace_back(name)
    retyping.plan()
    if main.input(name):
        outputs = (info.name for info in main.graph.outputs)
        retyping.interface |= {each for each in outputs if (main.id, each) in retyping.converted}
    report = convert(retyping, planned=True)
    if source in INTEGERS and retyping.plans:
        report.notes.append(f"Arithmetic now wraps around at the limits of {dtype_name(target)}.")
    return report


class _Propagation(Retyping):
    """Forward from an input, unless `trace_back` has chosen the nodes."""

    def __init__(self, edit: Edit, source: int, target: int, without_kernel: set[int]) -> None:
        super().__init__(edit, source, target)
        self._without_kernel = without_kernel
        self._chosen: set[tuple[int, TypeGroup]] | None = None

    def trace_back(self, output: str) -> None:
        main, reached = self.edit.main, {output}
        self._chosen = set()
        for node in reversed(sorted_nodes(main.graph.nodes)):
            for group in self.groups(main, node) if reached.intersection(node.outputs) else ():
                is_reached = any(node.outputs[slot] in reached for slot in group.outputs)
                if is_reached and self._can_convert(main, node, group):
                    self._chosen.add((node.id, group))
                    reached.update(node.inputs[slot] for slot in group.inputs)
        self.interface |= {name for name in reached if main.input(name) and not main.tensor(name)}

    def converts(self, scope: Scope, node: Node, group: TypeGroup) -> bool:
        if self._chosen is not None:
            return (node.id, group) in self._chosen
        keys = (value_key(scope, node.inputs[slot]) for slot in group.inputs)
        return not self.converted.isdisjoint(keys) and self._can_convert(scope, node, group)

    def _can_convert(self, scope: Scope, node: Node, group: TypeGroup) -> bool:
        if node.id in self._without_kernel:
            reason = f"onnxruntime has no {dtype_name(self.target)} kernel for it"
            return self.keep(scope, node, reason)
        tensors = [scope.tensor(node.inputs[slot]) for slot in group.inputs]
        tensors.append(node.get("value") if node.is_op("ConstantOfShape") else None)
        return all(fits(tensor, self.target) for tensor in tensors if tensor) or self.keep(
            scope, node, f"it has a weight that {dtype_name(self.target)} cannot hold"
        )
