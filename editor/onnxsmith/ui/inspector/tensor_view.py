"""A tensor's statistics, histogram and table, for stored weights and for the values of a run."""

from __future__ import annotations

from dataclasses import dataclass
from functools import partial

import numpy as np
from PySide6.QtCore import Qt
from PySide6.QtGui import QHideEvent, QShowEvent
from PySide6.QtWidgets import QGridLayout, QHBoxLayout, QLineEdit, QToolButton, QVBoxLayout, QWidget
from shiboken6 import isValid

from onnxsmith.analysis.tensor_statistics import Histogram, Statistics, histogram, statistics
from onnxsmith.errors import Error
from onnxsmith.model import Array, DType, Tensor, dtype_of, numpy_dtype
from onnxsmith.model.dtypes import bit_width
from onnxsmith.model.literals import number_items, parse_element
from onnxsmith.model.storage import Blob
from onnxsmith.model.text import shown
from onnxsmith.ui.inspector.histogram import HistogramView, figure
from onnxsmith.ui.inspector.tensor_table import PAGE, SetCell, TensorTable
from onnxsmith.ui.jobs import Job, Jobs
from onnxsmith.ui.widgets import label, restyle

_MEASURED_AT_ONCE = 1 << 16  # elements; more are measured on a thread
_WIDE_SUMMARY = 280
_FEW = 8  # values that speak for themselves, without statistics
_FIGURES = ("Min", "Max", "Mean", "Std", "Zeros", "Not finite")
_MEASURES: dict[int, str] = {
    DType.STRING: "The figures are of the texts’ lengths.",
    DType.COMPLEX64: "The figures are of the magnitudes.",
    DType.COMPLEX128: "The figures are of the magnitudes.",
}


@dataclass(frozen=True, slots=True, eq=False)
class _ArrayBytes(Blob):
    """An array's memory, so that showing it copies nothing."""

    codes: Array

    def __len__(self) -> int:
        return self.codes.size

    def read(self, start: int, stop: int) -> bytes:
        return self.codes[start:stop].tobytes()


def _as_tensor(array: Array) -> Tensor:
    dtype = dtype_of(array.dtype)
    if bit_width(dtype) < 8:
        return Tensor.of(array)
    codes = np.ascontiguousarray(array, numpy_dtype(dtype)).reshape(-1).view(np.uint8)
    return Tensor("", dtype, array.shape, _ArrayBytes(codes))


def _measure(tensor: Tensor) -> tuple[Statistics, Histogram]:
    known = statistics(tensor)
    return known, histogram(tensor, known)


def _share(count: int, size: int) -> str:
    """A percentage, unless it would round to none or all."""
    if count in (0, size):
        return "all" if count else "none"
    if 0.001 <= count / size <= 0.999:
        return f"{count / size:.1%}"
    return f"{count:,}" if count < size / 2 else f"all but {size - count:,}"


class TensorView(QWidget):
    """With `rows`, the table is that high at most. Without, it takes the room that there is.

    A `wide` one has its figures beside the table instead of above it.
    """

    def __init__(self, jobs: Jobs, *, rows: int | None = None, wide: bool = False) -> None:
        super().__init__()
        self._jobs, self._rows = jobs, rows
        self._job: Job | None = None
        self._interrupted = False
        self._shown: Tensor | Array | None = None
        self.statistics: Statistics | None = None  # None until they are known
        self.figures = {name: label(selectable=True) for name in _FIGURES}
        self.histogram = HistogramView()
        self.table = TensorTable()
        self.remark = label(tone="muted", wrap=True)
        self.problem = label(tone="error", wrap=True, selectable=True)
        self.go_to = QLineEdit()
        self.go_to.setAccessibleName("Go to index")
        self.go_to.setAcceptDrops(False)
        self._pages = {step: self._page_button(step) for step in (-1, 1)}
        self._summary, self._navigation = QWidget(), QWidget()
        self._lay_out(wide)
        self.go_to.returnPressed.connect(self._go)
        self.table.cells.refused.connect(self._complain)
        self.set_tensor(None)

    def _page_button(self, step: int) -> QToolButton:
        name = "Next page" if step > 0 else "Previous page"
        button = QToolButton(
            arrowType=Qt.ArrowType.RightArrow if step > 0 else Qt.ArrowType.LeftArrow
        )
        button.setAccessibleName(name)
        button.setToolTip(name)
        button.clicked.connect(lambda: self._turn(step))
        return button

    def _lay_out(self, wide: bool) -> None:
        grid = QGridLayout(self._summary)
        grid.setVerticalSpacing(2)
        for place, (name, value) in enumerate(self.figures.items()):
            row, column = place // 2, place % 2 * 2
            value.setMinimumWidth(40)
            grid.addWidget(label(name, "muted"), row, column)
            grid.addWidget(value, row, column + 1)
            grid.setColumnStretch(column + 1, 1)
        grid.setRowMinimumHeight(3, 4)
        grid.addWidget(self.histogram, 4, 0, 1, 4)
        line = QHBoxLayout(self._navigation)
        line.setSpacing(2)
        for widget in (self.go_to, *self._pages.values()):
            line.addWidget(widget)
        stack = QVBoxLayout()
        stack.setSpacing(6)
        outer = (QHBoxLayout if wide else QVBoxLayout)(self)
        outer.setSpacing(14 if wide else 6)
        outer.addWidget(self._summary, 0, Qt.AlignmentFlag.AlignTop)
        outer.addLayout(stack, 1)
        if wide:
            self._summary.setFixedWidth(_WIDE_SUMMARY)
        for part in (self.remark, self.table, self.problem, self._navigation):
            stack.addWidget(part, 1000 * (part is self.table))
        stack.addStretch(1)
        for text in (self.remark, self.problem):
            text.setMinimumWidth(40)
        for layout in (grid, line, outer):
            layout.setContentsMargins(0, 0, 0, 0)

    def set_tensor(self, values: Tensor | Array | None, set_cell: SetCell | None = None) -> None:
        """With `set_cell`, the cells can be edited."""
        self.table.cells.set_cell = set_cell
        if values is self._shown and values is not None:
            return
        self._shown, self.statistics = values, None
        self._stop_measuring()
        self._interrupted = False
        nothing = Tensor(dtype=DType.FLOAT, dims=(0,))
        try:
            given = nothing if values is None else values
            tensor = given if isinstance(given, Tensor) else _as_tensor(np.asarray(given))
            fault = tensor.fault()
        except Error as error:
            fault = str(error)
        tensor = nothing if fault else tensor
        self._complain(fault or "")
        empty = values is not None and not fault and not tensor.size
        self._remark("It holds no values." if empty else _MEASURES.get(tensor.dtype, ""))
        self._show_table(tensor)
        self._summary.setVisible(tensor.size > _FEW)
        self._start_measuring(tensor)

    def _show_table(self, tensor: Tensor) -> None:
        self.table.set_tensor(tensor)
        self.table.setVisible(tensor.size > 0)
        if self._rows is not None:
            self.table.setFixedHeight(self.table.height_for(self._rows))
        self._navigation.setVisible(tensor.size > 100)
        last = ", ".join(str(size - 1) for size in tensor.dims)
        self.go_to.setPlaceholderText(f"Go to an index, up to {last}")
        for button in self._pages.values():
            button.setVisible(max(self.table.cells.extent) > PAGE)

    def _start_measuring(self, tensor: Tensor) -> None:
        def done(result: tuple[Statistics, Histogram]) -> None:
            if isValid(self):
                self._show_figures(tensor, *result)

        def failed(error: Error) -> None:
            if isValid(self):
                self._complain(str(error))

        def ended() -> None:
            if isValid(self):
                self._blank("–")

        self._blank("…")
        if tensor.size > _MEASURED_AT_ONCE:
            work = partial(_measure, tensor)
            self._job = self._jobs.start("Measuring", work, done, failed, ended=ended)
            return
        try:
            done(_measure(tensor))
        except Error as error:
            failed(error)

    def _stop_measuring(self) -> bool:
        job, self._job = self._job, None
        if job is None or job not in self._jobs.running:
            return False
        job.abandon()
        return True

    def hideEvent(self, event: QHideEvent) -> None:
        """Gigabytes are not read on for figures that nobody sees."""
        self._interrupted |= self._stop_measuring()

    def showEvent(self, event: QShowEvent) -> None:
        if self._interrupted:
            self._interrupted = False
            self._start_measuring(self.table.cells.tensor)

    def _blank(self, text: str) -> None:
        self.histogram.set_histogram(Histogram((), ()))
        for value in self.figures.values():
            value.setText(text)
        restyle(self.figures["Not finite"], "tone", "")

    def _show_figures(self, tensor: Tensor, known: Statistics, bars: Histogram) -> None:
        self.statistics = known
        self.histogram.set_histogram(bars)
        numbers = known.minimum, known.maximum, known.mean, known.deviation
        texts = [figure(number) if known.finite else "–" for number in numbers]
        texts.append(_share(known.zeros, tensor.size))
        odd = [f"{n:,} {what}" for n, what in ((known.nans, "NaN"), (known.infinities, "inf")) if n]
        texts.append(", ".join(odd) or "none")
        for value, text in zip(self.figures.values(), texts, strict=True):
            value.setText(text)
        restyle(self.figures["Not finite"], "tone", "warning" if odd else "")

    def _remark(self, text: str) -> None:
        self.remark.setText(text)
        self.remark.setVisible(bool(text))

    def _complain(self, text: str) -> None:
        self.problem.setText(shown(text[:1000]))
        self.problem.setVisible(bool(text))

    def _go(self) -> None:
        """Axes that are left out at the end count as 0, and negative numbers from the end."""
        tensor = self.table.cells.tensor
        try:
            index = [parse_element(item, DType.INT64) for item in number_items(self.go_to.text())]
            index += [0] * (len(tensor.dims) - len(index))
            position = tensor.position(index)
        except Error as error:
            self._complain(str(error))
            return
        self._complain("")
        self.table.go_to(position)
        self.table.setFocus(Qt.FocusReason.OtherFocusReason)

    def _turn(self, step: int) -> None:
        cells = self.table.cells
        (row, column), (rows, columns) = cells.origin, cells.extent
        across = -(-columns // PAGE)
        page = row // PAGE * across + column // PAGE + step
        row, column = page // across * PAGE, page % across * PAGE
        if 0 <= row < rows:
            self.table.go_to(row * columns + column)
