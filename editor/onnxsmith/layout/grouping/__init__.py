"""Sort items into a tree of modules, in which no module has more children than can be read."""

from onnxsmith.layout.grouping.tree import group_items

__all__ = ["group_items"]
