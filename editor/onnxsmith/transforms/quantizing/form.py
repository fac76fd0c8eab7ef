"""The form of the QuantizeLinear and DequantizeLinear nodes, which a target runtime dictates."""

from dataclasses import dataclass
from typing import TYPE_CHECKING, Any, Literal, cast

import numpy as np

from onnxsmith.errors import Error
from onnxsmith.model.text import listed

if TYPE_CHECKING:
    from onnxsmith.targets.target import Quantization

ActivationType = Literal["uint8", "int8", "uint16", "int16"]
Outputs = Literal["none", "convolutions", "all"]  # the layers whose output is quantized


@dataclass(frozen=True)
class QdqForm:
    """Weights are always symmetric int8. The defaults suit onnxruntime's CPU provider."""

    activations: ActivationType = "uint8"
    symmetric: bool = False  # the zero point is 0, or the middle of an unsigned type
    per_channel: bool = True
    reduce_range: bool = True  # so that no sum of two products passes 16 bits
    float_bias: bool = False  # else int32
    # Also after convolutions, and around the Add, Concat and pooling nodes between them.
    quantize_outputs: bool = True
    target: str | None = None  # the deployment target that dictates the fields above

    @staticmethod
    def of(**options: Any) -> "QdqForm":
        """From the fields that a user gave. With a target, only the activations can be chosen."""
        given = QdqForm(**{name: value for name, value in options.items() if value is not None})
        if not given.target:
            return given
        form, usual = _of_target(given.target, options.get("activations")), QdqForm()
        for name, value in vars(given).items():
            if value not in (vars(usual)[name], vars(form)[name]):
                raise Error(f"The target sets “{name}”. Leave that option out, or the target.")
        return form

    def _wanted(self) -> "Quantization | None":
        if not self.target:
            return None
        from onnxsmith.targets import load_target

        return load_target(self.target).quantization

    def quantizes(self, op_type: str) -> bool:
        wanted = self._wanted()
        return not (wanted and wanted.operators) or op_type in wanted.operators

    @property
    def outputs(self) -> Outputs:
        if (wanted := self._wanted()) and not wanted.float_outputs:
            return "all"
        return "convolutions" if self.quantize_outputs else "none"

    @property
    def bits(self) -> int:
        return np.iinfo(self.activations).bits

    @property
    def opset(self) -> int:
        """Per-channel scales came with opset 13, and 16-bit types with 21."""
        return 21 if self.bits == 16 else 13

    def grid(self, low: float, high: float) -> "Grid":
        """The finest grid that covers the range, and has 0 as one of its points."""
        limits = np.iinfo(self.activations)
        low, high, steps = min(low, 0.0), max(high, 0.0), limits.max - limits.min
        scale = max(-low, high) / (steps // 2) if self.symmetric else (high - low) / steps
        scale = float(np.float32(scale)) if scale > 1e-30 else 1.0
        below = steps // 2 + 1 if self.symmetric else round(-low / scale)
        return Grid(scale, limits.min + below, -below * scale, (steps - below) * scale)


def _of_target(reference: str, activations: str | None) -> QdqForm:
    from onnxsmith.targets import load_target

    target = load_target(reference)
    if (wanted := target.quantization) is None:
        raise Error(f"The table for {target.title} names no form of quantization that it runs.")
    if wanted.form != "qdq" or "int8" not in wanted.weights:
        raise Error(
            f"{target.title} takes the form {wanted.form} with weights of "
            f"{listed(list(wanted.weights))}. Only qdq with int8 weights can be written."
        )
    if activations and activations not in wanted.activations:
        allowed = " or ".join(wanted.activations)
        raise Error(f"{target.title} takes activations of {allowed}, not {activations}.")
    return QdqForm(
        cast(ActivationType, activations or wanted.activations[0]),
        wanted.symmetric,
        wanted.per_channel,
        wanted.reduce_range,
        wanted.bias == "float32",
        wanted.quantize_outputs,
        reference,
    )


@dataclass(frozen=True)
class Grid:
    """The numbers that a quantized value can hold. Those beyond `low` and `high` are clipped."""

    scale: float
    zero_point: int
    low: float
    high: float
