"""The libraries' passes, as the bridge calls them in the worker."""

import logging
from pathlib import Path

from onnxsmith.progress import advance


def convert_version(source: str, result: str, target: int) -> None:
    import onnx.version_converter

    model = onnx.load(source, load_external_data=False)
    Path(result).write_bytes(
        onnx.version_converter.convert_version(model, target).SerializeToString()
    )


def quantize_dynamic(
    source: str, result: str, op_types: list[str], per_channel: bool, excluded: list[str]
) -> None:
    import onnx
    from onnxruntime import quantization

    advance("Quantizing")
    logging.disable(logging.WARNING)  # its advice is about its own command line
    quantization.quantize_dynamic(
        source,
        result,
        op_types_to_quantize=op_types,
        per_channel=per_channel,
        nodes_to_exclude=excluded,
        extra_options={"EnableSubgraph": True, "DefaultTensorType": onnx.TensorProto.FLOAT},
    )
