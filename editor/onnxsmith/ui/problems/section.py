"""The problems of what is selected, at the bottom of the inspector."""

from functools import partial

from onnxsmith.analysis.problems import Problem
from onnxsmith.ui.inspector.description import Link, Note, Row, Section
from onnxsmith.ui.problems.fixing import apply_fix, button_text, fix_of
from onnxsmith.ui.window import Window

_MOST_SHOWN = 6


def problem_section(window: Window, problems: list[Problem]) -> Section:
    rows = [
        Row(
            f"problem:{index}",
            None,
            [Note(f"{each.severity.capitalize()}: {each.message} {each.remedy}", each.severity)],
            [Link(button_text(each), partial(apply_fix, window, fix_of(each), each))]
            if fix_of(each)
            else (),
        )
        for index, each in enumerate(problems[:_MOST_SHOWN])
    ]
    return Section("problems", "Problems", rows, pinned=True, count=len(problems))
