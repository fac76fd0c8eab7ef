"""Puts onnx's node tests through the transforms, and broken copies of them through `check`.

    python -m benchmarks.node_sweep SAMPLE [--part transforms|mutants]

SAMPLE is how many operators to take one case of (0: all cases); the same number always takes the
same ones. onnxruntime is the judge, and onnx's reference evaluator where onnxruntime cannot run a
case. The exit status is 1 if a result was silently wrong or did not run, or on a traceback.
"""

import argparse
import json
import sys
import warnings
from collections import Counter, defaultdict

from benchmarks.node_sweep import mutants, transforms
from benchmarks.node_sweep.cases import node_test_cases, passing_cases

PARTS = {"transforms": transforms, "mutants": mutants}


def main():
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawTextHelpFormatter
    )
    parser.add_argument("sample", type=int)
    parser.add_argument("--part", choices=PARTS, default="transforms")
    parser.add_argument("--only", default="", help="a regex for transforms or kinds of mistake")
    parser.add_argument("--cases", default="", help="a regex for the names of test cases")
    parser.add_argument("--log", type=argparse.FileType("w"), help="the details, as JSON lines")
    options = parser.parse_args()
    warnings.simplefilter("ignore")
    part, counts = PARTS[options.part], defaultdict(Counter)
    tests, judges = node_test_cases(options.sample, options.cases), Counter()
    tests.sort(key=lambda test: len(test.model.graph.node))  # the slow ones last

    def cases():
        for case in passing_cases(tests):
            yield case
            judges[case.judge] += 1
            if judges.total() % 100 == 0:
                done = sum(counts.values(), Counter())
                print(f"{judges.total()} of {len(tests)} cases: {dict(done)}", file=sys.stderr)

    for row, outcome, case, detail in part.sweep(cases(), options.only):
        counts[row][outcome] += 1
        if options.log and outcome != part.OUTCOMES[0]:
            print(json.dumps([row, outcome, case, detail]), file=options.log, flush=True)
        if outcome in (*part.FAULTS, "missed"):
            print(f"{outcome}: {row}: {case}: {' '.join(detail.split())[-160:]}", flush=True)
    print(f"\nCases by judge: {dict(judges)}")
    print(" " * 30 + "".join(f"{column:>16}" for column in part.OUTCOMES))
    total = sum(counts.values(), Counter())
    for row, found in (*sorted(counts.items()), ("total", total)):
        print(f"{row:30}" + "".join(f"{found[column]:16}" for column in part.OUTCOMES))
    return any(total[fault] for fault in part.FAULTS)


if __name__ == "__main__":
    sys.exit(main())
