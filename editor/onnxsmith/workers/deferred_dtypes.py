"""Keeps ml_dtypes out of the analysis worker until something computes with it.

Its import registers thousands of NumPy loops, which takes longer than importing onnx and analysing
a small model. onnx and onnx-ir import it to fill their tables of NumPy dtypes. Analysis gives them
values of NumPy's own dtypes only, so in that worker the other entries can be placeholders.
"""

import sys
from functools import cache
from importlib import import_module
from types import ModuleType
from typing import Any

_NAME = "ml_dtypes"
_DTYPE_PREFIXES = ("bfloat", "float", "int", "uint")


class _Deferred(ModuleType):
    def __getattr__(self, name: str) -> Any:
        if name.startswith("__"):
            raise AttributeError(name)
        caller = sys._getframe(1)
        fills_table = caller.f_code.co_name == "<module>" and name.startswith(_DTYPE_PREFIXES)
        if fills_table and caller.f_globals["__name__"].startswith(("onnx.", "onnx_ir.")):
            return _placeholder(name)
        if sys.modules.get(_NAME) is self:
            del sys.modules[_NAME]
        return getattr(import_module(_NAME), name)


@cache
def _placeholder(name: str) -> Any:
    """A dtype that equals no other, and to which no number can be converted."""
    import numpy as np

    return np.dtype([(name, "V1")])


def defer_ml_dtypes() -> None:
    sys.modules.setdefault(_NAME, _Deferred(_NAME))
