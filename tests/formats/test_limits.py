"""A small file that asks for too much is refused, within a cap on memory and on processor time."""

import io
import json
import subprocess
import sys
import zipfile

import pytest
from numpy.lib import format as npy

from onnxsmith.formats.onnx.wire import varint
from tests.support.models import corpus_path
from tests.support.processes import python_environment

pytestmark = pytest.mark.skipif(sys.platform != "linux", reason="the caps are Linux's")

CAPPED = """
import resource, sys
resource.setrlimit(resource.RLIMIT_DATA, (1 << 30,) * 2)
resource.setrlimit(resource.RLIMIT_CPU, (20,) * 2)
from onnxsmith.cli import main
sys.exit(main(sys.argv[1:]))
"""


def field(number, content):
    return varint(number << 3 | 2) + varint(len(content)) + content


def model(graph):
    return b"\x08\x0a" + field(7, graph) + field(8, b"\x10\x12")


def nested_graphs():
    graph = b""
    for _ in range(2000):
        graph = field(1, field(5, field(6, graph)))
    return model(graph)


def huge_weight():
    dims = b"".join(b"\x08" + varint(1 << 40) for _ in range(3))
    return model(field(5, dims + b"\x10\x01" + field(8, b"w")))


def yaml_bomb():
    levels = [f"l{n}: &l{n} [{', '.join([f'*l{n - 1}'] * 9)}]" for n in range(1, 12)]
    return "\n".join(["version: 1", "l0: &l0 [x]", *levels, "schemas: [*l11]"]).encode()


CASES = {
    "entries": (lambda: model(b"\x0a\x00" * 20_000_000), "more than 2,000,000 entries"),
    "numbers": (lambda: model(field(1, field(5, field(8, bytes(60_000_000))))), "50,000,000"),
    "unpacked": (lambda: model(field(1, field(5, b"\x40\x01" * 50_000_001))), "50,000,000"),
    "inputs": (lambda: model(field(1, field(1, b"x") * 20_000_000)), "2,000,000 entries"),
    "nesting": (nested_graphs, "nested more than"),
    "syntax": (lambda: b"g () => () {" + b"y = If () <a = g () => () {" * 9999, "nested"),
    "json": (lambda: b'{"graph": ' + b"[" * 1_000_000, "nested|error"),
    "textproto": (lambda: b"graph {" + b"node < attribute < g < " * 99_999, "nested|error"),
}


def capped(*words):
    command = [sys.executable, "-c", CAPPED, *map(str, words)]
    done = subprocess.run(command, env=python_environment(), capture_output=True, text=True)
    assert "fault in onnxsmith" not in done.stderr and "enough memory" not in done.stderr
    return done


@pytest.mark.parametrize("case", CASES)
def test_a_model_past_a_limit(case, tmp_path):
    make, message = CASES[case]
    (tmp_path / "m.onnx").write_bytes(make())
    done = capped("info", tmp_path / "m.onnx")
    assert done.returncode == 2
    assert any(each in done.stderr for each in message.split("|"))


def test_text_past_its_size(tmp_path):
    with (tmp_path / "m.json").open("wb") as file:
        file.write(b'{"graph": ')
        file.truncate(3 << 30)  # sparse, so it takes no room
    assert "1 GB at most" in capped("info", tmp_path / "m.json").stderr


def test_a_weight_that_claims_more_than_it_holds(tmp_path):
    (tmp_path / "m.onnx").write_bytes(huge_weight())
    assert "holds 0 bytes" in capped("check", tmp_path / "m.onnx").stdout
    assert capped("randomize", tmp_path / "m.onnx", "-o", tmp_path / "o.onnx").returncode in (0, 2)


def test_yaml_that_expands(tmp_path):
    (tmp_path / "m.onnx").write_bytes(model(b""))
    (tmp_path / "s.yaml").write_bytes(yaml_bomb())
    done = capped("check", tmp_path / "m.onnx", "--schemas", tmp_path / "s.yaml")
    assert done.returncode == 2
    assert "s.yaml" in done.stderr


PADDLE = b'{"base_code": {"magic": "pir", "version": 1}, "program": '
RECIPE = b'{"format": "onnxsmith-recipe", "version": 1, "steps": '
DRAGON = b'op { type: "Relu" input: "x" output: "y" } input: "x" output: "y"'
# Each line of the input is a command. One process serves them all, since starting is slow.
EACH_CAPPED = CAPPED.replace(
    "sys.exit(main(sys.argv[1:]))",
    "import json\nfor line in sys.stdin: print('status', main(json.loads(line)), file=sys.stderr)",
)


def nested_branches(depth):
    regions = [{"blocks": []}]
    for _ in range(depth):
        regions = [{"blocks": [{"ops": [{"#": "1.if", "regions": regions}]}]}]
    return PADDLE + json.dumps({"regions": regions}).encode() + b"}"


def array_header(shape, dtype="<f4"):
    file = io.BytesIO()
    npy.write_array_header_1_0(file, {"descr": dtype, "fortran_order": False, "shape": shape})
    return file.getvalue()


def archive(count=1, method=zipfile.ZIP_STORED, claimed=None):
    file = io.BytesIO()
    with zipfile.ZipFile(file, "w", method) as made:
        made.writestr("x.npy", array_header((1 << 38,)))
        made.filelist[0].file_size = claimed or made.filelist[0].file_size
        made.filelist *= count
    return file.getvalue()


def test_the_other_formats_past_their_limits(tmp_path):
    mlp, out = corpus_path("mlp"), tmp_path / "out.onnx"
    commands = {
        "model": ["info"],
        "recipe": ["apply", mlp, "-o", out, "--recipe"],
        "schemas": ["check", mlp, "--schemas"],
        "inputs": ["run", mlp, "--inputs"],
    }
    bomb = archive(method=zipfile.ZIP_DEFLATED, claimed=1 << 41)
    cases = [  # the command, the file, its content, the size it is padded to, and the message
        ("model", "m.json", PADDLE, 3 << 30, "256 MiB"),
        ("model", "m.json", PADDLE + b"[" + b"[]," * 11_000_000, 0, "20,000,000 values"),
        ("model", "m.json", PADDLE + b"[" * 1_000_000, 0, "not valid JSON"),
        ("model", "m.json", nested_branches(100), 0, "more than 30 deep"),
        ("model", "graph.pbtxt", DRAGON, 3 << 30, "16 MiB"),
        ("model", "graph.pbtxt", DRAGON + b" op { arg {" * 99_999, 0, "syntax error"),
        ("model", "workspace.npz", bomb, 0, "100 times its size"),
        ("recipe", "r.json", RECIPE, 3 << 30, "64 MiB"),
        ("recipe", "r.json", RECIPE + b"[" + b"{}," * 3_000_000, 0, "5,000,000 values"),
        ("recipe", "r.json", RECIPE + b"[" * 1_000_000, 0, "nested too deeply"),
        ("schemas", "s.json", b'{"version": 1', 3 << 30, "4 MB"),
        ("schemas", "s.json", b'{"version": 1, "schemas": ' + b"[" * 1_000_000, 0, "nest"),
        ("schemas", "s.yaml", b"version: 1\nschemas: " + b"[" * 1_000_000, 0, "nest"),
        ("inputs", "x.npy", array_header((1 << 40,)), 0, "holds too little"),
        ("inputs", "x.npy", array_header((1,) * 99) + bytes(4), 0, "32 axes"),
        ("inputs", "x.npy", array_header((0, 1 << 70)), 0, "too long"),
        ("inputs", "x.npy", array_header((1 << 30,), "|S1"), 3 << 30, "4,194,304 strings"),
        ("inputs", "x.npz", bomb, 0, "100 times its size"),
        ("inputs", "x.npz", archive(100_001), 0, "100,000 arrays"),
        ("inputs", "x.npz", archive(method=zipfile.ZIP_BZIP2), 0, "not compressed as NumPy"),
        ("inputs", "x.pb", b"", 3 << 30, "2,048 MiB"),
    ]
    lines = []
    for number, (command, name, content, size, _) in enumerate(cases):
        path = tmp_path / str(number) / name
        path.parent.mkdir()
        if name == "workspace.npz":
            path.with_name("graph.pbtxt").write_bytes(DRAGON)
        with path.open("wb") as file:
            file.write(content)
            file.truncate(size or len(content))
        lines.append(json.dumps([*map(str, commands[command]), str(path)]))
    done = subprocess.run(
        [sys.executable, "-c", EACH_CAPPED],
        input="\n".join(lines),
        env=python_environment(),
        capture_output=True,
        text=True,
    )
    *answers, rest = done.stderr.split("status 2\n")
    assert not rest and len(answers) == len(cases), done.stderr
    for (*_, message), answer in zip(cases, answers, strict=True):
        assert message in answer.replace(str(tmp_path), "")
