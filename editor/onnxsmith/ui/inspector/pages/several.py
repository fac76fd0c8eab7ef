"""The page of several nodes: what they are, what crosses their border, and what they share."""

from collections import Counter
from collections.abc import Iterator, Sequence
from functools import partial
from operator import attrgetter

from onnxsmith.analysis.parameters import attribute_parameters, input_parameters
from onnxsmith.model import Node
from onnxsmith.model.graph import plain_domain
from onnxsmith.model.text import byte_size, counted
from onnxsmith.ui.inspector.description import Caption, Link, Page, Row, Section
from onnxsmith.ui.inspector.pages.attributes import attributes_section
from onnxsmith.ui.inspector.pages.common import node_row
from onnxsmith.ui.inspector.subject import Subject

_Operator = tuple[str, str]  # its domain and type

_FIRST_ROWS = 8
_MOST_TRACED = 1500  # past this, following every wire would hold the window up
_MOST_EDITED = 500


def several_page(subject: Subject, nodes: Sequence[Node]) -> Page:
    kinds: Counter[_Operator] = Counter()
    for (domain, op_type), count in Counter(map(attrgetter("domain", "op_type"), nodes)).items():
        kinds[plain_domain(domain), op_type] += count
    rows = (node_row(subject, f"node:{place}", subject.scope, n) for place, n in enumerate(nodes))
    sections = [Section("nodes", "Nodes", rows, 60, len(nodes), first=_FIRST_ROWS)]
    facts = [nodes[0].op_type if len(kinds) == 1 else counted(len(kinds), "operator")]
    if len(kinds) > 1:
        sections.append(Section("operators", "Operators", _operators(subject, nodes, kinds), 10))
    elif len(nodes) <= _MOST_EDITED and not any(
        any(n.subgraphs()) or n.is_op("Constant") for n in nodes
    ):
        sections.append(attributes_section(subject, nodes, subject.schema(nodes[0])))
    if len(nodes) <= _MOST_TRACED:
        border, weights = _border(subject, nodes)
        sections += border
        facts += weights
    return Page(counted(len(nodes), "node"), " · ".join(facts), sections)


def _operators(subject: Subject, nodes: Sequence[Node], kinds: Counter[_Operator]) -> Iterator[Row]:
    def narrow(kind: _Operator) -> None:
        subject.document.select(n.id for n in nodes if (plain_domain(n.domain), n.op_type) == kind)

    for kind, count in kinds.most_common():
        domain, op_type = kind
        link = Link(counted(count, "node"), partial(narrow, kind), "Select only these", op_type)
        yield Row(f"operator:{domain}:{op_type}", op_type, [link])


def _border(subject: Subject, nodes: Sequence[Node]) -> tuple[list[Section], list[str]]:
    scope, inside = subject.scope, {node.id for node in nodes}
    made = dict.fromkeys(name for node in nodes for name in node.outputs if name)
    read = dict.fromkeys(
        name for node in nodes for name in node.reads() if name and name not in made
    )
    stored = {name: tensor for name in read if (tensor := scope.tensor(name))}
    entering = [name for name in read if name not in stored]
    leaving = [
        name
        for name in made
        if scope.output(name) or any(each.id not in inside for each in scope.consumers(name))
    ]

    def section(key: str, title: str, names: Sequence[str], order: int) -> Section:
        def row(name: str) -> Row:
            known = Caption(str(subject.document.type_of(scope, name) or ""))
            return Row(f"{key}:{name}", None, [Link(name, subject.to_value(name)), known])

        return Section(key, title, map(row, names), order, len(names), first=_FIRST_ROWS)

    sections = [
        section("entering", "Read from outside", entering, 30),
        section("leaving", "Needed outside", leaving, 35),
    ]
    if not stored:
        return sections, []
    sections.append(section("weights", "Weights and constants", list(stored), 40))
    counts = {
        name: input_parameters(node, slot, stored[name])
        for node in nodes
        for slot, name in enumerate(node.reads())
        if name in stored
    }
    values = sum(counts.values()) + sum(map(attribute_parameters, nodes))
    size = sum(max(tensor.nbytes, 0) for tensor in stored.values())
    return sections, [f"{counted(values, 'parameter')}, {byte_size(size)}"]
