"""Which value of a first model feeds which input of a second."""

from collections.abc import Mapping
from dataclasses import dataclass

from onnxsmith.errors import Error
from onnxsmith.model import Model, Scopes, Type
from onnxsmith.model.scope import required_inputs
from onnxsmith.model.text import listed, quoted
from onnxsmith.transforms.cutting.boundary_types import boundary_types, type_mismatch


@dataclass(frozen=True)
class Connection:
    input: str  # of the second model
    source: str  # a value of the first
    given: Type | None
    wanted: Type | None

    @property
    def mismatch(self) -> str | None:
        return type_mismatch(self.given, self.wanted) if self.given and self.wanted else None


def suggested_sources(first: Model, second: Model) -> dict[str, str]:
    """By name, from the outputs and inputs. Otherwise the only output feeds the only input."""
    inputs = [info.name for info in required_inputs(second)]
    outputs = [info.name for info in first.graph.outputs]
    if len(inputs) == len(outputs) == 1:
        return {inputs[0]: outputs[0]}
    offered = {*outputs, *(info.name for info in required_inputs(first))}
    return {name: name if name in offered else "" for name in inputs}


def find_connections(first: Model, second: Model, connect: Mapping[str, str]) -> list[Connection]:
    """`connect` overrides what is suggested. An empty source leaves that input an input."""
    upstream, downstream = Scopes(first).main, Scopes(second).main
    for name, source in connect.items():
        if not downstream.input(name):
            known = listed([info.name for info in required_inputs(second)], 8) or "none"
            swapped = downstream.input(source) and upstream.defines(name)
            hint = f"Write the input first: {source}={name}." if swapped else f"It has: {known}."
            raise Error(f"The second model has no input {quoted(name)}. {hint}")
        if source and not upstream.defines(source):
            known = listed([info.name for info in first.graph.outputs], 8) or "none"
            raise Error(f"The first model has no value {quoted(source)}. Its outputs: {known}.")
    sources = {k: v for k, v in (suggested_sources(first, second) | dict(connect)).items() if v}
    if not sources and not connect:
        inputs = listed([info.name for info in required_inputs(second)], 8) or "none"
        outputs = listed([info.name for info in first.graph.outputs], 8) or "none"
        raise Error(
            "No names match, so say what to connect, as INPUT=OUTPUT. "
            f"The second model’s inputs: {inputs}. The first model’s outputs: {outputs}."
        )
    given = boundary_types(upstream, sources.values())
    return [
        Connection(name, source, given[source], downstream.stored_type(name))
        for name, source in sources.items()
    ]
