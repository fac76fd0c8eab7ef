"""The breadcrumb bar above a subgraph, a function or a focus view."""

from functools import partial

from PySide6.QtWidgets import QFrame, QHBoxLayout, QPushButton

from onnxsmith.layout.short_text import clipped
from onnxsmith.model import Scope
from onnxsmith.model.text import counted
from onnxsmith.ui.canvas.controller import SceneController
from onnxsmith.ui.widgets import label, menu_text


class Breadcrumb(QFrame):
    def __init__(self, controller: SceneController) -> None:
        super().__init__()
        self.setObjectName("breadcrumb")
        self.setAccessibleName("Breadcrumb")
        self._controller = controller
        self._shown: object = None
        self._row = QHBoxLayout(self)
        self._row.setContentsMargins(8, 3, 8, 3)
        self._row.setSpacing(2)
        self.setMinimumWidth(1)
        self.hide()
        controller.changed.connect(self._refresh)

    def _refresh(self) -> None:
        document, only = self._controller.document, self._controller.options.only
        titles = {each: _title(document.scopes[each]) for each in document.trail}
        if self._shown == (titles, only):
            return
        self._shown = titles, only
        while (old := self._row.takeAt(0)) is not None:
            if widget := old.widget():
                widget.setParent(None)
                widget.deleteLater()
        *outer, last = titles
        for scope_id in outer:
            self._add_button(titles[scope_id]).clicked.connect(partial(self._go_to, scope_id))
            self._row.addWidget(label("›", "muted"))
        self._row.addWidget(label(f" {titles[last]} ", "heading"))
        if only is not None:
            self._row.addWidget(
                label(f"›  focus on {counted(len(only), 'box', 'boxes')} ", "muted")
            )
            self._add_button("Show All").clicked.connect(self._controller.leave_focus)
        self._row.addStretch()
        self.setVisible(bool(outer) or only is not None)

    def _add_button(self, text: str) -> QPushButton:
        button = QPushButton(menu_text(text), flat=True)
        self._row.addWidget(button)
        return button

    def _go_to(self, scope_id: int, *_: object) -> None:
        self._controller.document.enter(scope_id)


def _title(scope: Scope) -> str:
    place = scope.place
    if place.owner is not None:
        return f"{clipped(place.owner.name or place.owner.op_type, 28)}: {clipped(place.title, 28)}"
    return ("function " if scope.is_function else "") + clipped(place.title, 40)
