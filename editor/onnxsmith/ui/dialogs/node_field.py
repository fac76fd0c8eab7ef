"""The field for nodes: typed names, modules and wildcards, a picker, and the canvas's selection."""

from collections.abc import Collection, Iterable
from contextlib import suppress
from itertools import chain
from typing import Any

from PySide6.QtCore import QSignalBlocker
from PySide6.QtWidgets import QHBoxLayout, QLineEdit, QPushButton, QWidget

from onnxsmith.analysis.node_selection import expand_nodes, modules_of, path_text, shortest_refs
from onnxsmith.errors import Error
from onnxsmith.model.refs import find_node, split_names
from onnxsmith.model.text import counted
from onnxsmith.transforms.options import Parameter, Role
from onnxsmith.ui.dialogs.fields import Field, ListEditor, beside
from onnxsmith.ui.dialogs.node_picker import NodePicker
from onnxsmith.ui.document import Document
from onnxsmith.ui.icons import icon
from onnxsmith.ui.widgets import link_button

_MOST_SPELLED = 8  # more names than this are shown as their number
_SYNTAX = "Names, modules or wildcards such as encoder/layer.*, with commas between them."


class NodeField(Field):
    def __init__(self, parameter: Parameter, document: Document) -> None:
        self._single = parameter.container is None
        self._edit = ListEditor(several=not self._single)
        super().__init__(parameter, self._edit)
        self._document = document
        self._exact: list[str] | None = None  # what was set, until the user edits its text
        self._edit.suggest(self._suggestions)
        self._edit.textChanged.connect(self._typed)
        self._clear = self._edit.addAction(icon("close"), QLineEdit.ActionPosition.TrailingPosition)
        self._clear.setToolTip("Clear")
        self._clear.setVisible(False)
        self._clear.triggered.connect(self._empty)
        self.choose_button = QPushButton("Choose…", autoDefault=False)
        self.choose_button.clicked.connect(self._pick)
        selected = self._selected = document.selection.nodes[: 1 if self._single else None]
        self.use_selection = link_button(f"Use the selection ({counted(len(selected), 'node')})")
        self.use_selection.clicked.connect(self._take_selection)
        option, placeholder = parameter.option, parameter.option.placeholder
        applies_to = option.role is Role.SELECTION and not parameter.required
        if applies_to:
            self.hint.clear()  # its help is about leaving it empty, which the placeholder explains
        self._edit.setPlaceholderText(
            placeholder
            or (
                "The whole model"
                if applies_to
                else "None" * (not self._single and not parameter.required)
            )
        )
        if not self._single:
            self.add_tip(_SYNTAX)
            self.hint.setText(self.hint.text() or "Node names, module paths or wildcards.")
        # One node is often selected only because it was being looked at.
        if option.role is not Role.NODES and (len(selected) > 1 or not applies_to):
            self.set_nodes(selected)

    def row(self) -> QWidget:
        return beside(self._edit, self.choose_button)

    def footer(self) -> QWidget:
        if not self._selected or self._single:
            return self.hint
        footer = QWidget()
        line = QHBoxLayout(footer)
        line.setContentsMargins(0, 0, 0, 0)
        line.addWidget(self.use_selection)
        line.addStretch()
        return footer

    def _suggestions(self) -> Iterable[str]:
        scopes = self._document.scopes
        modules = () if self._single else map(path_text, modules_of(scopes))
        return chain(modules, (node.name for s in scopes for node in s.graph.nodes if node.name))

    def _empty(self) -> None:
        self._set([])

    def _take_selection(self) -> None:
        self.set_nodes(self._selected)

    def _typed(self) -> None:
        self._exact = None
        self._clear.setVisible(bool(self._edit.text()))
        self.changed.emit()

    def _refs(self) -> list[str]:
        if self._exact is not None:
            return self._exact
        text = self._edit.text().strip()
        if not text or self._single:
            return [text] * bool(text)
        return split_names(self._document.scopes.main, [text])

    def value(self) -> Any:
        refs = self._refs()
        return None if not refs else refs[0] if self._single else refs

    def set_value(self, value: Any) -> None:
        self._set([value] * bool(value) if isinstance(value, str) else list(value or ()))

    def set_nodes(self, ids: Collection[int]) -> None:
        self._set(shortest_refs(self._document.scopes, ids) if ids else [], len(ids))

    def _set(self, refs: list[str], count: int = 0) -> None:
        too_many = len(refs) > _MOST_SPELLED
        self._edit.setReadOnly(too_many)
        with QSignalBlocker(self._edit):
            self._edit.setText(counted(count or len(refs), "node") if too_many else ", ".join(refs))
        self._exact = refs
        self._edit.setCursorPosition(0)
        self._clear.setVisible(bool(refs))
        self.changed.emit()

    def _ids(self) -> set[int]:
        """Without the entries that name nothing."""
        scopes, ids = self._document.scopes, set[int]()
        for text in self._refs():
            with suppress(Error):
                ids.update(
                    find_node(scopes.main, ref)[1].id for ref in expand_nodes(scopes, [text])
                )
        return ids

    def _pick(self) -> None:
        picker = NodePicker(self._edit.window(), self._document, self._ids(), single=self._single)
        picker.accepted.connect(lambda: self.set_nodes(picker.chosen))
        picker.open()
