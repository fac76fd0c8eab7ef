"""Versions of one small model on disk, of which any mix can be told."""

import os
import shutil

import numpy as np
import onnx

import onnxsmith
from tests.support.models import session

LAYOUTS = {
    "inline": {},
    "one_file": {"save_as_external_data": True, "location": "weights.bin"},
    "many_files": {"save_as_external_data": True, "all_tensors_to_one_file": False},
}
WIDTH = 300


def write(folder, version, layout="one_file"):
    """y = x OP a OP b. The versions differ in operator and weights, so a mix gives neither's y."""
    operator = {"old": "Add", "new": "Mul", "other": "Sub"}[version]
    first = {"old": 2, "new": 5, "other": 11}[version]
    weights = [np.full(WIDTH, first + n, np.float32) for n in range(2)]
    x, y = (onnx.helper.make_tensor_value_info(name, 1, [WIDTH]) for name in "xy")
    nodes = [onnx.helper.make_node(operator, *ends) for ends in (("xa", "t"), ("tb", "y"))]
    tensors = list(map(onnx.numpy_helper.from_array, weights, "ab"))
    graph = onnx.helper.make_graph(nodes, version, [x], [y], tensors)
    model = onnx.helper.make_model(
        graph, ir_version=9, opset_imports=[onnx.helper.make_opsetid("", 17)]
    )
    folder.mkdir(parents=True, exist_ok=True)
    onnx.save(model, folder / "m.onnx", **LAYOUTS[layout])
    return folder / "m.onnx"


def version_at(path):
    by_output = {6: "old", 30: "new", -22: "other"}
    (y,) = session(path).run(None, {"x": np.ones(WIDTH, np.float32)})
    version = by_output[y[0]]
    for proto in (onnx.load(path), onnxsmith.load(path).to_proto()):
        a, b = (onnx.numpy_helper.to_array(each)[0] for each in proto.graph.initializer)
        operator = proto.graph.node[0].op_type
        assert by_output[{"Add": 1 + a + b, "Mul": a * b, "Sub": 1 - a - b}[operator]] == version
    return version


def half_saved(folder, data_renamed):
    """What version 0.1 left when it was killed before, or after, it renamed the data file."""
    path, new = write(folder, "old"), write(folder / "new", "new")
    staged = folder / ("weights.bin" if data_renamed else ".weights.bin.0123abcd.part")
    new.with_name("weights.bin").replace(staged)
    (folder / ".weights.bin.89abcdef.part").hardlink_to(staged)
    proto = onnx.load(new, load_external_data=False)
    for tensor in proto.graph.initializer:
        tensor.external_data[0].value = ".weights.bin.89abcdef.part"
    path.write_bytes(proto.SerializeToString())
    shutil.rmtree(new.parent)
    os.utime(staged, (0, 0))
    return path
