"""Running the product in a process of its own."""

import os
from pathlib import Path

ROOT = Path(__file__).parents[2]


def python_environment(**variables):
    """One in which `import onnxsmith` and `import tests` find this checkout."""
    paths = os.pathsep.join([str(ROOT / "editor"), str(ROOT)])
    return {**os.environ, "PYTHONPATH": paths, "OPENBLAS_NUM_THREADS": "1", **variables}
