"""Writing Paddle's two files, for programs that Paddle itself would not write."""

import json
import struct

import numpy as np

from onnxsmith.formats.onnx.wire import varint

# The tag in a type, and the code in the parameter file.
_ELEMENT_TYPES = {
    "bool": ("bool", 0),
    "int16": ("i16", 1),
    "int32": ("i32", 2),
    "int64": ("i64", 3),
    "float16": ("f16", 4),
    "float32": ("f32", 5),
    "float64": ("f64", 6),
    "uint8": ("ui8", 20),
    "int8": ("i8", 21),
    "complex64": ("c64", 23),
    "complex128": ("c128", 24),
}
_ATTRIBUTE_TAGS = {bool: "0.a_bool", int: "0.a_i64", float: "0.a_f64", str: "0.a_str"}


def tensor_type(shape, dtype="float32"):
    element = {"#": f"0.t_{_ELEMENT_TYPES[str(dtype)][0]}"}
    return {"#": "0.t_dtensor", "D": [element, list(shape), "NCHW", [], 0]}


def _attribute(value):
    if isinstance(value, list):
        return {"#": "0.a_array", "D": [_attribute(each) for each in value]}
    return {"#": _ATTRIBUTE_TAGS[type(value)], "D": value}


def _parameter(name, array, number):
    result = {"%": number, "TT": tensor_type(array.shape, array.dtype)}
    return {"#": "p", "A": [0, 1, 1, name], "O": result, "OA": [1, 0, 1]}


def record(array, levels=()):
    """One parameter as its file holds it. `levels` are lists of LoD offsets."""
    numbers = [8, _ELEMENT_TYPES[array.dtype.name][1], *(n for d in array.shape for n in (16, d))]
    description = b"".join(map(varint, numbers))
    lod = b"".join(struct.pack(f"<{len(each) + 1}Q", 8 * len(each), *each) for each in levels)
    header = struct.pack("<IQ", 0, len(levels)) + lod + struct.pack("<Ii", 0, len(description))
    return header + description + array.tobytes()


class Program:
    """Each method adds an operation and returns the id of its result."""

    def __init__(self):
        self.ops, self.weights = [], {}

    def op(self, kind, *operands, gives=None, **attributes):
        """`gives` is the type of the result, by default that of the first operand."""
        if gives is None:
            result = self.ops[operands[0] - 1]["O"]
            gives = (result[0] if isinstance(result, list) else result)["TT"]
        self.ops.append(
            {
                "#": kind if "." in kind else f"1.{kind}",
                "I": [{"%": each} for each in operands],
                "O": [{"%": len(self.ops) + 1, "TT": gives}],
                "A": [{"N": name, "AT": _attribute(value)} for name, value in attributes.items()],
            }
        )
        return len(self.ops)

    def input(self, name, shape, dtype="float32"):
        return self.op("data", gives=tensor_type(shape, dtype), name=name)

    def ints(self, *values):
        gives = tensor_type([len(values)], "int64")
        return self.op("full_int_array", gives=gives, value=list(values))

    def parameter(self, name, array):
        self.weights[name] = array
        self.ops.append(_parameter(name, array, len(self.ops) + 1))
        return len(self.ops)

    def save(self, folder, **outputs):
        for position, (name, value) in enumerate(outputs.items()):
            self.op("fetch", value, name=name, col=position)
        block = {"#": "block_0", "args": [], "ops": self.ops}
        document = {
            "base_code": {"magic": "pir", "version": 4, "trainable": True},
            "program": {"regions": [{"#": "region_0", "blocks": [block]}]},
        }
        folder.mkdir(parents=True, exist_ok=True)
        (folder / "inference.json").write_text(json.dumps(document))
        if self.weights:
            records = (record(self.weights[name]) for name in sorted(self.weights))
            (folder / "inference.pdiparams").write_bytes(b"".join(records))
        return folder


def operations(document):
    return document["program"]["regions"][0]["blocks"][0]["ops"]


def with_constant_inputs(case, folder):
    """A copy of a case in which the inputs are parameters, so that the importer folds it."""
    document = json.loads((case / "inference.json").read_bytes())
    stored = case / "inference.pdiparams"
    records = [stored.read_bytes()] if stored.exists() else []
    inputs = [op for op in operations(document) if op["#"] in ("1.data", "1.feed")]
    with np.load(case / "io.npz") as arrays:
        for at, op in enumerate(inputs):
            array, number = arrays[f"in{at}"], op["O"][0]["%"]
            op.clear()
            op.update(_parameter(f"~{at:03}", array, number))  # these names sort last
            records.append(record(array))
        folder.mkdir(parents=True, exist_ok=True)
        np.savez(folder / "io.npz", **{k: v for k, v in arrays.items() if k.startswith("out")})
    (folder / "inference.json").write_text(json.dumps(document))
    (folder / "inference.pdiparams").write_bytes(b"".join(records))
    return folder
