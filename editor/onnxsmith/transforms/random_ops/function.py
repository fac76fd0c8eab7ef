"""The model-local function behind `onnxsmith.RandomUniform`.

One body serves every node: it reads the type and the seeds from the node's attributes, so they can
still be edited.
"""

from dataclasses import replace

import numpy as np

from onnxsmith.builder import Builder, Value, build_function
from onnxsmith.model import Attribute, DType, Function, Kind
from onnxsmith.transforms.random_ops import philox
from onnxsmith.transforms.random_ops.noise import element_count, shaped

DOMAIN, NAME = "onnxsmith", "RandomUniform"
# This one also takes the number of the trip. onnxruntime cannot find an overload in a subgraph.
IN_LOOP = "RandomUniformInLoop"
_FIRST_OPSET_WITHOUT_KERNEL = 22  # onnxruntime has no RandomUniform there
_DOC = (
    "Uniform numbers from min up to max, as OpenVINO's RandomUniform-8 draws them on its first "
    "call. If both seeds are 0, each run gives other numbers."
)


def random_uniform(opset: int, op_type: str) -> Function:
    b = Builder(opset)
    shape = b.cast(b.input("shape", DType.UNDEFINED, [None]), DType.INT64)
    low, high = (b.input(name, DType.UNDEFINED, ()) for name in ("min", "max"))
    trip = b.input("trip", DType.INT64, ()) if op_type == IN_LOOP else None
    dtype, global_seed, op_seed = (
        _described(b.raw("Constant", 1, value_int=_reference("value_int", name)).outputs[0], name)
        for name in ("output_type", "global_seed", "op_seed")
    )
    is_unseeded = b.op("Equal", global_seed, 0) & b.op("Equal", op_seed, 0)
    key = b.op("Where", is_unseeded, _random_key(b), global_seed)
    count = element_count(b, shape)
    needed = count * (1 + b.cast(_is_among(b, dtype, philox.TWO_WORDS), DType.INT64))
    stream = philox.words(b, needed, key, op_seed, trip)

    def converted(kinds: list[tuple[int, ...]]) -> Value:
        """A chain of Ifs, with a branch for each way of turning words into values."""

        def result(kind: int) -> Value:
            values = philox.scaled(b, stream, kind, low, high)
            return b.raw("Cast", 1, values, to=_reference("to", "output_type")).outputs[0]

        if not kinds:
            return result(DType.INT32)
        with b.subgraph(DType(kinds[0][0]).name.lower()) as then:
            b.output(result(kinds[0][0]))
        with b.subgraph("other") as otherwise:
            b.output(converted(kinds[1:]))
        return b.branch(_is_among(b, dtype, kinds[0]), then, otherwise)[0]

    values = converted([*((each,) for each in philox.FRACTION_BITS), (DType.INT64, DType.UINT64)])
    b.output(shaped(b, b.slice(values, 0, 0, count), shape), "output")
    return replace(
        build_function(b, op_type, DOMAIN),
        doc_string=_DOC,
        attribute_names=("output_type",),
        attribute_defaults=(Attribute.of("global_seed", 0), Attribute.of("op_seed", 0)),
    )


def _reference(name: str, target: str) -> Attribute:
    return Attribute(name, Kind.INT, ref_attr_name=target)


def _described(scalar: Value, name: str) -> Value:
    scalar.name, scalar.dtype = name, DType.INT64
    return scalar.refine(())


def _is_among(b: Builder, dtype: Value, choices: tuple[int, ...]) -> Value:
    found = b.op("Equal", dtype, int(choices[0]))
    return found | _is_among(b, dtype, choices[1:]) if choices[1:] else found


def _random_key(b: Builder) -> Value:
    if b.opset < _FIRST_OPSET_WITHOUT_KERNEL:
        drawn = b.op("RandomUniform", shape=[1], dtype=int(DType.DOUBLE), high=2.0**52)
        return b.scalar(b.cast(drawn, DType.INT64))
    # Dropout keeps each power of two, doubled, or does not.
    bits = b.ops("Dropout", 2, 2.0 ** np.arange(50), 0.5, np.True_)[0]
    return b.cast(b.op("ReduceSum", bits, keepdims=0), DType.INT64)
