"""Fusing a `Graph`, and comparing the result with the original in onnxruntime."""

import numpy as np

import onnxsmith
from tests.support.models import assert_valid, session

SIZES = ({"B": 1, "S": 4, "P": 0, "T": 4}, {"B": 3, "S": 5, "P": 2, "T": 7})


def fused(g, *outputs, tolerance=2e-5, **options):
    """The outcome, once it is known to be valid and to compute the same."""
    model = g.model(*outputs)
    outcome = onnxsmith.fuse.run(model, options)
    assert_valid(outcome.model)
    before, after = session(model), session(outcome.model)
    for sizes in SIZES:
        feeds = g.feeds(**sizes)
        for old, new in zip(before.run(None, feeds), after.run(None, feeds), strict=True):
            assert np.isfinite(old).all() and (old.shape, old.dtype) == (new.shape, new.dtype)
            np.testing.assert_allclose(new, old, rtol=0, atol=tolerance * np.abs(old).max())
    return outcome


def op_types(outcome):
    return [node.op_type for node in outcome.model.graph.nodes]


def only(outcome, op_type):
    (node,) = (node for node in outcome.model.graph.nodes if node.op_type == op_type)
    return node


def refused(g, *outputs, **options):
    """The reasons that are reported, once the model is known to be untouched."""
    model = g.model(*outputs)
    outcome = onnxsmith.fuse.run(model, options)
    assert outcome.model is model
    return " ".join(reason for _, reason in outcome.report.kept)
