"""Writes resources/operators.json from the installed onnx and onnxruntime."""

import json
from pathlib import Path

import onnx
import onnx.defs
from onnxruntime.capi._pybind_state import get_all_operator_schema

TARGET = Path(__file__).parents[1] / "resources" / "operators.json"
_SUFFIXES = {"Single": "", "Optional": "?", "Variadic": "…"}
_CODES = {f"tensor({name.lower()})": code for name, code in onnx.TensorProto.DataType.items()}


def _default(attribute):
    """The two libraries expose it differently."""
    stored = getattr(attribute, "default_value", None)
    if stored is None:
        stored = onnx.AttributeProto.FromString(attribute._default_value)
    value = onnx.helper.get_attribute_value(stored) if stored.type else None
    if isinstance(value, list):
        return [item.decode() if isinstance(item, bytes) else item for item in value]
    return value.decode() if isinstance(value, bytes) else value


def _version(schema):
    def slots(listed):
        return {
            slot.name + _SUFFIXES[slot.option.name]: getattr(slot, "type_str", None) or slot.typeStr
            for slot in listed
        }

    inputs, outputs = slots(schema.inputs), slots(schema.outputs)
    constraints = {each.type_param_str: each.allowed_type_strs for each in schema.type_constraints}
    dtypes = {
        name: sum(1 << _CODES[text] for text in set(constraints.get(name, [name])) & _CODES.keys())
        for name in sorted({*inputs.values(), *outputs.values()})
    }
    attributes = {
        name: [int(each.type), _default(each)] for name, each in sorted(schema.attributes.items())
    }
    return [schema.since_version, inputs, outputs, attributes, dtypes, schema.deprecated]


def operators():
    """By domain and operator, its versions in the order of the fields of `operators.Version`."""
    contributed = [each for each in get_all_operator_schema() if each.domain == "com.microsoft"]
    standard = [
        each
        for each in onnx.defs.get_all_schemas_with_history()
        if not each.domain or each.domain.startswith("ai.onnx")
    ]
    table = {}
    for schema in sorted(standard + contributed, key=lambda s: (s.domain, s.name, s.since_version)):
        table.setdefault(schema.domain, {}).setdefault(schema.name, []).append(_version(schema))
    return table


if __name__ == "__main__":
    text = json.dumps(operators(), ensure_ascii=False, separators=(",", ":"))
    TARGET.write_text(text.replace("e]],", "e]],\n") + "\n", encoding="utf-8")
