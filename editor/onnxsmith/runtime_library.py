"""onnxruntime with its telemetry off. No other module may import it.

Its official builds store a device id and upload events, on every system, unless the variable is
set before the library loads.
"""

import os

os.environ["ORT_DISABLE_TELEMETRY"] = "1"

import onnxruntime

# Builds that trace through Windows' ETW, such as those for DirectML, ignore the variable.
onnxruntime.disable_telemetry_events()

__all__ = ["onnxruntime"]
