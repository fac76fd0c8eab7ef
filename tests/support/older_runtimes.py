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
    "computes Attention and GroupQueryAttention otherwise for some masks and caches": [
        "test_standard.py::test_attention",
        "test_contrib_attention.py::test_group_query_attention[",
        "test_masks_and_scales_keep_their_effect",
        "test_a_nan_guard_goes[-inf]",
        "test_zeroing_the_masked_weights_goes",
        "test_a_decoder_layer_with_grouped_heads_and_a_cache",
    ],
    "lacks partial rotary embeddings, 2-bit weights and some fused activations": [
        "test_standard.py::test_rotary_embedding[4-",
        "test_rotary.py::test_part_of_a_head",
        "test_matmul_nbits[",
        "test_matmul_nbits_may_stay_quantized[2",
        "test_fused_conv[activation3]",
    ],
    "reflects more padding than there is data": ["test_sizes_that_run_are_found_unless"],
    "misreads the zero points of a 4-bit embedding": [
        "has_one_table[4-16-False-matmulnbits]",
        "test_both_forms_hold_the_same_numbers",
        "test_a_float16_model_gets_float16_scales[matmulnbits]",
    ],
    "has another quantizer API": ["less_error_than_the_quantizer_of_onnxruntime"],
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
