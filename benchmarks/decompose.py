"""Fuse models, decompose them again, and compare the outputs with the original's.

    python -m benchmarks.decompose [--as-is] MODEL...

`--as-is` skips fusing, for models that onnxruntime has optimized. The inputs are those of
benchmarks/fuse.py.
"""

import argparse
from collections import Counter
from pathlib import Path

import onnxsmith
from benchmarks.fuse import deviation
from onnxsmith.transforms.decomposing.decompose import FUSED, decompose


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("models", nargs="+", type=Path)
    parser.add_argument("--as-is", action="store_true")
    arguments = parser.parse_args()
    for path in arguments.models:
        model = onnxsmith.load(path)
        fused = model if arguments.as_is else onnxsmith.fuse(model)
        outcome = decompose.run(fused, {})
        nodes = outcome.model.graph.nodes
        left = Counter(node.op_type for node in nodes if node.domain or node.op_type in FUSED)
        print(f"{path.stem}: {outcome.report.summary}; left {dict(left)}", *outcome.report.kept[:3])
        print(
            f"  {len(model.graph.nodes)}, {len(fused.graph.nodes)} and {len(nodes)} nodes, "
            f"deviation {deviation(path, outcome.model):.1e}",
            flush=True,
        )


if __name__ == "__main__":
    main()
