"""What a user may quantize for, each as a transform and its first options."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any

from onnxsmith.targets import Target
from onnxsmith.transforms import Transform
from onnxsmith.transforms.quantizing.dynamic import quantize_dynamic
from onnxsmith.transforms.quantizing.static import quantize_static
from onnxsmith.transforms.quantizing.weights_only import quantize_weights

_NEEDS_SAMPLES = "Ranges are calibrated on real inputs. 30 or more are best."


@dataclass(frozen=True, eq=False)
class Purpose:
    title: str
    method: str
    transform: Transform[...]
    samples: str  # what they are used for
    given: Mapping[str, Any] = field(default_factory=dict)
    target: str = ""
    runs_here: bool = True  # in onnxruntime on a CPU, where the speed is measured

    @property
    def is_static(self) -> bool:
        return self.transform is quantize_static


PURPOSES = (
    Purpose("Speed on a CPU", "Static int8, for onnxruntime", quantize_static, _NEEDS_SAMPLES),
    Purpose(
        "TensorRT",
        "Static int8, symmetric, with float biases",
        quantize_static,
        _NEEDS_SAMPLES,
        {
            "activations": "int8",
            "symmetric": True,
            "reduce_range": False,
            "float_bias": True,
            "quantize_outputs": False,
        },
        runs_here=False,
    ),
    Purpose(
        "Accuracy on an NPU",
        "Static, with 16-bit activations",
        quantize_static,
        _NEEDS_SAMPLES,
        {"activations": "uint16"},
        runs_here=False,
    ),
    Purpose(
        "A smaller language model",
        "Weights only, in 4 or 8 bits",
        quantize_weights,
        "Optional. With real inputs, the result is more accurate.",
    ),
    Purpose(
        "Int8 without calibration",
        "Dynamic; best for transformers",
        quantize_dynamic,
        "Optional. Real inputs are used only to measure the result.",
    ),
)


def purposes_for(target: Target | None) -> tuple[Purpose, ...]:
    """The picked target comes first, if it has a form of quantization."""
    if target is None or target.quantization is None:
        return PURPOSES
    method = f"Static {target.quantization.activations[0]}, in the form that the target takes"
    name = target.reference
    own = Purpose(
        target.title, method, quantize_static, _NEEDS_SAMPLES, {}, name, name == "onnxruntime-cpu"
    )
    return own, *(each for each in PURPOSES if each.title != own.title)
