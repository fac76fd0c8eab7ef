"""How the time and memory of opening a graph grow with its size.

    python benchmarks/scaling.py [--netron-seconds S] [--cpu]

"Expand" is the time from Expand All until that is painted, and the memory of the whole process.
S is Netron's time for Kokoro on this machine; the limit is half of it.
--cpu judges processor time, for a busy machine.
"""

import argparse
import compileall
import os
import tempfile
from pathlib import Path

from awkward_graphs import KINDS
from big_models import HERE, LARGE, TENTH, cost_of, decoder, verdict

import onnxsmith

GROWTH = 12
MEGABYTES = 600


def costs(path, repeats):
    picture = path.with_suffix(".png")
    return {
        "open": cost_of("-m", "onnxsmith", path, "--screenshot", picture, repeats=repeats),
        "expand": cost_of(HERE / "canvas_speed.py", "--expand", path, repeats=repeats),
    }


def judge(name, small, large, arguments):
    results = []
    for work in small:
        times = [each[work].cpu if arguments.cpu else each[work].seconds for each in (small, large)]
        peaks = [each[work].megabytes for each in (small, large)]
        print(
            f"{name}, {work}: {times[0]:.2f} s and {peaks[0]:.0f} MB at 10,000 nodes, "
            f"{times[1]:.2f} s and {peaks[1]:.0f} MB at 100,000"
        )
        results += [
            verdict("  growth of time", times[1] / times[0], GROWTH),
            verdict("  growth of memory", peaks[1] / peaks[0], GROWTH),
        ]
        if name == "decoder":
            results.append(verdict("  memory", peaks[1], MEGABYTES, " MB"))
            if arguments.netron_seconds:
                results.append(verdict("  of Netron's", times[1] / arguments.netron_seconds, 0.5))
    return results


def main():
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--netron-seconds", type=float)
    parser.add_argument("--cpu", action="store_true")
    parser.add_argument("--repeats", type=int, default=2)
    parser.add_argument("--graphs", nargs="*", default=["decoder", *KINDS])
    arguments = parser.parse_args()
    compileall.compile_dir(Path(onnxsmith.__file__).parent, quiet=1)  # as installing does
    results = []
    with tempfile.TemporaryDirectory() as folder:
        os.environ.update(ONNXSMITH_HOME=folder, QT_QPA_PLATFORM="offscreen")
        for kind in arguments.graphs:
            if kind == "decoder":
                paths = [decoder(folder, layers) for layers in (TENTH, LARGE)]
            else:
                paths = [Path(folder, f"{kind}-{count}.onnx") for count in (10_000, 100_000)]
                for path in paths:
                    cost_of(HERE / "awkward_graphs.py", *path.stem.split("-"), path)
            results += judge(kind, *(costs(path, arguments.repeats) for path in paths), arguments)
    return 0 if all(results) else 1


if __name__ == "__main__":
    raise SystemExit(main())
