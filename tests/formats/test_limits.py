"""A small file that asks for too much is refused, within a cap on memory and on processor time."""

import subprocess
import sys

import pytest

from onnxsmith.formats.onnx.wire import varint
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
