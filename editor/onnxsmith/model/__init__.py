"""A model as an immutable value: its records, questions about it, and edits."""

from onnxsmith.model.attribute import Attribute, Kind
from onnxsmith.model.change import Change, GraphChange, change_between
from onnxsmith.model.chunked import Chunked
from onnxsmith.model.dtypes import Array, DType, dtype_name, dtype_of, numpy_dtype, parse_dtype
from onnxsmith.model.edit import Edit, GraphEdit
from onnxsmith.model.graph import Function, Graph, Model, Node, Opset
from onnxsmith.model.record import Entry
from onnxsmith.model.scope import Scope, Scopes
from onnxsmith.model.tensor import SparseTensor, Tensor
from onnxsmith.model.types import Size, Sizes, Type, ValueInfo

__all__ = [
    "Array",
    "Attribute",
    "Change",
    "Chunked",
    "DType",
    "Edit",
    "Entry",
    "Function",
    "Graph",
    "GraphChange",
    "GraphEdit",
    "Kind",
    "Model",
    "Node",
    "Opset",
    "Scope",
    "Scopes",
    "Size",
    "Sizes",
    "SparseTensor",
    "Tensor",
    "Type",
    "ValueInfo",
    "change_between",
    "dtype_name",
    "dtype_of",
    "numpy_dtype",
    "parse_dtype",
]
