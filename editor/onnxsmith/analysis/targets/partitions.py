"""How a model divides between a device and the CPU."""

from collections import Counter
from collections.abc import Collection, Iterable

from onnxsmith.analysis.checks.registry import Types
from onnxsmith.model import Function, Graph, Model, Node, Scopes, Type
from onnxsmith.model.graph import plain_domain
from onnxsmith.model.types import is_fixed

DEEPEST_CALL = 32
FunctionKey = tuple[str, str, str]


def call_key(node: Node) -> FunctionKey:
    return plain_domain(node.domain), node.op_type, node.overload


def functions_by_key(model: Model) -> dict[FunctionKey, Function]:
    return {function.key: function for function in reversed(model.functions)}


def count_partitions(model: Model, on_device: Collection[int], on_cpu: Collection[int]) -> int:
    """The most times that a path through the model enters the device.

    Each node gets the earliest stage after those of its inputs. Odd stages run on the device.
    """
    functions = functions_by_key(model)
    added_by_call: dict[tuple[int, int], int] = {}  # by function, and the parity at its start

    def last_stage(graph: Graph, start: int, depth: int) -> int:
        stages: dict[str, int] = {}
        last = start
        for node in graph.nodes:
            stage = max([stages.get(name, start) for name in node.reads()], default=start)
            function = functions.get(call_key(node)) if functions else None
            if function and depth < DEEPEST_CALL and _is_placed(function, on_device, on_cpu):
                key = function.id, stage % 2
                if key not in added_by_call:
                    added_by_call[key] = 0  # it may call itself
                    added_by_call[key] = last_stage(function.body, key[1], depth + 1) - key[1]
                stage += added_by_call[key]
            elif node.id in on_device or node.id in on_cpu:
                stage += stage % 2 != (node.id in on_device)
                for _, inner in node.subgraphs() if node.attributes else ():
                    stage = last_stage(inner, stage, depth)
            for name in filter(None, node.outputs):
                stages[name] = stage
            last = max(last, stage)
        return last

    return (last_stage(model.graph, 0, 0) + 1) // 2


def _is_placed(function: Function, *places: Collection[int]) -> bool:
    return any(node.id in place for node in function.nodes for place in places)


def multiply_adds_by_node(
    model: Model, types: Types, ids: Collection[int]
) -> dict[int, int | None]:
    """Of those among the nodes that have any, over all calls of the function that they are in."""
    from onnxsmith.analysis.profiling.multiply_adds import COUNTED, multiply_adds

    calls = _call_counts(model)
    known: dict[object, int | None] = {}
    counts: dict[int, int | None] = {}
    for scope in Scopes(model):
        type_of = types.get(scope.id, {}).get
        times = calls[scope.function.key] if scope.function else 1
        for node in scope.graph.nodes:
            if node.op_type in COUNTED and node.id in ids:
                inputs, outputs = [*map(type_of, node.inputs)], [*map(type_of, node.outputs)]
                key = node.op_type, node.domain, node.attributes, *map(id, inputs + outputs)
                if key not in known:
                    known[key] = multiply_adds(node, _shapes(inputs), _shapes(outputs))
                count = known[key]
                counts[node.id] = count and count * times
    return counts


def _shapes(types: Iterable[Type | None]) -> list[tuple[int, ...] | None]:
    shapes = (each.shape if each else None for each in types)
    return [None if s is None else tuple(d if is_fixed(d) else 1 for d in s) for s in shapes]


def _call_counts(model: Model) -> Counter[FunctionKey]:
    functions = functions_by_key(model)
    callees: dict[FunctionKey | None, Counter[FunctionKey]] = {}
    for scope in Scopes(model) if functions else ():
        called = (key for node in scope.graph.nodes if (key := call_key(node)) in functions)
        callees.setdefault(scope.function.key if scope.function else None, Counter()).update(called)
    totals: Counter[FunctionKey] = Counter()
    level = callees.get(None, Counter())
    for _ in range(DEEPEST_CALL):
        totals += level
        deeper: Counter[FunctionKey] = Counter()
        for caller, times in level.items():
            deeper.update({key: n * times for key, n in callees.get(caller, {}).items()})
        level = deeper
    return totals
