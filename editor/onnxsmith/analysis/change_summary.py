"""A step's changes in one sentence: “Removes 2 nodes; raises the opset from 15 to 18.”"""

from collections.abc import Iterable, Iterator

from onnxsmith.analysis.changes import KINDS, Changes, Versions, operator_counts
from onnxsmith.model import Model, Scopes, Tensor, ValueInfo
from onnxsmith.model.scope import required_inputs
from onnxsmith.model.text import byte_size, counted, listed, quoted

_VERBS = {"removed": "removes", "added": "adds", "changed": "changes"}
_MOST_PORTS = 2


def summarize(changes: Changes, subject: str = "") -> str:
    """`subject` stands in for the counts of nodes and weights: “replaces 2 random operators”."""
    if changes.replaces_model:
        return _new_model(changes.before, changes.after)
    parts = [subject] if subject else [*_nodes(changes), *_weights(changes.weights)]
    parts += [*_ports("input", changes.inputs), *_ports("output", changes.outputs)]
    parts += _headers(changes.before, changes.after)
    if not parts and changes.type_records:
        parts.append(f"updates the recorded types of {counted(changes.type_records, 'value')}")
    text = "; ".join(parts) or "changes no node, weight, input or output"
    return f"{text[0].upper()}{text[1:]}."


def _nodes(changes: Changes) -> Iterator[str]:
    for kind in KINDS:
        if nodes := [each.latest for each in changes.nodes if each.kind == kind]:
            op_types = {node.op_type for node in nodes}
            if len(op_types) == 1:
                yield f"{_VERBS[kind]} {counted(len(nodes), f'{nodes[0].op_type} node')}"
            else:
                detail = "" if kind == "changed" else f" ({operator_counts(nodes)})"
                yield f"{_VERBS[kind]} {counted(len(nodes), 'node')}{detail}"


def _weights(weights: list[Versions[Tensor]]) -> Iterator[str]:
    counts = {kind: sum(each.kind == kind for each in weights) for kind in KINDS}
    if phrases := [f"{_VERBS[kind]} {number:,}" for kind, number in counts.items() if number]:
        old, new = _size(w.before for w in weights), _size(w.after for w in weights)
        size = " → ".join(dict.fromkeys(map(byte_size, filter(None, (old, new))))) or "empty"
        noun = "initializer" + "s" * (len(weights) > 1)
        yield f"{' and '.join(phrases)} {noun} ({size})"


def _size(tensors: Iterable[Tensor | None]) -> int:
    return sum(max(each.nbytes, 0) for each in tensors if each is not None)


def _ports(noun: str, ports: list[Versions[ValueInfo]]) -> Iterator[str]:
    for kind in KINDS:
        infos = [each.latest for each in ports if each.kind == kind]
        if len(infos) == 1 and kind == "changed":
            yield f"makes the {noun} {quoted(infos[0].name)} {infos[0].type or 'untyped'}"
        elif infos:
            names = listed([each.name for each in infos], _MOST_PORTS)
            yield f"{_VERBS[kind]} the {noun}{'s' * (len(infos) > 1)} {names}"


def _headers(old: Model, new: Model) -> Iterator[str]:
    for title, was, now in (
        ("opset", old.opset(), new.opset()),
        ("IR version", old.ir_version, new.ir_version),
    ):
        if was and now and was != now:
            yield f"{'raises' if now > was else 'lowers'} the {title} from {was} to {now}"
    before, after = ({function.key for function in model.functions} for model in (old, new))
    for verb, keys in (("removes", before - after), ("adds", after - before)):
        if keys:
            yield f"{verb} {counted(len(keys), 'function')}"
    if old.metadata != new.metadata:
        yield "changes the metadata"


def _new_model(old: Model, new: Model) -> str:
    nodes = counted(sum(len(scope.graph.nodes) for scope in Scopes(new)), "node")
    start = "Replaces this model by one" if old.graph.nodes else "Makes a model"
    lines = [f"{start} of {nodes} at opset {new.opset()}."]
    for title, infos in (("Input", required_inputs(new)), ("Output", list(new.graph.outputs))):
        texts = [f"{each.name}: {each.type or '?'}" for each in infos[:_MOST_PORTS]]
        texts += [f"{len(infos) - _MOST_PORTS:,} more"] * (len(infos) > _MOST_PORTS)
        if texts:
            lines.append(f"{title}{'s' * (len(infos) > 1)}  {', '.join(texts)}")
    return "\n".join(lines)
