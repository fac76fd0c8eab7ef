"""What the button of a problem does."""

from onnxsmith.analysis.problems import Problem
from onnxsmith.layout.slots import missing_inputs
from onnxsmith.transforms import find_transform
from onnxsmith.transforms.editing.wiring import first_empty_input
from onnxsmith.transforms.fixes.registry import fix_label
from onnxsmith.ui.dialogs import prompts
from onnxsmith.ui.problems.live import Live
from onnxsmith.ui.window import Window

_PICK_VALUE, _FIT = "pick-value", "fit-target"


def fix_of(problem: Problem) -> str:
    """Its transform or, for an input that lacks a value, the window's own way to choose one."""
    lacks_value = problem.kind in ("dangling-input", "missing-input") and bool(problem.nodes)
    return problem.fix or (_PICK_VALUE if lacks_value else "")


def button_text(problem: Problem) -> str:
    """Empty if it has no button."""
    name = fix_of(problem)
    if name == _FIT:
        return "Fix…" if _asks(problem) else "Fix"
    return "Pick a Value…" if name == _PICK_VALUE else name and fix_label(name)


def _asks(problem: Problem) -> bool:
    """Whether a target's finding needs dimensions, or consent to a change of the outputs."""
    return bool(problem.arguments.keys() - {"target", "only"})


def _pick_value(window: Window, problem: Problem) -> None:
    from onnxsmith.ui.value_picker import value_picker

    if found := window.document.scopes.locate(problem.nodes[0]):
        scope, node = found
        slots = [at for at, name in enumerate(node.inputs) if name and name == problem.value]
        if not slots:  # a node's missing inputs are reported in order
            problems = Live.of(window.document).result.problems
            alike = [p for p in problems if (p.kind, p.nodes) == (problem.kind, problem.nodes)]
            slots = missing_inputs(scope, node)[alike.index(problem) if problem in alike else 0 :]
        slot = next(iter(slots), first_empty_input(node))
        window.document.reveal(scope.id, [node.id])
        value_picker(window).open_for(node, slot)


def apply_fix(window: Window, name: str, problem: Problem | None = None) -> None:
    """Most need no question. A data file is asked for, and a draft is shown before it counts."""
    document = window.document
    if name == _PICK_VALUE and problem is not None:
        _pick_value(window, problem)
    elif name == "insert-cast" and problem is not None:
        document.run(find_transform(name), {"node": document.ref(problem.nodes[0])})
    elif name == "draft-schemas" and problem is not None:
        from onnxsmith.ui.schemas.form import draft_in_form

        if found := document.scopes.locate(problem.nodes[0]):
            draft_in_form(window, document, found[1])
    elif name == _FIT and problem is not None and _asks(problem):
        from onnxsmith.ui.dialogs.transform_dialog import TransformDialog

        given = dict(problem.arguments)
        fixed = {key: given.pop(key) for key in ("target", "only")}
        TransformDialog(window, document, find_transform(name), given, fixed).open()
    elif name == "locate-data" and problem is not None:
        title = f"Locate {problem.location}"
        if path := prompts.ask_open_path(window, title):
            document.run(find_transform(name), {"file": path, "location": problem.location})
    else:
        document.run(find_transform(name), dict(problem.arguments) if problem else {})
