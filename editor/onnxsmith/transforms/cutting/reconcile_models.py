"""Reconciles opsets, functions, schemas and storage before one model's nodes join another."""

from dataclasses import replace
from pathlib import Path
from typing import Annotated

from onnxsmith.errors import Error
from onnxsmith.formats import open_model
from onnxsmith.formats.onnx.data_plan import is_absent
from onnxsmith.formats.onnx.decode import SMALL_DATA
from onnxsmith.model import (
    DType,
    Edit,
    Entry,
    Function,
    Graph,
    GraphEdit,
    Model,
    Node,
    Scopes,
    Tensor,
)
from onnxsmith.model.descriptions import domain_text
from onnxsmith.model.graph import plain_domain
from onnxsmith.model.record import new_id
from onnxsmith.model.rewrite import (
    all_tensors,
    fresh_graph,
    map_tensors,
)
from onnxsmith.model.tensor import EXTERNAL
from onnxsmith.model.text import quoted
from onnxsmith.schemas.stored import metadata_with, registered_schemas, registered_table
from onnxsmith.transforms import Option, Role
from onnxsmith.transforms.opsets.convert_opset import convert_opset
from onnxsmith.transforms.opsets.ir_versions import ir_needs, require_ir, set_ir_version
from onnxsmith.transforms.rewriting.calls import (
    called_functions,
    changed_meanings,
    with_functions_renamed,
)
from onnxsmith.transforms.rewriting.relabelling import free_names

OtherModel = Annotated[
    Model | Path | str,
    Option("Other model", "A model in any supported format.", Role.MODEL, files="Models (*.onnx)"),
]


def load_other(other: Model | Path | str) -> Model:
    return other if isinstance(other, Model) else open_model(Path(other)).model


def prepared_for(model: Model, base: Model) -> Model:
    """The other model with ids of its own, and with its weights stored like those of `base`."""
    if absent := next(filter(is_absent, all_tensors(model)), None):
        raise Error(f"The other model lacks its weights. {absent.fault()}")
    functions = [replace(f.with_body(fresh_graph(f.body)), id=new_id()) for f in model.functions]
    model = replace(
        model, graph=fresh_graph(model.graph), functions=tuple(functions), training_info=()
    )
    data_files = (t.location for t in all_tensors(base) if t.is_external and not is_absent(t))
    location = next(data_files, None)

    def stored(tensor: Tensor) -> Tensor:
        if location is None or tensor.dtype == DType.STRING or tensor.nbytes < SMALL_DATA:
            return tensor.inlined()
        return replace(tensor, data_location=EXTERNAL, external_data=(Entry("location", location),))

    edit = Edit(map_tensors(model, stored))
    set_ir_version(edit, max(model.ir_version, 4))
    return edit.model


def convert_to_opset(edit: Edit, target: int | None, who: str, advice: str = "") -> list[str]:
    """Convert a model to an opset. Returns notes."""
    source = edit.model.opset()
    if source is None or target is None or source == target:
        return []
    try:
        outcome = convert_opset.run(edit.model, {"target": target})
    except Error as error:
        if type(error) is not Error:
            raise
        raise Error(
            f"{who} must be converted from opset {source} to {target}. {error}{advice}"
        ) from error
    edit.set_model(outcome.model)
    return [f"{who} was converted from opset {source} to {target}."]


def import_dependencies(scope: GraphEdit, incoming: Model) -> tuple[Graph, list[str]]:
    """Add the functions, imports, schemas and IR version that the other model needs.

    Returns its graph, with calls that use the functions' new names, and notes.
    """
    edit = scope.edit
    incoming = replace(incoming, functions=tuple(called_functions(incoming, incoming.graph.nodes)))
    needs = max((ir for ir, _ in ir_needs(Edit(replace(incoming, opsets=())))), default=0)
    notes = require_ir(edit, min(needs, incoming.ir_version), "The other model")
    incoming = _with_free_function_names(incoming, edit.model, notes)
    nodes = [node for each in Scopes(incoming) for node in each.graph.nodes]
    for domain in dict.fromkeys(plain_domain(node.domain) for node in nodes):
        if (version := incoming.opset(domain)) is not None:
            scope.import_opset(domain, version)
            _require_same_meaning(incoming, nodes, domain, scope.opset(domain) or version)
    known = {function.key for function in edit.model.functions}
    new = [_importing_as(f, edit.model) for f in incoming.functions if f.key not in known]
    if new:
        edit.update(functions=(*edit.model.functions, *new))
    used = {(plain_domain(node.domain), node.op_type) for node in nodes}
    lacking = (registered_table(incoming).keys() & used) - registered_table(edit.model).keys()
    if schemas := [schema for key in lacking for schema in registered_table(incoming)[key]]:
        edit.update(metadata=metadata_with(edit.model, registered_schemas(edit.model) + schemas))
    return incoming.graph, notes


def _require_same_meaning(incoming: Model, nodes: list[Node], domain: str, version: int) -> None:
    theirs = incoming.opset(domain) or version
    if differing := changed_meanings(incoming, nodes, domain, theirs, version):
        raise Error(
            f"This model imports version {version} of {domain_text(domain)}, and the other one "
            f"version {theirs}. {differing[0]} is not known to mean the same in both."
        )


def _importing_as(function: Function, base: Model) -> Function:
    opsets = (replace(o, version=base.opset(o.domain) or o.version) for o in function.opsets)
    return replace(function, opsets=tuple(opsets))


def _operators(model: Model) -> set[tuple[str, str, str]]:
    """The operators that its nodes use and it does not define, as function keys."""
    nodes = (node for scope in Scopes(model) for node in scope.graph.nodes)
    called = {(plain_domain(node.domain), node.op_type, node.overload) for node in nodes}
    return called - {function.key for function in model.functions}


def _with_free_function_names(incoming: Model, base: Model, notes: list[str]) -> Model:
    """An equal function is shared. Renaming one changes its callers, which may then differ too."""
    theirs = {function.key: function for function in base.functions}
    described = registered_table(base)  # a schema's body is meant for every such node
    if captured := [
        key for key in _operators(incoming) if key in theirs and key[:2] not in described
    ]:
        raise Error(
            f"{quoted(min(captured)[1])} is a function in this model and a custom operator in the "
            "other, which would then call it. Inline the function first."
        )
    operators = _operators(base) if incoming.functions else set()
    taken = {function.name for function in (*base.functions, *incoming.functions)}
    taken |= {name for _, name, _ in operators}
    while clash := next(
        (f for f in incoming.functions if f.key in operators or theirs.get(f.key, f) != f), None
    ):
        name = free_names([clash.name], taken)[clash.name]
        notes.append(f"Both have a {quoted(clash.name)}; the other’s function is {quoted(name)}.")
        incoming = with_functions_renamed(
            incoming, {clash.key: (clash.domain, name, clash.overload)}
        )
    return incoming
