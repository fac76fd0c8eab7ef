"""Models of one node, and running them before and after `decompose`."""

import numpy as np
import onnx
from onnx import helper, numpy_helper

import onnxsmith
from onnxsmith.transforms.decomposing.decompose import FUSED, decompose
from tests.support.models import assert_valid, session

_random = np.random.default_rng(0)


def normal(*shape, dtype=np.float32):
    return _random.standard_normal(shape).astype(dtype)


def integers(high, *shape, dtype=np.int32):
    return _random.integers(0, high, shape).astype(dtype)


def int32(values):
    return np.array(values, np.int32)


class Case:
    """One node. An input is an array, or None to leave it out.

    The slots in `constants` are initializers. The other inputs have no fixed dimension, unless
    `static` is set. `outputs` has a letter for each output that is used, and `-` for the others.
    """

    def __init__(
        self,
        op_type,
        *inputs,
        domain="com.microsoft",
        opset=17,
        outputs="y",
        constants=(),
        static=False,
        **attributes,
    ):
        arrays = {f"in{slot}": x for slot, x in enumerate(inputs) if x is not None}
        stored = {f"in{slot}" for slot in constants} & arrays.keys()
        self.feeds = {name: x for name, x in arrays.items() if name not in stored}
        names = [f"in{slot}" * (x is not None) for slot, x in enumerate(inputs)]
        results = [letter.strip("-") for letter in outputs]
        graph = helper.make_graph(
            [helper.make_node(op_type, names, results, "/layer/node", domain=domain, **attributes)],
            "case",
            [
                helper.make_tensor_value_info(
                    name,
                    helper.np_dtype_to_tensor_dtype(x.dtype),
                    x.shape if static else [None] * x.ndim,
                )
                for name, x in self.feeds.items()
            ],
            [onnx.ValueInfoProto(name=name) for name in results if name],
            [numpy_helper.from_array(arrays[name], name) for name in sorted(stored)],
        )
        imports = [helper.make_opsetid(*each) for each in {domain: 1, "": opset}.items()]
        self.proto = helper.make_model(graph, opset_imports=imports, ir_version=10)
        self.model = onnxsmith.load(self.proto)

    def run(self):
        return session(self.model).run(None, self.feeds)

    def check(self, expected=None, tolerance=2e-5, **options):
        """Asserts that only simple standard operators remain, and that they compute the same."""
        expected = self.run() if expected is None else expected
        for info, array in zip(self.proto.graph.output, expected, strict=True):
            dtype = helper.np_dtype_to_tensor_dtype(array.dtype)
            info.type.CopyFrom(helper.make_tensor_type_proto(dtype, [None] * array.ndim))
        outcome = decompose.run(onnxsmith.load(self.proto), options)
        assert not outcome.report.kept
        result = outcome.model
        assert [(o.domain, o.version) for o in result.opsets] == [("", self.model.opset())]
        assert options or not FUSED & operators_of(result)
        assert_valid(result)
        for got, wanted in zip(session(result).run(None, self.feeds), expected, strict=True):
            assert (got.shape, got.dtype) == (wanted.shape, wanted.dtype)
            scale = max(np.abs(wanted[np.isfinite(wanted)]).max(initial=0), 1)
            np.testing.assert_allclose(got, wanted, rtol=0, atol=tolerance * scale)
        return result

    def reason(self, **options):
        """Why the node is kept."""
        outcome = decompose.run(self.model, options)
        assert outcome.model is self.model
        ((_, reason),) = outcome.report.kept
        return reason


def operators_of(model):
    return {node.op_type for node in model.graph.nodes}
