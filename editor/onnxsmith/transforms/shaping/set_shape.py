"""The set-shape transform."""

from collections.abc import Mapping, Sequence
from typing import Annotated

from onnxsmith.analysis.running.dimensions import Dimensions
from onnxsmith.errors import Error
from onnxsmith.model import Edit, Model, Size, Sizes
from onnxsmith.model.literals import parse_shape, sizes_text
from onnxsmith.model.text import listed, quoted, suggestion
from onnxsmith.model.types import is_fixed
from onnxsmith.transforms import Option, Report, Role, transform
from onnxsmith.transforms.rewriting.recorded_shapes import inner_shape
from onnxsmith.transforms.rewriting.values import InputName, find_input
from onnxsmith.transforms.shaping.new_shapes import (
    Shapes,
    apply_shapes,
    check_and_repair,
    symbol_changes,
)
from onnxsmith.transforms.shaping.refresh import input_shapes, set_input_shapes

_DIMS = (
    "A number fixes a dimension in all inputs; a word renames it. "
    "An unnamed one is called INPUT[AXIS]."
)
_SHAPE = "Such as 1,3,H,W. Words are symbolic dimensions, and ? is unknown."


@transform("Set Input Shape…", menu="Transform/Shapes")
def set_shape(
    edit: Edit,
    *,
    dims: Annotated[Mapping[str, str] | None, Option("Dimensions", _DIMS, Role.DIMENSION)] = None,
    input: InputName = "",
    shape: Annotated[str | Sequence[Size] | None, Option("Shape", _SHAPE)] = None,
    force: Annotated[
        bool, Option("Force", "Set it even if nodes no longer fit, and repair none.", advanced=True)
    ] = False,
) -> Report:
    """Set symbolic dimensions or the shape of an input, and update the shapes that follow.

    A symbol that gets a number gets it in every input. If the model would not run, Reshape and
    Resize nodes whose constant targets hold an old dimension are repaired, or else named.
    """
    before, olds = edit.model, Shapes(input_shapes(edit.model))
    news, done = dict(olds), []
    if shape is None and not dims:
        known = listed(list(dynamic_dimensions(before)), 8)
        raise Error("Give a shape" + (f", or dims for some of: {known}." if known else "."))
    if shape is not None:
        info = find_input(edit, input)
        if info.type is None or info.type.map or info.type.opaque:
            raise Error(f"Input {quoted(info.name)} is not a tensor, so it has no shape.")
        old = olds[info.name] = news[info.name] = inner_shape(info.type)
        if shape != sizes_text(old) and (new := _parsed(shape, info.type.dtype)) != old:
            numbers = {k: v for k, v in symbol_changes({"": old}, {"": new}).items() if is_fixed(v)}
            news = {name: _substituted(own, numbers) for name, own in news.items()}
            news[info.name] = new
            done.append(f"the shape of {info.name} to {sizes_text(new)}")
    if dims and (with_dims := _with_dims(before, news, dims)) != news:
        news = with_dims
        done.append(", ".join(f"{name} = {size}" for name, size in dims.items()))
    news = {name: new for name, new in news.items() if new != olds[name]}
    if not news:
        return Report("Nothing to change: the inputs already have these shapes")
    report = Report("Set " + " and ".join(done))
    report.changed = [f"{name}: {sizes_text(new)}" for name, new in news.items()]
    if shape is not None and not dims and (others := [name for name in news if name != info.name]):
        report.notes.append(f"The same symbols were fixed in {listed(others)}.")
    apply_shapes(edit, before, olds, news)
    if not force:
        check_and_repair(edit, olds, news, report, f"Cannot set {' and '.join(done)}:")
    if dims and (left := dynamic_dimensions(edit.model)):
        report.notes.append(f"Still dynamic: {listed(list(left), 8)}.")
    return report


def dynamic_dimensions(model: Model) -> dict[str, list[tuple[str, int]]]:
    """The inputs and axes of each dimension that is not fixed, by its symbol or as INPUT[AXIS]."""
    found: dict[str, list[tuple[str, int]]] = {}
    shapes = Dimensions(model).shapes
    for name in input_shapes(model):
        for axis, size in enumerate(shapes[name]):
            if isinstance(size, str):
                found.setdefault(size, []).append((name, axis))
    return found


def _parsed(shape: str | Sequence[Size], dtype: int) -> Sizes:
    if isinstance(shape, list | tuple):
        shape = f"[{','.join(map(str, shape))}]"
    sizes = parse_shape(shape, dtype) if isinstance(shape, str) else None
    if sizes is None:
        raise Error("Give a shape such as 1,3,H,W, or [] for a scalar.")
    return sizes


def _with_dims(model: Model, shapes: Shapes, dims: Mapping[str, str]) -> Shapes:
    edit = Edit(model)
    set_input_shapes(edit, shapes)
    places, sizes = dynamic_dimensions(edit.model), dict[str, Size]()
    for name, text in dims.items():
        if name not in places:
            known = f"They have: {listed(list(places), 8)}." if places else "All are fixed."
            hint = suggestion(name, places) or known
            raise Error(f"The inputs have no dynamic dimension {quoted(name)}. {hint}")
        if len(parsed := parse_shape(text) or ()) != 1:
            raise Error(f"{quoted(name)} must be one number or symbol, not “{text}”.")
        sizes[name] = parsed[0]
    # A formula such as `past + 1` is settled if the dimensions that stay dynamic do not affect it.
    dimensions, fixed = Dimensions(edit.model), {k: v for k, v in sizes.items() if is_fixed(v)}
    low, high = (dimensions.sizes(dict.fromkeys(dimensions.names, n) | fixed) for n in (97, 1009))
    sizes = {name: size for name, size in low.items() if size == high[name]} | sizes
    placed = {place: size for name, size in sizes.items() for place in places.get(name, ())}
    return {
        name: shape and tuple(placed.get((name, axis), own) for axis, own in enumerate(shape))
        for name, shape in shapes.items()
    }


def _substituted(shape: Sizes | None, sizes: Mapping[str, Size]) -> Sizes | None:
    return shape and tuple(sizes.get(own, own) if isinstance(own, str) else own for own in shape)
