"""The start of this source beside that of an earlier release, which it must not fall behind.

    python benchmarks/start_beside_release.py CHECKOUT [--pairs N]

Each start runs until the graph is painted. Single starts scatter by a tenth, so the two take turns,
and the median of the pairs' ratios counts. It needs a display, or QT_QPA_PLATFORM=offscreen.
"""

import argparse
import compileall
import tempfile
from pathlib import Path
from statistics import median

from beside_netron import TARGETS, time_a_start
from big_models import HERE, LARGE, decoder, verdict
from real_models import TITLES, real_model


def pair(path, sources, is_reversed):
    order = sources[::-1] if is_reversed else sources
    seconds = {source: time_a_start(path, PYTHONPATH=str(source))[0] for source in order}
    return [seconds[source] for source in sources]


def main():
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("checkout", type=Path)
    parser.add_argument("--pairs", type=int, default=40)
    arguments = parser.parse_args()
    sources = [(root / "editor").resolve() for root in (HERE.parent, arguments.checkout)]
    for source in sources:
        if not (source / "onnxsmith").is_dir():
            parser.error(f"{source} has no onnxsmith")
        compileall.compile_dir(source, quiet=1)  # as installing does
    results = []
    with tempfile.TemporaryDirectory() as folder:
        models = {TITLES[name]: real_model(name) for name in TARGETS}
        for title, path in (models | {"100,018 nodes": decoder(folder, LARGE)}).items():
            pairs = [pair(path, sources, number % 2) for number in range(arguments.pairs)]
            ours, theirs = map(median, zip(*pairs, strict=True))
            what = f"{title} ({ours:.3f} s, the release {theirs:.3f} s), times the release's"
            results.append(verdict(what, median(a / b for a, b in pairs), 1))
    return 0 if all(results) else 1


if __name__ == "__main__":
    raise SystemExit(main())
