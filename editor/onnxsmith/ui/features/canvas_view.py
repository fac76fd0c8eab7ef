"""The View menu's zoom, modules, layout and focus, and Select All."""

from collections.abc import Callable
from dataclasses import replace
from functools import partial

from PySide6.QtGui import QKeySequence

from onnxsmith.errors import Error
from onnxsmith.layout.diagram import LARGEST_FLAT, Options
from onnxsmith.layout.focus import Focus, focused
from onnxsmith.layout.items import Module
from onnxsmith.ui.actions import Action, Condition, always, has_selection, when
from onnxsmith.ui.canvas import keys, selecting
from onnxsmith.ui.canvas.canvas import Canvas
from onnxsmith.ui.canvas.renderer import clear_paint_caches
from onnxsmith.ui.document import Selected
from onnxsmith.ui.settings import settings
from onnxsmith.ui.window import Window

Keys = QKeySequence.StandardKey
_ZOOM_STEP = 2 ** (1 / 3)

_nothing_selected = when(lambda document: document.selection == Selected())


def _on(run: Callable[[Canvas], object]) -> Callable[[Window], object]:
    return lambda window: run(window.page.canvas)


def _if(condition: Callable[[Canvas], object]) -> Condition:
    return lambda window: window.current is not None and bool(condition(window.page.canvas))


def install(window: Window) -> None:
    # Each submenu's items have a hundred of their own, which groups them in the context menu too.
    for order, title in enumerate(("Modules", "Layout", "Focus"), 200):
        window.commands.submenu(f"View/{title}", order)
    window.commands.add(*_zooming(), *_modules(), *_layout(), *_focusing(), *_selecting())
    window.document_closed.connect(lambda _: clear_paint_caches())
    window.document_opened.connect(lambda _: _show_minimaps(window))


def _zooming() -> list[Action]:
    zoom = partial(Action, menu="View")
    return [
        zoom(
            "view.zoom_in",
            "Zoom In",
            _on(lambda canvas: canvas.zoom_by(_ZOOM_STEP)),
            order=100,
            shortcuts=(Keys.ZoomIn, "Ctrl+="),
            icon="zoom-in",
        ),
        zoom(
            "view.zoom_out",
            "Zoom Out",
            _on(lambda canvas: canvas.zoom_by(1 / _ZOOM_STEP)),
            order=110,
            shortcuts=(Keys.ZoomOut,),
            icon="zoom-out",
        ),
        zoom(
            "view.fit",
            "Fit",
            _on(Canvas.fit),
            order=120,
            shortcuts=("Ctrl+0",),
            icon="fit",
            context=_nothing_selected,
        ),
        zoom(
            "view.actual_size",
            "Actual Size",
            _on(lambda canvas: canvas.zoom_by(1 / canvas.camera.zoom)),
            order=130,
            shortcuts=("Ctrl+1",),
        ),
        zoom(
            "view.fit_selection",
            "Zoom to Selection",
            _on(Canvas.fit_selection),
            order=140,
            shortcuts=("Ctrl+2",),
            enabled=has_selection,
        ),
        zoom(
            "view.minimap",
            "Minimap",
            _toggle_minimap,
            order=150,
            checked=_if(lambda canvas: canvas.minimap.wanted),
        ),
    ]


def _toggle_minimap(window: Window) -> None:
    settings().setValue("minimap", not window.page.canvas.minimap.wanted)
    _show_minimaps(window)


def _show_minimaps(window: Window) -> None:
    wanted = bool(settings().value("minimap", True, bool))
    for document in window.documents:
        window.page_of(document).canvas.minimap.set_wanted(wanted)


def _modules() -> list[Action]:
    action = partial(Action, menu="View/Modules", enabled=_if(_has_modules))
    return [
        action(
            "modules.expand",
            "Expand Module",
            _on(_expand),
            order=200,
            shortcuts=("Ctrl+]",),
            context=_if(lambda canvas: isinstance(keys.current_box(canvas), Module)),
        ),
        action(
            "modules.collapse",
            "Collapse Module",
            _on(_collapse),
            order=210,
            shortcuts=("Ctrl+[",),
            context=_if(_module_to_collapse),
        ),
        action(
            "modules.expand_all",
            "Expand All",
            _on(partial(_set_all, expanded=True)),
            order=220,
            shortcuts=("Ctrl+Shift+]", "Ctrl+}"),
            context=_nothing_selected,
        ),
        action(
            "modules.collapse_all",
            "Collapse All",
            _on(partial(_set_all, expanded=False)),
            order=230,
            shortcuts=("Ctrl+Shift+[", "Ctrl+{"),
            context=_nothing_selected,
        ),
        Action(
            "modules.group",
            "Group into Modules",
            _on(_toggle_grouping),
            "View/Modules",
            240,
            checked=_if(_is_grouped),
            help="Find modules from node names, or from repeated structure.",
            context=_nothing_selected,
        ),
    ]


def _is_grouped(canvas: Canvas) -> bool:
    return canvas.scene is not None and canvas.scene.diagram.grouped


def _has_modules(canvas: Canvas) -> bool:
    return canvas.scene is None or _is_grouped(canvas) or canvas.controller.options.fold_shapes


def _toggle_grouping(canvas: Canvas) -> None:
    diagram = canvas.scene.diagram if canvas.scene else None
    if diagram is None:
        return
    if diagram.summary(diagram.root).items > LARGEST_FLAT:
        raise Error(
            f"A graph of more than {LARGEST_FLAT:,} nodes is always drawn as modules. "
            "View > Modules > Expand All shows every node."
        )
    _choose(canvas, lambda options: replace(options, modules=not diagram.grouped))


def _expand(canvas: Canvas) -> None:
    """A module that is open already opens all that is in it."""
    if isinstance(box := keys.current_box(canvas), Module):
        canvas.set_expanded(list(box.modules()) if box.expanded else [box], True)


def _module_to_collapse(canvas: Canvas) -> Module | None:
    box = keys.current_box(canvas)
    if box is None:
        return None
    module = box if isinstance(box, Module) and box.expanded else box.parent
    return module if module is not None and module.parent is not None else None


def _collapse(canvas: Canvas) -> None:
    if module := _module_to_collapse(canvas):
        canvas.set_expanded([module], False)


def _set_all(canvas: Canvas, expanded: bool) -> None:
    if canvas.scene is not None:
        modules = canvas.scene.diagram.root.modules()
        wanted = [each for each in modules if not (expanded and each.is_detail)]
        canvas.set_expanded(wanted, expanded)
        if not expanded:
            canvas.go_to_start()


def _layout() -> list[Action]:
    action = partial(Action, menu="View/Layout", context=_nothing_selected)
    return [
        action(
            "layout.horizontal",
            "Left to Right",
            _on(lambda c: _choose(c, lambda old: replace(old, horizontal=not old.horizontal))),
            order=300,
            checked=_if(lambda canvas: canvas.controller.options.horizontal),
        ),
        action(
            "layout.fold_shapes",
            "Fold Shape Arithmetic",
            _on(lambda c: _choose(c, lambda old: replace(old, fold_shapes=not old.fold_shapes))),
            order=310,
            checked=_if(lambda canvas: canvas.controller.options.fold_shapes),
            help="Draw each group of nodes that only computes shapes as one small box.",
        ),
        action(
            "layout.fold_qdq",
            "Fold QDQ Pairs",
            _on(lambda c: _choose(c, lambda old: replace(old, fold_qdq=not old.fold_qdq))),
            order=315,
            checked=_if(lambda canvas: canvas.controller.options.fold_qdq),
            help="Draw QuantizeLinear and DequantizeLinear as part of their edge or weight.",
        ),
        action(
            "layout.afresh",
            "Lay Out Afresh",
            _on(lambda canvas: canvas.controller.start_afresh()),
            order=320,
            shortcuts=("Ctrl+L",),
            help="Discard manual moves and lay the graph out again.",
        ),
    ]


def _choose(canvas: Canvas, change: Callable[[Options], Options]) -> None:
    canvas.controller.set_options(change(canvas.controller.options))


def _focusing() -> list[Action]:
    two_nodes = when(lambda document: len(document.selection.nodes) >= 2)
    actions = [
        Action(
            f"focus.{focus.name.lower()}",
            f"Focus on {focus.value}",
            _on(partial(_focus, focus=focus)),
            "View/Focus",
            order,
            ("Ctrl+.",) if focus is Focus.NEIGHBOURS else (),
            two_nodes if focus is Focus.PATHS else has_selection,
            context=always,
        )
        for order, focus in enumerate(Focus, 400)
    ]
    leave = Action(
        "focus.leave",
        "Show All",
        _on(lambda canvas: canvas.controller.leave_focus()),
        "View/Focus",
        410,
        enabled=_if(lambda canvas: canvas.controller.options.only is not None),
        context=always,
    )
    return [*actions, leave]


def _focus(canvas: Canvas, focus: Focus) -> None:
    """Neighbours of a node in a focus view are added to that view."""
    scene, items = canvas.scene, canvas.selected_items()
    if scene is None or not items:
        return
    only = focused(scene.diagram, items, focus)
    if focus is Focus.PATHS and not _joined(canvas, only):
        raise Error("No path leads from one of the selected nodes to another.")
    if focus is Focus.NEIGHBOURS:
        only |= scene.options.only or frozenset()
    _choose(canvas, lambda options: replace(options, only=only))


def _joined(canvas: Canvas, only: frozenset[object]) -> bool:
    sources = canvas.scene.diagram.sources if canvas.scene else {}
    reads = (name for item in canvas.selected_items() for name in item.inputs)
    return any(name in sources and sources[name].key in only for name in reads)


def _selecting() -> list[Action]:
    enterable = _if(lambda canvas: _inner_graph(canvas) is not None)
    return [
        Action(
            "edit.select_all",
            "Select All",
            _on(_select_all),
            "Edit",
            790,
            (Keys.SelectAll,),
            canvas_only=True,
        ),
        Action(
            "view.enter",
            "Enter Subgraph or Function",
            _on(lambda canvas: canvas.document.enter(_inner_graph(canvas) or 0)),
            "View",
            160,
            enabled=enterable,
            context=always,
        ),
        Action(
            "view.leave",
            "Back to Outer Graph",
            _on(selecting.leave),
            "View",
            170,
            ("Alt+Up",),
            when(lambda document: len(document.trail) > 1),
            context=_nothing_selected,
        ),
    ]


def _inner_graph(canvas: Canvas) -> int | None:
    alone = len(canvas.document.selection.nodes) == 1
    return selecting.graph_in(canvas, next(iter(canvas.selected_items()), None)) if alone else None


def _select_all(canvas: Canvas) -> None:
    if canvas.scene is not None and canvas.controller.options.only is not None:
        canvas.document.select(canvas.nodes_in(canvas.scene.diagram.root))
    else:
        canvas.document.select(node.id for node in canvas.document.scope.graph.nodes)
