"""Damaged, mismatched and unsupported files get a message that names the cause."""

import codecs
import json
import random
import re
import shutil

import numpy as np
import pytest

import onnxsmith
from onnxsmith.cli import main
from onnxsmith.errors import NeedsConsent
from onnxsmith.formats import OpenOptions, open_model
from onnxsmith.formats.paddle.files import CONVERSION_SCRIPT
from tests.support.models import as_bytes, assert_valid, floats, run
from tests.support.paddle import CASES, copy_of, unsupported_program
from tests.support.paddle_writing import Program, operations, record, tensor_type

# A ProgramDesc with one empty block.
OLD_PROGRAM = b"\x0a\x0d\x08\x00\x10" + b"\xff" * 9 + b"\x01"


def refusal(path, **options):
    with pytest.raises(onnxsmith.Error) as raised:
        onnxsmith.load(path, **options)
    return raised.value


@pytest.fixture
def layers(tmp_path):
    """x @ a @ b, with the parameters in the other order than their records."""
    program = Program()
    b = program.parameter("b", np.ones((30, 4), np.float32))
    a = program.parameter("a", np.ones((3, 30), np.float32))
    y = program.op("matmul", program.op("matmul", program.input("x", [-1, 3]), a), b)
    return program.save(tmp_path / "layers", y=y)


def test_unsupported_operators_are_all_listed_with_counts(tmp_path):
    error = refusal(unsupported_program(tmp_path))
    assert isinstance(error, NeedsConsent)
    assert "custom_op.warp (1), lgamma (2)" in str(error)


def test_an_unsupported_operator_whose_result_is_unused_is_ignored(tmp_path):
    program = Program()
    x = program.input("x", [2])
    program.op("relu", program.op("lgamma", x, program.parameter("w", floats(1, 2))))
    model = onnxsmith.load(program.save(tmp_path, y=program.op("abs", x)))
    assert run(model, x=floats(-1, 2))[0].tolist() == [1, 2]


def test_an_unsupported_operator_inside_a_loop_is_listed(tmp_path):
    case = copy_of("while_counter", tmp_path)
    document = json.loads((case / "inference.json").read_text())
    loop = next(op for op in operations(document) if op["#"] == "1.while")
    next(op for op in loop["regions"][0]["blocks"][0]["ops"] if "scale" in op["#"])["#"] = "1.odd"
    (case / "inference.json").write_text(json.dumps(document))
    assert "odd (1)" in str(refusal(case))
    assert_valid(onnxsmith.load(case, placeholders=True))


def test_placeholders_are_marked_typed_and_keep_their_attributes(tmp_path):
    opened = open_model(unsupported_program(tmp_path), OpenOptions(placeholders=True))
    assert "cannot run until" in opened.notes[0]
    proto = opened.model.to_proto()
    assert [(node.domain, node.op_type) for node in proto.graph.node] == [
        ("paddle.unsupported", "lgamma"),
        ("", "Relu"),
        ("paddle.unsupported", "lgamma"),
        ("paddle.unsupported", "custom_op_warp"),
    ]
    assert proto.graph.node[-1].attribute[0].ints == [1, 2]
    assert len(proto.graph.value_info) == 3
    assert proto.metadata_props[0].key == "onnxsmith.placeholders"
    assert_valid(opened.model)


def test_the_command_names_the_flag_that_imports_anyway(tmp_path, capsys):
    words = ["convert", str(unsupported_program(tmp_path)), "-o", str(tmp_path / "out.onnx")]
    assert main(words) == 2
    assert "--placeholders" in capsys.readouterr().err
    assert not (tmp_path / "out.onnx").exists()
    assert main([*words, "--placeholders"]) == 0


@pytest.mark.parametrize(
    ("kind", "attributes", "named"),
    [
        ("pixel_shuffle", {"upscale_factor": 2, "data_format": "CHWN"}, "data_format = 'CHWN'"),
        ("dropout", {"p": 0.5, "is_test": True, "mode": "sideways"}, "mode = 'sideways'"),
        (
            "pool2d",
            {
                "pooling_type": "avg",
                "kernel_size": [1, 1],
                "adaptive": True,
                "global_pooling": True,
            },
            "global_pooling = True",
        ),
        ("relu", {"leak": 0.5}, "leak = 0.5"),
        ("maxout", {"axis": 1, "groups": 2**31}, "groups = 2147483648"),
        ("softmax", {"axis": 7}, "no axis 7"),
        ("softmax", {}, "“axis” is missing"),
    ],
)
def test_an_attribute_that_cannot_be_honoured_is_an_error(tmp_path, kind, attributes, named):
    program = Program()
    y = program.op(kind, program.input("x", [1, 4, 2, 2]), struct_name="/Head/", **attributes)
    message = str(refusal(program.save(tmp_path, y=y), placeholders=True))
    assert named in message
    assert f"The {kind} in Head" in message


def test_an_axis_that_is_computed_at_run_time_is_an_error(tmp_path):
    program = Program()
    operands = program.input("x", [2, 2]), program.input("axis", [1], "int64")
    y = program.op("unsqueeze", *operands, gives=tensor_type([-1] * 3))
    assert "only at run time" in str(refusal(program.save(tmp_path, y=y)))


def test_a_missing_parameter_file_is_named(layers):
    (layers / "inference.pdiparams").unlink()
    error = refusal(layers)
    assert "inference.pdiparams is missing" in str(error)
    assert "“a”" in str(error)
    assert error.option == "without_weights"


def test_the_structure_alone_is_marked_and_has_no_made_up_values(layers, tmp_path):
    (layers / "inference.pdiparams").unlink()
    opened = open_model(layers, OpenOptions(without_weights=True))
    assert "no weights" in opened.notes[0]
    onnxsmith.save(opened.model, tmp_path / "bare.onnx")
    for model in (opened.model, onnxsmith.load(tmp_path / "bare.onnx")):
        assert "no weights" in model.doc_string
        assert {each.name: each.dims for each in model.graph.initializers} == {
            "a": (3, 30),
            "b": (30, 4),
        }
        assert all(each.fault() for each in model.graph.initializers)
    assert "imported without its weights" in onnxsmith.check(model)[0].message


@pytest.mark.parametrize("name", sorted(path.parent.name for path in CASES.glob("*/*.pdiparams")))
def test_any_model_can_be_imported_without_weights(name):
    whole, bare = (onnxsmith.load(CASES / name, without_weights=each) for each in (False, True))
    assert [each.name for each in bare.graph.outputs] == [e.name for e in whole.graph.outputs]


def test_a_parameter_file_cut_anywhere_names_the_parameter(layers):
    path = layers / "inference.pdiparams"
    whole, first = path.read_bytes(), len(record(np.ones((3, 30), np.float32)))
    for length in [*range(30), first - 1, first, first + 10, len(whole) - 1]:
        path.write_bytes(whole[:length])
        message = str(refusal(layers / "inference.json"))
        assert "inference.pdiparams is cut short" in message
        assert ("“a”" if length < first else "“b”") in message


@pytest.mark.parametrize(
    ("second", "named"),
    [
        (record(np.ones((4, 30), np.float32)), "“b” (2 of 2) should be float32[30, 4]"),
        (record(np.ones((30, 4), np.int32)), "the file holds int32[30, 4]"),
        (record(np.ones((30, 4), np.float32)) + b"more", "4 bytes follow"),
        (b"\x01" * 600, "“b” (2 of 2) has no valid record"),
    ],
    ids=["shape", "dtype", "longer", "noise"],
)
def test_parameters_of_another_model_are_refused(layers, second, named):
    (layers / "inference.pdiparams").write_bytes(record(np.ones((3, 30), np.float32)) + second)
    message = str(refusal(layers))
    assert "inference.pdiparams does not belong to inference.json" in message
    assert named in message


@pytest.mark.parametrize("name", ["inference.json", "inference.pdiparams"])
def test_a_large_file_pointer_in_place_of_a_file_is_explained(layers, name):
    pointer = "version https://git-lfs.github.com/spec/v1\noid sha256:00\nsize 900\n"
    (layers / name).write_text(pointer)
    assert "LFS" in str(refusal(layers))


def test_lod_levels_are_skipped(layers):
    arrays = np.ones((3, 30), np.float32), np.full((30, 4), 2, np.float32)
    (layers / "inference.pdiparams").write_bytes(b"".join(record(a, [[0, 3]]) for a in arrays))
    assert run(onnxsmith.load(layers), x=floats([1, 2, 3]))[0].tolist() == [[360] * 4]


def test_parameters_without_their_graph(layers):
    (layers / "inference.json").unlink()
    for path in (layers, layers / "inference.pdiparams"):
        assert "inference.json, is not beside it" in str(refusal(path))


@pytest.mark.parametrize("opened", ["", "inference.pdmodel", "inference.pdiparams"])
def test_the_older_format_gives_a_script_that_converts_it(layers, opened):
    (layers / "inference.json").unlink()
    (layers / "inference.pdmodel").write_bytes(OLD_PROGRAM)
    message = str(refusal(layers / opened))
    assert "older format" in message
    assert message.split("\n\n")[1] + "\n" == CONVERSION_SCRIPT


def test_the_older_format_is_known_under_any_name(tmp_path):
    (tmp_path / "__model__").write_bytes(OLD_PROGRAM)
    assert "older format" in str(refusal(tmp_path / "__model__"))


def test_a_folder_with_both_formats_opens_the_newer(layers):
    (layers / "inference.pdmodel").write_bytes(OLD_PROGRAM)
    assert open_model(layers).path.name == "inference.json"
    assert "Open inference.json" in str(refusal(layers / "inference.pdmodel"))


@pytest.mark.parametrize(
    "resave",
    [
        lambda document: json.dumps(document, indent=4).encode(),
        lambda document: json.dumps(document, indent="\t").replace("\n", "\r\n").encode(),
        lambda document: codecs.BOM_UTF8 + json.dumps(document).encode(),
        lambda document: json.dumps(document, indent=1).encode("utf-16"),
        lambda document: json.dumps(dict(reversed(document.items()))).encode(),
        lambda document: json.dumps(json.loads(json.dumps(document), parse_int=float)).encode(),
    ],
    ids=["indented", "crlf", "bom", "utf16", "header_last", "decimal_points"],
)
def test_a_file_that_an_editor_saved_reads_the_same(tmp_path, resave):
    case = copy_of("net_crnn", tmp_path)
    path = case / "inference.json"
    path.write_bytes(resave(json.loads(path.read_bytes())))
    assert as_bytes(onnxsmith.load(case)) == as_bytes(onnxsmith.load(CASES / "net_crnn"))


@pytest.mark.parametrize(
    ("damage", "named"),
    [
        (lambda text: text[:300], "cut short"),
        (lambda text: text.replace('"version": 4', '"version": 5'), "format version 5"),
        (lambda text: text.replace('"blocks"', '"bricks"'), "“blocks” is missing"),
        (lambda text: text.replace("0.t_f32", "0.t_f24"), "0.t_f24 is unknown"),
        (lambda text: text.replace('"I": [{"%": 3}', '"I": [{"%": 77}'), "reads value 77"),
        (lambda text: text.replace('[{"%": 3}', '[{"%": "x"}'), '“I”) of operator 4 (matmul), "x"'),
        (lambda text: text.replace('"D": 0}', '"D": "x"}'), "“col” of operator 6 (fetch)"),
        (lambda text: text.replace("[30, 4]", "null"), "(“O”) of operator 1 (builtin.parameter)"),
        (lambda text: text.replace("1.fetch", "1.print"), "has no outputs"),
        (lambda text: text.replace('"D": "y"', '"D": "x"'), "belongs to another value"),
        (lambda text: text.replace('"ops": [', '"ops": ' + "[" * 100_000), "not valid JSON"),
    ],
)
def test_a_damaged_program(layers, damage, named):
    path = layers / "inference.json"
    path.write_text(damage(path.read_text()))
    assert named in str(refusal(layers))


def test_a_huge_constant_is_left_for_the_runtime(tmp_path):
    program = Program()
    shape = [1 << 20, 1 << 20]
    huge = program.op("full", gives=tensor_type(shape), shape=shape, value=1.0)
    model = onnxsmith.load(program.save(tmp_path, y=program.op("exp", huge)))
    assert [node.op_type for node in model.graph.nodes] == ["ConstantOfShape", "Exp"]


def _places(node):
    for key, child in node.items() if isinstance(node, dict) else enumerate(node):
        yield node, key
        if isinstance(child, dict | list):
            yield from _places(child)


def mutated(document, rng):
    """Change what the importer reads most: operands, attribute values and sizes."""
    places = list(_places(document["program"]))
    numbers = [(node, key) for node, key in places if type(node[key]) in (int, float)]
    node, key = rng.choice(rng.choice([places, numbers, numbers]))
    if rng.random() < 0.15:
        del node[key]
    else:
        extremes = [2**31, 2**40, 10**30, -(2**63), 1e300, float("nan"), float("inf")]
        node[key] = rng.choice([*range(-2, 9), *extremes, None, "", "x", [], {}, True, [1, 2]])
    return document


@pytest.mark.parametrize("seed", range(4))
def test_a_mutated_program_imports_or_is_refused(tmp_path, seed):
    rng = random.Random(seed)
    small = [path for path in sorted(CASES.glob("*/*.json")) if path.stat().st_size < 20_000]
    refused = 0
    for number in range(60):
        source = rng.choice(small)
        case = shutil.copytree(source.parent, tmp_path / str(number))
        (case / source.name).write_text(json.dumps(mutated(json.loads(source.read_text()), rng)))
        try:
            assert as_bytes(onnxsmith.load(case, placeholders=True))
        except onnxsmith.Error as error:
            assert not re.search("NoneType|literal|object (is|has)|out of range", str(error))
            refused += 1
    assert 0 < refused < 60


def test_a_mutated_parameter_file_imports_or_is_refused(layers):
    path, rng, refused = layers / "inference.pdiparams", random.Random(0), 0
    whole = path.read_bytes()
    second = whole.index(bytes(16), 20)
    for _ in range(200):
        at = rng.choice([0, second]) + rng.randrange(28)  # in the head of a record
        path.write_bytes(
            whole[:at] + rng.randbytes(rng.randrange(9)) + whole[at + rng.randrange(9) :]
        )
        try:
            assert as_bytes(onnxsmith.load(layers))
        except onnxsmith.Error:
            refused += 1
    assert refused > 150
