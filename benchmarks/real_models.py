"""The published models that the benchmarks use. They are downloaded once, and never committed."""

import os
import sys
from pathlib import Path

SOURCES = {
    "minilm": ("Xenova/all-MiniLM-L6-v2", "onnx/model.onnx"),
    "kokoro": ("onnx-community/Kokoro-82M-v1.0-ONNX", "onnx/model.onnx"),
    "piper": ("rhasspy/piper-voices", "en/en_US/ljspeech/medium/en_US-ljspeech-medium.onnx"),
}
TITLES = {"minilm": "MiniLM", "kokoro": "Kokoro", "piper": "Piper"}


def real_model(name: str) -> Path:
    """NAME.onnx in the folder ONNXSMITH_MODELS if it is there, else from Hugging Face."""
    folder = os.environ.get("ONNXSMITH_MODELS")
    if folder and (path := Path(folder, f"{name}.onnx")).exists():
        return path
    try:
        from huggingface_hub import hf_hub_download
    except ImportError:
        sys.exit("Install huggingface_hub, or set ONNXSMITH_MODELS to a folder with the models.")
    return Path(hf_hub_download(*SOURCES[name]))
