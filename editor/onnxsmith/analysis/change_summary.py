"""A step's changes in one sentence: “Removes 2 nodes; raises the opset from 15 to 18.”"""

from collections import Counter
from collections.abc import Iterator

from onnxsmith.analysis.changes import KINDS, Changes, Side, Versions, operator_counts
from onnxsmith.model import Model, Scopes, Tensor, ValueInfo
from onnxsmith.model.scope import constant_tensor, required_inputs
from onnxsmith.model.text import byte_size, counted, listed, quoted

_VERBS = {"removed": "removes", "added": "adds", "changed": "changes"}
_MOST_PORTS = 2
_NOTABLE_BYTES = 100_000


def summarize(changes: Changes, subject: str = "") -> str:
    """`subject` stands in for the counts of nodes and weights: “replaces 2 random operators”."""
    if changes.replaces_model:
        return _new_model(changes.before, changes.after)
    parts = [subject] if subject else [*_nodes(changes), *_weights(changes.weights)]
    parts += [*_ports("input", changes), *_ports("output", changes)]
    parts += _size_change(changes)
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
    counts = Counter(_VERBS[each.kind] for each in weights)
    gone = {id(each.latest.data) for each in weights if each.kind == "removed"}
    renamed = sum(each.kind == "added" and id(each.latest.data) in gone for each in weights)
    counts.update({"removes": -renamed, "adds": -renamed, "renames": renamed})
    numbers = [(verb, counts[verb]) for verb in (*_VERBS.values(), "renames") if counts[verb] > 0]
    if numbers:
        noun = "initializer" + "s" * (numbers[-1][1] > 1)
        yield f"{' and '.join(f'{verb} {number:,}' for verb, number in numbers)} {noun}"


def _size_change(changes: Changes) -> Iterator[str]:
    def size(side: Side) -> int:
        nodes = filter(None, (each.on(side) for each in changes.nodes))
        tensors = (*(each.on(side) for each in changes.weights), *map(constant_tensor, nodes))
        return sum(max(each.nbytes, 0) for each in tensors if each is not None)

    old, new = size("before"), size("after")
    if abs(new - old) >= _NOTABLE_BYTES:
        yield f"makes the model {byte_size(abs(new - old))} {'larger' if new > old else 'smaller'}"


def _ports(noun: str, changes: Changes) -> Iterator[str]:
    ports = changes.inputs if noun == "input" else changes.outputs
    renamed = _renamed(noun, ports, changes)
    if len(renamed) == 1:
        yield f"renames the {noun} {' to '.join(map(quoted, *renamed.items()))}"
    elif renamed:
        yield f"renames {counted(len(renamed), noun)}"
    told = {*renamed, *renamed.values()}
    told |= {p.after.name for p in ports if p.before and p.after and p.before.type == p.after.type}
    for kind in KINDS:
        infos = [
            each.latest for each in ports if each.kind == kind and each.latest.name not in told
        ]
        if len(infos) == 1 and kind == "changed":
            yield f"makes the {noun} {quoted(infos[0].name)} {infos[0].type or 'untyped'}"
        elif infos:
            names = listed([each.name for each in infos], _MOST_PORTS)
            yield f"{_VERBS[kind]} the {noun}{'s' * (len(infos) > 1)} {names}"


def _renamed(noun: str, ports: list[Versions[ValueInfo]], changes: Changes) -> dict[str, str]:
    """A port that went and one that came are the same if they meet the same nodes."""

    def names_by_nodes(kind: str, side: Side) -> dict[frozenset[int], str]:
        main = changes.scopes[side].main
        nodes = main.consumers if noun == "input" else main.producers
        names = (each.latest.name for each in ports if each.kind == kind)
        return {frozenset(node.id for node in nodes(name)): name for name in names}

    old, new = names_by_nodes("removed", "before"), names_by_nodes("added", "after")
    return {name: new[nodes] for nodes, name in old.items() if nodes and nodes in new}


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
