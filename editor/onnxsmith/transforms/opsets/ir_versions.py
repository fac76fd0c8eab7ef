"""What each IR version can hold."""

from collections.abc import Iterator

from onnxsmith.builder.opsets import lowest_ir_version
from onnxsmith.model import DType, Edit, Function, Type, ValueInfo, dtype_name
from onnxsmith.model.rewrite import all_tensors
from onnxsmith.model.text import quoted
from onnxsmith.transforms.rewriting.refusal import named

IR_WITH_FUNCTION_TYPES = 10  # from here on, a function has `value_info`


def ir_needs(edit: Edit) -> Iterator[tuple[int, str]]:
    """Each part of the model that IR 3 lacks, with the version that brought it."""
    model = edit.model
    if (opset := model.opset() or 0) > 8:
        yield lowest_ir_version(opset), f"opset {opset}"
    if model.training_info:
        yield 7, "the training information"
    for function in model.functions:
        yield _for_function(function), f"function {quoted(function.name)}"
    for tensor in all_tensors(model):
        yield (
            _for_dtype(tensor.dtype),
            f"the {dtype_name(tensor.dtype)} tensor {quoted(tensor.name)}",
        )
    for scope in edit:
        graph = scope.graph
        if graph.initializers and not scope.is_main:
            yield 4, f"the initializers of {quoted(scope.place.title)}"
        if graph.annotations:
            yield 5, "the quantization annotations"
        for sparse in graph.sparse_initializers:
            yield 6, f"the sparse tensor {quoted(sparse.name)}"
        for info in (*graph.inputs, *graph.outputs, *graph.value_info):
            yield _for_type(info.type), f"the type of {quoted(info.name)}"
        for node in graph.nodes:
            if node.device_configurations:
                yield 11, f"the sharding of {named(scope, node)}"
            elif node.is_op("Cast") and (needed := _for_dtype(node.get("to") or 0)) > 3:
                yield needed, named(scope, node)


def _for_function(function: Function) -> int:
    return 10 if function.overload else 9 if function.attribute_defaults else 8


def _for_dtype(dtype: int) -> int:
    return 3 if dtype < DType.BFLOAT16 else lowest_ir_version(1, [dtype])


def _for_type(found: Type | None) -> int:
    if found is None:
        return 3
    own = 8 if found.optional or found.sparse_tensor else 3
    return max(own, _for_dtype(found.dtype), _for_type(found.element))


def set_ir_version(edit: Edit, version: int) -> list[str]:
    """Returns notes. A weight among the inputs is a constant up to IR 3, and then a default."""
    main, old = edit.main, edit.model.ir_version
    edit.update(ir_version=version)
    if old < 4 <= version:
        kept = [info for info in main.graph.inputs if not main.initializer(info.name)]
        if len(kept) < len(main.graph.inputs):
            main.update(inputs=kept)
            return ["The weights are no longer listed as inputs, so that they stay constants."]
    elif version < 4 <= old:
        unlisted = (each for each in main.graph.initializers if not main.input(each.name))
        infos = [ValueInfo(each.name, Type.of(each.dtype, each.dims)) for each in unlisted]
        main.update(inputs=main.graph.inputs.appended(*infos))
        return ["The weights are listed as inputs, as IR 3 demands."] if infos else []
    return []


def require_ir(edit: Edit, version: int, what: str) -> list[str]:
    """Raise the IR version if it is too old for `what`. Returns notes."""
    if edit.model.ir_version >= version:
        return []
    return [f"{what} needs IR {version}, so that was raised.", *set_ir_version(edit, version)]


def require_ir_for_dtype(edit: Edit, dtype: int) -> list[str]:
    needed = _for_dtype(dtype)
    return require_ir(edit, needed, dtype_name(dtype)) if needed > 3 else []


def require_ir_for_function(edit: Edit, function: Function) -> list[str]:
    return require_ir(edit, _for_function(function), f"Function {quoted(function.name)}")
