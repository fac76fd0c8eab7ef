"""What the matcher asks of a graph."""

from abc import abstractmethod
from collections.abc import Mapping, Sequence
from typing import Any, Generic, TypeVar

from onnxsmith.model import Tensor
from onnxsmith.operators.emitting import Emitter

V = TypeVar("V")  # a value
N = TypeVar("N")  # a node, with `op_type`, `domain`, `outputs` and `label`


class Matchable(Emitter[V], Generic[V, N]):
    """Nodes are shown as in the newest opset, so that one pattern serves all opsets."""

    @abstractmethod
    def producer_of(self, value: V) -> N | None: ...

    @abstractmethod
    def consumers_of(self, value: V) -> Sequence[N]: ...

    @abstractmethod
    def inputs_of(self, node: N) -> Sequence[V | None]: ...

    @abstractmethod
    def attributes_of(self, node: N) -> Mapping[str, Any]: ...

    @abstractmethod
    def tensor_of(self, value: V) -> Tensor | None: ...
