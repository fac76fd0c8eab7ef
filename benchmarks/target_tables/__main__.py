"""Holds the tables for TensorRT for RTX, OpenVINO, QNN and onnxruntime against those runtimes.

    python -m benchmarks.target_tables RECORDS                  # onnx's node tests
    python -m benchmarks.target_tables RECORDS MODEL.onnx ...   # real models

A verdict is "accepted", "cpu" (some nodes fall back) or "refused"; a crash counts as refused.
The runtimes' verdicts are kept in the folder RECORDS, so a second run tests only the tables. Empty
it after upgrading a runtime. The exit status is 1 if a table agrees on under 95% of a form of the
node tests, or disagrees on a real model.
"""

import argparse
import json
import sys
import warnings
from collections import Counter, defaultdict
from pathlib import Path

import onnx

import onnxsmith
from benchmarks.target_tables import real_models
from benchmarks.target_tables.cases import is_held_out, node_cases
from benchmarks.target_tables.recording import Records, verdict_of
from onnxsmith.analysis.shapes import infer_types
from onnxsmith.analysis.targets import assess

TARGETS = ("tensorrt-rtx", "openvino", "qnn", "onnxruntime-cpu")
_SAMPLE = 30  # operators


def node_tests(records, verbose):
    counts, known = defaultdict(Counter), {}
    for form, name, proto in node_cases():
        data = proto.SerializeToString()
        if data not in known:
            model = onnxsmith.load(proto)
            types = infer_types(model)
            known[data] = {each: verdict_of(assess(model, each, types)) for each in records}
        for target, ours in known[data].items():
            real = records[target].of(data)
            parts = ["all", real["verdict"], *["held out"] * is_held_out(name)]
            counts[target, form].update((part, ours == real["verdict"]) for part in parts)
            if verbose and ours != real["verdict"] and not is_held_out(name):
                print(f"{target}, {form}, {name}: table {ours}, runtime", real["verdict"], end=" ")
                print(" ".join("".join(real["reasons"][:1]).split())[:160])
    for (target, form), count in sorted(counts.items()):
        parts = ("all", "accepted", "cpu", "refused", "held out")
        totals = {part: count[part, True] + count[part, False] for part in parts}
        shares = (
            f"{p} {count[p, True]}/{n} ({count[p, True] / n:.1%})" for p, n in totals.items() if n
        )
        print(f"{target}, {form}:", ", ".join(shares))
    return all(count["all", True] >= 19 * count["all", False] for count in counts.values())


def write_sample(records, path):
    """For tests/targets/test_recorded_verdicts.py, which makes the same cases again."""
    rows = [{"onnx": onnx.__version__, "operators": _SAMPLE}]
    for form, name, proto in node_cases(_SAMPLE):
        model, data = onnxsmith.load(proto), proto.SerializeToString()
        real = {target: each.of(data)["verdict"] for target, each in records.items()}
        differs = [target for target in real if real[target] != verdict_of(assess(model, target))]
        rows.append({"case": f"{name}, {form}", **real, "differs": differs})
    path.write_text("".join(f"{json.dumps(row)}\n" for row in rows), "utf-8")


def models(records, paths):
    agree = True
    for name, model in (form for path in paths for form in real_models.forms(path)):
        for target, each in records.items():
            same, text = real_models.compare(name, model, target, each)
            print(f"{'' if same else 'DIFFERS: '}{target}, {name}: {text}", flush=True)
            agree &= same
    return agree


def main():
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawTextHelpFormatter
    )
    parser.add_argument("records", type=Path)
    parser.add_argument("models", type=Path, nargs="*")
    parser.add_argument("--target", choices=TARGETS, action="append", help="by default, all")
    parser.add_argument(
        "--verbose", action="store_true", help="list the differences, unless held out"
    )
    parser.add_argument(
        "--sample", type=Path, help="only write a seeded sample of the verdicts here"
    )
    options = parser.parse_args()
    warnings.simplefilter("ignore")
    options.records.mkdir(parents=True, exist_ok=True)
    records = {each: Records(options.records, each) for each in options.target or TARGETS}
    try:
        if options.sample:
            return write_sample(records, options.sample)
        if options.models:
            return int(not models(records, options.models))
        return int(not node_tests(records, options.verbose))
    finally:
        for each in records.values():
            each.close()


if __name__ == "__main__":
    sys.exit(main())
