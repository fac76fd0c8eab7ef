"""A desktop editor for ONNX models, and the library behind it.

    model = onnxsmith.load("model.onnx")
    model = onnxsmith.randomize(model, seed=1)
    onnxsmith.save(model, "random.onnx")

Every transform is a function here. Reports go to the logger `onnxsmith`.
"""

from importlib import import_module
from typing import TYPE_CHECKING

from onnxsmith import injected
from onnxsmith.errors import Error
from onnxsmith.version import __version__

if TYPE_CHECKING:
    from onnxsmith.analysis.comparison import Comparison, Deviation, Divergence, OutputPair
    from onnxsmith.analysis.diff import Difference
    from onnxsmith.analysis.problems import Problem
    from onnxsmith.analysis.profiling import Cost, Profile
    from onnxsmith.analysis.targets.assessment import TargetSummary
    from onnxsmith.api.checking import check, export_schemas, register_with_onnx, target_summary
    from onnxsmith.api.files import load, save
    from onnxsmith.api.proving import compare, diff, profile, run
    from onnxsmith.model import Model
    from onnxsmith.schemas.onnx_registry import Registration
    from onnxsmith.transforms.converting.change_dtype import change_dtype
    from onnxsmith.transforms.converting.constants import constant_to_input, input_to_constant
    from onnxsmith.transforms.converting.narrowing import int64_to_int32
    from onnxsmith.transforms.converting.precision import to_bfloat16, to_float16, to_float32
    from onnxsmith.transforms.converting.preprocessing import normalize_input, to_nchw, to_nhwc
    from onnxsmith.transforms.cutting.extract import extract
    from onnxsmith.transforms.cutting.merge import merge
    from onnxsmith.transforms.cutting.paste import duplicate, paste
    from onnxsmith.transforms.cutting.remove_layers import remove_layers
    from onnxsmith.transforms.decomposing.decompose import decompose
    from onnxsmith.transforms.editing.adding import add_constant, add_node
    from onnxsmith.transforms.editing.deleting import delete_nodes, delete_value
    from onnxsmith.transforms.editing.interface import (
        add_input,
        add_output,
        move_input,
        move_output,
        remove_input,
        remove_output,
    )
    from onnxsmith.transforms.editing.naming import rename
    from onnxsmith.transforms.editing.weights import create_weight
    from onnxsmith.transforms.editing.wiring import connect, connect_output, disconnect
    from onnxsmith.transforms.fitting.fit_target import fit_target
    from onnxsmith.transforms.fixes.casts import insert_cast
    from onnxsmith.transforms.fixes.data_files import locate_data
    from onnxsmith.transforms.fixes.dead_nodes import remove_dead_nodes
    from onnxsmith.transforms.fixes.imports import add_missing_imports
    from onnxsmith.transforms.fixes.initializers import freeze_initializers
    from onnxsmith.transforms.fixes.names import make_names_unique
    from onnxsmith.transforms.fixes.order import sort_nodes
    from onnxsmith.transforms.fixes.other_opsets import adapt_nodes
    from onnxsmith.transforms.fixes.outputs import add_missing_outputs
    from onnxsmith.transforms.fixes.repair import repair
    from onnxsmith.transforms.fixes.types import drop_stale_shapes, infer_shapes, type_outputs
    from onnxsmith.transforms.fusing.fuse import fuse
    from onnxsmith.transforms.importing import import_dragon, import_paddle
    from onnxsmith.transforms.opsets.convert_opset import convert_opset
    from onnxsmith.transforms.patterns.replace_pattern import replace_pattern
    from onnxsmith.transforms.properties.attributes import remove_attribute, set_attribute
    from onnxsmith.transforms.properties.headers import (
        set_graph,
        set_metadata,
        set_model,
        set_opset,
    )
    from onnxsmith.transforms.properties.nodes import set_node, set_node_output
    from onnxsmith.transforms.properties.values import set_value
    from onnxsmith.transforms.quantizing.dequantize import dequantize
    from onnxsmith.transforms.quantizing.dynamic import quantize_dynamic
    from onnxsmith.transforms.quantizing.static import quantize_static
    from onnxsmith.transforms.quantizing.weights_only import quantize_weights
    from onnxsmith.transforms.random_ops.lower_random import lower_random
    from onnxsmith.transforms.randomizing.randomize import randomize
    from onnxsmith.transforms.recipes.apply import apply
    from onnxsmith.transforms.schemas.registering import (
        deregister_schemas,
        draft_schemas,
        register_schemas,
    )
    from onnxsmith.transforms.shaping.set_batch import set_batch
    from onnxsmith.transforms.shaping.set_shape import set_shape
    from onnxsmith.transforms.simplifying.simplify import simplify
    from onnxsmith.transforms.tensors.conversion import convert_tensor
    from onnxsmith.transforms.tensors.elements import set_element
    from onnxsmith.transforms.tensors.replacement import replace_tensor
    from onnxsmith.transforms.tidying.functions import inline_function, make_function
    from onnxsmith.transforms.tidying.many_nodes import change_operator, set_attribute_of_nodes
    from onnxsmith.transforms.tidying.rename_by_pattern import rename_by_pattern
    from onnxsmith.transforms.tidying.strip import strip

__all__ = [
    "Comparison",
    "Cost",
    "Deviation",
    "Difference",
    "Divergence",
    "Error",
    "Model",
    "OutputPair",
    "Problem",
    "Profile",
    "Registration",
    "TargetSummary",
    "__version__",
    "adapt_nodes",
    "add_constant",
    "add_input",
    "add_missing_imports",
    "add_missing_outputs",
    "add_node",
    "add_output",
    "apply",
    "change_dtype",
    "change_operator",
    "check",
    "compare",
    "connect",
    "connect_output",
    "constant_to_input",
    "convert_opset",
    "convert_tensor",
    "create_weight",
    "decompose",
    "delete_nodes",
    "delete_value",
    "dequantize",
    "deregister_schemas",
    "diff",
    "disconnect",
    "draft_schemas",
    "drop_stale_shapes",
    "duplicate",
    "export_schemas",
    "extract",
    "fit_target",
    "freeze_initializers",
    "fuse",
    "import_dragon",
    "import_paddle",
    "infer_shapes",
    "inline_function",
    "input_to_constant",
    "insert_cast",
    "int64_to_int32",
    "load",
    "locate_data",
    "lower_random",
    "make_function",
    "make_names_unique",
    "merge",
    "move_input",
    "move_output",
    "normalize_input",
    "paste",
    "profile",
    "quantize_dynamic",
    "quantize_static",
    "quantize_weights",
    "randomize",
    "register_schemas",
    "register_with_onnx",
    "remove_attribute",
    "remove_dead_nodes",
    "remove_input",
    "remove_layers",
    "remove_output",
    "rename",
    "rename_by_pattern",
    "repair",
    "replace_pattern",
    "replace_tensor",
    "run",
    "save",
    "set_attribute",
    "set_attribute_of_nodes",
    "set_batch",
    "set_element",
    "set_graph",
    "set_metadata",
    "set_model",
    "set_node",
    "set_node_output",
    "set_opset",
    "set_shape",
    "set_value",
    "simplify",
    "sort_nodes",
    "strip",
    "target_summary",
    "to_bfloat16",
    "to_float16",
    "to_float32",
    "to_nchw",
    "to_nhwc",
    "type_outputs",
]

# Names are imported on first use, so that the window and the worker start quickly.
# Those that are not listed here are transforms.
_HOMES = {
    "Model": "onnxsmith.model",
    "Problem": "onnxsmith.analysis.problems",
    **dict.fromkeys(
        ("Comparison", "Deviation", "Divergence", "OutputPair"), "onnxsmith.analysis.comparison"
    ),
    "Difference": "onnxsmith.analysis.diff",
    **dict.fromkeys(("Cost", "Profile"), "onnxsmith.analysis.profiling"),
    "Registration": "onnxsmith.schemas.onnx_registry",
    **dict.fromkeys(("load", "save"), "onnxsmith.api.files"),
    **dict.fromkeys(("check", "export_schemas", "register_with_onnx"), "onnxsmith.api.checking"),
    "target_summary": "onnxsmith.api.checking",
    "TargetSummary": "onnxsmith.analysis.targets.assessment",
    **dict.fromkeys(("compare", "diff", "profile", "run"), "onnxsmith.api.proving"),
}


def _model_to_proto(model: "Model") -> object:
    from onnxsmith.formats.onnx.proto import model_to_proto

    return model_to_proto(model)


injected.model_to_proto = _model_to_proto

if not TYPE_CHECKING:

    def __getattr__(name):
        if name in _HOMES:
            return getattr(import_module(_HOMES[name]), name)
        from importlib.util import find_spec

        # `from onnxsmith import progress` asks here first, and must not load every transform.
        if not name.startswith("_") and name.isidentifier() and not find_spec(f"onnxsmith.{name}"):
            try:
                return import_module("onnxsmith.transforms").find_transform(name)
            except Error:
                pass
        raise AttributeError(f"module 'onnxsmith' has no attribute {name!r}")

    def __dir__():
        return __all__
