"""The tooltip, and the text for a screen reader, of what is on the canvas."""

from onnxsmith.layout.items import Box, Module
from onnxsmith.layout.module_text import totals
from onnxsmith.layout.picking import Hit
from onnxsmith.layout.short_text import tensor_text
from onnxsmith.model import dtype_name
from onnxsmith.ui.canvas.renderer import RenderState

_MOST_VALUES = 8
_LONGEST_NOTE = 600


def describe(render_state: RenderState, hit: Hit) -> str:
    lines = [] if hit.values or hit.box is None else _about_box(render_state, hit.box)
    if hit.empty_slot is not None:
        lines = ["Click to choose a value, type a constant or create a weight"]
    for name in hit.values[:_MOST_VALUES]:
        lines.append(_about_value(render_state, name))
        lines += [badge.tooltip for badge in render_state.marks.on_edges.get(name, ())]
    if len(hit.values) > _MOST_VALUES:
        lines.append(f"and {len(hit.values) - _MOST_VALUES:,} more")
    if hit.box is not None:
        lines += [badge.tooltip for badge in render_state.marks.badges(hit.box)]
    return "\n".join(filter(None, lines))


def _about_value(render_state: RenderState, name: str) -> str:
    type_, folds = render_state.type_of(name), render_state.scene.diagram.folds
    lines = [f"{name}: {type_}" if type_ else name]
    if fold := folds.by_source.get(folds.drawn_as(name)):
        steps = " and ".join(dict.fromkeys(node.op_type for node in fold.nodes))
        scale = render_state.scene.diagram.scope.tensor(fold.nodes[0].inputs[1])
        lines.append(
            f"{steps}: {dtype_name(fold.dtype)}, scale {tensor_text(scale) if scale else '?'}"
        )
    return "\n".join(lines)


def _about_box(render_state: RenderState, box: Box) -> list[str]:
    if isinstance(box, Module):
        verb = "collapse" if box.expanded else "expand"
        return [
            " › ".join(box.path),
            totals(render_state.scene.diagram, box),
            f"Double-click to {verb}",
        ]
    if box.node is None:
        return [_about_value(render_state, box.name)]
    made = [f"→ {_about_value(render_state, name)}" for name in box.outputs[:_MOST_VALUES] if name]
    return [f"{box.node.op_type}  {box.node.name}".strip(), *made, _note(box.node.doc_string)]


def _note(text: str) -> str:
    return text[:_LONGEST_NOTE].strip() + "…" * (len(text) > _LONGEST_NOTE)
