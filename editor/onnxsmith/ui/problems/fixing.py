"""What the button of a problem does."""

from onnxsmith.analysis.problems import Problem
from onnxsmith.transforms import find_transform
from onnxsmith.ui.dialogs import prompts
from onnxsmith.ui.window import Window


def apply_fix(window: Window, name: str, problem: Problem | None = None) -> None:
    """Most need no question. A data file is asked for, and a draft is shown before it counts."""
    document = window.document
    if name == "draft-schemas" and problem is not None:
        from onnxsmith.ui.schemas.form import draft_in_form

        if found := document.scopes.locate(problem.nodes[0]):
            draft_in_form(window, document, found[1])
    elif name == "locate-data" and problem is not None:
        title = f"Locate {problem.location}"
        if path := prompts.ask_open_path(window, title):
            document.run(find_transform(name), {"file": path, "location": problem.location})
    else:
        document.run(find_transform(name), dict(problem.arguments) if problem else {})
