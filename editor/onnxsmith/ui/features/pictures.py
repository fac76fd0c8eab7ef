"""File > Export Picture, of the graph or of the selection."""

from dataclasses import replace
from functools import partial
from pathlib import Path

from onnxsmith.layout.arrangement import Arrangement
from onnxsmith.layout.overview import first_scene
from onnxsmith.layout.scene import Scene
from onnxsmith.ui.actions import Action, always, has_nodes
from onnxsmith.ui.canvas.marks import Marks
from onnxsmith.ui.canvas.renderer import RenderState
from onnxsmith.ui.canvas.style import colours_of, fonts
from onnxsmith.ui.theme import theme
from onnxsmith.ui.window import Window

_FILTERS = "PNG image (*.png);;SVG drawing (*.svg);;PDF document (*.pdf)"


def install(window: Window) -> None:
    window.commands.add(
        Action(
            "file.export_picture",
            "Export Picture…",
            partial(_export, whole=True),
            "File",
            380,
            ("Ctrl+E",),
            help="Write the graph as it is drawn to a PNG, SVG or PDF file.",
        ),
        Action(
            "file.export_selection",
            "Export Picture of Selection…",
            partial(_export, whole=False),
            "File",
            390,
            enabled=has_nodes,
            context=always,
        ),
    )


def _export(window: Window, whole: bool) -> None:
    from onnxsmith.ui.canvas.export import check_picture_path, export
    from onnxsmith.ui.dialogs.prompts import ask_save_path

    document, canvas = window.document, window.page.canvas
    suggested = (document.file or Path(document.title)).with_suffix(".png")
    path = ask_save_path(window, "Export Picture", suggested, _FILTERS)
    if path is None:
        return
    check_picture_path(path)
    only = None if whole else frozenset(item.key for item in canvas.selected_items())
    scope, overlays, colours = document.scope, list(document.overlays.values()), colours_of(theme())
    measure = fonts().measure

    def write(scene: Scene) -> None:
        if only is not None:
            expanded = Arrangement(scene.expansion)
            scene = first_scene(scope, replace(scene.options, only=only), measure, expanded)
        marks = Marks(scene.diagram, overlays)
        export(RenderState(scene, partial(document.type_of, scope), marks), path, colours)

    canvas.controller.lend("Exporting", write, lambda: window.report(f"Wrote {path}."))
