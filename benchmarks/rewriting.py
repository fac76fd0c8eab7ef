"""How the time to find and to replace a pattern grows with the graph, in CPU seconds.

python benchmarks/rewriting.py
"""

import sys
import tempfile
import time
from dataclasses import replace
from pathlib import Path

import onnx
from make_decoder import Decoder

import onnxsmith
from onnxsmith import plugin
from onnxsmith.matching import Rule, parse_pattern
from onnxsmith.model import Edit
from onnxsmith.transforms.patterns.rule_files import UserRule
from onnxsmith.transforms.patterns.search import search
from onnxsmith.transforms.rewriting import rewriters
from onnxsmith.transforms.rewriting.rules import apply_rules, find_matches

LAYERS = (213, 2128)  # 10,013 and 100,018 nodes
MOST_SECONDS, MOST_GROWTH = 1, 13
# Ten nodes, from the scores of an attention block to the residual connection.
TEXT = """
    scores = Mul (MatMul (query, Transpose <perm = [0, 1, 3, 2]> (key)), $scale)
    heads = MatMul (Softmax (Add (mask, scores)), value)
    y = Add (x, MatMul (Reshape (Transpose <perm = [0, 2, 1, 3]> (heads), shape), $weight))
"""
ATTENTION = parse_pattern(TEXT)
RULE = Rule("attention", ATTENTION, lambda rw, x: rw.op("Identity", x))


def find(model):
    return sum(len(find_matches(rw, [RULE])) for rw in rewriters(Edit(model)))


def find_similar(model):
    """As the panel and find-pattern do, with near misses."""
    return len(search(model, [UserRule("attention", TEXT)]).matches)


def find_and_replace(model):
    edit = Edit(model)
    count = sum(len(apply_rules(rw, [RULE])) for rw in rewriters(edit))
    edit.finish()
    return count


@plugin.transform("Cap Relu", check_errors=False)
def cap_relu(edit):
    """One change at a time."""
    for scope, node in edit.walk("Relu"):
        low, high = edit.unique_name("low"), edit.unique_name("high")
        scope.add_constant(plugin.Tensor.of(0, low, dtype=1))
        scope.add_constant(plugin.Tensor.of(6, high, dtype=1))
        scope.replace(replace(node, op_type="Clip", inputs=(node.inputs[0], low, high)))
    return plugin.Report("Capped")


def plug_in(model):
    return sum(node.op_type == "Clip" for node in cap_relu(model).graph.nodes)


def relu_chain(count):
    nodes = " ".join(f"v{n + 1} = Relu(v{n})" for n in range(count))
    text = f"g (float[1] v0) => (float[1] v{count}) {{ {nodes} }}"
    return onnx.parser.parse_model(f'<ir_version: 4, opset_import: ["" : 9]> {text}')


def best_seconds(work, path, expected):
    """Each time on a fresh model, so that building its index counts."""
    times = []
    for _ in range(3):
        model = onnxsmith.load(path)
        start = time.process_time()
        assert work(model) == expected
        times.append(time.process_time() - start)
    return min(times), len(model.graph.nodes)


def main():
    passed = len(ATTENTION.nodes) == 10
    with tempfile.TemporaryDirectory() as folder:

        def saved(make, counts):
            paths = {count: Path(folder, f"{count}.onnx") for count in counts}
            for count, path in paths.items():
                onnx.save(make(count), path)
            return paths

        decoders = saved(lambda layers: Decoder(16, None).build(layers), LAYERS)
        for work, paths in (
            (find, decoders),
            (find_similar, decoders),
            (find_and_replace, decoders),
            (plug_in, saved(relu_chain, (1600, 16_000))),
        ):
            (small, few), (large, many) = (best_seconds(work, p, n) for n, p in paths.items())
            print(
                f"{work.__name__}: {small:.3f} s at {few:,} nodes, {large:.2f} s at {many:,} "
                f"({large / small:.1f} times)"
            )
            passed &= large / small < MOST_GROWTH and (work is not find or large < MOST_SECONDS)
    return 0 if passed else 1


if __name__ == "__main__":
    sys.exit(main())
