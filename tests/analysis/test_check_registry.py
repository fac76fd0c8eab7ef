from dataclasses import replace

import pytest

import onnxsmith
from onnxsmith import plugin
from onnxsmith.analysis.checks import registry
from onnxsmith.analysis.findings import Analyser, analyse, find_problems
from onnxsmith.transforms import registry as transforms
from onnxsmith.transforms.fixes import registry as fixes
from tests.support.models import parse
from tests.support.problems import kinds

TEXT = "g (float[2] x) => (float[2] y) { a = Neg(x) y = Abs(a) }"


@pytest.fixture(autouse=True)
def own_registries(monkeypatch):
    transforms.all_transforms()
    monkeypatch.setattr(registry, "_groups", dict(registry._groups))
    monkeypatch.setattr(fixes, "_safe", dict(fixes._safe))
    monkeypatch.setattr(transforms, "_registered", dict(transforms._registered))


def test_a_group_runs_only_when_asked_for_and_sees_the_inferred_types():
    @registry.check("small-target")
    def inner_type(context):
        yield plugin.Problem("error", "target", str(context.type(context.scopes.main, "a")), "")

    model, analyser = parse(TEXT), Analyser()
    assert not onnxsmith.check(model)
    assert [p.message for p in find_problems(model, groups=["small-target"])] == ["float32[2]"]
    assert [p.kind for p in analyser.analyse(model, ["small-target"]).problems] == ["target"]
    assert not analyse(model).problems
    analyser.close()


def test_repair_applies_the_safe_fix_of_a_plug_in():
    @plugin.check
    def documented(context):
        if not context.model.doc_string:
            yield plugin.Problem("error", "undocumented", "No doc string.", "", "describe")

    @plugin.transform("Describe")
    def describe(edit):
        edit.set_model(replace(edit.model, doc_string="A model"))
        return plugin.Report("Described it")

    model = parse(TEXT)
    assert kinds(onnxsmith.repair(model)) == ["undocumented"]
    plugin.register_safe_fix(describe)
    assert not kinds(onnxsmith.repair(model))


@pytest.mark.parametrize("result", [None, ["text"]])
def test_a_faulty_check_of_a_plug_in_is_a_warning_that_names_it(result):
    @plugin.check
    def faulty(context):
        return result

    (problem,) = onnxsmith.check(parse(TEXT))
    assert problem.severity == "warning" and "“faulty” failed" in problem.message
