"""The decompose transform."""

from collections import Counter
from collections.abc import Callable, Sequence
from dataclasses import replace
from typing import Annotated, Literal

from onnxsmith.builder import Builder
from onnxsmith.builder.finish import all_steps
from onnxsmith.errors import Cancelled, Error
from onnxsmith.model import Edit, Model, Node, Scope, Type, dtype_name
from onnxsmith.model.text import counted, quoted, suggestion
from onnxsmith.operators import NotApplicable, version_at, versions_of
from onnxsmith.progress import advance
from onnxsmith.transforms import Choice, Option, Report, Role, transform
from onnxsmith.transforms.decomposing import (  # noqa: F401  (they register)
    activations,
    attention,
    group_query_attention,
    linear,
    normalizations,
    rotary,
)
from onnxsmith.transforms.decomposing.expansion import CONTRIB, Expansion, decomposition_of
from onnxsmith.transforms.decomposing.function_bodies import NO_DECOMPOSITION, by_definition
from onnxsmith.transforms.opsets.adapters import Converter
from onnxsmith.transforms.rewriting import TypeLookup
from onnxsmith.transforms.rewriting.calls import OmittedInputs, remove_unused_imports
from onnxsmith.transforms.rewriting.recorded_shapes import reshaped
from onnxsmith.transforms.rewriting.refusal import named

FUSED = frozenset(
    {"LayerNormalization", "RMSNormalization", "GroupNormalization", "RotaryEmbedding"}
    | {"Gelu", "HardSwish", "Swish", "Mish", "Attention"}
)
_GROUPS = (
    Choice("all", "All fused operators"),
    Choice(
        "onnxruntime",
        "Only onnxruntime’s own operators",
        "The result may use LayerNormalization and Gelu, if the opset has them.",
    ),
    Choice("standard", "Only standard operators"),
)


@transform("Decompose…", menu="Transform", preserves_outputs=True)
def decompose(
    edit: Edit,
    *,
    group: Annotated[
        Literal["all", "onnxruntime", "standard"], Option("Decompose", choices=_GROUPS)
    ] = "all",
    operators: Annotated[
        Sequence[str],
        Option(
            "Operators",
            "Only these. Any operator that the standard defines by others will do.",
            Role.OPERATOR,
        ),
    ] = (),
    nodes: Annotated[
        Sequence[str],
        Option("Apply to", "Only these nodes and their subgraphs. By default all.", Role.SELECTION),
    ] = (),
    keep_quantized: Annotated[
        bool,
        Option(
            "Keep weights quantized",
            "MatMulNBits becomes DequantizeLinear and MatMul. That needs opset 21.",
            advanced=True,
        ),
    ] = False,
) -> Report:
    """Replace fused operators by simpler standard ones, at the same opset.

    It handles the standard's normalizations, Gelu, HardSwish, Swish, Mish, RotaryEmbedding and
    Attention, and onnxruntime's common com.microsoft operators, in subgraphs and functions too.
    A node that cannot be decomposed is kept, and the report says why.
    """
    _require_known(edit, operators)
    selected = {each.id for ref in nodes for each in _with_inner(edit.find_node(ref)[1])}
    unwanted = set(operators) or (set() if group == "onnxruntime" else set(FUSED))
    if len(selected) == 1 and not operators:  # one node is a choice, whatever its operator
        unwanted.add(edit.find_node(nodes[0])[1].op_type)

    def is_chosen(scope: Scope, node: Node) -> bool:
        if (nodes and node.id not in selected) or scope.model.function_for(node):
            return False
        is_own = _is_onnxruntimes(scope, node)
        if group == ("standard" if is_own else "onnxruntime"):
            return False
        if operators:
            return node.op_type in operators
        return is_own or (node.in_default_domain and node.op_type in unwanted)

    report, done = Report(""), Counter[str]()
    # A body may hold another chosen operator, and types become known as contrib operators go.
    while replaced := _pass(edit, is_chosen, unwanted, keep_quantized, report):
        done.update(node.op_type for node in replaced)
        remove_unused_imports(edit, {node.domain for node in replaced} & {CONTRIB})
    if done:
        kinds = ", ".join(f"{count:,} {op_type}" for op_type, count in done.most_common())
        report.summary = f"Decomposed {counted(done.total(), 'node')}: {kinds}"
        report.subject = f"decomposes {kinds}"
    else:
        report.summary = "No node can be decomposed" if report.kept else "Nothing to decompose"
    report.notes = list(dict.fromkeys(report.notes))
    return report


def _require_known(edit: Edit, operators: Sequence[str]) -> None:
    used = {node.op_type for _, node in edit.walk()}
    for name in operators:
        is_known = versions_of(name) or versions_of(name, CONTRIB)
        if name not in used and not is_known and not decomposition_of(Node(name)):
            hint = suggestion(name, used | FUSED)
            raise Error(f"{quoted(name)} is not an operator. {hint}".strip())


def _with_inner(node: Node) -> list[Node]:
    inner = (each for _, graph in node.subgraphs() for each in graph.nodes)
    return [node, *(found for each in inner for found in _with_inner(each))]


def _is_onnxruntimes(scope: Scope, node: Node) -> bool:
    """onnxruntime also has some normalizations of its own in the default domain."""
    if not node.in_default_domain:
        return node.domain == CONTRIB
    return node.op_type.endswith("LayerNormalization") and not version_at(
        node.op_type, scope.opset()
    )


class GeneralTypes(TypeLookup):
    """Dimensions get folded into constants, so only those that hold for every run are told.

    Recorded shapes, which may be stale, and the calls of a function give only dtypes and ranks.
    """

    def __init__(self, model: Model) -> None:
        super().__init__(model, general=True)
        self._recorded = TypeLookup(model)

    def type(self, scope: Scope, name: str) -> Type | None:
        found = super().type(scope, name)
        if found and found.dtype and found.shape is not None:
            return found
        recorded = self._recorded.type(scope, name)
        if recorded is None or recorded.shape is None:
            return recorded or found
        return reshaped(recorded, (None,) * len(recorded.shape))


def _pass(
    edit: Edit,
    is_chosen: Callable[[Scope, Node], bool],
    unwanted: set[str],
    keep_quantized: bool,
    report: Report,
) -> list[Node]:
    """Returns the nodes that it replaced. `report.kept` lists those that it could not."""
    types, omitted, replaced = GeneralTypes(edit.model), OmittedInputs(edit.model), []
    report.kept = []
    for scope in edit:
        rw = Converter(scope, types, omitted)
        chosen = [node for node in scope.graph.nodes if is_chosen(scope, node)]
        for index, node in enumerate(chosen):
            advance("Decomposing", index, len(chosen))
            rw.notes = []
            try:
                with rw.at(node):
                    replace_by_decomposition(
                        Expansion(rw, node, unwanted, keep_quantized=keep_quantized)
                    )
            except NotApplicable as refused:
                report.kept.append((named(scope, node), refused.reason))
            else:
                replaced.append(node)
                report.changed.append(named(scope, node))
                report.notes += rw.notes
        rw.commit(constants_only=True)
    return replaced


def replace_by_decomposition(e: Expansion) -> None:
    node = e.node
    decomposition = decomposition_of(node) or (by_definition if node.in_default_domain else None)
    if decomposition is None:
        raise NotApplicable(NO_DECOMPOSITION)
    e.rw.require_inputs(node)
    try:
        results = decomposition(e)
    except (NotApplicable, Cancelled):
        raise
    except (Error, ArithmeticError, LookupError, TypeError, ValueError) as error:
        raise NotApplicable("has invalid inputs or attributes; check the model") from error
    e.require_covered(results)
    _require_dtypes(e.b)
    outputs = {
        name: value
        for slot, (name, value) in enumerate(zip(node.outputs, results, strict=False))
        if name and value and (slot == 0 or e.is_used(slot))
    }
    if results[0] and results[0].step:
        results[0].step.doc_string = node.doc_string
    e.rw.replace_outputs(replace(node, outputs=tuple(outputs)), *outputs.values())


def _require_dtypes(b: Builder) -> None:
    """Older opsets take fewer dtypes."""
    for step in all_steps(b.main):
        version = version_at(step.op_type, b.opset)
        for index, value in enumerate(step.lowered[0] if step.lowered else ()):
            slot = version and version.input(index)
            if value and value.dtype and slot and value.dtype not in slot.dtypes:
                what = f"{step.op_type} of {dtype_name(value.dtype)}"
                raise NotApplicable(f"needs {what}, which opset {b.opset} lacks")
