"""Renaming a value or a node."""

from dataclasses import replace
from typing import Annotated, Literal

from onnxsmith.errors import Error
from onnxsmith.model import Edit, GraphEdit, Scope
from onnxsmith.model.refs import SEPARATOR
from onnxsmith.transforms import Option, Report, Role, ScopeRef, transform


def require_free(scope: Scope, name: str) -> None:
    """A new value may take a name that is used but undefined, which fixes those edges."""
    if not name:
        raise Error("A value needs a name.")
    for other in (*scope.outward(), *scope.inward()):
        if other.defines(name):
            where = "" if other.id == scope.id else f" in {other.place.title}"
            raise Error(f"There is already a value “{name}”{where}. Choose another name.")


@transform("Rename")
def rename(
    edit: Edit,
    *,
    old: Annotated[str, Option("Old name", "A value, input, output or node.", Role.VALUE)],
    new: Annotated[str, Option("New name")],
    kind: Annotated[
        Literal["auto", "value", "node"],
        Option("Kind", "Where a value and a node share the name, “auto” takes the value."),
    ] = "auto",
    scope: ScopeRef = "",
) -> Report:
    """Rename a value, input, output or node, in every scope that sees it."""
    seen = edit.find_scope(scope).outward() if scope else iter(edit)
    is_value = bool(old) and any(each.mentions(old) for each in seen)
    if kind == "value" or (kind == "auto" and is_value):
        return _rename_value(edit.find_value(old, scope), old, new)
    if kind == "auto" and not any(each.nodes_named(old) for each in edit):
        raise Error(f"The model has no value or node “{old}”.")
    return _rename_node(edit, scope + SEPARATOR + old if scope else old, new)


def _rename_value(scope: GraphEdit, old: str, new: str) -> Report:
    if new == old:
        return Report(f"{old} already has that name")
    if not new or scope.defines(old):
        require_free(scope, new)
    elif any(inner.defines(new) for inner in scope.inward() if inner.id != scope.id):
        require_free(scope, new)  # an inner scope would hide the value that was meant
    if scope.value_info(new):
        # The value_info describes a value that is gone, or the one that the name now leads to.
        stale = new if scope.defines(old) else old
        scope.update(value_info=[each for each in scope.graph.value_info if each.name != stale])
    scope.rename({old: new})
    return Report(f"Renamed {old} to {new}")


def _rename_node(edit: Edit, ref: str, new: str) -> Report:
    scope, node = edit.find_node(ref)
    if node.name == new:
        return Report(f"{node.label} already has that name")
    if scope.nodes_named(new):
        raise Error(f"There is already a node “{new}”. Choose another name.")
    scope.replace(replace(node, name=new))
    return Report(f"Renamed {node.label} to {new}" if new else f"Removed the name {node.name}")
