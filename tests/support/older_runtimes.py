"""With an onnxruntime older than the pinned one, skips the tests whose truth it cannot give.

With the pinned version, nothing here applies.
"""

import re
from importlib.metadata import PackageNotFoundError, version

import pytest
from packaging.version import Version

from tests.support.processes import ROOT

# Its own words for a model that is too new for it.
TOO_NEW = re.compile(
    r"Unsupported model IR version|Current official support for domain|NOT_IMPLEMENTED"
    r"|Could not find an implementation"
)
# Parts of test ids, by what onnxruntime 1.23 does with them.
FAULTS = {
    "refuses, and crashes on, other broken models than the pinned version": [
        "test_what_onnxruntime_refuses_is_an_error",
        "test_the_faults_that_were_missed_are_errors",
        "test_an_edit_that_stops_a_model_from_running",
    ],
    "has other contrib operators": ["test_the_stored_operators_are_those_of"],
    "ignores a function's overload": [
        "[function_overloads]",
        "else_refuses[inline-function]",
        "else_refuses[strip]",
    ],
    "fails on a reduction over no axes": [
        "ReduceMax <noop_with_empty_axes",
        "test_a_product_that_reduces_nothing",
    ],
    "crashes on a negative axis of Resize": ["Resize <axes = [-1]>"],
    "refuses padding as large as the kernel": ["[pool3d-0-11]", "[pool3d-0-5]"],
    "fails on an Einsum that copies": ["test_matches_paddle[einsum]", "another_opset[einsum]"],
}


def older_version():
    pins = (ROOT / "packaging" / "pins.txt").read_text(encoding="utf-8")
    try:
        installed = version("onnxruntime")
    except PackageNotFoundError:  # another build, such as onnxruntime-gpu
        from onnxruntime import __version__ as installed
    is_older = Version(installed) < Version(re.search(r"^onnxruntime==(\S+)", pins, re.M)[1])
    return installed if is_older else None


class OlderRuntime:
    def __init__(self, installed):
        self.name = f"onnxruntime {installed}"

    def pytest_collection_modifyitems(self, items):
        for item in items:
            for fault, parts in FAULTS.items():
                if any(part in item.nodeid for part in parts):
                    item.add_marker(pytest.mark.skip(f"{self.name} {fault}"))

    @pytest.hookimpl(wrapper=True)
    def pytest_runtest_call(self):
        try:
            return (yield)
        except Exception as error:
            if TOO_NEW.search(str(error)):
                pytest.skip(f"the model is too new for {self.name}")
            raise
