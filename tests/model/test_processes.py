"""A loaded model gives the same weights in any process, and after any kind of copy."""

import copy
import os
import pickle
import shutil
import subprocess
import sys
import time

import pytest

import onnxsmith
from onnxsmith import Error
from tests.support.files import copy_of, weights_of
from tests.support.models import as_bytes, corpus
from tests.support.processes import python_environment

POOL = """
import hashlib, multiprocessing, sys, onnxsmith

def digest(seed):
    edited = onnxsmith.randomize(model, seed=seed)
    protos = [each.to_proto().SerializeToString() for each in (model, spooled, edited)]
    return hashlib.sha256(b"".join(protos)).hexdigest()

model = onnxsmith.load(sys.argv[1])
spooled = onnxsmith.randomize(model, seed=1000)
with multiprocessing.get_context("fork").Pool(4) as pool:
    in_children = pool.map(digest, range(24), chunksize=1)
assert in_children == list(map(digest, range(24)))
"""
FEW_DESCRIPTORS = """
import resource, shutil, sys, onnxsmith
resource.setrlimit(resource.RLIMIT_NOFILE, (256, 256))
paths = [shutil.copytree(sys.argv[1], f"{sys.argv[2]}/{n}") + "/m.onnx" for n in range(300)]
models = [onnxsmith.load(path) for path in paths]
for path in paths[::10]:
    onnxsmith.save(models[0], path, weights="inline")
assert len({model.to_proto().SerializeToString() for model in models}) == 1
"""
posix_only = pytest.mark.skipif(os.name != "posix", reason="needs fork or setrlimit")


@pytest.fixture
def heavy(tmp_path):
    """Its weights are large enough to stay in the data file, and new ones to go to the spool."""
    import numpy as np
    from onnx import helper, numpy_helper, save

    random = np.random.default_rng(0)
    weights = [
        numpy_helper.from_array(random.random((96, 96), np.float32), f"w{n}") for n in range(4)
    ]
    nodes = [helper.make_node("MatMul", [f"x{n}", f"w{n}"], [f"x{n + 1}"]) for n in range(4)]
    x, y = (helper.make_tensor_value_info(name, 1, [1, 96]) for name in ("x0", "x4"))
    graph = helper.make_graph(nodes, "heavy", [x], [y], weights)
    model = helper.make_model(graph, ir_version=9, opset_imports=[helper.make_opsetid("", 17)])
    (tmp_path / "heavy").mkdir()
    save(model, tmp_path / "heavy" / "m.onnx", save_as_external_data=True, location="data")
    return tmp_path / "heavy" / "m.onnx"


def run_script(script, *arguments):
    subprocess.run([sys.executable, "-c", script, *arguments], env=python_environment(), check=True)


@posix_only
def test_children_of_a_fork_read_and_make_the_same_weights(heavy):
    run_script(POOL, heavy)


@posix_only
def test_many_models_need_few_descriptors(heavy, tmp_path):
    run_script(FEW_DESCRIPTORS, heavy.parent, tmp_path / "copies")


@pytest.mark.parametrize("name", ["mlp", "external_one_file", "external_many_files"])
def test_a_pickle_outlives_the_files(name, tmp_path):
    model = onnxsmith.load(copy_of(name, tmp_path / "model"))
    model = onnxsmith.rename(model, old="#0", new="first", kind="node")  # builds the index
    pickled, expected = pickle.dumps(model), as_bytes(model)
    shutil.rmtree(tmp_path / "model")
    restored = pickle.loads(pickled)
    assert as_bytes(restored) == expected
    renamed = onnxsmith.rename(restored, old="first", new="again", kind="node")
    assert renamed.graph.nodes[0].name == "again"


def test_a_deep_copy_has_the_same_weights(heavy):
    model = onnxsmith.randomize(onnxsmith.load(heavy), seed=1)
    assert weights_of(copy.deepcopy({"model": model})["model"]) == weights_of(model)
    tensor = model.graph.initializers[0]
    assert (copy.deepcopy(tensor).array() == tensor.array()).all()


def test_new_nodes_get_other_ids_than_those_of_another_process(tmp_path):
    (tmp_path / "model").write_bytes(pickle.dumps(corpus("mlp")))
    script = (
        "import pickle, sys; from onnxsmith.plugin import Node\n"
        "model = pickle.load(open(sys.argv[1], 'rb'))\n"
        "assert Node().id > max(node.id for node in model.graph.nodes)"
    )
    run_script(script, tmp_path / "model")


@pytest.mark.skipif(sys.platform != "linux", reason="only there does ctime tell")
def test_a_write_that_keeps_size_and_time_is_noticed(heavy):
    model, data = onnxsmith.load(heavy), heavy.with_name("data")
    before, status = weights_of(model), data.stat()
    time.sleep(0.02)  # a tick of the file system's clock
    data.chmod(0o640)
    assert weights_of(model) == before
    time.sleep(0.02)
    with data.open("r+b") as file:
        file.write(b"other")
    os.utime(data, ns=(status.st_atime_ns, status.st_mtime_ns))
    for attempt in (lambda: onnxsmith.save(model, heavy), model.to_proto):
        with pytest.raises(Error, match="changed on disk"):
            attempt()


@posix_only
def test_a_data_file_that_is_renamed_stays_readable(heavy):
    model = onnxsmith.load(heavy)
    before = weights_of(model)
    time.sleep(0.02)
    heavy.with_name("data").rename(heavy.with_name("other"))
    assert weights_of(model) == before
