"""Import the models that record.py wrote, and compare their results with Paddle's."""

import argparse
import sys
import zlib
from collections import Counter
from pathlib import Path
from typing import Any

import numpy as np

sys.path.insert(0, str(Path(__file__).parents[2]))

from onnxsmith.builder import OpsetTooLow
from onnxsmith.errors import Error
from onnxsmith.formats import OpenOptions
from onnxsmith.formats.paddle.call import CONVERTERS
from onnxsmith.formats.paddle.importing import import_model
from onnxsmith.formats.paddle.program import read_program
from tests.support.paddle import assert_matches_paddle, difference

OPSETS = (11, 12, 13, 15, 17, 18, 19, 21)


def difference_in_distribution(got: Any, want: Any) -> str | None:
    if got.shape != want.shape or got.dtype != want.dtype or got.size < 1000:
        return difference(got, want)
    points = np.union1d(got, want)
    first, second = (
        np.searchsorted(np.sort(each, None), points) / got.size for each in (got, want)
    )
    gap = np.abs(first - second).max()
    return f"the distributions differ by {gap:.2f}" if gap > 0.05 else None


def outcome(folder: Path, opset: int | None) -> tuple[str, str]:
    try:
        model = import_model(folder, OpenOptions(opset)).model
    except OpsetTooLow as error:
        return outcome(folder, error.needed)
    except Error as error:
        return "refused", str(error)
    try:
        compare = difference_in_distribution if (folder / "random").exists() else difference
        assert_matches_paddle(model, folder, compare)
    except AssertionError as error:
        return "DIFFERENT", f"opset {model.opset()}: {error}"
    except Exception as error:
        return "FAILS", f"opset {model.opset()}: {error}"
    return "same", ""


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path)
    parser.add_argument("operators", nargs="*")
    args = parser.parse_args()
    totals: Counter[str] = Counter()
    covered: set[str] = set()
    for folder in sorted(path.parent for path in args.folder.glob("*/io.npz")):
        if args.operators and folder.name.split("-")[0] not in args.operators:
            continue
        for opset in (None, OPSETS[zlib.crc32(folder.name.encode()) % len(OPSETS)]):
            verdict, detail = outcome(folder, opset)
            if verdict != "same":
                print(verdict, folder.name, " ".join(detail.split()))
                break
        else:
            covered |= {
                op.kind.removesuffix("_") for op in read_program(folder / "inference.json").walk()
            }
        totals[verdict] += 1
    print(dict(totals))
    if not args.operators:
        print("In no matching case:", *sorted(CONVERTERS.keys() - covered))
    return int(bool(totals["DIFFERENT"] or totals["FAILS"]))


if __name__ == "__main__":
    sys.exit(main())
