"""Starts a comparison, for the panel or as the proof of a transform."""

from collections.abc import Callable
from functools import partial

from onnxsmith.analysis.comparison import Comparison, Verification, compare_models
from onnxsmith.analysis.deviation import FLOAT32
from onnxsmith.errors import Error
from onnxsmith.transforms import Outcome, Transform
from onnxsmith.ui.banner import Buttons
from onnxsmith.ui.changes.steps import report_step
from onnxsmith.ui.document import Document
from onnxsmith.ui.proof.references import Reference, history_reference
from onnxsmith.ui.proof.state import Proof
from onnxsmith.ui.window import Window


def compare(
    proof: Proof,
    reference: Reference,
    done: Callable[[Comparison], object] | None = None,
    failed: Callable[[Error], object] | None = None,
) -> None:
    """On the samples and inputs of the Run panel."""
    model, setup = proof.document.model, proof.setup
    applied = (entry.step for entry in proof.document.applied_steps)
    if not proof.limits and not any(step is proof.tolerance_step for step in applied):
        proof.tolerance = FLOAT32  # or an undone quantization would excuse later errors
    tolerance, limits = proof.tolerance, proof.limits

    def work() -> Comparison:
        return compare_models(
            reference.load(),
            model,
            samples=setup.samples_for(model),
            tolerance=tolerance,
            limits=limits,
            settings=setup.settings,
            names=(reference.name, "this model"),
        )

    proof.locating.clear()
    proof.comparing.clear()  # or, if this is stopped, the last result would pass for its own
    proof.comparing.reference = reference
    proof.comparing.start("Comparing", work, done, failed)


def locate(proof: Proof, comparison: Comparison) -> None:
    """Compare the inner values, for the colours and the first node that diverges."""
    if not comparison.identical:
        label, model = "Comparing the inner values", comparison.session.models[1]
        proof.locating.start(label, lambda: comparison.divergence, model=model)


def verify_step(
    window: Window, document: Document, transform: Transform[...], outcome: Outcome
) -> None:
    """Compare the model with what it was before this step, and tell the result in the banner."""
    steps = len(document.applied_steps)
    if document.model is not outcome.model:
        window.say("The model has changed since that step. Use Run > Compare.", "warning")
        return
    if not steps or document.history[steps - 1].step is not outcome.step:
        return  # it changed nothing
    proof = Proof.of(document)

    def undo() -> None:
        while document.model is outcome.model and not document.busy:
            document.undo_stack.undo()  # any moves that came after the step, then the step

    tell = partial(report_step, window, document, outcome)

    def show() -> None:
        window.show_panel("compare")
        if comparison := proof.comparing.fresh:
            locate(proof, comparison)

    def done(comparison: Comparison) -> None:
        verification = Verification.of(comparison)
        proof.keep_verification(outcome.step, verification)
        buttons: Buttons = {"Show Comparison": show}
        if verification.failed:
            buttons = {**buttons, "Undo": undo}
        tell(
            str(verification), "info" if verification.verdict == "Verified" else "warning", buttons
        )

    def failed(error: Error) -> None:
        tell(f"Could not verify the outputs. {error}", "error", {"Undo": undo})

    proof.tolerance, proof.limits = outcome.report.tolerance or transform.tolerance, {}
    proof.tolerance_step = outcome.step
    compare(proof, history_reference(document, steps - 1), done, failed)
