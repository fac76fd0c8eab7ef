"""The operators that onnx and onnxruntime define.

The first call imports the library, which is slow. The window has a worker do that instead, and
hands the result to `adopt`.
"""

from dataclasses import replace
from typing import Any

from onnxsmith.formats.onnx.decode import Decoder
from onnxsmith.model import Attribute, Kind
from onnxsmith.schemas.schema import Arity, AttributeSpec, Origin, Schema, Slot, is_standard

Table = dict[tuple[str, str], list[Schema]]  # by domain and name, oldest version first

RUNTIME_DOMAINS = ("com.microsoft", "com.ms.")  # how their names start

_tables: dict[Origin, Table] = {}


def standard_schemas() -> Table:
    if Origin.ONNX not in _tables:
        import onnx.defs

        sources = onnx.defs.get_all_schemas_with_history()
        _tables[Origin.ONNX] = by_name([_from_onnx(s) for s in sources if is_standard(s.domain)])
    return _tables[Origin.ONNX]


def runtime_schemas() -> Table:
    """Those that onnxruntime has beyond the standard's, some of them in the default domain."""
    if Origin.RUNTIME not in _tables:
        known = standard_schemas()

        def is_standard_already(source: Any) -> bool:
            versions = known.get((source.domain, source.name))
            return versions is not None and versions[0].since_version <= source.since_version

        try:
            from onnxsmith.runtime_library import onnxruntime

            sources = onnxruntime.capi._pybind_state.get_all_operator_schema()
            found = [_from_runtime(s) for s in sources if not is_standard_already(s)]
        except (ImportError, AttributeError):  # it is private, and some builds lack it
            found = []
        _tables[Origin.RUNTIME] = by_name(found)
    return _tables[Origin.RUNTIME]


def built_in() -> dict[Origin, Table]:
    return {Origin.ONNX: standard_schemas(), Origin.RUNTIME: runtime_schemas()}


def is_loaded() -> bool:
    return len(_tables) == 2


def adopt(tables: dict[Origin, Table]) -> None:
    """Take what `built_in` gave in another process."""
    for origin, table in tables.items():
        _tables.setdefault(origin, table)


def by_name(schemas: list[Schema]) -> Table:
    table: Table = {}
    for schema in sorted(schemas, key=lambda each: each.key):
        table.setdefault((schema.domain, schema.name), []).append(schema)
    return table


def _from_onnx(source: Any) -> Schema:
    def slot(each: Any) -> Slot:
        return _slot(each, each.type_str, each.min_arity, each.is_homogeneous)

    return replace(
        _common(source, Origin.ONNX),
        inputs=tuple(map(slot, source.inputs)),
        outputs=tuple(map(slot, source.outputs)),
        attributes=_attributes(source, lambda each: each.default_value.SerializeToString()),
    )


def _from_runtime(source: Any) -> Schema:
    def slots(listed: Any, fewest: int) -> tuple[Slot, ...]:
        count = max(fewest - len(listed) + 1, 0)
        return tuple(_slot(each, each.typeStr, count, each.isHomogeneous) for each in listed)

    return replace(
        _common(source, Origin.RUNTIME),
        inputs=slots(source.inputs, source.min_input),
        outputs=slots(source.outputs, source.min_output),
        attributes=_attributes(source, lambda each: each._default_value),
    )


def _common(source: Any, origin: Origin) -> Schema:
    constraints = {c.type_param_str: tuple(c.allowed_type_strs) for c in source.type_constraints}
    return Schema(
        source.name,
        source.domain,
        source.since_version,
        type_constraints=constraints,
        doc=source.doc or "",
        deprecated=source.deprecated,
        origin=origin,
    )


def _slot(source: Any, type_text: str, min_count: int, homogeneous: bool) -> Slot:
    arity = Arity(source.option.name.lower())
    if arity != Arity.VARIADIC:
        return Slot(source.name, type_text, arity, source.description)
    return Slot(source.name, type_text, arity, source.description, min_count, homogeneous)


def _attributes(source: Any, default_bytes: Any) -> tuple[AttributeSpec, ...]:
    specs = []
    for name, each in sorted(source.attributes.items()):
        default = Decoder(default_bytes(each)).decode(Attribute)
        kind = Kind(int(each.type))
        specs.append(
            AttributeSpec(
                name, kind, each.required, default if default.kind else None, each.description
            )
        )
    return tuple(specs)
