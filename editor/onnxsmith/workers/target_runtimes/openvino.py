"""OpenVINO's ONNX front end and CPU plug-in. This module is imported in the worker only."""

import re
import sys
from pathlib import Path
from typing import Any

from onnxsmith.progress import advance
from onnxsmith.workers.target_runtimes.answers import Answer, Complaint, imported

# Importing openvino imports its converter, which reports that through openvino_telemetry.
_TELEMETRY = ("openvino_telemetry", "openvino.tools.ovc")

_NO_RULE = re.compile(r"No conversion rule found for operations: (.*)")
_FAILED = re.compile(r"^-- \S+ with a message:\n(.*?)(?=^-- |^Summary:|\Z)", re.M | re.S)
_NAMES = re.compile(r"<Node\(\w+\): (.*?)>'|Operation name: (.*)|with name '(.*?)'")
_NOISE = re.compile(
    r"Exception from \S+:\d+:|Check '.*' failed at \S+:\d+:|FrontEnd API failed with \w+:"
    r"|While validating (?:ONNX )?node '.*?'(?: with friendly_name '.*?')?:"
)


def ask(path: Path) -> Answer:
    modules: dict[str, Any] = sys.modules
    modules.update(dict.fromkeys(_TELEMETRY))  # None makes an import fail, which openvino allows
    openvino = imported("openvino")
    release = openvino.__version__.partition("-")[0]
    core = openvino.Core()
    try:
        advance("Reading the model in OpenVINO")
        model = core.read_model(str(path))
        advance("Compiling the model in OpenVINO")
        # The default precision depends on the processor.
        core.compile_model(model, "CPU", {"INFERENCE_PRECISION_HINT": "f32"})
    except RuntimeError as error:
        return Answer(release, complaints(str(error)))
    return Answer(release)


def complaints(message: str) -> tuple[Complaint, ...]:
    found = [
        Complaint("It has no conversion rule for this operator.", (), re.sub(r"-\d+$", "", name))
        for names in _NO_RULE.findall(message)
        for name in names.split(", ")
    ]
    for text in _FAILED.findall(message) or ([] if found else [message]):
        names = ["".join(groups) for groups in _NAMES.findall(text)]
        reason = " ".join(_NOISE.sub("", text).split()) or " ".join(text.split())
        found.append(Complaint(reason, (*reversed(names), text)))
    return tuple(found)
