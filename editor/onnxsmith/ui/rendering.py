"""A picture of a model, with no window."""

from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import NamedTuple

from PySide6.QtWidgets import QApplication

from onnxsmith.errors import Error
from onnxsmith.formats.atomic import atomic_file
from onnxsmith.layout.diagram import Diagram, Options
from onnxsmith.layout.items import Key
from onnxsmith.layout.overview import first_scene
from onnxsmith.model import Model, Scope, Scopes, Type
from onnxsmith.model.refs import find_node, find_scope
from onnxsmith.ui.canvas.export import picture_bytes
from onnxsmith.ui.canvas.marks import Marks
from onnxsmith.ui.canvas.renderer import RenderState
from onnxsmith.ui.canvas.style import colours_of, fonts
from onnxsmith.ui.theme import DARK, LIGHT


class Request(NamedTuple):
    """The options of the `render` command."""

    scope: str = ""
    nodes: Sequence[str] = ()
    modules: str = "auto"
    left_to_right: bool = False
    fold_shapes: bool = False
    infer_shapes: bool = False
    theme: str = "light"
    show_qdq: bool = False


def render(model: Model, request: Request, path: Path) -> None:
    picture = render_bytes(model, request, path.suffix)
    with atomic_file(path) as file:
        file.write(picture)


def render_bytes(model: Model, request: Request, suffix: str) -> bytes:
    if QApplication.instance() is None:
        QApplication(["onnxsmith"])  # fonts need one; PySide keeps it alive
    scope, only = _chosen(Scopes(model).main, request)
    modules = None if request.modules == "auto" else request.modules != "none"
    fold_qdq = not (request.show_qdq or only)
    options = Options(modules, request.fold_shapes, request.left_to_right, only, fold_qdq)
    scene = first_scene(scope, options, fonts().measure)
    if request.modules == "expanded" or (request.modules == "none" and scene.diagram.grouped):
        every = scene.diagram.root.modules()
        scene.set_expanded([each for each in every if not each.is_detail], True)
    inferred: Mapping[str, Type] = {}
    if request.infer_shapes:
        from onnxsmith.analysis.shapes import infer_types

        inferred = infer_types(model).get(scope.id, {})
    render_state = RenderState(
        scene, lambda name: inferred.get(name) or scope.stored_type(name), Marks(scene.diagram)
    )
    return picture_bytes(
        render_state, suffix, colours_of(DARK if request.theme == "dark" else LIGHT)
    )


def _chosen(main: Scope, request: Request) -> tuple[Scope, frozenset[Key] | None]:
    scope = find_scope(main, request.scope)
    if not request.nodes:
        return scope, None
    found = [find_node(scope, ref) for ref in request.nodes]
    if len({each.id for each, _ in found}) > 1:
        raise Error("These nodes lie in different graphs. A picture shows one graph.")
    diagram = Diagram(found[0][0], Options(modules=False, fold_qdq=False))
    keys = frozenset(item.key for _, node in found for item in diagram.items_for(node.id))
    return diagram.scope, keys
