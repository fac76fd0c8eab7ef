"""The quantize-static transform."""

from collections.abc import Iterator, Mapping, Sequence
from typing import Annotated, Unpack

from onnxsmith.analysis.deviation import INT8, sqnr_text
from onnxsmith.errors import Error
from onnxsmith.model import Edit, Model
from onnxsmith.model.refs import node_ref
from onnxsmith.model.text import byte_size, counted, quoted, suggestion
from onnxsmith.transforms import Choice, Option, Report, Role, When, transform
from onnxsmith.transforms.quantizing.analysis import (
    GOOD_SQNR,
    POOR_SQNR,
    NothingToQuantize,
    QuantizationAnalysis,
    Tradeoff,
    file_size,
)
from onnxsmith.transforms.quantizing.calibration import CalibrationOptions
from onnxsmith.transforms.quantizing.form import ActivationType, QdqForm
from onnxsmith.transforms.quantizing.layers import Layer
from onnxsmith.transforms.quantizing.ranges import Method
from onnxsmith.transforms.rewriting.refusal import named
from onnxsmith.transforms.sampling import SampleOptions

_FEW_SAMPLES = 12
_SENSITIVE = "sensitive"
_NO_TARGET = When("target", None)
_METHODS = (
    Choice("mse", "Least error", "Clips where the mean squared error is least."),
    Choice("percentile", "Percentile", "Clips a fixed share of each tail."),
    Choice("minmax", "Min/max", "Covers every number that was seen."),
)


def _advanced(label: str, text: str) -> Option:
    return Option(label, text, advanced=True)


def _form_option(label: str, text: str) -> Option:
    return Option(label, text, advanced=True, when=_NO_TARGET)


@transform("Quantize to Static Int8…", menu="Transform/Precision", preserves_outputs=INT8)
def quantize_static(
    edit: Edit,
    *,
    target: Annotated[
        str | None,
        Option(
            "Target",
            "Write the form that this deployment target takes: its name, or a target file.",
            Role.TARGET,
            placeholder="None",
        ),
    ] = None,
    tune: Annotated[
        bool,
        Option("Keep sensitive nodes in float", "Rank the nodes by harm, and keep the worst."),
    ] = True,
    min_sqnr: Annotated[
        float | None,
        Option(
            "Minimum SQNR (dB)",
            "Keep nodes in float, worst first, until each output meets it. By default, nodes are "
            "kept for as long as the fidelity is worth their size and time.",
            minimum=0,
            maximum=200,
            when=When("tune", True),
            placeholder="Automatic",
        ),
    ] = None,
    method: Annotated[
        Method, Option("Calibration", "How ranges are chosen.", choices=_METHODS)
    ] = "mse",
    percentile: Annotated[
        float,
        Option(
            "Percentile",
            "Where each tail is clipped.",
            minimum=51,
            maximum=100,
            when=When("method", "percentile"),
        ),
    ] = 99.999,
    activations: Annotated[
        ActivationType | None,
        Option(
            "Activations",
            "By default uint8, or what the target prefers. Weights are always int8.",
            placeholder="Automatic",
        ),
    ] = None,
    symmetric: Annotated[
        bool, Option("Symmetric activations", "Centre each range on 0.", when=_NO_TARGET)
    ] = False,
    per_channel: Annotated[
        bool, _form_option("Per-channel weights", "More accurate than one scale per tensor.")
    ] = True,
    reduce_range: Annotated[
        bool,
        _form_option(
            "Avoid saturation",
            "Limit the weights for x86 processors without VNNI. It costs less than half a bit.",
        ),
    ] = True,
    float_bias: Annotated[
        bool, _form_option("Float biases", "TensorRT needs them. Otherwise they are int32.")
    ] = False,
    quantize_outputs: Annotated[
        bool,
        _form_option(
            "Quantize convolution outputs", "onnxruntime needs that to run a Conv in integers."
        ),
    ] = True,
    equalize: Annotated[
        bool,
        _advanced(
            "Equalize channels", "Apply cross-layer equalization and SmoothQuant where they help."
        ),
    ] = True,
    bias_correction: Annotated[
        bool, _advanced("Bias correction", "Cancel the mean error of the rounded weights.")
    ] = True,
    gptq: Annotated[
        bool,
        _advanced("GPTQ rounding", "Round each weight so that it offsets the errors of others."),
    ] = True,
    keep_operators: Annotated[
        Sequence[str],
        Option("Operators to keep", "These stay in float.", Role.OPERATOR, advanced=True),
    ] = (),
    keep_nodes: Annotated[
        Sequence[str], Option("Nodes to keep", "These stay in float.", Role.NODES, advanced=True)
    ] = (),
    keep_inlined: Annotated[
        Sequence[str],
        _advanced(
            "Inlined nodes to keep", "Nodes of one function call, by their names in the result."
        ),
    ] = (),
    random_samples: Annotated[
        bool,
        _advanced(
            "Random samples",
            "Calibrate on noise. The result is good only for measuring size and speed.",
        ),
    ] = False,
    **sampling: Unpack[SampleOptions],
) -> Report:
    """Quantize weights and activations, with ranges calibrated on samples.

    It writes QuantizeLinear and DequantizeLinear nodes, and leaves the nodes that harm the outputs
    most in float. Inputs and outputs keep their types.
    """
    if min_sqnr is not None and not tune:
        raise Error("A minimum SQNR needs tuning, which is turned off.")
    node_ids = {edit.find_node(ref)[1].id for ref in keep_nodes}
    form = QdqForm.of(
        target=target,
        activations=activations,
        symmetric=symmetric,
        per_channel=per_channel,
        reduce_range=reduce_range,
        float_bias=float_bias,
        quantize_outputs=quantize_outputs,
    )
    options = CalibrationOptions(method, percentile, equalize, bias_correction, gptq)
    try:
        analysis = QuantizationAnalysis(
            edit.model, form, options, random_samples=random_samples, **sampling
        )
    except NothingToQuantize as nothing:
        return Report("There is nothing to quantize", kept=nothing.kept, notes=[str(nothing)])
    asked = analysis.layers_of(node_ids).union(
        _inlined(analysis, keep_inlined),
        (layer for layer in analysis.layers if layer.node.op_type in keep_operators),
    )
    reasons = dict.fromkeys(asked, "as asked")
    if len(asked) == len(analysis.layers):
        return Report("Every node that could be quantized is kept in float")
    if tune:
        kept = (
            analysis.recommended(asked) if min_sqnr is None else analysis.meeting(min_sqnr, asked)
        )
        reasons |= dict.fromkeys(kept - asked, _SENSITIVE)
    report = apply_choice(edit, analysis, reasons)
    if (keep_nodes or keep_operators) and not asked:
        report.notes.append("What you asked to keep has no weight, so that had no effect.")
    return report


def apply_choice(
    edit: Edit, analysis: QuantizationAnalysis, reasons: Mapping[Layer, str]
) -> Report:
    """`reasons` has the layers to keep in float."""
    result = analysis.measure(frozenset(reasons))
    edit.set_model(analysis.model(result.kept))
    changed = [named(each.scope, each.node) for each in analysis.layers if each not in reasons]
    staying = [
        (_described(analysis, x, why), why) for x in analysis.layers if (why := reasons.get(x))
    ]
    summary = f"Quantized {counted(len(changed), 'node')} to int8"
    summary += f", and kept {len(staying):,} in float" if staying else ""
    summary += f", but its fidelity is poor ({sqnr_text(result.sqnr)})" * (result.sqnr < POOR_SQNR)
    notes = [*_measurements(analysis, result), *analysis.notes]
    if analysis.form.target:
        notes.append(_placement(edit.finish(), analysis.form.target))
    return Report(
        summary,
        changed,
        staying + analysis.refused,
        notes,
        subject=f"quantizes {counted(len(changed), 'node')}",
    )


def _described(analysis: QuantizationAnalysis, layer: Layer, reason: str) -> str:
    name = named(layer.scope, layer.node)
    if reason != _SENSITIVE:
        return name
    own = next(each for each in analysis.sensitivities if each.layer is layer)
    if own.together > 1:
        return f"{name}: ranked in a run of {own.together:,} nodes"
    return f"{name}: {sqnr_text(own.sqnr)} if it alone is quantized"


def _placement(model: Model, target: str) -> str:
    from onnxsmith.analysis.targets import assess

    found = assess(model, target)
    advice = " Fit to Target (fit-target) may mend the rest." * bool(found.findings)
    return f"{found.summary}, by {found.origin}.{advice}"


def _inlined(analysis: QuantizationAnalysis, refs: Sequence[str]) -> Iterator[Layer]:
    layers = {node_ref(layer.scope, layer.node): layer for layer in analysis.layers if refs}
    for ref in refs:
        if ref not in layers:
            raise Error(
                f"No node {quoted(ref)} can be quantized. {suggestion(ref, layers)}".strip()
            )
        yield layers[ref]


def _measurements(analysis: QuantizationAnalysis, result: Tradeoff) -> Iterator[str]:
    before, samples = file_size(analysis.original), analysis.calibration_samples
    yield f"Size: {byte_size(before)} → {byte_size(result.nbytes)} ({result.nbytes / before:.0%})."
    yield (
        f"Time: {result.float_seconds * 1e3:.3g} ms → {result.seconds * 1e3:.3g} ms "
        f"({result.speed:.2f}× the speed), in onnxruntime on one thread of this processor."
    )
    fidelity = (
        f"Fidelity: the worst output has an SQNR of {sqnr_text(result.sqnr)} against the original"
    )
    if result.kept:
        fidelity += f" ({sqnr_text(analysis.sqnr(frozenset()))} with no node kept in float)"
    held_out = counted(len(analysis.held_out), "sample")
    yield f"{fidelity}, on {held_out} that calibration did not see."
    yield f"Calibrated on {samples.description}."
    if result.speed < 1:
        yield "The result is slower than the original here. Measure it on the target device."
    if result.nbytes > before:
        yield "The result is larger than the original, whose weights are too small to gain."
    if result.sqnr < POOR_SQNR:
        yield (
            "That fidelity is poor, and the model may be of no use. Set a minimum SQNR, or try "
            "16-bit activations, or quantize only the weights."
        )
    elif result.sqnr < GOOD_SQNR:
        yield "That fidelity is marginal. Check the model on its task, or set a minimum SQNR."
    if not samples.real:
        yield "The ranges come from noise, so that fidelity says nothing about real inputs."
    elif len(samples) < _FEW_SAMPLES:
        yield "So few samples may miss the ranges of real inputs. 30 or more are better."
