"""The rows of a stored tensor, whether it is an initializer or lies in an attribute."""

import math
import re
from collections.abc import Iterator
from functools import partial
from typing import Any

from onnxsmith.errors import Error
from onnxsmith.formats.npy import write_npy
from onnxsmith.model import Kind, dtype_name
from onnxsmith.model.text import byte_size, counted
from onnxsmith.transforms import Transform
from onnxsmith.transforms.tensors.conversion import Overflow, convert_tensor
from onnxsmith.transforms.tensors.elements import set_element
from onnxsmith.transforms.tensors.replacement import replace_tensor
from onnxsmith.transforms.tensors.slots import Slot
from onnxsmith.ui.dialogs.prompts import ask_open_path, ask_save_path
from onnxsmith.ui.inspector.description import Caption, Choice, Custom, Link, Offer, Row
from onnxsmith.ui.inspector.pages.common import DTYPE_NAMES
from onnxsmith.ui.inspector.subject import Subject
from onnxsmith.ui.inspector.tensor_view import TensorView

_FILES = "NumPy arrays (*.npy)"
_TABLE_ROWS = 8


class TensorRows:
    """With a `prefix` for its keys, the tensor is addressed through its node's attribute."""

    def __init__(self, subject: Subject, slot: Slot, prefix: str = "") -> None:
        self._subject, self._slot, self._prefix = subject, slot, prefix
        self.attribute = ""
        if prefix and slot.attribute is not None:
            listed = slot.attribute.kind in (Kind.TENSORS, Kind.SPARSE_TENSORS)
            self.attribute = slot.attribute.name + f"[{slot.index}]" * listed

    def _address(self) -> dict[str, Any]:
        document, slot = self._subject.document, self._slot
        if self.attribute and slot.node is not None:
            return {"tensor": document.ref(slot.node), "attribute": self.attribute}
        return {"tensor": slot.label, "scope": document.scope_ref()}

    def dtype(self) -> Row:
        def convert(dtype: str) -> None:
            careful, clipping = ({"dtype": dtype, "overflow": how} for how in ("refuse", "clip"))
            self._start("dtype", convert_tensor, careful, "Clip them and convert", clipping)

        choice = Choice(dtype_name(self._slot.tensor.dtype), DTYPE_NAMES, convert)
        return Row(self._prefix + "dtype", "Dtype", [choice], tip="The values are converted.")

    def _start(
        self,
        key: str,
        transform: Transform[...],
        arguments: dict[str, Any],
        offer: str,
        instead: dict[str, Any],
    ) -> None:
        """Run it on a thread. If values do not fit, offer to run it with other arguments."""
        document, address = self._subject.document, self._address()

        def refused(error: Error) -> None:
            if isinstance(error, Overflow):
                accept = partial(document.run, transform, address | instead, failed=refused)
                error = Offer(str(error), offer, accept)
            self._subject.refuse(self._prefix + key, error)

        document.run(transform, address | arguments, failed=refused)

    def facts(self) -> Iterator[Row]:
        tensor, sparse = self._slot.tensor, self._slot.sparse
        size = f"{counted(tensor.size, 'value')}, {byte_size(tensor.nbytes)}"
        yield Row(self._prefix + "size", "Size", [Caption(size, "text")])
        if sparse is not None:
            text = f"{counted(math.prod(sparse.dims) - tensor.size, 'more value')}, all zero"
            yield Row(self._prefix + "sparse", "Sparse", [Caption(text, "text")])
        if tensor.is_external:
            yield Row(self._prefix + "location", "Data file", [Caption(tensor.location, "text")])

    def values(self) -> Iterator[Row]:
        tensor, sparse = self._slot.tensor, self._slot.sparse
        make = partial(TensorView, self._subject.document.jobs, rows=_TABLE_ROWS)
        view = Custom(make, lambda view: view.set_tensor(tensor, self._set_cell))
        yield Row(self._prefix + "values", None, [view])
        links = Link("Export as .npy…", self._export), Link("Replace from .npy…", self._replace)
        yield Row(self._prefix + "files", None, links)
        if sparse is not None and (indices := sparse.indices) is not None:
            yield Row(self._prefix + "places", None, [Caption("Their indices")])
            view = Custom(make, lambda view: view.set_tensor(indices))
            yield Row(self._prefix + "indices", None, [view])

    def _set_cell(self, index: tuple[int, ...], text: str) -> None:
        self._subject.change(set_element, **self._address(), index=index, value=text)

    def _export(self) -> None:
        tensor, subject = self._slot.tensor, self._subject
        if fault := tensor.fault():
            raise Error(fault)
        name = re.sub(r"[^\w.-]+", "_", self._slot.label).strip("_.")[-80:] or "tensor"
        if path := ask_save_path(subject.panel, "Export Tensor", f"{name}.npy", _FILES):
            failed = partial(subject.refuse, self._prefix + "files")
            work, said = partial(write_npy, tensor, path), f"Exported {path.name}"
            subject.document.jobs.start("Exporting", work, lambda _: subject.announce(said), failed)

    def _replace(self) -> None:
        if path := ask_open_path(self._subject.panel, "Replace Tensor", _FILES):
            instead = {"file": path, "keep_dtype": False}
            self._start("files", replace_tensor, {"file": path}, "Take the file’s dtype", instead)
