"""Many changes to one graph, gathered and then made at once.

for rw, node in rewrite(edit, "Relu"):
    rw.replace_outputs(node, rw.op("Clip", node.inputs[0], 0, 6))
"""

from __future__ import annotations

from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager, suppress
from dataclasses import replace
from functools import cached_property
from typing import Any

from onnxsmith import operators
from onnxsmith.builder import NEWEST_OPSET, Builder, Value, build_nodes
from onnxsmith.builder.inference import infer
from onnxsmith.builder.values import literal
from onnxsmith.matching import Matchable
from onnxsmith.model import (
    Array,
    Attribute,
    DType,
    Edit,
    GraphEdit,
    Node,
    Sizes,
    Tensor,
    Type,
    dtype_name,
)
from onnxsmith.model.chunked import Table
from onnxsmith.model.rewrite import renamed_node
from onnxsmith.model.scope import constant_tensor
from onnxsmith.operators import NotApplicable, Version, version_at, versions_of
from onnxsmith.operators.emitting import at_opset, decomposed, literal_dtypes, same_type_slots
from onnxsmith.operators.operands import newest_attributes, places, rearranged_version
from onnxsmith.progress import checkpoint
from onnxsmith.transforms.rewriting.derived import sibling_name, stem, stored_like
from onnxsmith.transforms.rewriting.type_lookup import TypeLookup
from onnxsmith.transforms.rewriting.values import bound_names

_SHARED_ELEMENTS = 64  # equal constants up to this size are stored once


class Rewriter(Matchable[str, Node]):
    """Until `commit`, the scope shows the graph as it was. Values are given by their names.

    `opset` is the one to write nodes for, if that is not the scope's own.
    """

    def __init__(
        self, scope: GraphEdit, types: TypeLookup | None = None, opset: int | None = None
    ) -> None:
        self.scope = scope
        self.types = types or TypeLookup(scope.model)
        self.opset = opset or scope.opset() or scope.model.opset() or NEWEST_OPSET
        self._anchor: Node | str = ""
        self._builder: Builder | None = None
        self._reset()

    def _reset(self) -> None:
        self._replacements: dict[int, Sequence[Node]] = {}
        self._emitted: list[tuple[Node | str, Node]] = []  # each with its anchor
        self._new_producers: dict[str, Node] = {}
        self._new_types: dict[str, Type | None] = {}
        self._constants: dict[str, Tensor] = {}
        self._by_content: dict[Tensor, str] = {}
        self._stored: dict[str, Tensor | None] = {}
        self._renames: dict[str, str] = {}
        self._released: list[str] = []
        for stale in ("_bound", "_exposed", "_producers", "_consumers"):
            vars(self).pop(stale, None)

    # Questions. Those ending in `_of` give None, or UNDEFINED, for what is not known.

    def tensor_of(self, value: str) -> Tensor | None:
        """A constant: not one that a caller or training may change, nor one that is unreadable."""
        if value in self._constants:
            return self._constants[value]
        if value not in self._stored:
            if producer := self._producers.get(value):
                tensor = constant_tensor(producer)
            else:
                tensor = self.scope.constant(value) if value else None
            is_usable = tensor is not None and value not in self._bound and not tensor.fault()
            self._stored[value] = tensor if is_usable else None
        return self._stored[value]

    def array_of(self, value: str) -> Array | None:
        tensor = self.tensor_of(value)
        return None if tensor is None else tensor.array()

    def type_of(self, value: str) -> Type | None:
        if tensor := self._constants.get(value):
            return Type.of(tensor.dtype, tensor.dims)
        if value in self._new_producers and value not in self._new_types:
            self._infer(self._new_producers[value])
        return self._new_types.get(value) or self.types.type(self.scope, value)

    def dtype_of(self, value: str) -> int:
        found = self.tensor_of(value) or self.type_of(value)
        return found.dtype if found else DType.UNDEFINED

    def shape_of(self, value: str) -> Sizes | None:
        found = self.type_of(value)
        return found.shape if found else None

    def attribute(self, node: Node, name: str, default: Any = None) -> Any:
        """An attribute's value, else its default in the standard, else `default`."""
        return operators.attribute(node, name, self._opset_of(node), default)

    def operand(self, node: Node, name: str) -> Array | None:
        """The value of "axes", say, be it an input or an attribute. None if it is left out."""
        return operators.operand(node, name, self._opset_of(node), self.array_of)

    def inputs_of(self, node: Node) -> tuple[str, ...]:
        """The node's inputs in the newest opset, where some attributes have become constants."""
        version = rearranged_version(node.op_type, self.opset)
        if version is None or not node.in_default_domain:
            return node.inputs
        layout = places(version)
        inputs = [""] * len(layout)
        for slot, place in enumerate(layout):
            if isinstance(place, int):
                inputs[slot] = node.input(place)
            elif place and (node.attribute(place) or node.op_type == "DFT"):  # a default changed
                array = [self.attribute(node, place)] if place == "k" else self.operand(node, place)
                is_data = slot and 0 in same_type_slots(node.op_type, len(layout))[slot]
                dtype = self.dtype_of(node.input(0)) if is_data else None
                inputs[slot] = self.constant(array, dtype or None, f"{stem(node)}/{place}")
        while inputs and not inputs[-1]:
            inputs.pop()
        return tuple(inputs)

    def attributes_of(self, node: Node) -> dict[str, Any]:
        """The node's attributes in the newest opset. Defaults may be left out."""
        return newest_attributes(node, self.opset, self.rank_of)

    def producer_of(self, value: str) -> Node | None:
        """In this graph, as it was."""
        return self._producers.get(value)

    def consumers_of(self, value: str) -> Sequence[Node]:
        return self._consumers[value]

    def is_exposed(self, value: str) -> bool:
        """Whether it is a graph output, or an annotation or training refers to it."""
        return value in self._exposed

    def is_replaced(self, node: Node) -> bool:
        return node.id in self._replacements

    @cached_property
    def _bound(self) -> set[str]:
        return {name for scope in self.scope.outward() for name in bound_names(scope)}

    @cached_property
    def _exposed(self) -> set[str]:
        return self._bound | {info.name for info in self.scope.graph.outputs}

    @cached_property
    def _producers(self) -> dict[str, Node]:
        return {name: node for node in self.scope.graph.nodes for name in node.outputs if name}

    @cached_property
    def _consumers(self) -> Table[str, Node]:
        return self.scope.graph.nodes.table(Node.reads)

    def _opset_of(self, node: Node) -> int | None:
        return self.opset if node.in_default_domain else self.scope.opset(node.domain)

    def _infer(self, node: Node) -> None:
        self._new_types.update(dict.fromkeys(node.outputs))
        if node.in_default_domain and not any(each.ref_attr_name for each in node.attributes):
            b = Builder(self.opset)
            inputs = [self._outer(b, name) if name else None for name in self.inputs_of(node)]
            step = b.raw(node.op_type, len(node.outputs), *inputs, **self.attributes_of(node))
            with suppress(NotApplicable):
                infer(step)
            self._new_types.update(zip(node.outputs, (v.type for v in step.outputs), strict=True))

    # New nodes and constants. Those that nothing uses at the commit are dropped.

    @contextmanager
    def at(self, anchor: Node | str) -> Iterator[None]:
        """New nodes go before this node, or after this value's producer, and join its module.

        If the block raises, the nodes that it emitted are dropped.
        """
        outer, start = (self._anchor, self._builder), len(self._emitted)
        self._anchor, self._builder = anchor, None
        try:
            yield
        except Exception:
            for name in (name for node in self.take(start) for name in node.outputs):
                self._new_producers.pop(name, None)
            raise
        finally:
            self._anchor, self._builder = outer

    def constant(self, data: Any, dtype: int | None = None, name: str = "") -> str:
        """From a `Tensor`, an array, or Python numbers (int64 or float32). `name` is a hint."""
        tensor = data if isinstance(data, Tensor) else Tensor.of(literal(data, dtype))
        is_shared = tensor.size <= _SHARED_ELEMENTS
        if is_shared and tensor in self._by_content:
            return self._by_content[tensor]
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
        self._constants[name] = tensor if tensor.name == name else replace(tensor, name=name)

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

    # Changes.

    def replace(self, old: Node, *new: Node) -> None:
        """Put any number of records in the place of a node. What only it needed goes with it."""
        self._replacements[old.id] = new
        self._released += old.reads()

    def replace_outputs(self, old: Node, *values: str | Value) -> None:
        """Remove a node, and give its consumers these values instead of its outputs.

        New values take over the outputs' names, and a graph output always keeps its name.
        """
        if any(self.scope.is_used(name) for name in old.outputs[len(values) :] if name):
            raise NotApplicable("has another output that is used")
        copies = []
        for output, value in zip(old.outputs, self.names_of(*values), strict=False):
            if output and not self.substitute(output, value):
                copies.append(Node.of("Identity", [value], [output]))
        self.replace(old, *copies)

    def bypass(self, node: Node, value: str) -> None:
        """Remove a node whose result equals a value, unless it gives a graph output its name."""
        if self.substitute(node.outputs[0], value):
            self.replace(node)

    def can_substitute(self, output: str, value: str) -> bool:
        """Whether `replace_outputs` can do without an Identity node."""
        source, output = self._final(value), self._final(output)
        return source != output and (not self.is_exposed(output) or self._may_rename(source))

    def substitute(self, output: str, value: str) -> bool:
        """Merge the output of a node that is being removed with another value, if possible."""
        if not self.can_substitute(output, value):
            return False
        source, output = self._final(value), self._final(output)
        is_new = source in self._new_producers and not self.scope.mentions(source)
        if is_new or self.is_exposed(output):
            self._renames[source] = output
        else:
            self._renames[output] = source
        return True

    def release(self, *values: str) -> None:
        """Remove what makes these values, unless they are still needed at the commit."""
        self._released += values

    def _may_rename(self, value: str) -> bool:
        is_computed = value in self._new_producers or self.scope.producer(value) is not None
        return is_computed and value not in self._constants and not self.is_exposed(value)

    def _final(self, name: str) -> str:
        path = []
        while name in self._renames:
            path.append(name)
            name = self._renames[name]
        self._renames.update(dict.fromkeys(path, name))  # so that a long chain stays linear
        return name

    def commit(self, *, constants_only: bool = False) -> list[str]:
        """Make the changes, and return the labels of the nodes and weights that they left unused.

        Those are removed. With `constants_only`, nodes that compute something stay.
        """
        scope, constants = self.scope, self._constants
        names = {name: self._final(name) for name in list(self._renames)}
        existing = {old: new for old, new in names.items() if scope.mentions(old)}
        released = [names.get(name, name) for name in self._released]
        released += [name for name in self._new_producers if not scope.mentions(name)]
        outputs = [n for i in self._replacements if (node := scope.node(i)) for n in node.outputs]
        self._splice(names)
        if existing:
            scope.forget(existing)
            scope.rename(existing)
        if used := [tensor for name, tensor in constants.items() if scope.is_used(name)]:
            scope.add_constant(*used)
        if gone := [name for name in outputs if scope.value_info(name) and not scope.defines(name)]:
            scope.forget(gone)
        self._reset()
        return scope.remove_orphans([*released, *constants], constants_only=constants_only)

    def _splice(self, names: dict[str, str]) -> None:
        scope = self.scope
        before: dict[int, list[Node]] = {}
        after: dict[int, list[Node]] = {}
        first: list[Node] = []
        for anchor, node in self._emitted:
            if isinstance(anchor, Node):
                before.setdefault(anchor.id, []).append(node)
            elif producer := scope.producer(anchor):
                after.setdefault(producer.id, []).append(node)
            else:
                first.append(node)
        spliced = {}
        for node_id in {**before, **after, **self._replacements}:
            own = self._replacements.get(node_id, [*filter(None, [scope.node(node_id)])])
            nodes = [*before.get(node_id, ()), *own, *after.get(node_id, ())]
            spliced[node_id] = [renamed_node(node, names) for node in nodes] if names else nodes
        if spliced:
            scope.splice(spliced)
        if first:
            scope.update(
                nodes=scope.graph.nodes.inserted(0, (renamed_node(n, names) for n in first))
            )
        if self._emitted:
            scope.import_opset("", self.opset)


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


def rewriters(edit: Edit, types: TypeLookup | None = None) -> Iterator[Rewriter]:
    """One for each scope, outer ones first. Each is committed when the loop moves on."""
    types = types or TypeLookup(edit.model)
    for scope in edit:
        rewriter = Rewriter(scope, types)
        try:
            yield rewriter
        finally:  # also when the caller breaks out of its loop
            rewriter.commit()


def rewrite(edit: Edit, *op_types: str) -> Iterator[tuple[Rewriter, Node]]:
    """Every node, or these standard operators, each with a rewriter that stands at it."""
    for rewriter in rewriters(edit):
        for node in rewriter.scope.graph.nodes:
            if not op_types or node.is_op(*op_types):
                checkpoint()
                with rewriter.at(node):
                    yield rewriter, node
