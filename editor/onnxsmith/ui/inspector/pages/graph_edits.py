"""The changes that the graph's page makes.

That page is shown at the start, so this module, and the transforms with it, loads on first use.
"""

from typing import Any

from onnxsmith.errors import Error
from onnxsmith.model import DType
from onnxsmith.model.literals import parse_element
from onnxsmith.transforms.editing import interface
from onnxsmith.transforms.editing.wiring import require_readable
from onnxsmith.transforms.properties.headers import set_graph, set_model, set_opset
from onnxsmith.transforms.properties.values import set_value
from onnxsmith.ui.inspector.subject import Subject


class GraphEdits:
    def __init__(self, subject: Subject) -> None:
        self._subject, self._change = subject, subject.change_here

    def model_field(self, field: str, text: str) -> None:
        numeric = field in ("ir_version", "model_version")
        given: Any = parse_element(text, DType.INT64) if numeric else text
        self._subject.document.attempt(set_model, **{field: given})

    def graph_field(self, field: str, text: str) -> None:
        self._change(set_graph, **{field: text})

    def opset(self, domain: str, text: str) -> None:
        version = parse_element(text, DType.INT32)
        if version < 1:
            raise Error("Versions start at 1.")
        self._change(set_opset, domain=domain, version=version)

    def add_opset(self, domain: str, text: str) -> None:
        if self._subject.scope.opset(domain.strip()) is not None:
            raise Error(f"{domain.strip() or 'ai.onnx'} is already imported.")
        self.opset(domain, text)

    def remove_opset(self, domain: str) -> None:
        self._change(set_opset, domain=domain, version=0)

    def add_input(self, name: str, text: str) -> None:
        self._change(interface.add_input, name=name, type=text)

    def add_output(self, value: str) -> None:
        """On a thread, since it infers the value's type."""
        document = self._subject.document
        require_readable(document.scope, value)
        document.apply(interface.add_output, value=value, scope=document.scope_ref())

    def retype(self, name: str, text: str) -> None:
        self._change(set_value, value=name, type=text)

    def move(self, side: str, name: str, position: int) -> None:
        transform = interface.move_input if side == "input" else interface.move_output
        self._change(transform, name=name, position=position)

    def remove(self, side: str, name: str) -> None:
        transform = interface.remove_input if side == "input" else interface.remove_output
        self._change(transform, name=name)
