"""Starts a comparison, for the panel or as the proof of a transform."""

from collections.abc import Callable

from onnxsmith.analysis.comparison import Comparison, compare_models
from onnxsmith.errors import Error
from onnxsmith.transforms import Outcome, Transform
from onnxsmith.ui.banner import Buttons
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
    """On the inputs of the Run panel."""
    model, setup, tolerance = proof.document.model, proof.setup, proof.tolerance

    def work() -> Comparison:
        return compare_models(
            reference.load(),
            model,
            setup.inputs_for(model),
            dims=setup.dims_for(model),
            seed=setup.seed,
            tolerance=tolerance,
            settings=setup.settings,
            names=(reference.name, "this model"),
        )

    proof.locating.clear()
    proof.comparing.clear()  # or, if this is stopped, the last result would pass for its own
    proof.comparing.reference = reference
    proof.comparing.start("Comparing", work, done, failed)


def locate(proof: Proof, comparison: Comparison) -> None:
    """Compare the inner values, for the colours and the first node that diverges."""
    if any(pair.name_a and pair.name_b and pair.deviation.absolute for pair in comparison.outputs):
        label, model = "Comparing the inner values", comparison.b.model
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

    def tell(text: str, level: str, buttons: Buttons) -> None:
        if window.current is document:
            window.report(
                "\n".join([outcome.report.summary, *outcome.report.notes, text]), level, buttons
            )

    def show() -> None:
        window.show_panel("compare")
        if comparison := proof.comparing.fresh:
            locate(proof, comparison)

    def done(comparison: Comparison) -> None:
        text = " ".join([comparison.summary, *comparison.notes])
        if comparison.same:
            tell(f"Verified. {text}", "info", {"Show Comparison": show})
        else:
            tell(f"Not verified. {text}", "warning", {"Show Comparison": show, "Undo": undo})

    def failed(error: Error) -> None:
        tell(f"Could not verify the outputs. {error}", "error", {"Undo": undo})

    proof.tolerance = transform.tolerance
    compare(proof, history_reference(document, steps - 1), done, failed)
