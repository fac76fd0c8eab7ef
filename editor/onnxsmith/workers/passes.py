"""The libraries' passes, as the bridge calls them in the worker."""

from pathlib import Path


def convert_version(source: str, result: str, target: int) -> None:
    import onnx.version_converter

    model = onnx.load(source, load_external_data=False)
    Path(result).write_bytes(
        onnx.version_converter.convert_version(model, target).SerializeToString()
    )
