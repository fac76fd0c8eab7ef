"""What the panels that hold the model against another one share."""

from onnxsmith.ui.proof.panel import ProofPanel
from onnxsmith.ui.proof.references import Reference, ReferenceBox
from onnxsmith.ui.widgets import label
from onnxsmith.ui.window import Window


class PairPanel(ProofPanel):
    def __init__(self, window: Window, title: str) -> None:
        super().__init__(window, title)
        self.other = ReferenceBox(window)
        self.bar.addWidget(label("against", "muted"))
        self.bar.addWidget(self.other)
        self.other.activated.connect(self.try_to_start)
        window.document_closed.connect(self.refresh)

    def start_against(self, reference: Reference) -> None:
        raise NotImplementedError

    def start(self) -> None:
        if reference := self.other.chosen():
            self.start_against(reference)
        else:
            self.refresh()

    def present(self) -> None:
        self.other.fill(self.task().reference)
