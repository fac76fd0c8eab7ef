"""Time and memory of the commands as whole processes, workers included.

    python benchmarks/commands.py [ROW...] [--layers N] [--rounds N] [--onnxslim PYTHON]

The large model's rows are measured against a floor: a process that runs onnx.load, check_model and
infer_shapes with data propagation on the same file. The rows minilm and piper run simplify beside
onnxslim, and need a Python that has it. Both sides take turns, and the least of each figure counts.
"""

import argparse
import sys
import tempfile
from pathlib import Path

import onnx
from big_models import LARGE, Cost, cost_with_workers, decoder, verdict
from real_models import TITLES, real_model

FLOOR = (
    "import onnx, sys; model = onnx.load(sys.argv[1]); onnx.checker.check_model(model); "
    "onnx.shape_inference.infer_shapes(model, data_prop=True)"
)
MOST_MEGABYTES = 700
# The command, and the most floors that it may take.
ROWS = {
    "check": ("check {model}", 1.5),
    "diff": ("diff {model} {edited}", 1.5),
    "simplify": ("simplify {model} -o {out}", 3),
    "to-float16": ("to-float16 {model} -o {out} --no-calibrate", 3),
    "set-batch": ("set-batch {model} -o {out} --size 2 --force", 3),
    "fuse": ("fuse {model} -o {out}", 3),
    "check-target": ("check {model} --target {target}", 3),
}
# The least speed-up over onnxslim, and the most nodes.
BESIDE_ONNXSLIM = {"minilm": (3, 323), "piper": (5, 2716)}


def onnxsmith(words, **values):
    return [sys.executable, "-m", "onnxsmith", *(word.format(**values) for word in words.split())]


def measure(commands, rounds, outputs):
    costs = {name: [] for name in commands}
    for _ in range(rounds):
        for path in outputs:
            path.unlink(missing_ok=True)  # replacing a file waits for the disk
        for name, command in commands.items():
            finds_faults = name in ("diff", "check-target")
            costs[name].append(cost_with_workers(*command, statuses=(0, int(finds_faults))))
    least = {name: Cost(*map(min, zip(*runs, strict=True))) for name, runs in costs.items()}
    for name, cost in least.items():
        print(f"{name:13}{cost.seconds:6.2f} s {cost.cpu:6.2f} CPU s {cost.megabytes:6.0f} MB")
    return least


def large_model(rows, folder, options):
    model, edited = decoder(folder, options.layers), folder / "edited.onnx"
    proto = onnx.load(model)
    print(f"{len(proto.graph.node):,} nodes")
    activations = [node for node in proto.graph.node if node.op_type == "Tanh"]
    activations[len(activations) // 2].op_type = "Softsign"
    onnx.save(proto, edited)
    outputs = {row: folder / f"{row}.onnx" for row in rows}
    commands = {"floor": [sys.executable, "-c", FLOOR, model]}
    for row, out in outputs.items():
        commands[row] = onnxsmith(
            ROWS[row][0], model=model, edited=edited, out=out, target=options.target
        )
    costs = measure(commands, options.rounds, outputs.values())
    floor = costs.pop("floor")
    for row, cost in costs.items():
        what = f"{row} ({cost.cpu / floor.cpu:.2f} floors of CPU time)"
        yield verdict(what, cost.seconds / floor.seconds, ROWS[row][1], " floors")
        yield verdict(f"{row}, memory", cost.megabytes, MOST_MEGABYTES, " MB")


def beside_onnxslim(name, folder, options):
    print(TITLES[name])
    model, outputs = real_model(name), (folder / "ours.onnx", folder / "theirs.onnx")
    commands = {
        "onnxsmith": onnxsmith(ROWS["simplify"][0], model=model, out=outputs[0]),
        "onnxslim": [options.onnxslim, "-m", "onnxslim", model, outputs[1]],
    }
    ours, theirs = measure(commands, options.rounds, outputs).values()
    nodes, their_nodes = (len(onnx.load(path).graph.node) for path in outputs)
    speed_up, most_nodes = BESIDE_ONNXSLIM[name]
    what = f"{theirs.seconds / ours.seconds:.1f} times as fast ({theirs.cpu / ours.cpu:.1f} by CPU)"
    yield verdict(f"{what}; share of its time", ours.seconds / theirs.seconds, 1 / speed_up)
    yield verdict(f"nodes (onnxslim leaves {their_nodes:,})", nodes, most_nodes)


def main():
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    known = [*ROWS, *BESIDE_ONNXSLIM]
    parser.add_argument("rows", nargs="*", metavar="ROW", help=", ".join(known))
    parser.add_argument("--layers", type=int, default=LARGE, help="of 47 nodes each")
    parser.add_argument("--rounds", type=int, default=3)
    parser.add_argument("--target", default="tensorrt-rtx", help="for check-target")
    parser.add_argument("--onnxslim", metavar="PYTHON")
    options = parser.parse_args()
    rows = options.rows or (known if options.onnxslim else list(ROWS))
    if unknown := set(rows) - set(known):
        parser.error(f"there is no row {min(unknown)}")
    if set(rows) - set(ROWS) and not options.onnxslim:
        parser.error("minilm and piper need --onnxslim")
    with tempfile.TemporaryDirectory() as folder:
        results = []
        if large := [row for row in rows if row in ROWS]:
            results += large_model(large, Path(folder), options)
        for name in (row for row in rows if row in BESIDE_ONNXSLIM):
            results += beside_onnxslim(name, Path(folder), options)
    return 0 if all(results) else 1


if __name__ == "__main__":
    sys.exit(main())
