"""Which modules of a graph are expanded when it is first shown."""

from dataclasses import replace
from heapq import heappop, heappush
from itertools import count

from onnxsmith.layout.arrangement import Arrangement
from onnxsmith.layout.cards import Measure
from onnxsmith.layout.diagram import Options
from onnxsmith.layout.items import Module, Origin
from onnxsmith.layout.scene import Scene
from onnxsmith.model import Scope

_OVERVIEW = (990.0, 870.0)
"""The first view of a large model opens modules while it can be read whole on a small screen."""


def first_scene(
    scope: Scope, options: Options, measure: Measure, earlier: Arrangement | None = None
) -> Scene:
    """Laid out like an earlier scene, as far as that applies, or else so as to give an overview."""
    scene, expansion = Scene(scope, options, measure), earlier.expansion if earlier else None
    if earlier and options.modules is None and scene.diagram.grouped:
        # A graph that was arranged flat has grown past the size at which modules are the default.
        flat = [] if expansion else [len(each.boxes) for each in earlier.placements]
        if flat and abs(flat[0] - len(scene.diagram.items)) <= flat[0] // 10:
            scene = Scene(scope, replace(options, modules=False), measure)
    modules = scene.diagram.root.modules()
    known = [m for m in modules if m.parent and m.path in expansion] if expansion else []
    if earlier and (known or not scene.diagram.grouped or expansion == frozenset([()])):
        scene.set_expanded(known, True)
        scene.placements = list(earlier.placements)
        for module in scene.diagram.root.modules() if earlier.port_orders else ():
            if order := earlier.port_orders.get(module.path):
                scene.port_orders[module] = order
    elif scene.diagram.grouped:
        open_overview(scene)
    scene.lay_out()
    return scene


def open_overview(scene: Scene) -> None:
    """Expand the largest modules, as long as the whole stays small enough to read at once."""
    queue: list[tuple[int, int, Module]] = []
    order = count()

    def offer(module: Module) -> None:
        for child in module.children:
            if isinstance(child, Module) and _is_worth_opening(child):
                heappush(queue, (-scene.diagram.summary(child).nodes, next(order), child))

    offer(scene.top.module)
    refusals = 0
    while queue and refusals < 4:
        *_, module = heappop(queue)
        scene.set_expanded([module], True)
        left, top, right, bottom = scene.bounds
        if right - left <= _OVERVIEW[0] and bottom - top <= _OVERVIEW[1]:
            offer(module)
        else:
            scene.set_expanded([module], False)
            refusals += 1


def _is_worth_opening(module: Module) -> bool:
    """Whether it is made of a few modules. The card of a stack tells more than its equal layers."""
    parts = [child for child in module.children if isinstance(child, Module)]
    named = sum(part.origin is not Origin.STRETCH for part in parts)
    return module.origin in (Origin.NAMES, Origin.STAGE) and len(module.children) <= min(
        3 * named, 30
    )
