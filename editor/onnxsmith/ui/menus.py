"""The order of the Transform menu, by job with the most used first, and the node menu's groups."""

MORE = "More"

# For each menu, its groups of titles. A separator stands between groups. What is not listed, such
# as a plug-in's item, comes after what is.
_LAYOUT: dict[str, tuple[tuple[str, ...], ...]] = {
    "Transform": (
        ("Simplify", "Fuse", "Decompose"),
        ("Shapes", "Precision", "Quantize", "Convert Opset", "Lower Random Ops", "Fit to Target"),
        ("Find Similar", "Cut and Join", "Inputs and Outputs", "Nodes", "Repair"),
        ("Randomize Weights", "Strip"),
        ("Import Paddle JSON", "Import Dragon Graph"),
        ("Register Schemas", "Replace Pattern", "Apply Recipe"),
    ),
    "Transform/Shapes": (("Set Input Shape", "Set Batch"), ("Infer Shapes",)),
    "Transform/Precision": (
        ("To Float16", "To Bfloat16", "To Float32"),
        ("Quantize to Int8", "Quantize to Static Int8", "Quantize Weights", "Dequantize"),
        ("Int64 to Int32",),
    ),
    "Transform/Inputs and Outputs": (
        ("Normalize Input", "Input to NHWC", "Input to NCHW"),
        ("Change Input or Output Dtype",),
        ("Input to Constant", "Constant to Input"),
    ),
    "Transform/Cut and Join": (("Extract", "Remove Layers", "Merge"),),
    "Transform/Nodes": (
        ("Rename by Pattern", "Change Operator", "Set Attribute of Nodes"),
        ("Make Function", "Inline Function"),
    ),
    "Transform/Repair": (("Repair All That Is Safe",),),
}


def order_in(menu: str, title: str, default: int = 100) -> int:
    """The `Action.order` of an item or a submenu; `default` in a menu that has no layout."""
    groups = _LAYOUT.get(menu, ())
    for number, titles in enumerate(groups):
        if title.rstrip("…") in titles:
            return 100 * number + titles.index(title.rstrip("…"))
    return 100 * len(groups) if groups else default


def context_submenu(action_id: str, menu: str) -> str:
    """Where an action goes in a long context menu. Empty for the top level."""
    if action_id.startswith("edit.add_"):
        return "Add"
    if menu in ("Edit", "View", "View/Modules", "Transform"):
        return ""
    return menu.rpartition("/")[2] if "/" in menu else MORE
