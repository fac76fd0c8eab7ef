"""New nodes and constants for one graph. Those that nothing uses at the commit are dropped."""

from __future__ import annotations

from collections.abc import Iterable, Mapping, Sequence
from contextlib import AbstractContextManager, suppress
from typing import Any

from onnxsmith.builder import Builder, Value, build_nodes
from onnxsmith.builder.inference import infer
from onnxsmith.builder.values import literal
from onnxsmith.model import (
    Array,
    Attribute,
    DType,
    Node,
    Tensor,
    Type,
    dtype_name,
)
from onnxsmith.model.record import replace
from onnxsmith.operators import NotApplicable, Version, version_at, versions_of
from onnxsmith.operators.emitting import at_opset, decomposed, literal_dtypes
from onnxsmith.transforms.rewriting.derived import sibling_name, stem, stored_like
from onnxsmith.transforms.rewriting.queries import GraphQueries

_SHARED_ELEMENTS = 64  # equal constants up to this size are stored once


class GraphEmitter(GraphQueries):
    _anchor: Node | str = ""
    _builder: Builder | None = None

    def _reset(self) -> None:
        super()._reset()
        self._emitted: list[tuple[Node | str, Node]] = []  # each with its anchor
        self._new_producers: dict[str, Node] = {}
        self._new_types: dict[str, Type | None] = {}
        self._constants: dict[str, Tensor] = {}
        self._by_content: dict[Tensor, str] = {}

    def type_of(self, value: str) -> Type | None:
        if tensor := self._constants.get(value):
            return Type.of(tensor.dtype, tensor.dims)
        if value in self._new_producers and value not in self._new_types:
            self._infer(self._new_producers[value])
        return self._new_types.get(value) or self.types.type(self.scope, value)

    def _infer(self, node: Node) -> None:
        self._new_types.update(dict.fromkeys(node.outputs))
        if node.in_default_domain and not any(each.ref_attr_name for each in node.attributes):
            b = Builder(self.opset)
            inputs = [self._outer(b, name) if name else None for name in self.inputs_of(node)]
            step = b.raw(node.op_type, len(node.outputs), *inputs, **self.attributes_of(node))
            with suppress(NotApplicable):
                infer(step)
            self._new_types.update(zip(node.outputs, (v.type for v in step.outputs), strict=True))

    def at(self, anchor: Node | str) -> AbstractContextManager[None]:
        """New nodes go before this node, or after this value's producer, and join its module.

        If the block raises, the nodes that it emitted are dropped.
        """
        return _Anchored(self, anchor)

    def constant(self, data: Any, dtype: int | None = None, name: str = "") -> str:
        """From a `Tensor`, an array, or Python numbers (int64 or float32). `name` is a hint."""
        tensor = data if isinstance(data, Tensor) else Tensor.of(literal(data, dtype))
        is_shared = tensor.size <= _SHARED_ELEMENTS
        if is_shared and (known := self._by_content.get(tensor)):
            return known
        made = self.scope.edit.unique_name(name or f"{stem(self._template())}/constant")
        self.store(made, tensor)
        if is_shared:
            self._by_content[tensor] = made
        return made

    def weight(self, values: Array, like: Tensor, name: str) -> str:
        """A constant computed from another, whose dtype, notes and kind of storage it keeps."""
        tensor = Tensor.of(values, dtype=like.dtype)
        tensor = replace(tensor, doc_string=like.doc_string, metadata=like.metadata)
        made = self.scope.edit.unique_name(name)
        self.store(made, stored_like(like, tensor))
        return made

    def store(self, name: str, tensor: Tensor) -> None:
        """A constant of exactly this name, such as the output of a node that is removed."""
        named = tensor if tensor.name == name else replace(tensor, name=name)
        self._constants[name] = self._stored[name] = named

    def op(self, op_type: str, /, *inputs: Any, **attributes: Any) -> str:
        """Emit a standard operator, written as in the newest opset, and return its result.

        An input is a name, an array, numbers, or None to leave it out. Numbers take the dtype of
        the inputs that they must match. Raises `NotApplicable` if the opset cannot express it.
        """
        return self.ops(op_type, 1, *inputs, **attributes)[0]

    def ops(self, op_type: str, count: int, /, *inputs: Any, **attributes: Any) -> list[str]:
        """The same as `op`, with `count` results."""
        names = self._operands(op_type, inputs)
        given = {name: value for name, value in attributes.items() if value is not None}
        if result := decomposed(self, op_type, names, given):
            return [result]
        names, given = at_opset(self, op_type, names, given, count)
        self._require_dtypes(op_type, names)
        return list(self.emit(op_type, [name or "" for name in names], count, **given).outputs)

    def emit(
        self,
        op_type: str,
        inputs: Iterable[str],
        outputs: int | Iterable[str] = 1,
        /,
        *,
        domain: str = "",
        **attributes: Any,
    ) -> Node:
        """Emit a node of any domain just as given. `outputs` is a count, or their names."""
        template, edit = self._template(), self.scope.edit
        name = edit.unique_node_name(sibling_name(template, op_type))
        if isinstance(outputs, int):
            outputs = [edit.unique_name(f"{name}_output_{slot}") for slot in range(outputs)]
        given = _attributes(version_at(op_type, None if domain else self.opset, domain), attributes)
        node = Node(op_type, tuple(inputs), tuple(outputs), given, name, domain)
        return self.add(replace(node, metadata=template.metadata) if template.metadata else node)

    def lowered(self, node: Node) -> Node:
        """A record that has the newest opset's inputs, with those that were attributes moved."""
        own = {each.name: each if each.ref_attr_name else each.value for each in node.attributes}
        given = [name or None for name in node.inputs]
        inputs, attributes = at_opset(self, node.op_type, given, own, len(node.outputs))
        moved = _attributes(version_at(node.op_type, self.opset), attributes)
        return replace(node, inputs=tuple(name or "" for name in inputs), attributes=moved)

    def add(self, node: Node) -> Node:
        """Emit a finished record."""
        self._emitted.append((self._anchor, node))
        self._new_producers.update((name, node) for name in node.outputs if name)
        return node

    def take(self, start: int = 0) -> list[Node]:
        """Remove and return the nodes emitted so far, for a caller that places them itself."""
        taken = [node for _, node in self._emitted[start:]]
        del self._emitted[start:]
        return taken

    def value(self, name: str) -> Value:
        """The value in a `Builder`, which has arithmetic, folding and subgraphs.

        It lasts until the `at` block ends. `replace_outputs` and `names_of` take what it makes.
        """
        return self._outer(self.builder, name)

    @property
    def builder(self) -> Builder:
        self._builder = self._builder or Builder(self.opset)
        return self._builder

    def names_of(self, *values: str | Value) -> list[str]:
        """Emit the nodes behind a builder's values. Call it once for all that share nodes."""
        built = [value for value in values if isinstance(value, Value)]
        names = {value: name for name, value in self.builder.outer_values.items()} if built else {}
        template, edit = self._template(), self.scope.edit
        for value in built:
            if value not in names and value.tensor is not None:
                names[value] = self.constant(value.tensor)
        if new := {
            edit.unique_name(f"{stem(template)}/result"): v for v in built if v not in names
        }:
            nodes, tensors = build_nodes(
                self.builder,
                edit,
                new,
                lambda op: edit.unique_node_name(sibling_name(template, op)),
            )
            for node in nodes:
                self.add(replace(node, metadata=node.metadata or template.metadata))
            for tensor in tensors:
                self.store(tensor.name, tensor)
            names |= {value: name for name, value in new.items()}
            self._new_types |= {name: value.type for name, value in new.items()}
            self._builder = None
        return [value if isinstance(value, str) else names[value] for value in values]

    def _outer(self, b: Builder, name: str) -> Value:
        found = self.type_of(name) or Type()
        return b.outer(name, found.dtype, found.shape, self.tensor_of(name))

    def _template(self) -> Node:
        anchor = self._anchor
        if isinstance(anchor, Node):
            return anchor
        return self.scope.producer(anchor) or Node(outputs=(anchor or "new",))

    def _operands(self, op_type: str, inputs: Sequence[Any]) -> list[str | None]:
        names = [
            (given or None)
            if given is None or isinstance(given, str)
            else self.constant(given, dtype)
            for given, dtype in zip(inputs, literal_dtypes(self, op_type, inputs, str), strict=True)
        ]
        while names and names[-1] is None:
            names.pop()
        return names

    def _require_dtypes(self, op_type: str, inputs: Sequence[str | None]) -> None:
        version = version_at(op_type, self.opset)
        for index, name in enumerate(inputs):
            slot = version and version.input(index)
            if not (name and slot and slot.dtypes) or DType.STRING in slot.dtypes:
                continue  # what takes strings takes anything, which spares the inference
            if (dtype := self.dtype_of(name)) and dtype not in slot.dtypes:
                what = f"{op_type} of {dtype_name(dtype)}"
                for later in versions_of(op_type):
                    if (taker := later.input(index)) and dtype in taker.dtypes:
                        self.require(later.since, what)
                raise NotApplicable(f"needs {what}, which no opset has")


class _Anchored:
    """A class, since most rules end by raising, which is slow through a generator."""

    def __init__(self, emitter: GraphEmitter, anchor: Node | str) -> None:
        self._emitter, self._anchor = emitter, anchor

    def __enter__(self) -> None:
        emitter = self._emitter
        self._outer, self._start = (emitter._anchor, emitter._builder), len(emitter._emitted)
        emitter._anchor, emitter._builder = self._anchor, None

    def __exit__(self, kind: type[BaseException] | None, *_: object) -> None:
        emitter = self._emitter
        emitter._anchor, emitter._builder = self._outer
        if kind and issubclass(kind, Exception):
            for node in emitter.take(self._start):
                for name in node.outputs:
                    emitter._new_producers.pop(name, None)


def _attributes(version: Version | None, values: Mapping[str, Any]) -> tuple[Attribute, ...]:
    """A value may be an `Attribute` already, such as a reference to one of the function's."""
    kinds = version.attributes if version else {}
    return tuple(
        replace(value, name=name)
        if isinstance(value, Attribute)
        else Attribute.of(name, value, kinds.get(name))
        for name, value in values.items()
        if value is not None
    )
