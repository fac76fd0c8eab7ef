"""Dragon cases: a folder with a graph, its workspace, and the outputs that Dragon computed."""

import numpy as np

import onnxsmith
from tests.support.models import DATA, assert_valid, run
from tests.support.paddle import recorded_runs

CASES = DATA / "dragon"


def assert_matches_dragon(model, folder):
    assert_valid(model)
    assert all(node.domain == "" for node in model.graph.nodes)
    [(inputs, wanted)] = recorded_runs(folder)
    results = run(model, dict(zip([x.name for x in model.graph.inputs], inputs, strict=True)))
    for info, got, want in zip(model.graph.outputs, results, wanted, strict=True):
        rtol, atol = (2e-3, 1e-3) if want.dtype == np.float16 else (1e-4, 1e-5)
        np.testing.assert_allclose(got, want, rtol, atol, err_msg=info.name, strict=True)
        declared = zip(info.type.shape, got.shape, strict=True)
        assert all(a == b for a, b in declared if isinstance(a, int)), info


def operator(kind, inputs, outputs="y", name="", **arguments):
    """An OperatorDef in text. Inputs and outputs are separated by spaces."""
    fields = [f'type: "{kind}" name: "{name or kind + "_1"}"']
    fields += [f'input: "{each}"' for each in inputs.split()]
    fields += [f'output: "{each}"' for each in outputs.split()]
    for key, value in arguments.items():
        is_list = isinstance(value, list)
        spellings = {int: ("i", "ints"), float: ("f", "floats"), str: ("s", "strings")}
        items = (f"{spellings[type(x)][is_list]}: {x!r}" for x in (value if is_list else [value]))
        fields.append(f'arg {{ name: "{key}" {" ".join(items)} }}')
    return f"op {{ {' '.join(fields)} }}"


def write_graph(folder, operators, tensors, inputs="x", outputs="y"):
    lines = [*operators, *(f'input: "{each}"' for each in inputs.split())]
    lines += [f'output: "{each}"' for each in outputs.split()]
    (folder / "graph.pbtxt").write_text("\n".join(lines), encoding="utf-8")
    np.savez(folder / "workspace.npz", **tensors)
    return folder


def imported(folder, *arguments, **named):
    model = onnxsmith.load(write_graph(folder, *arguments, **named))
    assert_valid(model)
    return model
