"""Writes resources/input-names.json from the installed onnx and onnxruntime."""

import json
from pathlib import Path

import onnx.defs

from onnxsmith.runtime_library import onnxruntime

TARGET = Path(__file__).parents[1] / "resources" / "input-names.json"


def input_names():
    """Domain, operator, and the input names from each version at which they change."""
    contributed = [
        each
        for each in onnxruntime.capi._pybind_state.get_all_operator_schema()
        if each.domain == "com.microsoft"
    ]
    standard = [
        each
        for each in onnx.defs.get_all_schemas_with_history()
        if not each.domain or each.domain.startswith("ai.onnx")
    ]
    table = {}
    for schema in sorted(standard + contributed, key=lambda s: (s.domain, s.name, s.since_version)):
        names = [slot.name + "…" * (slot.option.name == "Variadic") for slot in schema.inputs]
        versions = table.setdefault(schema.domain, {}).setdefault(schema.name, {})
        if not versions or list(versions.values())[-1] != names:
            versions[str(schema.since_version)] = names
    return table


if __name__ == "__main__":
    text = json.dumps(input_names(), ensure_ascii=False).replace("]}, ", "]},\n")
    TARGET.write_text(text + "\n", encoding="utf-8")
