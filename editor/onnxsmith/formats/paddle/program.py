"""Reading a Paddle program from its JSON file."""

from __future__ import annotations

import json
from collections.abc import Iterator
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, Literal

from onnxsmith.errors import Error, os_errors
from onnxsmith.formats.content import read_head
from onnxsmith.formats.json_files import InvalidJson, read_json
from onnxsmith.formats.unsupported_files import describe_unsupported
from onnxsmith.model import DType, Sizes

NEWEST_VERSION = 4
ABSENT = 0  # the id of an operand or result that is left out
_MOST_BYTES = 256 << 20
_MOST_VALUES = 20_000_000
_MOST_NESTED = 30  # branches and loops; protobuf reads no deeper ONNX model

# Each element type: its tag in a type, its name in an attribute, its code in the parameter file.
_ELEMENT_TYPES = (
    (DType.BOOL, "bool", "bool", 0),
    (DType.INT16, "i16", "int16", 1),
    (DType.INT32, "i32", "int32", 2),
    (DType.INT64, "i64", "int64", 3),
    (DType.FLOAT16, "f16", "float16", 4),
    (DType.FLOAT, "f32", "float32", 5),
    (DType.DOUBLE, "f64", "float64", 6),
    (DType.UINT8, "ui8", "uint8", 20),
    (DType.INT8, "i8", "int8", 21),
    (DType.BFLOAT16, "bf16", "bfloat16", 22),
    (DType.COMPLEX64, "c64", "complex64", 23),
    (DType.COMPLEX128, "c128", "complex128", 24),
    (DType.FLOAT8E4M3FN, "f8e4m3fn", "float8_e4m3fn", 32),
    (DType.FLOAT8E5M2, "f8e5m2", "float8_e5m2", 33),
)
_DTYPES_BY_TAG = {f"0.t_{tag}": dtype for dtype, tag, _, _ in _ELEMENT_TYPES} | {
    "0.t_index": DType.INT64
}
DTYPES_BY_NAME = {name: dtype for dtype, _, name, _ in _ELEMENT_TYPES}
DTYPES_BY_CODE = {code: dtype for dtype, _, _, code in _ELEMENT_TYPES}
_DIALECTS = {"0": "builtin.", "1": "", "2": "cf.", "3": "custom_op.", "4": "pd_dist."}
# The operand that an operator overwrites, where the trailing "_" does not mean the first.
_OVERWRITTEN = {
    "assign_out_": 1,
    "assign_out": 1,
    "array_pop": 0,
    "batch_norm_": None,
    "sync_batch_norm_": None,
}
# What indexing and converting JSON data of an unexpected form raise.
_MALFORMED = (LookupError, TypeError, ValueError, AttributeError, ArithmeticError, RecursionError)


class _Damaged(Exception):
    """The message names the part of the file that is malformed."""


@dataclass(frozen=True, slots=True)
class Declared:
    """A value's id, and the type that the file gives it."""

    id: int
    kind: Literal["tensor", "tuple", "array", "other"] = "other"
    dtype: int = DType.UNDEFINED
    shape: Sizes = ()  # None is an unknown dimension
    members: tuple[Declared, ...] = ()


@dataclass(slots=True)
class Region:
    arguments: list[Declared]
    operations: list[Operation]

    def walk(self) -> Iterator[Operation]:
        """Every operation at any depth, in the order of the file."""
        for operation in self.operations:
            yield operation
            for region in operation.regions:
                yield from region.walk()


@dataclass(slots=True)
class Program(Region):
    version: int


@dataclass(slots=True, eq=False)
class Operation:
    kind: str  # "conv2d"; with a prefix outside Paddle's main dialect, as in "builtin.combine"
    operands: list[int]
    results: list[Declared]
    attributes: dict[str, Any]
    regions: list[Region] = field(default_factory=list)
    layer: str = ""  # the path of the layer that made it

    @property
    def overwritten(self) -> int:
        """The operand that an in-place operator writes to, or ABSENT."""
        slot = _OVERWRITTEN.get(self.kind, 0 if self.kind.endswith("_") else None)
        return ABSENT if slot is None or slot >= len(self.operands) else self.operands[slot]


def read_program(path: Path) -> Program:
    with os_errors(f"read {path}"):
        try:
            document = read_json(path, _MOST_BYTES, _MOST_VALUES)
        except InvalidJson as error:
            why = describe_unsupported(path, read_head(path)) or error
            raise Error(f"Cannot read the graph from {path.name}. {why}") from error
    header = document.get("base_code") if isinstance(document, dict) else None
    if not isinstance(header, dict) or header.get("magic") != "pir":
        raise Error(f"{path.name} is not a Paddle model: its base_code.magic is not “pir”.")
    version = header.get("version")
    if version not in range(1, NEWEST_VERSION + 1):
        raise Error(
            f"{path.name} has format version {version!r}. Versions 1 to {NEWEST_VERSION} "
            "(Paddle 3.0 to 3.3) can be imported."
        )
    try:
        (region,) = document["program"]["regions"]
        main = _region(region, 0)
    except (_Damaged, *_MALFORMED) as error:
        cause = error if isinstance(error, _Damaged) else _malformed("the main block", error)
        raise Error(f"{path.name} is a damaged Paddle model: {cause}.") from error
    return Program(main.arguments, main.operations, int(header["version"]))


def _malformed(part: str, error: Exception) -> _Damaged:
    if isinstance(error, _Damaged):
        return _Damaged(f"in {part}, {error}")
    if isinstance(error, KeyError):
        return _Damaged(f"in {part}, the key “{error.args[0]}” is missing")
    return _Damaged(f"{part} is malformed")


def _region(region: Any, depth: int) -> Region:
    if depth > _MOST_NESTED:
        raise Error(f"Its branches and loops are nested more than {_MOST_NESTED} deep.")
    if len(region["blocks"]) > 1:
        raise _Damaged("a region has more than one block")
    if not region["blocks"]:
        return Region([], [])
    block = region["blocks"][0]
    arguments = [_declared(each["#"], each["TT"]) for each in block.get("args", ())]
    return Region(arguments, [_operation(op, at, depth) for at, op in enumerate(block["ops"], 1)])


def _operation(op: Any, position: int, depth: int) -> Operation:
    kind, part = "", "the type (“#”)"
    try:
        dialect, _, name = op["#"].partition(".")
        if dialect == "p":
            kind, part = "builtin.parameter", "the name (“A”)"
            name, part = str(op["A"][3]), "the flag list (“OA”)"
            stored = bool(op["OA"][0]) if op.get("OA") else "__non_persistable" not in name
            part = "the result (“O”)"
            result = _declared(op["O"]["%"], op["O"]["TT"])
            return Operation(kind, [], [result], {"name": name, "stored": stored})
        kind, part = _DIALECTS.get(dialect, f"{dialect}.") + name, "the operand list (“I”)"
        operands = [_whole(each["%"]) for each in op.get("I", ())]
        part = "the result list (“O”)"
        results = [_declared(each["%"], each.get("TT")) for each in op.get("O", ())]
        attributes, part = {}, "the attribute list (“A”)"
        for name, attribute in [(str(each["N"]), each["AT"]) for each in op.get("A", ())]:
            part = f"the attribute “{name}”"
            attributes[name] = _attribute(attribute)
        part = "a region"
        regions = [_region(each, depth + 1) for each in op.get("regions", ())]
    except (_Damaged, *_MALFORMED) as error:
        operator = f"operator {position}" + (f" ({kind})" if kind else "")
        raise _malformed(f"{part} of {operator}", error) from error
    layer = str(attributes.pop("struct_name", "")).strip("/")
    return Operation(kind, operands, results, attributes, regions, layer)


def _declared(number: int, described: Any) -> Declared:
    tag, number = described["#"] if described else "NULL", _whole(number)
    if tag == "0.t_vec":
        return Declared(
            number, "tuple", members=tuple(_declared(0, each) for each in described["D"])
        )
    if tag not in ("0.t_dtensor", "1.t_dense_tensor_array"):
        return Declared(number)
    element, dims = described["D"][:2]
    if tag == "0.t_dtensor" and element["#"] not in (*_DTYPES_BY_TAG, "NULL", "0.t_undefined"):
        raise _Damaged(f"the element type {element['#']} is unknown")
    return Declared(
        number,
        "tensor" if tag == "0.t_dtensor" else "array",
        _DTYPES_BY_TAG.get(element["#"], DType.UNDEFINED),
        tuple([size if size >= 0 else None for size in map(_whole, dims)]),
    )


def _attribute(attribute: Any) -> Any:
    """Numbers are taken by value. Their tags are what changes between format versions."""
    if "VD" in attribute:
        return float(attribute["VD"])
    tag, data = attribute["#"], attribute.get("D")
    if tag == "0.a_array":
        return [_attribute(each) for each in data]
    if tag == "1.a_intarray":
        return [_whole(each) for each in data]
    if tag in ("0.a_i32", "0.a_i64", "0.a_index"):
        return _whole(data)
    if tag in ("0.a_f32", "0.a_f64") and not isinstance(data, int | float):
        raise _Damaged(f"{_quoted(data)} is not a number")
    if tag == "0.a_bool" and data not in (True, False):
        raise _Damaged(f"{_quoted(data)} is not true or false")
    if tag == "0.a_str" and not isinstance(data, str):
        raise _Damaged(f"{_quoted(data)} is not a string")
    if tag == "1.a_scalar":
        return complex(*data[1:]) if len(data) > 2 else data[1]
    return complex(*data) if tag in ("0.a_c64", "0.a_c128") else data


def _whole(number: Any) -> int:
    """A tool that saved the file again may have written 3 as 3.0."""
    if type(number) is int:
        return number
    if not isinstance(number, float) or not number.is_integer():
        raise _Damaged(f"{_quoted(number)} is not an integer")
    return int(number)


def _quoted(data: Any) -> str:
    return json.dumps(data, ensure_ascii=False)[:40]
