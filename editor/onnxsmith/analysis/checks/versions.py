"""The IR version and the opset imports."""

from collections.abc import Iterator
from functools import cache, partial

import onnx

from onnxsmith.analysis.checks.registry import CheckContext, check
from onnxsmith.analysis.problems import NodeProblem, Problem
from onnxsmith.analysis.schema_lookup import SchemaLookup
from onnxsmith.model import Node, Scope, Scopes
from onnxsmith.model.descriptions import domain_text, within
from onnxsmith.model.graph import plain_domain
from onnxsmith.model.text import listed, quoted

# Every onnxruntime that onnxsmith accepts loads these, so it need not be asked.
_SURELY_RUN = {"": 23, "ai.onnx.ml": 5}
_SURELY_RUN_IR = 11
_OLDEST_RUN = 7


@check(order=10)
def check_versions(context: CheckContext) -> Iterator[Problem]:
    yield from _ir_version(context.scopes)
    for scope in context.scopes:
        if scope.is_main or scope.is_function:
            yield from _imports(scope)
        if scope.function:
            find = partial(_disagreements, scope, context.schemas)
            yield from context.node_problems(scope, "function-opset", find)
    for missing in context.schemas.missing_imports():
        scope = context.scopes[missing.scope]
        owner = "The model" if scope.is_main else f"Function {quoted(scope.place.title)}"
        yield Problem(
            "error",
            "missing-import",
            f"{owner} has no opset import for {domain_text(missing.domain)}, which is needed by "
            f"{listed([node.label for node in missing.nodes], 3)}.",
            f"Import it: version {missing.version} fits best.",
            "add-missing-imports",
            scope=missing.nodes_scope,
            nodes=(missing.nodes[0].id,),
        )
    if fault := context.schemas.schemas_fault:
        remedy = "Deregister all schemas, and register them again."
        yield Problem("warning", "bad-schemas", fault, remedy)


def _ir_version(scopes: Scopes) -> Iterator[Problem]:
    version = scopes.model.ir_version
    if version <= 0:
        yield Problem("error", "ir-version", "The model has no IR version.", "Set one, such as 10.")
    elif version < 3 and scopes.model.opsets:
        text = f"The model has opset imports, which IR version {version} does not allow."
        yield Problem("error", "ir-version", text, "Set the IR version to 3 or later.")
    elif version > _SURELY_RUN_IR and not _runtime_loads(version, "", _SURELY_RUN[""]):
        text = f"IR version {version} is newer than {_runtime_name()} supports."
        remedy = "Lower it if the model allows, or run the model on a newer runtime."
        yield Problem("warning", "newer-ir-version", text, remedy)


def _imports(scope: Scope) -> Iterator[Problem]:
    versions: dict[str, set[int]] = {}
    for opset in scope.opsets:
        versions.setdefault(plain_domain(opset.domain), set()).add(opset.version)
    for domain, found in versions.items():
        oldest, newest, named = min(found), max(found), domain_text(domain) + within(scope)
        if oldest < 1:
            text = f"Opset {oldest} of {named} does not exist."
            yield Problem("error", "bad-import", text, "Versions start at 1.")
        elif oldest != newest:
            text = f"There are imports of both opset {oldest} and opset {newest} for {named}."
            yield Problem("warning", "bad-import", text, "Keep the one that the nodes are for.")
        elif not scope.is_main:
            continue
        elif newest > _SURELY_RUN.get(domain, newest) and not _runtime_loads(8, domain, newest):
            text = f"Opset {newest} of {named} is newer than {_runtime_name()} supports."
            remedy = "Convert the model to an older opset, or run it on a newer runtime."
            yield Problem("warning", "newer-opset", text, remedy)
        elif not domain and newest < _OLDEST_RUN:
            text = f"Opset {newest} is older than onnxruntime promises to run."
            yield Problem(
                "warning", "older-opset", text, f"Convert to opset {_OLDEST_RUN} or later."
            )


def _disagreements(scope: Scope, schemas: SchemaLookup, node: Node) -> Iterator[NodeProblem]:
    """A function may import another version than its model only if that changes no operator."""
    ours, theirs = schemas.versions(scope), schemas.versions(scope.scopes.main)
    domain = plain_domain(node.domain)
    inner, outer = ours.get(domain, 1), scope.model.opset(domain) and theirs[domain]
    if outer and inner != outer:
        found = [schemas.schema(domain, node.op_type, each) for each in (inner, outer)]
        if found[0] is not found[1]:
            text = f"is for opset {inner}, but the model imports {outer}, where it differs."
            remedy = f"Convert the function to opset {outer}."
            yield NodeProblem("error", "function-opset", text, remedy)


def _runtime_name() -> str:
    from onnxsmith.runtime_library import onnxruntime

    return f"onnxruntime {onnxruntime.__version__}"


@cache
def _runtime_loads(ir_version: int, domain: str, version: int) -> bool:
    """onnxruntime does not publish its limits, so it is given an empty model."""
    from onnxsmith.runtime_library import onnxruntime

    value = onnx.helper.make_tensor_value_info("x", onnx.TensorProto.FLOAT, [1])
    imports = {"": _SURELY_RUN[""], domain: version}
    model = onnx.helper.make_model(
        onnx.helper.make_graph([], "probe", [value], [value]),
        ir_version=ir_version,
        opset_imports=[onnx.helper.make_opsetid(*each) for each in imports.items()],
    )
    options = onnxruntime.SessionOptions()
    options.log_severity_level, options.intra_op_num_threads = 4, 1
    try:
        onnxruntime.InferenceSession(model.SerializeToString(), options, ["CPUExecutionProvider"])
    except Exception:  # its errors have no common class
        return False
    return True
