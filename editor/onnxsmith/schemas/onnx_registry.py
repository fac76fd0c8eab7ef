"""Registers the user's schemas with onnx, whose registry is global to the process."""

from __future__ import annotations

import atexit
from collections.abc import Iterable
from contextlib import suppress
from functools import partial
from typing import Any, Self

from onnxsmith.errors import Error
from onnxsmith.formats.onnx.decode import Decoder
from onnxsmith.formats.onnx.encode import serialize
from onnxsmith.model import DType, Function, Kind, Size, Sizes, Type
from onnxsmith.schemas import shape_rules
from onnxsmith.schemas.schema import Arity, AttributeSpec, Schema, Slot
from onnxsmith.schemas.shape_rules import Arithmetic
from onnxsmith.schemas.type_names import tensor_dtype

_LONGEST_SHAPE = 64


class Registration:
    """Schemas that are in onnx's registry until `close`, or the end of a `with` block."""

    def __init__(
        self,
        schemas: Iterable[Schema],
        functions: Iterable[Function] = (),
        arithmetic: Arithmetic | None = None,
    ) -> None:
        """A schema hides the function of its name from onnx, so it infers through that function."""
        import onnx.defs

        self._keys: list[tuple[str, int, str]] = []
        bodies = {function.key: function for function in functions}
        atexit.register(self.close)  # onnx must not hold a Python callback when Python ends
        for schema in schemas:
            function = bodies.get((schema.domain, schema.name, ""))
            try:
                made = _onnx_schema(schema)
                # Set later than `register_schema`, the callback would silently do nothing.
                made.set_type_and_shape_inference_function(
                    partial(_infer, schema, function, arithmetic)
                )
                onnx.defs.register_schema(made)
            except (onnx.defs.SchemaError, ValueError, RuntimeError) as error:
                self.close()
                name = f"{schema.full_name} version {schema.since_version}"
                reason = str(error).splitlines()[0]
                if isinstance(error, onnx.defs.SchemaError) and "already" in reason:
                    reason = "one is registered already"
                raise Error(f"onnx refuses the schema of {name}: {reason}.") from error
            self._keys.append((schema.name, schema.since_version, schema.domain))

    def close(self) -> None:
        """Deregister them."""
        import onnx.defs

        atexit.unregister(self.close)
        while self._keys:
            with suppress(onnx.defs.SchemaError):
                onnx.defs.deregister_schema(*self._keys.pop())

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *failure: object) -> None:
        self.close()


def _onnx_schema(schema: Schema) -> Any:
    import onnx

    made = onnx.defs.OpSchema

    def parameter(slot: Slot) -> Any:
        return made.FormalParameter(
            slot.name,
            slot.type,
            slot.doc,
            param_option=getattr(made.FormalParameterOption, slot.arity.capitalize()),
            is_homogeneous=slot.homogeneous,
            min_arity=slot.min_count,
        )

    def attribute(spec: AttributeSpec) -> Any:
        if spec.default is None:
            kind = getattr(made.AttrType, spec.kind.name)
            return made.Attribute(spec.name, kind, spec.doc, required=spec.required)
        default = onnx.AttributeProto.FromString(serialize(spec.default))
        return made.Attribute(spec.name, default, spec.doc)

    return made(
        schema.name,
        schema.domain,
        schema.since_version,
        schema.doc,
        inputs=list(map(parameter, schema.inputs)),
        outputs=list(map(parameter, schema.outputs)),
        type_constraints=[
            (name, list(types), "") for name, types in schema.type_constraints.items()
        ],
        attributes=list(map(attribute, schema.attributes)),
    )


def _infer(
    schema: Schema, function: Function | None, arithmetic: Arithmetic | None, context: Any
) -> None:
    """An exception here would abort onnx's inference of the whole model."""
    import onnx

    with suppress(Exception):
        call = _Call(schema, context, arithmetic)
        for index in range(context.get_num_outputs()):
            slot = schema.output(index)
            if slot and (found := call.output_type(slot)):
                context.set_output_type(index, onnx.TypeProto.FromString(serialize(found)))
        if function is not None:
            given = [context.get_attribute(spec.name) for spec in schema.attributes]
            results = onnx.shape_inference.infer_function_output_types(
                onnx.FunctionProto.FromString(serialize(function)),
                [onnx.TypeProto.FromString(serialize(each or Type())) for each in call.types],
                [each for each in given if each is not None],
            )
            for index, result in enumerate(results[: context.get_num_outputs()]):
                if result.WhichOneof("value"):
                    context.set_output_type(index, result)


class _Call:
    """One node, as onnx's inference context shows it."""

    def __init__(self, schema: Schema, context: Any, arithmetic: Arithmetic | None) -> None:
        self.schema, self.context, self.arithmetic = schema, context, arithmetic
        self.types: list[Type | None] = []
        self.by_name: dict[str, list[Type | None]] = {}  # only those that the node has
        for index in range(context.get_num_inputs()):
            proto = context.get_input_type(index) if context.has_input(index) else None
            found = None if proto is None else Decoder(proto.SerializeToString()).decode(Type)
            self.types.append(found)
            slot = schema.input(index)
            if slot and (found or slot.arity != Arity.OPTIONAL):
                self.by_name.setdefault(slot.name, []).append(found)

    def output_type(self, slot: Slot) -> Type | None:
        allowed = self.schema.allowed_types(slot)
        dtype = tensor_dtype(allowed[0]) if len(allowed) == 1 else DType.UNDEFINED
        if slot.rule.dtype_from:
            code = self.attribute(slot.rule.dtype_from)
            dtype = code if code in tuple(DType) else dtype
        elif slot.homogeneous and (sibling := self.sibling(slot)):
            if not sibling.tensor:
                return sibling
            dtype = dtype or sibling.dtype
        shape = self.shape(slot)
        return Type.of(dtype, shape) if dtype or shape is not None else None

    def sibling(self, slot: Slot) -> Type | None:
        """The type of an input that is bound to be the output's."""
        inputs = [
            each for each in self.schema.inputs if each.type == slot.type and each.homogeneous
        ]
        types = (found for each in inputs for found in self.by_name.get(each.name, ()))
        return next((found for found in types if found and (found.dtype or found.element)), None)

    def shapes(self, name: str) -> list[Sizes | None]:
        return [found.shape if found else None for found in self.by_name.get(name, ())]

    def attribute(self, name: str) -> Any:
        spec, given = self.schema.attribute(name), self.context.get_attribute(name)
        if spec is None or given is None:
            return spec.default.value if spec and spec.default else None
        return given.i if spec.kind == Kind.INT else tuple(given.ints)

    def shape(self, slot: Slot) -> Sizes | None:
        rule = slot.rule
        if rule.shape_like:
            return next(iter(self.shapes(rule.shape_like)), None)
        if rule.broadcast:
            return shape_rules.broadcast([s for name in rule.broadcast for s in self.shapes(name)])
        if rule.shape_from:
            return self.values(rule.shape_from)
        if rule.shape is None:
            return None
        integers = [s.name for s in self.schema.attributes if s.kind in (Kind.INT, Kind.INTS)]
        operands: dict[str, Size | Sizes] = {name: self.attribute(name) for name in integers}
        operands |= {name: self.shapes(name)[0] for name in self.by_name}
        return shape_rules.evaluate(rule.shape, operands, self.arithmetic)

    def values(self, name: str) -> Sizes | None:
        import onnx

        index = [slot.name for slot in self.schema.inputs].index(name)
        data = self.context.get_input_data(index) if name in self.by_name else None
        if data is not None and data.data_location != onnx.TensorProto.EXTERNAL:
            return tuple(int(n) if n >= 0 else None for n in onnx.numpy_helper.to_array(data).flat)
        match next(iter(self.shapes(name)), None):
            case (int(rank),) if rank <= _LONGEST_SHAPE:
                return (None,) * rank
        return None
