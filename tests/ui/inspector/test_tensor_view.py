from dataclasses import dataclass

import numpy as np
import pytest
from PySide6.QtCore import Qt
from PySide6.QtGui import QGuiApplication, QKeySequence
from PySide6.QtTest import QTest

from onnxsmith.model import DType, Tensor
from onnxsmith.model.dtypes import ALL_DTYPES
from onnxsmith.model.storage import Blob
from onnxsmith.ui.inspector.tensor_view import TensorView
from onnxsmith.ui.jobs import Jobs
from tests.support.window import type_into, wait_until


@pytest.fixture
def view(qtbot):
    jobs = Jobs()
    made = TensorView(jobs)
    qtbot.addWidget(made)
    made.resize(400, 500)
    made.show()
    yield made
    jobs.shut_down()


def cell(view, row, column=0):
    return view.table.model().index(row, column).data()


def test_every_dtype_is_shown(view):
    for dtype in ALL_DTYPES:
        view.set_tensor(Tensor.of(np.ones((3, 3), np.int8), dtype=dtype))
        expected = {DType.BOOL: "true", DType.COMPLEX64: "1+0j", DType.COMPLEX128: "1+0j"}
        assert cell(view, 2, 2) == expected.get(dtype, "1"), dtype.name
        assert view.figures["Max"].text() == "1" and not view.grab().isNull()


def test_the_figures_and_the_histogram(view):
    values = np.random.default_rng(0).normal(size=(300, 400)).astype(np.float32)
    values[0, :3] = np.nan, np.inf, 0
    finite = values[np.isfinite(values)].astype(np.float64)
    view.set_tensor(values)
    wait_until(lambda: view.statistics)
    shown = [float(view.figures[name].text()) for name in ("Min", "Max", "Mean", "Std")]
    truth = [finite.min(), finite.max(), finite.mean(), finite.std()]
    assert shown == pytest.approx(truth, rel=1e-4)
    assert view.figures["Not finite"].text() == "1 NaN, 1 inf"
    counts = np.histogram(finite, 48)[0]
    assert list(view.histogram.histogram.counts) == counts.tolist()
    QTest.keyClick(view.histogram, Qt.Key.Key_Right)
    assert view.histogram.picked_text.endswith(f": {counts[1]} values")


@dataclass(frozen=True)
class Counting(Blob):
    """A terabyte in which each byte tells its place."""

    def __len__(self):
        return 1 << 40

    def read(self, start, stop):
        return (np.arange(start, stop) % 251).astype(np.uint8).tobytes()


@pytest.mark.parametrize("dims", [(1 << 40,), (1 << 20, 1 << 20), (1 << 10, 1 << 28, 4)])
def test_any_element_of_a_huge_tensor_is_reached(view, dims):
    view.set_tensor(Tensor("huge", DType.UINT8, dims, Counting()))
    type_into(view.go_to, ", ".join(["-1"] * len(dims)))
    QTest.keyClick(view.go_to, Qt.Key.Key_Return)
    current = view.table.currentIndex()
    assert current.data() == str(((1 << 40) - 1) % 251)
    assert view.table.cells.coordinates(current) == tuple(size - 1 for size in dims)
    assert view.table.viewport().rect().intersects(view.table.visualRect(current))
    type_into(view.go_to, str(dims[0]))
    QTest.keyClick(view.go_to, Qt.Key.Key_Return)
    assert "has no element" in view.problem.text()


def test_figures_of_an_earlier_tensor_never_arrive(view):
    view.set_tensor(np.ones(1 << 20, np.float32))
    view.set_tensor(np.arange(10))
    wait_until(lambda: not view._jobs.running)
    assert view.figures["Max"].text() == "9"


def test_measuring_stops_out_of_sight_and_starts_again(view):
    view.set_tensor(Tensor("huge", DType.UINT8, (1 << 40,), Counting()))
    view.hide()
    wait_until(lambda: not view._jobs.running, 30)
    view.show()
    assert view._jobs.running and view.figures["Max"].text() == "…"


def test_odd_arrays(view):
    view.set_tensor(np.zeros((0, 3)))
    assert view.remark.text() == "It holds no values." and not view.table.isVisible()
    view.set_tensor(np.arange(6, dtype=">i4").reshape(2, 3).T)
    assert cell(view, 2, 1) == "5"
    view.set_tensor(np.arange(6).reshape(2, 3, 1, 1))
    assert cell(view, 1, 2) == "5"
    view.set_tensor(np.zeros(2, "datetime64[s]"))
    assert "no element type" in view.problem.text()


def test_a_selection_is_copied_at_full_precision(view):
    view.set_tensor(np.array([[1 / 3, 2], [3, 4]], np.float32))
    QTest.keySequence(view.table, QKeySequence.StandardKey.SelectAll)
    QTest.keySequence(view.table, QKeySequence.StandardKey.Copy)
    assert QGuiApplication.clipboard().text() == "0.33333334\t2.0\n3.0\t4.0"
