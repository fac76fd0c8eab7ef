from itertools import pairwise

import pytest

import onnxsmith
from onnxsmith.operators import version_steps
from onnxsmith.operators.version_steps import ADAPTED, COMPATIBLE, REFUSED
from onnxsmith.schemas.schema import Arity
from onnxsmith.schemas.standard import standard_schemas
from onnxsmith.transforms.opsets.stepping import DOWN, UP
from tests.support.models import parse


def installed_steps():
    return {
        (new.name, new.since_version): (old, new)
        for versions in standard_schemas().values()
        for old, new in pairwise(versions)
    }


def test_every_step_of_the_installed_onnx_is_classified_once():
    classified = [*COMPATIBLE, *ADAPTED, *REFUSED]
    assert len(classified) == len(set(classified))
    assert sorted(installed_steps().keys() - set(classified)) == []


def test_operator_names_do_not_overlap_between_domains():
    names = [name for _, name in standard_schemas()]
    assert len(names) == len(set(names))


def test_the_adapted_steps_are_those_with_an_adapter():
    first = {(each[0].name, each[0].since_version) for each in standard_schemas().values()}
    assert UP.keys() | (DOWN.keys() - first) == ADAPTED


def test_a_compatible_step_removes_nothing_and_changes_no_default():
    def attributes(schema):
        # The first GRU misspells the default of its direction.
        return {
            (spec.name, spec.kind, spec.default and str(spec.default.value).replace("fow", "forw"))
            for spec in schema.attributes
        }

    for step, (old, new) in installed_steps().items():
        if step in COMPATIBLE:
            assert attributes(old) <= attributes(new) and not new.deprecated, step
            for before, after in ((old.inputs, new.inputs), (old.outputs, new.outputs)):
                assert len(before) <= len(after), step
                assert all(slot.arity == Arity.OPTIONAL for slot in after[len(before) :]), step


@pytest.mark.parametrize(("source", "target"), [(13, 14), (14, 13)])
def test_an_unclassified_step_is_refused_by_name(monkeypatch, source, target):
    monkeypatch.setattr(version_steps, "COMPATIBLE", COMPATIBLE - {("Relu", 14)})
    model = parse("g (float[2] x) => (float[2] y) { [first] y = Relu(x) }", source)
    with pytest.raises(
        onnxsmith.Error, match=r"“first”.*Relu, whose change in opset 14 is unknown"
    ):
        onnxsmith.convert_opset(model, target=target)
