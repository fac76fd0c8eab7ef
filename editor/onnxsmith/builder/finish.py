"""Turning a builder's steps into records: dead ones are dropped and the rest get their names."""

from collections import Counter
from collections.abc import Callable, Iterator, Mapping
from dataclasses import replace

from onnxsmith.builder.builder import Builder
from onnxsmith.builder.opsets import lowest_ir_version
from onnxsmith.builder.values import Block, Step, Value
from onnxsmith.model import (
    Attribute,
    Chunked,
    Edit,
    Function,
    Graph,
    Model,
    Node,
    Opset,
    Tensor,
    ValueInfo,
)
from onnxsmith.version import __version__


def build_model(b: Builder, name: str, *, value_info: bool = False) -> Model:
    """A whole model at the lowest IR version. Other domains are imported at version 1."""
    writer = _Writer(b)
    graph = writer.graph(b.main, value_info)
    graph = replace(graph, name=name, initializers=Chunked(writer.tensors))
    return Model(
        graph,
        writer.opsets(),
        lowest_ir_version(b.opset, (value.dtype for value in writer.names)),
        producer_name="onnxsmith",
        producer_version=__version__,
    )


def build_function(b: Builder, name: str, domain: str) -> Function:
    """A function whose inputs and outputs are the builder's. It needs IR version 8."""
    writer = _Writer(b)
    graph = writer.graph(b.main)
    body = Graph(
        name,
        graph.nodes,
        Chunked(ValueInfo(info.name) for info in graph.inputs),
        Chunked(ValueInfo(info.name) for info in graph.outputs),
        Chunked(writer.tensors),
    )
    return Function(name, domain, opsets=writer.opsets()).with_body(body)


def build_nodes(
    b: Builder,
    edit: Edit,
    results: Mapping[str, Value],
    node_name: Callable[[str], str] | None = None,
) -> tuple[list[Node], list[Tensor]]:
    """The nodes and constants that give each value its name. Other names are new to `edit`."""
    b.main.outputs = [(value, name) for name, value in results.items()]
    writer = _Writer(b, edit.unique_name, node_name or edit.unique_node_name)
    return list(writer.graph(b.main).nodes), writer.tensors


def use_counts(block: Block) -> Counter[Value]:
    """How often each value is read, in this block and its subgraphs."""
    counts = Counter(value for value, _ in block.outputs)
    for step in block.steps:
        counts.update(value for value in step.inputs if value)
        for inner in inner_blocks(step):
            counts.update(use_counts(inner))
    return counts


def inner_blocks(step: Step) -> Iterator[Block]:
    return (value for value in step.attributes.values() if isinstance(value, Block))


def all_steps(block: Block) -> Iterator[Step]:
    for step in block.steps:
        yield step
        for inner in inner_blocks(step):
            yield from all_steps(inner)


def prune(block: Block) -> set[Value]:
    """Drop the steps that no output depends on. Returns the values that are read."""
    needed = {value for value, _ in block.outputs}
    kept = []
    for step in reversed(block.steps):
        if not needed.isdisjoint(step.outputs):
            kept.append(step)
            needed.update(value for value in step.inputs if value)
            for inner in inner_blocks(step):
                needed |= prune(inner)
    block.steps = kept[::-1]
    block.known.clear()
    return needed


class _Names:
    def __init__(self) -> None:
        self.taken: set[str] = set()
        self._counts: Counter[str] = Counter()

    def __call__(self, hint: str) -> str:
        name = hint
        while name in self.taken:
            self._counts[hint] += 1
            name = f"{hint}_{self._counts[hint]}"
        self.taken.add(name)
        return name


class _Writer:
    def __init__(
        self,
        b: Builder,
        value_name: Callable[[str], str] | None = None,
        node_name: Callable[[str], str] | None = None,
    ) -> None:
        self.b = b
        self.tensors: list[Tensor] = []
        self.names = {value: value.name for value in (*b.main.inputs, *b.outer_values.values())}
        self._domains: set[str] = set()
        own = _Names()
        own.taken.update(self.names.values(), (name for _, name in b.main.outputs))
        self._value_name = (lambda hint: own(value_name(hint))) if value_name else own
        self._node_name = node_name or _Names()
        prune(b.main)

    def opsets(self) -> tuple[Opset, ...]:
        others = (Opset(domain, 1) for domain in sorted(self._domains - {""}))
        return Opset("", self.b.opset), *others

    def graph(self, block: Block, value_info: bool = False) -> Graph:
        is_main = block is self.b.main
        for value in block.inputs:
            if not is_main:
                self.names[value] = self._value_name(value.name or "input")
        made_here = {value for step in block.steps for value in step.outputs}
        steps, outputs = list(block.steps), []
        for value, wish in block.outputs:
            name = (
                wish
                if is_main and wish
                else self._value_name(wish or f"{block.name or 'graph'}_output")
            )
            if value in made_here and value not in self.names:
                self.names[value] = name
            elif not (is_main and self.names.get(value) == name):
                copy = Value(self.b, value.dtype)
                self.names[copy] = name
                if value.tensor is not None and value not in self.names:
                    steps.append(
                        Step("Constant", [], {"value": replace(value.tensor, name="")}, [copy])
                    )
                else:
                    steps.append(self._copy(value, copy))
            outputs.append(ValueInfo(name, value.type))
        nodes = [self._node(step) for step in steps]
        listed = {info.name for info in outputs}
        inner = [value for step in block.steps for value in step.outputs] if value_info else []
        return Graph(
            block.name,
            Chunked(nodes),
            Chunked(ValueInfo(self.names[value], value.type) for value in block.inputs),
            Chunked(outputs),
            value_info=Chunked(
                ValueInfo(self.names[value], value.type)
                for value in inner
                if value.dtype and self.names[value] not in listed
            ),
        )

    def _copy(self, value: Value, copy: Value) -> Step:
        if value.is_sequence:
            self.b.require(14, "Passing a sequence on unchanged")
        return Step("Identity", [value], {}, [copy])

    def _node(self, step: Step) -> Node:
        name = self._node_name(
            step.name or (f"{step.label}/{step.op_type}" if step.label else step.op_type)
        )
        operands, settings = step.lowered or (step.inputs, step.attributes)
        inputs = tuple(
            self._read(value, name, slot) if value else "" for slot, value in enumerate(operands)
        )
        for slot, value in enumerate(step.outputs):
            if value not in self.names:
                self.names[value] = self._value_name(value.name or f"{name}_output_{slot}")
        attributes = tuple(
            value
            if isinstance(value, Attribute)
            else Attribute.of(key, self.graph(value) if isinstance(value, Block) else value)
            for key, value in settings.items()
        )
        self._domains.add(step.domain)
        outputs = tuple(self.names[value] for value in step.outputs)
        return Node(
            step.op_type,
            inputs,
            outputs,
            attributes,
            name,
            step.domain,
            doc_string=step.doc_string,
            metadata=step.metadata,
        )

    def _read(self, value: Value, reader: str, slot: int) -> str:
        if value not in self.names:
            if value.tensor is None:
                raise AssertionError(f"{reader} reads {value}, which is not in its scope")
            name = self.names[value] = self._value_name(value.name or f"{reader}_input_{slot}")
            self.tensors.append(replace(value.tensor, name=name))
        return self.names[value]
