"""The form of the QuantizeLinear and DequantizeLinear nodes, which a target runtime dictates."""

from dataclasses import dataclass
from typing import Literal

import numpy as np

ActivationType = Literal["uint8", "int8", "uint16", "int16"]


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


@dataclass(frozen=True)
class Grid:
    """The numbers that a quantized value can hold. Those beyond `low` and `high` are clipped."""

    scale: float
    zero_point: int
    low: float
    high: float
