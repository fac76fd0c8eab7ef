"""The to-float16, to-bfloat16 and to-float32 transforms."""

from collections.abc import Sequence
from typing import Annotated, Literal, Unpack

from onnxsmith.analysis import deviation
from onnxsmith.analysis.running.low_precision import low_precision_dtypes
from onnxsmith.errors import Error
from onnxsmith.model import DType, Edit, dtype_name, parse_dtype
from onnxsmith.transforms import Option, Report, Role, When, transform
from onnxsmith.transforms.converting.conversion import KeepIoTypes
from onnxsmith.transforms.converting.mixed_precision import MixedPrecision
from onnxsmith.transforms.converting.retyping import Retyping
from onnxsmith.transforms.converting.tuning import calibrate_and_tune
from onnxsmith.transforms.sampling import SampleOptions, sample_set

_FIRST_BFLOAT16_OPSET = 13

Calibrate = Annotated[
    bool,
    Option(
        "Calibrate",
        "Run the samples to find what must stay in float32. Without samples, seeded inputs are "
        "run. If this is off, the graph’s structure alone decides.",
    ),
]
MinSqnr = Annotated[
    float | None,
    Option(
        "Minimum SQNR (dB)",
        "Keep more nodes in float32, worst first, until each output meets it. By default the aim "
        "is 36 dB, or 26 for bfloat16, while the weights stay within 60% of their size.",
        minimum=0,
        maximum=200,
        when=When("calibrate", True),
        placeholder="Automatic",
    ),
]
WeightsOnly = Annotated[
    bool,
    Option("Weights only", "Store the weights in 16 bits, and compute in float32."),
]
KeepOperators = Annotated[
    Sequence[str],
    Option("Operators to keep", "These stay in float32.", Role.OPERATOR, advanced=True),
]
KeepNodes = Annotated[Sequence[str], Option("Nodes to keep", "These stay in float32.", Role.NODES)]


@transform("To Float16…", menu="Transform/Precision", preserves_outputs=deviation.FLOAT16)
def to_float16(
    edit: Edit,
    *,
    keep_io_types: KeepIoTypes = True,
    calibrate: Calibrate = True,
    min_sqnr: MinSqnr = None,
    weights_only: WeightsOnly = False,
    keep_operators: KeepOperators = (),
    keep_nodes: KeepNodes = (),
    **sampling: Unpack[SampleOptions],
) -> Report:
    """Convert float32 weights and nodes to float16.

    Regions that would overflow, underflow or lose integers stay in float32. The report gives the
    reason for each.
    """
    plan = MixedPrecision(edit.model, DType.FLOAT, DType.FLOAT16, keep_io_types, weights_only)
    plan.keep_as_asked(keep_operators, [edit.find_node(ref)[1] for ref in keep_nodes])
    return _to_16_bits(edit, plan, calibrate, min_sqnr, sampling)


@transform("To Bfloat16…", menu="Transform/Precision", preserves_outputs=deviation.BFLOAT16)
def to_bfloat16(
    edit: Edit,
    *,
    keep_io_types: KeepIoTypes = True,
    calibrate: Calibrate = True,
    min_sqnr: MinSqnr = None,
    weights_only: WeightsOnly = True,
    keep_operators: KeepOperators = (),
    keep_nodes: KeepNodes = (),
    **sampling: Unpack[SampleOptions],
) -> Report:
    """Convert float32 weights to bfloat16, and on request the nodes too.

    onnxruntime’s CPU provider cannot compute in bfloat16, so by default only the weights change.
    """
    if (edit.model.opset() or _FIRST_BFLOAT16_OPSET) < _FIRST_BFLOAT16_OPSET:
        raise Error(
            f"bfloat16 needs opset {_FIRST_BFLOAT16_OPSET} or later, but the model has opset "
            f"{edit.model.opset()}. Use convert-opset first."
        )
    plan = MixedPrecision(edit.model, DType.FLOAT, DType.BFLOAT16, keep_io_types, weights_only)
    plan.keep_as_asked(keep_operators, [edit.find_node(ref)[1] for ref in keep_nodes])
    report = _to_16_bits(edit, plan, calibrate, min_sqnr, sampling)
    if not weights_only and edit.model is not plan.model:
        report.notes.append(
            "onnxruntime’s CPU provider has few bfloat16 kernels, so the result needs a runtime "
            "that has them. Run, Compare and Verify emulate one."
        )
    return report


def _to_16_bits(
    edit: Edit,
    plan: MixedPrecision,
    calibrate: bool,
    min_sqnr: float | None,
    sampling: SampleOptions,
) -> Report:
    if not Retyping(edit, plan.source, plan.target, plan.types).has_source:
        notes = []
    elif calibrate:
        notes = calibrate_and_tune(plan, sample_set(**sampling), min_sqnr)
    elif min_sqnr is not None:
        raise Error("A minimum SQNR needs calibration, which is turned off.")
    else:
        notes = ["Not calibrated: the graph’s structure alone chose what stays in float32."]
    report = plan.apply(edit, tells_size=True)
    report.notes[:0] = notes
    return report


@transform("To Float32…", menu="Transform/Precision", preserves_outputs=deviation.FLOAT16)
def to_float32(
    edit: Edit,
    *,
    keep_io_types: KeepIoTypes = False,
    source: Annotated[
        Literal["float16", "bfloat16", "float64"], Option("From", "The dtype to convert.")
    ] = "float16",
) -> Report:
    """Convert weights and nodes to float32, and remove the Cast nodes that become no-ops."""
    plan = MixedPrecision(edit.model, parse_dtype(source), DType.FLOAT, keep_io_types)
    report = plan.apply(edit)
    if others := [d for d in low_precision_dtypes(edit.model) if d != plan.source]:
        report.notes.append(f"To convert its {dtype_name(others[0])} values, make that the source.")
    return report
