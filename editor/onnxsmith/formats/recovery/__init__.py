"""Snapshots of unsaved documents, from which they come back after a crash.

A snapshot is a folder. Its manifest lists the stretches of files that, joined, are the model as
binary ONNX, and one stretch for each external tensor. Weights that still lie in the user's files
are only referred to; the graph and new weights are in the folder.
"""

from onnxsmith.formats.recovery.manifest import About, read_about
from onnxsmith.formats.recovery.reading import Recovered, recover
from onnxsmith.formats.recovery.writing import Recorder

__all__ = ["About", "Recorder", "Recovered", "read_about", "recover"]
