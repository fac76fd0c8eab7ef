"""The dialog's first page: what for, and which samples."""

from typing import Any

from PySide6.QtCore import Qt, Signal
from PySide6.QtWidgets import (
    QButtonGroup,
    QFrame,
    QGridLayout,
    QRadioButton,
    QScrollArea,
    QToolButton,
    QVBoxLayout,
    QWidget,
)

from onnxsmith.errors import Error
from onnxsmith.targets import Target
from onnxsmith.transforms.sampling import SAMPLE_PARAMETERS
from onnxsmith.ui.dialogs.options_form import OptionsForm
from onnxsmith.ui.document import Document
from onnxsmith.ui.icons import icon
from onnxsmith.ui.proof.samples_row import SamplesRow
from onnxsmith.ui.quantizing.purposes import Purpose, purposes_for
from onnxsmith.ui.widgets import label, menu_text

# On the result page, the user chooses the nodes of static quantization.
_CHOSEN_LATER = ("tune", "keep_operators", "keep_nodes", "keep_inlined", "random_samples")
_PRESET_HINT = " Choose the normalization that the model expects: a wrong one spoils the result."


class SetupPage(QScrollArea):
    changed = Signal()

    def __init__(self, document: Document, target: Target | None) -> None:
        super().__init__(widgetResizable=True)
        self.setFrameShape(QFrame.Shape.NoFrame)
        self.setFocusPolicy(Qt.FocusPolicy.NoFocus)
        self.setHorizontalScrollBarPolicy(Qt.ScrollBarPolicy.ScrollBarAlwaysOff)
        self._document, self._purposes = document, purposes_for(target)
        self._forms: dict[Purpose, tuple[QWidget, OptionsForm]] = {}
        self.purposes = QButtonGroup(self)
        self.samples = SamplesRow(document, "Drop a folder of images, arrays or audio here.")
        self.samples_hint = label(tone="hint", wrap=True)
        self.disclosure = QToolButton()
        self.disclosure.setText("Options")
        self.disclosure.setCheckable(True)
        self.disclosure.setObjectName("disclosure")
        self.disclosure.setToolButtonStyle(Qt.ToolButtonStyle.ToolButtonTextBesideIcon)
        self._lay_out()
        self.purposes.button(0).setChecked(True)
        self.purposes.idToggled.connect(self._refresh)
        self.disclosure.toggled.connect(self._refresh)
        self.samples.changed.connect(self._refresh)
        self._refresh()

    def _lay_out(self) -> None:
        choices = QGridLayout()
        choices.setHorizontalSpacing(14)
        choices.setVerticalSpacing(9)
        choices.setColumnStretch(1, 1)
        for index, purpose in enumerate(self._purposes):
            button = QRadioButton(menu_text(purpose.title))
            button.setAccessibleDescription(purpose.method)
            self.purposes.addButton(button, index)
            choices.addWidget(button, index, 0)
            choices.addWidget(label(purpose.method, "hint", wrap=True), index, 1)
        target = QFrame()
        target.setObjectName("sampleTarget")
        QVBoxLayout(target).addWidget(self.samples)
        body = QWidget()
        column = self._column = QVBoxLayout(body)
        column.setContentsMargins(0, 0, 0, 0)
        column.setSpacing(8)
        column.addWidget(label("What is it for?", "heading"))
        column.addLayout(choices)
        column.addSpacing(12)
        column.addWidget(label("Which samples?", "heading"))
        column.addWidget(target)
        column.addWidget(self.samples_hint)
        column.addSpacing(8)
        column.addWidget(self.disclosure)
        column.addStretch()
        self.setWidget(body)

    @property
    def purpose(self) -> Purpose:
        return self._purposes[self.purposes.checkedId()]

    @property
    def form(self) -> OptionsForm:
        if (purpose := self.purpose) not in self._forms:
            owner, omitted = (
                QWidget(),
                (*SAMPLE_PARAMETERS, "target", *_CHOSEN_LATER * purpose.is_static),
            )
            form = OptionsForm(owner, self._document, purpose.transform, purpose.given, omitted)
            if purpose.target:
                form.fix(target=purpose.target)
            form.changed.connect(self.changed)
            self._column.insertWidget(self._column.count() - 1, owner)
            self._forms[purpose] = owner, form
        return self._forms[purpose][1]

    @property
    def lacks_samples(self) -> bool:
        return self.purpose.is_static and "samples" not in self.samples.arguments()

    def arguments(self) -> dict[str, Any]:
        """Raises, and shows the field, if an option is wrong."""
        try:
            return self.form.arguments() | self.samples.arguments()
        except Error:
            self.disclosure.setChecked(True)
            self.form.focus_invalid()
            raise

    def _refresh(self) -> None:
        current, unfolded = self.form, self.disclosure.isChecked()
        for owner, form in self._forms.values():
            owner.setVisible(unfolded and form is current)
        self.disclosure.setIcon(icon("down" if unfolded else "right"))
        has_images = not self.samples.preset.isHidden()
        self.samples_hint.setText(self.purpose.samples + _PRESET_HINT * has_images)
        self.changed.emit()
