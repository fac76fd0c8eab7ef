"""Copy, cut, paste and duplicate for nodes, within a tab and across tabs."""

from functools import partial

from PySide6.QtGui import QGuiApplication, QKeySequence

from onnxsmith.model import Model, Node, Scope
from onnxsmith.model.text import counted, shown
from onnxsmith.ui.actions import Action, always, has_nodes
from onnxsmith.ui.window import Window

Keys = QKeySequence.StandardKey


class _Clipboard:
    """A model never changes, so a copy only has to remember it, whatever its weights weigh.

    The nodes stay here until others are copied. The system clipboard gets their names.
    """

    def __init__(self) -> None:
        self._copied: tuple[Scope, list[Node]] | None = None

    def can_paste(self, window: Window) -> bool:
        return window.current is not None and self._copied is not None

    def copy(self, window: Window) -> None:
        document = window.document
        nodes = document.selected_nodes()
        self._copied = document.scope, nodes
        QGuiApplication.clipboard().setText("\n".join(shown(node.label) for node in nodes))
        window.announce(f"Copied {counted(len(nodes), 'node')}")

    def cut(self, window: Window) -> None:
        from onnxsmith.transforms.editing.deleting import delete_nodes

        self.copy(window)
        window.document.apply(delete_nodes, nodes=window.document.selected_refs())

    def paste(self, window: Window) -> None:
        from onnxsmith.transforms.cutting.paste import copy_of, paste

        if self._copied is None:
            return
        document, canvas = window.document, window.page.canvas
        scope, at = document.scope_ref(), canvas.pointer()

        def insert(copy: Model) -> None:
            canvas.drop_at(at)
            document.apply(paste, other=copy, scope=scope)

        document.occupy("Paste", partial(copy_of, *self._copied), insert)


def _duplicate(window: Window) -> None:
    from onnxsmith.transforms.cutting.paste import duplicate

    window.document.apply(duplicate, nodes=window.document.selected_refs())


def install(window: Window) -> None:
    clipboard = _Clipboard()
    action = partial(Action, menu="Edit", enabled=has_nodes, context=always, canvas_only=True)
    window.commands.add(
        action("edit.cut", "Cut", clipboard.cut, order=100, shortcuts=(Keys.Cut,)),
        action("edit.copy", "Copy", clipboard.copy, order=110, shortcuts=(Keys.Copy,)),
        action(
            "edit.paste",
            "Paste",
            clipboard.paste,
            order=120,
            shortcuts=(Keys.Paste,),
            enabled=clipboard.can_paste,
        ),
        action("edit.duplicate", "Duplicate", _duplicate, order=130, shortcuts=("Ctrl+D",)),
    )
