"""What to replace each match with."""

from contextlib import suppress

from PySide6.QtCore import Signal
from PySide6.QtWidgets import QComboBox, QFormLayout, QLineEdit, QScrollArea, QWidget

from onnxsmith.matching import Capture, Pattern
from onnxsmith.model import Model
from onnxsmith.operators import version_at
from onnxsmith.operators.catalogue import operator_names
from onnxsmith.transforms.patterns.rule_files import UserRule
from onnxsmith.ui.dialogs.fields import Unfilled
from onnxsmith.ui.patterns.pane import Pane
from onnxsmith.ui.patterns.rule_editor import RuleEditor
from onnxsmith.ui.suggestions import make_completer
from onnxsmith.ui.widgets import label, named

OPERATOR, FUNCTION, TEXT, BYPASS = range(4)
_KINDS = ("An operator", "A function call", "ONNX text", "Nothing (bypass)")
_FUNCTION_HINT = (
    "The function is made from the matched nodes. Weights and free attributes are passed to it."
)


class ReplacePane(Pane):
    changed = Signal()

    def __init__(self) -> None:
        super().__init__()
        self._pattern: Pattern | None = None
        self._written = ""  # what was last put in the editor from one of the forms
        self.kind = named(QComboBox(), "Kind of replacement")
        self.kind.addItems(_KINDS)
        self.operator = named(QLineEdit(placeholderText="Such as Gelu"), "Operator")
        self.inputs = named(QLineEdit(), "Inputs of the operator")
        self.attributes = named(QLineEdit(), "Attributes of the operator")
        self.function = named(QLineEdit("local.Block"), "Name of the function")
        self.editor = RuleEditor("Replacement", "")
        self.sources: dict[str, QComboBox] = {}  # for a bypass, by output
        self._line = label(tone="muted", wrap=True)
        self._line.setFont(self.editor.font())
        self.header.addWidget(label("Replace with", "heading"))
        self.header.addWidget(self.kind, 1)
        form = self._add_form()
        form.addRow("Operator", self.operator)
        form.addRow("Inputs", self.inputs)
        form.addRow("Attributes", self.attributes)
        form.addRow(self._line)
        form = self._add_form()
        form.addRow("Name", self.function)
        form.addRow(label(_FUNCTION_HINT, "hint", wrap=True))
        self.pages.addWidget(self.editor)
        self._bypass = self._add_form()
        self.kind.currentIndexChanged.connect(self._switch)
        for field in (self.operator, self.inputs, self.attributes, self.function):
            field.textChanged.connect(self._edited)
        self.editor.textChanged.connect(self.changed)

    def _add_form(self) -> QFormLayout:
        scroll = QScrollArea(widgetResizable=True)
        scroll.setFrameShape(QScrollArea.Shape.NoFrame)
        scroll.setFocusPolicy(self.pages.focusPolicy())
        form = QFormLayout(body := QWidget())
        form.setContentsMargins(10, 8, 8, 4)
        form.setVerticalSpacing(5)
        form.setFieldGrowthPolicy(QFormLayout.FieldGrowthPolicy.AllNonFixedFieldsGrow)
        scroll.setWidget(body)
        body.setAutoFillBackground(False)
        scroll.viewport().setAutoFillBackground(False)
        self.pages.addWidget(scroll)
        return form

    def take_focus(self) -> None:
        fields = self.operator, self.function, self.editor, self.kind
        fields[self.kind.currentIndex()].setFocus()

    def offer_operators(self, model: Model) -> None:
        functions = (f"{each.domain}.{each.name}" for each in model.functions if each.domain)
        if old := self.operator.completer():
            old.deleteLater()
        self.operator.setCompleter(make_completer(self.operator, [*functions, *operator_names()]))

    def set_pattern(self, pattern: Pattern) -> None:
        self._pattern = pattern
        chosen = {output: box.currentText() for output, box in self.sources.items()}
        while self._bypass.rowCount():
            self._bypass.removeRow(0)
        self.sources = {}
        inputs = sorted(_variables(pattern), key=lambda name: name in pattern.constants)
        for output in pattern.outputs:
            box = self.sources[output] = named(QComboBox(), f"What stands for {output}")
            box.addItems(inputs)
            box.setCurrentText(chosen.get(output, ""))
            box.currentIndexChanged.connect(self.changed)
            self._bypass.addRow(f"Consumers of {output} read", box)
        outputs, given = ", ".join(pattern.outputs), ", ".join(inputs[:1])
        self.editor.setPlaceholderText(f"{outputs} = Relu ({given})")
        self._suggest()

    def show_rule(self, rule: UserRule) -> None:
        self.editor.show_text(rule.replace or "")
        self.function.setText(rule.function or self.function.text())
        self.operator.clear()
        self.kind.setCurrentIndex(FUNCTION if rule.function else TEXT)

    def completed(self, rule: UserRule) -> UserRule:
        """The rule with this replacement. Raises `Unfilled` while there is none."""
        kind = self.kind.currentIndex()
        if kind != FUNCTION:
            return UserRule(rule.name, rule.find, self._text(kind))
        if not (name := self.function.text().strip()):
            raise Unfilled("Name the function.")
        return UserRule(rule.name, rule.find, None, name if "." in name else f"local.{name}")

    def _text(self, kind: int) -> str:
        if kind == BYPASS:
            if not all(box.count() for box in self.sources.values()):
                raise Unfilled("The pattern has no input that could be passed on.")
            return "\n".join(f"{name} = {box.currentText()}" for name, box in self.sources.items())
        if kind == TEXT and self.editor.toPlainText().strip():
            return self.editor.toPlainText()
        if kind != OPERATOR or not self.operator.text().strip() or self._pattern is None:
            raise Unfilled("Say what to replace them with, or edit one match on the canvas.")
        inputs, attributes = self._defaults()
        inputs = self.inputs.text().strip() or inputs
        attributes = self.attributes.text().strip().strip("<>") or attributes
        call = self.operator.text().strip() + f" <{attributes}>" * bool(attributes)
        return f"{', '.join(self._pattern.outputs)} = {call} ({inputs})"

    def _defaults(self) -> tuple[str, str]:
        """The pattern's inputs, as many as the operator takes, and free attributes that it has."""
        if (pattern := self._pattern) is None:
            return "", ""
        domain, _, op_type = self.operator.text().strip().rpartition(".")
        version = version_at(op_type, None, domain)
        inputs = [n for at, n in enumerate(_variables(pattern)) if not version or version.input(at)]
        captures = {
            name: f"{name} = @{value.name}"
            for node in pattern.nodes
            for name, value in node.attributes.items()
            if isinstance(value, Capture) and version and name in version.attributes
        }
        return ", ".join(inputs), ", ".join(captures.values())

    def _suggest(self) -> None:
        inputs, attributes = self._defaults()
        self.inputs.setPlaceholderText(inputs)
        self.attributes.setPlaceholderText(attributes or "name = value, …")
        self._line.setText("")
        with suppress(Unfilled):
            self._line.setText(self._text(OPERATOR))

    def _edited(self) -> None:
        self._suggest()
        self.changed.emit()

    def _switch(self, kind: int) -> None:
        """The text starts from the form that was filled in, unless the user has written some."""
        if kind == TEXT and self.editor.toPlainText() in ("", self._written):
            with suppress(Unfilled):
                self._written = self._text(self.pages.currentIndex())
                self.editor.show_text(self._written)
        self.pages.setCurrentIndex(kind)
        self.changed.emit()


def _variables(pattern: Pattern) -> list[str]:
    """The inputs that have names."""
    return [name for name in pattern.inputs if name[0] != "%"]
