"""The converters, one module for each family of operators. Importing this registers them all."""

from onnxsmith.formats.dragon.operators import (  # noqa: F401
    arithmetic,
    creation,
    indexing,
    normalization,
    shapes,
    vision,
)
