"""Runs a randomized model, since new weights can keep it finite and still make it senseless."""

from typing import Any

import numpy as np

from onnxsmith.analysis.running import run_model
from onnxsmith.analysis.tensor_statistics import widened
from onnxsmith.errors import Error
from onnxsmith.model import Model, dtype_of

_MOST_OUTPUTS = 6


def trial_notes(before: Model, after: Model) -> list[str]:
    """How each output came out on seeded inputs, beside the original's."""
    try:
        original = run_model(before)
    except Error as error:
        return [f"Not tried, because the original does not run on seeded inputs. {error}"]
    try:
        outputs = run_model(after, original.inputs).outputs
    except Error as error:
        return [f"The result does not run, although the original does. {error}"]
    arrays = {name: value for name, value in outputs.items() if _is_numeric(value)}
    odd = [name for name, value in arrays.items() if not np.isfinite(_numbers(value)).all()]
    finite = f"but these outputs are not finite: {', '.join(odd)}" if odd else "with finite output"
    return [f"The result runs on seeded inputs, {finite}."] + [
        f"{name}: {_figures(value)}; the original has {_figures(original.outputs[name])}."
        for name, value in list(arrays.items())[:_MOST_OUTPUTS]
    ]


def _is_numeric(value: Any) -> bool:
    return isinstance(value, np.ndarray) and value.dtype.kind not in "OSUT"


def _numbers(array: Any) -> Any:
    return widened(array, dtype_of(array.dtype)).astype(np.float64)


def _figures(array: Any) -> str:
    with np.errstate(all="ignore"):
        rms = np.sqrt(np.square(_numbers(array)).mean()) if array.size else 0
    return f"shape {list(array.shape)} and RMS {rms:.3g}"
