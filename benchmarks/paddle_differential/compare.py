"""Import the models that record.py wrote, and compare their results with Paddle's."""

import argparse
import sys
import tempfile
import zipfile
from collections import Counter
from pathlib import Path

sys.path.insert(0, str(Path(__file__).parents[2]))

from onnxsmith.errors import Error
from onnxsmith.formats import open_model
from onnxsmith.formats.paddle.call import CONVERTERS
from onnxsmith.formats.paddle.operators.shapes import EMPTY_RESHAPE_NOTE
from tests.support.paddle import (
    DRAWN_CASES,
    assert_matches_in_every_form,
    operators_in,
    recorded_runs,
)


def outcome(case: Path) -> tuple[str, str]:
    """Only DIFFERENT would go unnoticed by a user."""
    try:
        with tempfile.TemporaryDirectory() as scratch:
            assert_matches_in_every_form(case, Path(scratch))
    except Exception as error:
        if isinstance(error, AssertionError) and is_noted(case):
            return "noted", str(error)
        verdict = {AssertionError: "DIFFERENT", Error: "refused"}
        found = next((text for kind, text in verdict.items() if isinstance(error, kind)), "FAILS")
        return found, " ".join([*getattr(error, "__notes__", ()), *str(error).split()])
    return "same", ""


def is_noted(case: Path) -> bool:
    """Whether all outputs are empty, and the import said that such sizes may differ."""
    outputs = [output for _, wanted in recorded_runs(case) for output in wanted]
    notes = open_model(case).notes
    return EMPTY_RESHAPE_NOTE in notes and not any(output.size for output in outputs)


def keep(cases: list[Path]) -> None:
    """Add cases to those that the tests run without Paddle."""
    with zipfile.ZipFile(DRAWN_CASES, "a", zipfile.ZIP_DEFLATED) as archive:
        held = set(archive.namelist())
        for path in (path for case in cases for path in sorted(case.iterdir())):
            if (name := f"{path.parent.name}/{path.name}") not in held:
                archive.write(path, name)


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path)
    parser.add_argument("names", nargs="*", help="operators, or single cases such as topk-0-7")
    parser.add_argument("--keep", action="store_true", help="add the named cases to the tests")
    args = parser.parse_args()
    cases = sorted(path.parent for path in args.folder.glob("*/io.npz"))
    if args.names:
        cases = [case for case in cases if {case.name, case.name.split("-")[0]} & set(args.names)]
    elif args.keep:
        parser.error("name the cases to keep")
    if not cases:
        parser.error(f"{args.folder} holds no such case")
    if args.keep:
        keep(cases)
    totals: Counter[str] = Counter()
    covered: set[str] = set()
    for case in cases:
        verdict, detail = outcome(case)
        totals[verdict] += 1
        if verdict == "same":
            covered |= operators_in(case)
        else:
            print(verdict, case.name, detail, flush=True)
    print(dict(totals))
    if not args.names:
        print("In no matching case:", *sorted(CONVERTERS.keys() - covered))
    return int(bool(totals["DIFFERENT"] or totals["FAILS"]))


if __name__ == "__main__":
    sys.exit(main())
