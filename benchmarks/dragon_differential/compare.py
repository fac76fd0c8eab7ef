"""Imports the cases that record.py saved, and lists those that differ from Dragon.

From the project's root: python -m benchmarks.dragon_differential.compare FOLDER [OPSET]
"""

import logging
import sys
from pathlib import Path

import onnxsmith
from tests.support.dragon import assert_matches_dragon


def main(folder, opset=None):
    logging.getLogger("onnxsmith").setLevel(logging.ERROR)
    cases, failures = sorted(path.parent for path in Path(folder).glob("*/io.npz")), 0
    for case in cases:
        try:
            assert_matches_dragon(onnxsmith.load(case, opset=opset and int(opset)), case)
        except Exception as error:
            failures += 1
            print(f"{case.name}: {type(error).__name__}: {' '.join(str(error).split())[:260]}")
    print(f"{len(cases) - failures} of {len(cases)} cases match Dragon.")
    return int(bool(failures) or not cases)


if __name__ == "__main__":
    sys.exit(main(*sys.argv[1:]))
