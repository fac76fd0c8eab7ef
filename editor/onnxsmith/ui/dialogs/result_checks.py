"""Running the model after a step: a tick in the dialog's footer, and a button in its message."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import partial

from onnxsmith.transforms import Outcome, Transform
from onnxsmith.ui.changes.steps import entry_of, report_step
from onnxsmith.ui.document import Document
from onnxsmith.ui.window import Window


@dataclass(frozen=True)
class ResultCheck:
    label: str
    button: str
    tip: str
    run: Callable[[Window, Document, Transform[...], Outcome], object]
    option: str = ""  # the transform's own option for it, which the window does not use


def _verify(
    window: Window, document: Document, transform: Transform[...], outcome: Outcome
) -> None:
    from onnxsmith.ui.proof.comparing import verify_step

    verify_step(window, document, transform, outcome)


def _try(window: Window, document: Document, _: Transform[...], outcome: Outcome) -> None:
    from onnxsmith.transforms.randomizing.trial import trial_notes
    from onnxsmith.ui.proof.state import Proof

    def tell(notes: list[str]) -> None:
        if window.current is document and document.model is outcome.model:
            report_step(window, document, outcome, "\n".join(notes))

    if entry := entry_of(document, outcome):
        setup = Proof.of(document).setup
        samples = setup.samples_for(entry.before)
        work = partial(trial_notes, entry.before, entry.after, samples, setup.settings)
        window.jobs.start("Trying the result", work, tell)


VERIFY = ResultCheck(
    "&Verify outputs",
    "Verify Outputs",
    "Run the model before and after, on the samples of the Run panel",
    _verify,
)
_TRY = ResultCheck(
    "&Try the result",
    "Try the Result",
    "Run the model before and after, and report whether its outputs stay finite",
    _try,
    "trial",
)


def result_check(transform: Transform[...]) -> ResultCheck | None:
    if transform.name == "randomize":
        return _TRY
    return VERIFY if transform.preserves_outputs else None
