"""Infers the outputs of one node with both libraries. Results are cached, as most nodes repeat."""

from collections.abc import Sequence
from typing import NamedTuple

from google.protobuf.message import DecodeError

from onnxsmith.analysis.conformance import (
    form_problems,
    runtime_problems,
    type_problems,
    value_problems,
)
from onnxsmith.analysis.inference import corrections, onnx_engine, symbols
from onnxsmith.analysis.inference.common_shapes import common_dims
from onnxsmith.analysis.inference.contrib_equivalents import (
    EQUIVALENT_OPSET,
    equivalent_input,
    equivalent_output,
    standard_equivalent,
)
from onnxsmith.analysis.inference.folding import folded
from onnxsmith.analysis.inference.shape_checks import shape_error
from onnxsmith.analysis.inference.values import UNKNOWN, InferredValue, Placeholders, from_tensor
from onnxsmith.analysis.problems import NodeProblem
from onnxsmith.analysis.schema_lookup import SchemaLookup
from onnxsmith.errors import Error
from onnxsmith.model import Attribute, DType, Node
from onnxsmith.model.scope import constant_tensor
from onnxsmith.model.text import shown
from onnxsmith.model.types import shape_text
from onnxsmith.operators import traits
from onnxsmith.operators.constraints import LENIENT_AT_RUN_TIME, STRICT_WHEN_EMPTY
from onnxsmith.schemas.schema import Origin, Schema, Slot
from onnxsmith.schemas.type_names import tensor_dtype, tensor_name, type_name

_CACHE_SIZE = 150_000
_BROADCASTS = traits.BROADCASTING | {"ConstantOfShape", "Expand"}
_TAKES_ONLY_DATA = traits.BROADCASTING | traits.NORMALIZATIONS | {"Conv", "Gemm", "MatMul"}
_DEPENDS_ON_EXACT = _BROADCASTS | traits.POOLS


class Answer(NamedTuple):
    outputs: tuple[InferredValue, ...] = ()
    problems: tuple[NodeProblem, ...] = ()
    has_placeholders: bool = False


_cache: dict[tuple[object, ...], Answer] = {}


class NodeInference:
    def __init__(self, schemas: SchemaLookup, exact: bool, cautious: bool) -> None:
        self.schemas, self.exact, self.cautious = schemas, exact, cautious
        self._own: dict[tuple[object, ...], Answer] = {}  # of this model's registered operators

    def answer(
        self, node: Node, version: int, inputs: list[InferredValue | None], unbound: bool = False
    ) -> Answer:
        """`unbound` says that the node has attributes whose values are not known."""
        if node.op_type == "Constant" and not unbound and (value := _constant(node)):
            return Answer((value,))
        schema = self.schemas.schema(node.domain, node.op_type, version)
        if schema is None:
            return Answer()
        takes_only_data = schema.origin == Origin.ONNX and node.op_type in _TAKES_ONLY_DATA
        if takes_only_data and any(value and value.elements is None for value in inputs):
            # Nothing can be folded, so nodes that differ only in a small weight share an answer.
            inputs = [value and InferredValue(*value[:2], None, value.other) for value in inputs]
        key = (
            node.op_type,
            node.domain,
            version,
            tuple(inputs),
            tuple(map(bool, node.outputs)),
            self.exact and (node.op_type in _DEPENDS_ON_EXACT or schema.origin != Origin.ONNX),
            self.cautious,
            unbound,
            *map(_attribute_key, node.attributes),
        )
        cache = self._own if schema.origin == Origin.REGISTERED else _cache
        answer = cache.get(key)
        if answer is None:
            if len(cache) > _CACHE_SIZE:
                cache.clear()
            answer = cache[key] = _NodeQuery(self, node, schema, version, inputs).answer(unbound)
        return answer

    def call_problems(self, node: Node, bound: Node, version: int) -> list[NodeProblem]:
        """What is wrong with a function's node only once it is `bound` to a call."""
        schema = self.schemas.schema(node.domain, node.op_type, version)
        if schema is None or self.schemas.function(node):
            return []
        own = set(form_problems(node, schema))
        return [each for each in form_problems(bound, schema) if each not in own]

    def call_type_problems(
        self, node: Node, version: int, inputs: list[InferredValue | None]
    ) -> list[NodeProblem]:
        """For the call of a function, whose outputs come from its body."""
        schema = self.schemas.schema(node.domain, node.op_type, version)
        if schema is None or schema.origin != Origin.REGISTERED:
            return []
        return list(type_problems(schema, list(map(_type_name, inputs))))


def _constant(node: Node) -> InferredValue | None:
    if sparse := node.attributes and node.attributes[0].sparse_tensor:
        return InferredValue(sparse.dtype, sparse.dims)
    tensor = constant_tensor(node)
    return from_tensor(tensor) if tensor else None


def _attribute_key(a: Attribute) -> object:
    if a.g is not None or a.graphs:
        return a.name, a.type
    return a.origin if a.pristine else a


def _type_name(value: InferredValue | None) -> str:
    if value is None:
        return ""
    return type_name(value.other) if value.other else tensor_name(value.dtype)


class _NodeQuery:
    def __init__(
        self,
        inference: NodeInference,
        node: Node,
        schema: Schema,
        version: int,
        inputs: list[InferredValue | None],
    ) -> None:
        self.inference, self.exact, self.cautious = inference, inference.exact, inference.cautious
        self.node, self.schema, self.version, self.inputs = node, schema, version, inputs
        self.is_standard = schema.origin == Origin.ONNX and not schema.domain
        self.new = Placeholders()
        self.problems = list(type_problems(schema, list(map(_type_name, inputs))))
        self.dtypes = self._bound_dtypes()

    def answer(self, unbound: bool) -> Answer:
        node = self.node
        outputs = [UNKNOWN] * len(node.outputs)
        is_well_formed = not any(c.severity == "error" for c in form_problems(node, self.schema))
        if self.schema.origin == Origin.ONNX and is_well_formed:
            self.problems += value_problems(node, self.version)
            self.problems += () if unbound else runtime_problems(node)
        if not unbound and not any(node.subgraphs()) and outputs:
            outputs = self._from_engines(is_well_formed)
        outputs = [self._completed(index, value) for index, value in enumerate(outputs)]
        if self.is_standard and is_well_formed and not unbound and self.is_valid and outputs:
            outputs[0] = folded(node, self.inputs, outputs[0], self.exact)
        has_placeholders = any(
            symbols.has_placeholder(size) for value in outputs for size in value.sizes()
        )
        return Answer(tuple(outputs), tuple(self.problems), has_placeholders)

    @property
    def is_valid(self) -> bool:
        """Whether no error has been found so far."""
        return all(problem.severity != "error" for problem in self.problems)

    def _bound_dtypes(self) -> dict[str, int]:
        """What each type variable stands for, by the first input that fits it."""
        dtypes: dict[str, int] = {}
        for index, value in enumerate(self.inputs):
            slot = self.schema.input(index)
            allowed = self.schema.allowed_types(slot) if slot and slot.homogeneous else ()
            if slot and value and tensor_name(value.dtype) in allowed:
                dtypes.setdefault(slot.type, value.dtype)
        return dtypes

    def _dtype(self, slot: Slot | None) -> int:
        if slot is None or not slot.homogeneous:
            return 0
        allowed = self.schema.allowed_types(slot)
        return self.dtypes.get(slot.type) or (tensor_dtype(allowed[0]) if len(allowed) == 1 else 0)

    def _corrected_inputs(self) -> list[InferredValue | None]:
        """With the dtypes that the schema calls for, so that a wrong one does not block shapes."""
        corrected: list[InferredValue | None] = []
        for index, value in enumerate(self.inputs):
            dtype = self._dtype(self.schema.input(index))
            if value and dtype and value.other is None and value.dtype != dtype:
                value = InferredValue(dtype, value.dims)
            corrected.append(value)
        return corrected

    def _from_engines(self, is_well_formed: bool) -> list[InferredValue]:
        node, schema, inputs = self.node, self.schema, self._corrected_inputs()
        outputs = [UNKNOWN] * len(node.outputs)
        try:
            proto = onnx_engine.node_proto(node)
        except (DecodeError, Error, UnicodeError):
            return outputs
        objection, is_confirmed = "", False
        if is_well_formed and schema.origin != Origin.RUNTIME and not self.cautious:
            found, objection = onnx_engine.infer(proto, schema, self.version, inputs, self.new)
            if objection and node.is_op("Range"):  # onnxruntime takes one element for a scalar
                scalars = [v._replace(dims=()) if v and v.dims == (1,) else v for v in inputs]
                found, _ = onnx_engine.infer(proto, schema, self.version, scalars, self.new)
            outputs = corrections.without_guesses(node, inputs, found, self.new) or outputs
        broadcasts = node.op_type in _BROADCASTS
        if self.is_standard and is_well_formed and broadcasts and schema.since_version >= 7:
            dims = corrections.broadcast_dims(node, inputs, self.new, exact=self.exact)
            outputs[0] = InferredValue(outputs[0].dtype, dims)
        elif (
            schema.origin == Origin.RUNTIME
            and is_well_formed
            and (equivalent := standard_equivalent(node))
        ):
            floats = [
                value and InferredValue(DType.FLOAT, equivalent_input(node, index, value.dims))
                for index, value in enumerate(inputs[: len(equivalent.inputs)])
            ]
            dims = self.inference.answer(equivalent, EQUIVALENT_OPSET, floats).outputs[0].dims
            outputs[0] = InferredValue(dims=equivalent_output(node, dims))
        elif is_well_formed and (schema.domain, schema.name) == (
            "ai.onnx.ml",
            "ArrayFeatureExtractor",
        ):
            outputs[0] = InferredValue(dims=corrections.extracted_dims(inputs, self.new))
        elif self._needs_second_opinion(outputs, is_well_formed):
            is_sound = self.is_standard and is_well_formed and not objection
            if is_sound and (dims := common_dims(node, inputs)) is not None:
                second = [InferredValue((inputs[0] or UNKNOWN).dtype, dims)]
            else:
                from onnxsmith.analysis.inference import symbolic_engine

                second, is_confirmed = symbolic_engine.infer(proto, self.version, inputs)
            if second and is_well_formed and self.is_standard and node.op_type == "Slice":
                dims = corrections.sliced_dims(node, inputs, second[0].dims, self.new)
                second[0] = InferredValue(second[0].dtype, dims)
            outputs = [self._merged(a, b) for a, b in zip(outputs, second, strict=False)] or outputs
        if self.is_standard and is_well_formed:
            outputs = [self._undisputed(value) for value in outputs]
        if is_well_formed and self.is_valid:
            is_onnx = schema.origin == Origin.ONNX
            if is_onnx and (error := shape_error(node, schema, inputs, outputs[0])):
                self._report_shapes(error, is_certain=True)
            elif objection and all(each is None or each.is_typed for each in inputs):
                is_strict = is_onnx and node.op_type not in LENIENT_AT_RUN_TIME
                self._report_shapes(objection, is_certain=is_strict or is_confirmed)
        return outputs

    def _undisputed(self, value: InferredValue) -> InferredValue:
        dims = value.dims or ()
        if axes := set(corrections.disputed_axes(self.node, self.inputs, dims, exact=self.exact)):
            sizes = [self.new() if axis in axes else size for axis, size in enumerate(dims)]
            return InferredValue(value.dtype, tuple(sizes))
        return value

    def _needs_second_opinion(self, outputs: list[InferredValue], is_well_formed: bool) -> bool:
        if self.schema.origin == Origin.REGISTERED:
            return False
        if self.node.op_type == "QLinearReduceMean":  # it would give the input's shape
            return False
        if (
            self.is_standard
            and is_well_formed
            and corrections.misleads_symbolic_engine(self.node, self.inputs)
        ):
            return False
        return not all(
            not name
            or value.other is not None
            or (value.dims is not None and not any(map(symbols.has_placeholder, value.dims)))
            for name, value in zip(self.node.outputs, outputs, strict=True)
        )

    def _merged(self, first: InferredValue, second: InferredValue) -> InferredValue:
        """onnx's answer, with its gaps filled from the other."""
        if first.other is not None:
            return first
        dims = second.dims if first.dims is None else first.dims
        if first.dims and second.dims and len(first.dims) == len(second.dims):
            pairs = zip(first.dims, second.dims, strict=True)
            dims = tuple([b if symbols.has_placeholder(a) else a for a, b in pairs])
        return InferredValue(first.dtype or second.dtype, dims)

    def _completed(self, index: int, value: InferredValue) -> InferredValue:
        if value.other is not None:
            return value
        dims, first = value.dims, self.inputs[0] if self.inputs else None
        if dims is None and self.schema.domain == "ai.onnx.ml" and first and first.dims:
            dims = corrections.ml_dims(self.node, first.dims, index, self.new)
        slot = self.schema.output(index)
        if dims is None and slot and slot.rule.shape_like:  # onnx is not asked about a faulty node
            given = zip(self.schema.inputs, self.inputs, strict=False)
            dims = next((f.dims for s, f in given if f and s.name == slot.rule.shape_like), None)
        dims = dims and tuple([dim if _is_usable(dim) else self.new() for dim in dims])
        if self.schema.origin == Origin.RUNTIME:
            return InferredValue(self._runtime_dtype(slot, value.dtype), dims)
        return InferredValue(value.dtype or self._dtype(slot), dims)

    def _runtime_dtype(self, slot: Slot | None, guess: int) -> int:
        """For onnxruntime's operators the library often guesses, so the schema comes first."""
        if self.node.op_type == "QGemm":  # its result is quantized if it has a zero point
            zero_point = next(iter(self.inputs[8:]), None)
            return zero_point.dtype if zero_point else DType.FLOAT
        allowed = self.schema.allowed_types(slot) if slot else ()
        fits = not allowed or tensor_name(guess) in allowed
        return self._dtype(slot) or (guess if fits else 0)

    def _report_shapes(self, objection: str, *, is_certain: bool) -> None:
        given = [value.dims for value in self.inputs if value]
        # Runtimes let empty tensors through that do not fit.
        has_empty = any(0 in dims for dims in given if dims)
        certain = is_certain and not (has_empty and self.node.op_type not in STRICT_WHEN_EMPTY)
        shapes = ", ".join(map(_shape_text, given[:6]))
        text = f"cannot take inputs of shape {shapes}" if shapes else "is not valid"
        remedy = "Correct its inputs or attributes."
        if not certain:
            text = f"fails onnx's strict inference{shapes and ' on ' + shapes}"
            remedy = "Runtimes may accept it. If yours does not, correct its inputs or attributes."
        text = f"{text}: {objection.rstrip('.')}."
        self.problems.append(
            NodeProblem("error" if certain else "warning", "shape-mismatch", text, remedy)
        )


def _is_usable(dim: symbols.Dim) -> bool:
    if isinstance(dim, int):
        return 0 <= dim < 2**63
    return len(dim) <= symbols.LONGEST_KEPT and dim not in ("None", "zoo", "nan")


def _shape_text(dims: Sequence[symbols.Dim] | None) -> str:
    if dims is None:
        return "?"
    return shown(shape_text(symbols.readable(dim, {}, formulas=True) for dim in dims))
