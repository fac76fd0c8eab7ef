"""Real models as they are, and with fixed dimensions."""

import onnxsmith
from benchmarks.target_tables.recording import verdict_of
from onnxsmith.analysis.targets import assess
from onnxsmith.analysis.targets.probing import probe_target
from onnxsmith.errors import Error
from onnxsmith.model import Scopes
from onnxsmith.model.scope import required_inputs
from onnxsmith.model.types import is_fixed

# The dimensions that are not named here become 1 on the first axis, and 64 on the others.
_SIZES = {"total_sequence_length": 128, "?": 48, "frames": 128}
_SHAPES = {("silero_vad", "input"): [1, 512], ("silero_vad", "state"): [2, 1, 128]}


def forms(path):
    model = onnxsmith.load(path)
    yield path.stem, model
    fixed = model
    for info in required_inputs(model):
        shape = next(each for each in fixed.graph.inputs if each.name == info.name).type.shape
        if shape and not all(map(is_fixed, shape)):
            sizes = [
                size if is_fixed(size) else _SIZES.get(size, 64 if axis else 1)
                for axis, size in enumerate(shape)
            ]
            sizes = _SHAPES.get((path.stem, info.name), sizes)
            names = {old: new for old, new in zip(shape, sizes, strict=True) if _is_symbol(old)}
            if names:
                fixed = onnxsmith.set_shape(fixed, dims=names, force=True)
            if not all(is_fixed(size) or _is_symbol(size) for size in shape):
                fixed = onnxsmith.set_shape(fixed, input=info.name, shape=sizes, force=True)
    if fixed is not model:
        yield f"{path.stem}, fixed", fixed


def _is_symbol(size):
    return isinstance(size, str) and size != "?"


def compare(name, model, target, records):
    """Whether table and runtime agree, and a line that says how."""
    table = assess(model, target)
    nodes = [node for scope in Scopes(model) for node in scope.graph.nodes]

    def places(assessment):
        found = map(assessment.verdicts.get, (node.id for node in nodes))
        return [each.place if each else "folded" for each in found]

    def ask():
        try:
            real = probe_target(model, target, table.types)
        except Error as error:
            return {"verdict": "refused", "reasons": [str(error)], "places": [], "partitions": 0}
        return {
            "verdict": verdict_of(real),
            "reasons": [f"{each.cause.operator} {each.cause.text}" for each in real.findings],
            "places": places(real),
            "partitions": real.partitions,
        }

    real = records.recall(f"{name} ({len(nodes)} nodes)", ask)
    text = f"table {verdict_of(table)}, runtime {real['verdict']}"
    pairs = list(zip(places(table), real["places"], strict=False))
    if real["verdict"] == "refused" and pairs:
        named = [ours for ours, theirs in pairs if theirs == "refused"]
        text += f"; the table has {named.count('refused')} of the {len(named)} nodes that it names"
    elif table.target.fallback and pairs:
        kept = [
            (ours == "cpu") == (theirs == "cpu") for ours, theirs in pairs if theirs != "folded"
        ]
        text += f"; the same place for {sum(kept)} of {len(kept)} nodes"
        text += f"; partitions {table.partitions} and {real['partitions']}"
    return verdict_of(table) == real["verdict"], text
