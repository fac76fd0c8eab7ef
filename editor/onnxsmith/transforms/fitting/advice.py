"""What to do about the findings that remain."""

from collections.abc import Collection, Iterator

from onnxsmith.analysis.targets import Assessment, Finding
from onnxsmith.model import Node, Scope, Scopes
from onnxsmith.model.order import sorted_nodes
from onnxsmith.model.text import counted, listed
from onnxsmith.transforms.fitting.folding import Origin, origins
from onnxsmith.transforms.fitting.goal import Goal, cause_key, needs_static_shapes
from onnxsmith.transforms.fitting.remedies import options_for
from onnxsmith.transforms.quantizing.dequantize import is_quantized
from onnxsmith.transforms.rewriting.refusal import named
from onnxsmith.transforms.shaping.set_shape import dynamic_dimensions

_MOST_NAMES = 8
_PLACES = {"refused": "refused", "cpu": "on the CPU", "unknown": "unknown"}
_HINTS = {
    "dim": "Fixed dimensions (--dim) may mend it.",
    "approximate": "An approximation (--approximate) may mend it.",
    "dequantize": "Dequantizing (--dequantize) may mend it.",
}


def remaining(assessment: Assessment, used: Collection[str]) -> Iterator[tuple[str, str]]:
    """Each node that is left, with its cause and advice. `used` are the switches that were on."""
    scopes = Scopes(assessment.model)
    for finding in assessment.findings:
        reason = " ".join(filter(None, _reason(assessment, finding, used))).removesuffix(".")
        for scope, node_id in finding.nodes:
            if node := scopes[scope].node(node_id):
                yield named(scopes[scope], node), reason
        if not finding.nodes:
            yield "the model", reason


def _reason(assessment: Assessment, finding: Finding, used: Collection[str]) -> Iterator[str]:
    yield f"{_PLACES[finding.place]}; {cause_key(finding.cause).removesuffix('.')}."
    yield finding.cause.advice
    yield from (
        _HINTS.get(each, "") for each in options_for(assessment, finding) if each not in used
    )


def needs_dimensions(assessment: Assessment) -> bool:
    is_dynamic = any(needs_static_shapes(each.cause) for each in assessment.findings)
    return is_dynamic and bool(dynamic_dimensions(assessment.model))


def next_steps(assessment: Assessment) -> Iterator[str]:
    goal = Goal.of(assessment, (), False)
    dynamic = list(dynamic_dimensions(assessment.model))
    if dynamic and any("dim" in options_for(assessment, each) for each in goal.findings):
        yield f"Fixed sizes for {listed(dynamic, _MOST_NAMES)} (--dim NAME=SIZE) may mend more."
    target = assessment.target
    if target.quantization and any(is_quantized(each.node) for each in goal.nodes()):
        yield f"To keep it quantized, run quantize-static on the float model, for {target.title}."
    if not needs_dimensions(assessment):
        yield from _cuts(assessment, "refused" if assessment.counts["refused"] else "cpu")


def _cuts(assessment: Assessment, place: str) -> Iterator[str]:
    """The part before all unsupported nodes and the part after them, whichever is larger."""
    main = Scopes(assessment.model).main
    nodes, known = list(sorted_nodes(main.graph.nodes)), origins(assessment)[main.id]
    constants = {name for name, origin in known.items() if origin < Origin.DYNAMIC_SHAPES}
    constants |= {"", *(tensor.name for tensor in main.graph.initializers)}
    failing = {node.id for node in nodes if _holds(assessment, node, place)}
    computing = [node for node in nodes if not constants.issuperset(node.outputs)]
    if not failing:
        return
    tainted: set[str] = set()
    for node in nodes:
        if node.id in failing or not tainted.isdisjoint(node.reads()):
            tainted.update(filter(None, node.outputs))
    needed: set[str] = set()
    upstream = set()
    for node in reversed(nodes):
        if node.id in failing or not needed.isdisjoint(node.outputs):
            upstream.add(node.id)
            needed.update(filter(None, node.reads()))
    head = [node for node in computing if tainted.isdisjoint(node.outputs)]
    tail = [node for node in computing if node.id not in upstream]
    part, option = (head, "outputs") if len(head) >= len(tail) else (tail, "inputs")
    names = _leaving(main, part) if part is head else _entering(part, constants)
    if names and 2 * len(part) >= len(computing):
        yield (
            f"To cut the unsupported nodes off, extract with the {option} "
            f"{listed(names, _MOST_NAMES)}. That keeps {len(part):,} of "
            f"{counted(len(computing), 'node')}."
        )
        return
    first = next(node for node in nodes if node.id in failing)
    results = list(filter(None, first.outputs))
    reads = [name for name in first.reads() if name not in constants]
    yield (
        "No single cut leaves most of the model supported. The first unsupported node lies "
        f"after {listed(reads) or 'constants'}, and before {listed(results)}."
    )


def _holds(assessment: Assessment, node: Node, place: str) -> bool:
    verdict = assessment.verdicts.get(node.id)
    inner = (each for _, graph in node.subgraphs() for each in graph.nodes)
    return bool(verdict and verdict.place == place) or any(
        _holds(assessment, n, place) for n in inner
    )


def _leaving(main: Scope, part: list[Node]) -> list[str]:
    ids = {node.id for node in part}
    return [
        name
        for node in part
        for name in filter(None, node.outputs)
        if main.output(name) or any(each.id not in ids for each in main.consumers(name))
    ]


def _entering(part: list[Node], constants: set[str]) -> list[str]:
    made = {name for node in part for name in node.outputs}
    reads = dict.fromkeys(name for node in part for name in node.reads() if name not in made)
    return [name for name in reads if name not in constants]
