"""A desktop editor for ONNX models, and the library behind it.

    model = onnxsmith.load("model.onnx")
    model = onnxsmith.randomize(model, seed=1)
    onnxsmith.save(model, "random.onnx")

Every transform is a function here. Reports go to the logger `onnxsmith`.
"""

from importlib import import_module
from typing import TYPE_CHECKING

from onnxsmith.errors import Error
from onnxsmith.version import __version__

if TYPE_CHECKING:
    from onnxsmith.analysis.problems import Problem
    from onnxsmith.api import load, save
    from onnxsmith.checking import check, export_schemas, register_with_onnx
    from onnxsmith.model import Model
    from onnxsmith.proving import compare, diff, profile, run
    from onnxsmith.transforms.cutting.extract import extract
    from onnxsmith.transforms.cutting.merge import merge
    from onnxsmith.transforms.cutting.paste import duplicate, paste
    from onnxsmith.transforms.fixes.repair import repair
    from onnxsmith.transforms.fixes.types import infer_shapes
    from onnxsmith.transforms.import_dragon import import_dragon
    from onnxsmith.transforms.import_paddle import import_paddle
    from onnxsmith.transforms.random_ops.lower_random import lower_random
    from onnxsmith.transforms.recipes.apply import apply
    from onnxsmith.transforms.schemas.registering import deregister_schemas, register_schemas
    from onnxsmith.transforms.tidying.functions import inline_function, make_function
    from onnxsmith.transforms.tidying.many_nodes import change_operator, set_attributes
    from onnxsmith.transforms.tidying.rename_by_pattern import rename_by_pattern
    from onnxsmith.transforms.tidying.strip import strip

__all__ = [
    "Error",
    "Model",
    "Problem",
    "__version__",
    "apply",
    "change_operator",
    "check",
    "compare",
    "deregister_schemas",
    "diff",
    "duplicate",
    "export_schemas",
    "extract",
    "import_dragon",
    "import_paddle",
    "infer_shapes",
    "inline_function",
    "load",
    "lower_random",
    "make_function",
    "merge",
    "paste",
    "profile",
    "register_schemas",
    "register_with_onnx",
    "rename_by_pattern",
    "repair",
    "run",
    "save",
    "set_attributes",
    "strip",
]

# Names are imported on first use, so that the window and the worker start quickly.
# Those that are not listed here are transforms.
_HOMES = {
    **dict.fromkeys(("compare", "diff", "profile", "run"), "onnxsmith.proving"),
    "Model": "onnxsmith.model",
    "Problem": "onnxsmith.analysis.problems",
    "check": "onnxsmith.checking",
    "export_schemas": "onnxsmith.checking",
    "register_with_onnx": "onnxsmith.checking",
    "load": "onnxsmith.api",
    "save": "onnxsmith.api",
}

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
