"""The operators that the onnx package defines. The first call imports it, which is slow."""

from functools import cache
from typing import Any

from onnxsmith.formats.onnx.decode import Decoder
from onnxsmith.model import Attribute, Kind
from onnxsmith.schemas.schema import Arity, AttributeSpec, Schema, Slot


@cache
def standard_schemas() -> dict[tuple[str, str], list[Schema]]:
    """By domain and name, oldest version first."""
    import onnx.defs

    found: dict[tuple[str, str], list[Schema]] = {}
    for source in sorted(onnx.defs.get_all_schemas_with_history(), key=lambda s: s.since_version):
        if not source.domain or source.domain.startswith("ai.onnx"):
            found.setdefault((source.domain, source.name), []).append(_schema(source))
    return found


def _schema(source: Any) -> Schema:
    return Schema(
        source.name,
        source.domain,
        source.since_version,
        tuple(map(_slot, source.inputs)),
        tuple(map(_slot, source.outputs)),
        tuple(_attribute(each) for _, each in sorted(source.attributes.items())),
        {each.type_param_str: tuple(each.allowed_type_strs) for each in source.type_constraints},
        source.doc or "",
        source.deprecated,
    )


def _slot(source: Any) -> Slot:
    return Slot(source.name, source.type_str, Arity(source.option.name.lower()), source.description)


def _attribute(source: Any) -> AttributeSpec:
    default = Decoder(source.default_value.SerializeToString()).decode(Attribute)
    return AttributeSpec(
        source.name,
        Kind(int(source.type)),
        source.required,
        default if default.kind else None,
        source.description,
    )
