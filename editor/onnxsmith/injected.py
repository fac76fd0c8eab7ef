"""What `model/` needs from a layer above it. The package's `__init__` supplies it."""

from collections.abc import Callable
from typing import Any

model_to_proto: Callable[[Any], Any]
