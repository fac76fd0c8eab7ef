"""Every registered transform, with seeded arguments, on every valid model of the corpus.

Set ONNXSMITH_SEEDS to try more draws than one.
"""

import os
import random
from functools import cache

import pytest

import onnxsmith
from onnxsmith.analysis.deviation import deviation
from onnxsmith.analysis.running import complete_inputs
from onnxsmith.transforms import all_transforms
from onnxsmith.ui.document import Document
from onnxsmith.ui.jobs import Jobs
from tests.support.arguments import MAY_BREAK, drawn_arguments
from tests.support.models import UNRUNNABLE, as_bytes, corpus, corpus_names, run

SEEDS = range(int(os.environ.get("ONNXSMITH_SEEDS", "1")))
BUILT_IN = [t for t in all_transforms() if t.function.__module__.startswith("onnxsmith.")]
# A valid model gives these nothing to do.
IDLE = {
    *("fuse", "remove-layers"),  # the corpus has no norms or repeated layers
    "adapt-nodes",
    *("add-missing-imports", "make-names-unique", "sort-nodes", "type-outputs", "locate-data"),
    *("deregister-schemas", "lower-random", "to-float32", "insert-cast", "add-missing-outputs"),
}


def errors(model):
    return [each for each in onnxsmith.check(model) if each.severity == "error"]


@cache
def case(name):
    model = corpus(name)
    return model, as_bytes(model), {each.kind for each in errors(model)}


@cache
def truth(name):
    model = case(name)[0]
    feeds = complete_inputs(model)
    return feeds, run(model, feeds)


def apply_and_undo(transform, name, arguments, jobs):
    """Returns whether the model changed."""
    model, data, known = case(name)
    document = Document(model, jobs)
    try:
        document.attempt(transform, **arguments)
    except onnxsmith.Error as refusal:
        assert len(str(refusal).split()) > 3
        assert "Error" not in str(refusal)
        assert document.model is model
    result = document.model
    assert document.undo_stack.count() == (result is not model)
    document.undo_stack.undo()
    assert as_bytes(document.model) == data
    if result is model:
        return False
    assert as_bytes(result)  # it can be written
    if name == "custom_domain_op":  # a cut is not refused because its type cannot be inferred
        known = known | {"untyped-output", "untyped-input"}
    if transform.name not in MAY_BREAK:
        assert [each.message for each in errors(result) if each.kind not in known] == []
    if transform.preserves_outputs and name not in UNRUNNABLE:
        assert_preserved(transform, name, result)
    return True


def edge_dtypes(model, names):
    edges = (*model.graph.inputs, *model.graph.outputs)
    return {info.name: info.type.dtype for info in edges if info.name in names}


def assert_preserved(transform, name, result):
    (feeds, outputs), model = truth(name), case(name)[0]
    names = {*feeds, *(info.name for info in model.graph.outputs)}
    if edge_dtypes(result, names) == edge_dtypes(model, names):  # or it was asked to change them
        for wanted, found in zip(outputs, run(result, feeds), strict=True):
            assert deviation(wanted, found, transform.tolerance).agrees


@pytest.mark.parametrize("transform", BUILT_IN, ids=lambda each: each.name)
def test_it_adds_no_error_and_undoes_or_else_refuses(transform, qapp, tmp_path):
    jobs, changes, failures = Jobs(), 0, []
    for name in corpus_names("valid"):
        for seed in SEEDS:
            key = f"{transform.name} {name} {seed}"
            arguments = drawn_arguments(transform, case(name)[0], key, tmp_path)
            try:
                changes += apply_and_undo(transform, name, arguments, jobs)
            except Exception as failure:
                failures.append(f"{name} with {arguments}: {failure!r:.400}")
    assert not failures, "\n".join(failures)
    assert changes or transform.name in IDLE


@pytest.mark.parametrize("transform", BUILT_IN, ids=lambda each: each.name)
def test_a_broken_model_gets_a_result_or_a_refusal(transform, tmp_path):
    """A few broken models for each transform, or all of them if more seeds are asked for."""
    names = corpus_names("broken")
    for name in names if len(SEEDS) > 1 else random.Random(transform.name).sample(names, 3):
        model = corpus(name)
        for seed in SEEDS:
            arguments = drawn_arguments(transform, model, f"{name} {seed}", tmp_path)
            try:
                result = transform(model, **arguments)
            except onnxsmith.Error as refusal:
                assert "Error" not in str(refusal), (name, arguments)
            else:
                assert as_bytes(result)
