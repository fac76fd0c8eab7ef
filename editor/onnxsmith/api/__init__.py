"""The functions of the Python API that are not transforms. `onnxsmith` exports them."""

import os

PathLike = str | os.PathLike[str]
