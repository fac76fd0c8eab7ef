"""The ways in, the opset, and how the imported model reads."""

import shutil

import numpy as np
import onnx
import pytest

import onnxsmith
from onnxsmith.cli import main
from onnxsmith.formats import OpenOptions, open_model
from tests.support.models import as_bytes, floats, parse, run
from tests.support.paddle import CASES, assert_matches_paddle, copy_of
from tests.support.paddle_writing import Program, tensor_type

NET = CASES / "net_crnn"


def op_types(model):
    return [node.op_type for node in model.graph.nodes]


def conv(program, x, **attributes):
    kernel = program.parameter("conv.w", np.ones((2, 3, 1, 1), np.float32))
    geometry = {"strides": [1, 1], "paddings": [0, 0], "dilations": [1, 1], "groups": 1}
    return program.op("conv2d", x, kernel, **geometry, **attributes)


@pytest.mark.parametrize("name", ["inference.json", "inference.pdiparams"])
def test_either_file_opens_as_the_folder_does(name):
    assert as_bytes(onnxsmith.load(NET / name)) == as_bytes(onnxsmith.load(NET))


def test_a_renamed_parameter_file_is_found_and_named(tmp_path):
    case = copy_of("net_crnn", tmp_path)
    (case / "inference.pdiparams").rename(case / "inference (1).pdiparams")
    for path in (case, *case.glob("inference*")):
        opened = open_model(path)
        assert opened.notes == ("The weights come from inference (1).pdiparams.",)
        assert as_bytes(opened.model) == as_bytes(onnxsmith.load(NET))


def test_the_other_files_of_a_release_are_ignored(tmp_path):
    case = copy_of("net_crnn", tmp_path)
    (case / "config.json").write_text('{"Global": {"model_name": "crnn"}}')
    (case / "inference.yml").write_text("Global:\n  model_name: crnn\n")
    (case / "inference.pdiparams.info").write_bytes(b"\x80\x02}q\x00.")
    assert open_model(case).path == case / "inference.json"


def test_convert_writes_a_model_that_needs_no_paddle_file(tmp_path):
    case, target = copy_of("net_crnn", tmp_path), tmp_path / "out.onnx"
    assert main(["convert", str(case), "-o", str(target), "--opset", "13"]) == 0
    shutil.rmtree(case)
    model = onnxsmith.load(target)
    assert model.opset() == 13
    assert_matches_paddle(model, NET)


def test_the_transform_replaces_the_whole_model():
    before = parse("g (float[1] a) => (float[1] b) { b = Neg(a) }")
    after = onnxsmith.import_paddle(before, file=NET, opset=14)
    assert as_bytes(after) == as_bytes(onnxsmith.load(NET, opset=14))


def test_weights_stay_on_disk():
    model = onnxsmith.load(CASES / "net_mobilenet_v3")
    tensors = model.graph.initializers
    in_memory = sum(len(each.data) for each in tensors if isinstance(each.data, bytes))
    assert in_memory < sum(each.nbytes for each in tensors) / 20


@pytest.mark.parametrize("opset", range(11, 27))
def test_the_ir_version_is_the_lowest_for_the_opset(opset):
    proto = onnxsmith.load(CASES / "conv_basic", opset=opset).to_proto()
    assert [(each.domain, each.version) for each in proto.opset_import] == [("", opset)]
    assert proto.ir_version == onnx.helper.find_min_ir_version_for(proto.opset_import)


@pytest.mark.parametrize("opset", [10, 99])
def test_an_opset_out_of_range_is_refused(opset):
    with pytest.raises(onnxsmith.Error, match="opsets 11 to"):
        onnxsmith.load(NET, opset=opset)


def test_an_opset_that_is_too_low_names_the_operator_and_the_opset_that_serves():
    with pytest.raises(onnxsmith.Error, match=r"grid_sample.* needs opset 16"):
        onnxsmith.load(CASES / "grid_sample", opset=13)


def test_an_opset_that_onnxruntime_cannot_run_is_pointed_out():
    assert open_model(CASES / "roi_align", OpenOptions(21)).notes == ()
    assert "RoiAlign" in open_model(CASES / "roi_align", OpenOptions(22)).notes[0]


def test_inputs_and_outputs_keep_their_names_and_order(tmp_path):
    program = Program()
    z, _, a = (program.input(name, [2]) for name in ("z", "unused", "größe"))
    total = program.op("add", z, a)
    for name, value, position in (("third", total, 2), ("first", total, 0), ("second", z, 1)):
        program.op("fetch", value, name=name, col=position)
    model = onnxsmith.load(program.save(tmp_path))
    assert [each.name for each in model.graph.inputs] == ["z", "unused", "größe"]
    assert [each.name for each in model.graph.outputs] == ["first", "second", "third"]
    feeds = {"z": floats(1, 2), "unused": floats(0, 0), "größe": floats(10, 20)}
    assert np.array_equal(run(model, feeds), [[11, 22], [1, 2], [11, 22]])


def test_a_layer_is_one_node_named_by_its_path(tmp_path):
    program = Program()
    y = conv(program, program.input("x", [-1, 3, -1, -1]), struct_name="/Backbone/Conv2D_1/")
    bias = program.parameter("conv.b", floats(1, 2))
    y = program.op("add", y, program.op("reshape", bias, program.ints(1, -1, 1, 1)))
    y = program.op("cast", program.op("assign", y))
    program.op("relu", y)
    model = onnxsmith.load(program.save(tmp_path, y=y))
    (node,) = model.graph.nodes
    assert (node.name, node.inputs) == ("Backbone/Conv2D_1/Conv", ("x", "conv.w", "conv.b"))
    assert model.graph.inputs[0].type.shape == ("batch", 3, "height", "width")
    assert model.graph.outputs[0].type.shape == ("batch", 2, "height", "width")


def test_a_bias_stays_apart_if_the_convolution_has_another_reader(tmp_path):
    program = Program()
    plain = conv(program, program.input("x", [1, 3, 1, 1]))
    biased = program.op("add", plain, program.parameter("b", floats(1, 2).reshape(2, 1, 1)))
    model = onnxsmith.load(program.save(tmp_path, plain=plain, biased=biased))
    assert op_types(model) == ["Conv", "Add"]
    results = run(model, x=np.ones((1, 3, 1, 1), np.float32))
    assert [each.ravel().tolist() for each in results] == [[3, 3], [4, 5]]


def test_unknown_sizes_of_two_inputs_are_not_taken_to_be_equal(tmp_path):
    program = Program()
    y = program.op("add", program.input("a", [-1, 2]), program.input("b", [-1, 2]))
    model = onnxsmith.load(program.save(tmp_path, y=y))
    assert [each.type.shape[0] for each in model.graph.inputs] == ["a_batch", "b_batch"]
    assert run(model, a=floats([1, 2]), b=floats([1, 1], [2, 2]))[0].tolist() == [[2, 3], [3, 4]]


def test_operators_that_only_pass_values_on_leave_no_node(tmp_path):
    program = Program()
    a = program.op("feed", gives=tensor_type([2]), name="a", col=0)
    pair = program.op("0.combine", program.op("exp", a), program.op("relu", a))
    y = program.op("0.slice", pair, index=1)
    program.op("assert", y, summarize=20)
    program.op("0.shadow_output", y, output_name="kept")
    model = onnxsmith.load(program.save(tmp_path, y=y))
    assert op_types(model) == ["Relu"]
    assert run(model, a=floats(-1, 2))[0].tolist() == [0, 2]


@pytest.mark.parametrize("name", ["net_vit", "while_tensor_array", "params_all_dtypes", "attr_nan"])
def test_the_written_bytes_are_those_that_protobuf_would_write(name):
    written = as_bytes(onnxsmith.load(CASES / name))
    assert onnx.load_from_string(written).SerializeToString() == written


@pytest.mark.parametrize(
    ("shape", "sizes", "is_noted"),
    [
        ([-1, 6], [0, 0, 1], True),
        ([-1, -1, 6], [0, -1, 2, 3], True),
        ([-1, 6], [0, -1, 2], False),
        ([-1, 6], [-1, 2, 3], False),
        ([4, 6], [0, 0, 1], False),
    ],
)
def test_a_note_says_if_an_empty_reshape_could_differ_unnoticed(tmp_path, shape, sizes, is_noted):
    program = Program()
    x, result = program.input("x", shape), tensor_type([-1] * len(sizes))
    program.save(tmp_path, y=program.op("reshape", x, program.ints(*sizes), gives=result))
    assert any("empty tensor" in note for note in open_model(tmp_path).notes) == is_noted


def test_a_note_says_that_boxes_with_swapped_corners_can_differ():
    assert any("corners swapped" in note for note in open_model(CASES / "multiclass_nms").notes)
