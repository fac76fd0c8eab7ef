"""onnx's node test cases, and other forms of them that compute the same."""

import pkgutil
import random
import re
from dataclasses import dataclass
from functools import cache
from importlib import import_module

import numpy as np
import onnx
from onnx import AttributeProto, TensorProto, helper, numpy_helper
from onnx.backend.test.case import node as node_tests

from benchmarks.node_sweep.judges import RUNNER, difference

_RANDOM = re.compile(r"bernoulli|random|training_dropout")


@dataclass
class Case:
    name: str
    model: onnx.ModelProto
    feeds: dict
    outputs: list
    judge: str  # onnxruntime if it passes the test, else onnx's reference evaluator


def _plain(value):
    if isinstance(value, TensorProto):
        return numpy_helper.to_array(value)
    return np.asarray(value) if isinstance(value, np.generic) else value


def node_test_cases(sample=0, pattern=""):
    """All of them, or one each from a seeded sample of the operators."""
    modules = sorted(each.name for each in pkgutil.iter_modules(node_tests.__path__))
    generator, tests = random.Random(0), []
    np.random.seed(0)
    for module in generator.sample(modules, min(sample, len(modules))) if sample else modules:
        found = _cases_of(module)
        tests += [generator.choice(found)] if sample and found else found
    return [test for test in tests if re.search(pattern, test.name)]


@cache
def _cases_of(module):
    """Importing a module generates its cases. Importing all of them takes many seconds."""
    known = len(node_tests._NodeTestCases)
    import_module(f"{node_tests.__name__}.{module}")
    return node_tests._NodeTestCases[known:]


def passing_cases(tests):
    for test in tests:
        inputs, expected = ([_plain(v) for v in values] for values in test.data_sets[0])
        feeds = {
            info.name: value for info, value in zip(test.model.graph.input, inputs, strict=False)
        }
        for judge in () if _RANDOM.search(test.name) else ("onnxruntime", "reference"):
            status, outputs = RUNNER.run(test.model, feeds, judge)
            if status == "ok" and not difference(
                outputs, expected, test.rtol, max(test.atol, 1e-6)
            ):
                if all(each.domain for each in test.model.opset_import):  # the other forms need it
                    test.model.opset_import.append(helper.make_opsetid("", 17))
                yield Case(test.name, test.model, feeds, outputs, judge)
                break


def copied(model):
    return onnx.ModelProto.FromString(model.SerializeToString())


def frozen(case, first=0):
    """The inputs from `first` on become initializers."""
    model = copied(case.model)
    model.ir_version = max(model.ir_version, 4)
    for info in list(model.graph.input)[first:]:
        if info.type.HasField("tensor_type"):
            model.graph.initializer.append(
                numpy_helper.from_array(case.feeds[info.name], info.name)
            )
            model.graph.input.remove(info)
    return model


def weights(case):
    return frozen(case, 1)


def plain(case):
    return case.model


def hidden(model):
    """Each result is an inner value, and no output declares a shape."""
    model = copied(model)
    for info in model.graph.output:
        if info.type.HasField("tensor_type"):
            model.graph.node.append(helper.make_node("Identity", [info.name], [info.name + "_out"]))
            info.name += "_out"
            info.type.tensor_type.ClearField("shape")
    return model


def plain_hidden(case):
    return hidden(case.model)


def weights_hidden(case):
    return hidden(weights(case))


def symbolic(case):
    """As `weights`, and every size of the first input is a symbol."""
    model = hidden(weights(case))
    for info in model.graph.input[:1]:
        for axis, dim in enumerate(info.type.tensor_type.shape.dim):
            dim.dim_param = f"d{axis}"
    return model


def in_branch(case):
    """As `weights`, inside an If whose condition is an input."""
    model = weights(case)
    graph = model.graph
    branch = helper.make_graph(graph.node, "branch", [], graph.output)
    for info in graph.output:
        info.name += "_out"
    del graph.node[:]
    names = [info.name for info in graph.output]
    graph.node.append(
        helper.make_node("If", ["taken"], names, then_branch=branch, else_branch=branch)
    )
    graph.input.append(helper.make_tensor_value_info("taken", TensorProto.BOOL, []))
    return model


def in_function(case):
    """As `weights`, inside a function whose attributes come from the call."""
    model = weights(case)
    graph, given = model.graph, []
    for attribute in graph.node[0].attribute if len(graph.node) == 1 else ():
        if attribute.type != AttributeProto.GRAPH:
            given.append(AttributeProto.FromString(attribute.SerializeToString()))
            name, kind = attribute.name, attribute.type
            attribute.CopyFrom(AttributeProto(name=name, type=kind, ref_attr_name=name))
    inputs = [each.name for each in (*graph.input, *graph.initializer)]
    outputs = [each.name for each in graph.output]
    model.functions.append(
        helper.make_function(
            "local", "F", inputs, outputs, graph.node, model.opset_import, [a.name for a in given]
        )
    )
    del graph.node[:]
    graph.node.append(helper.make_node("F", inputs, outputs, domain="local"))
    graph.node[0].attribute.extend(given)
    model.opset_import.append(helper.make_opsetid("local", 1))
    model.ir_version = max(model.ir_version, 8)
    return model
