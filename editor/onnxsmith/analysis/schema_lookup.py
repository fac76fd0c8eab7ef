"""Finds the schema or the function of each node of one model."""

from collections.abc import Iterator, Mapping
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass

from onnxsmith.analysis.cache import AnalysisCache
from onnxsmith.analysis.conformance import form_problems
from onnxsmith.builder.opsets import NEWEST_OPSET, lowest_ir_version
from onnxsmith.errors import Error
from onnxsmith.model import Function, Node, Scope, Scopes, Size
from onnxsmith.model.graph import plain_domain
from onnxsmith.model.record import lookup
from onnxsmith.operators import traits
from onnxsmith.schemas.catalogue import schema_at, versions_of
from onnxsmith.schemas.onnx_registry import Registration
from onnxsmith.schemas.schema import Origin, Schema
from onnxsmith.schemas.stored import METADATA_KEY, registered_table, stored_fault

_AXIS_CHANGED = 13  # when Softmax and the like stopped flattening their input


@dataclass(frozen=True)
class MissingImport:
    scope: int  # the main graph or a function
    domain: str
    version: int  # the one that fits best
    is_certain: bool  # no other version that fits would compute something else
    nodes: list[Node]
    nodes_scope: int  # where the first of them is


class SchemaLookup:
    def __init__(self, scopes: Scopes, cache: AnalysisCache | None = None) -> None:
        self.scopes, self.model, self.cache = scopes, scopes.model, cache or AnalysisCache()
        self.schemas_fault = stored_fault(self.model)
        self._functions = {function.key: function for function in reversed(self.model.functions)}
        self._schemas: dict[tuple[str, str, int], Schema | None] = {}
        self._versions: dict[int, dict[str, int]] = {}
        self._missing: list[MissingImport] | None = None

    def environment(self) -> object:
        """All that the meaning of a node depends on, besides graphs and function bodies."""
        model = self.model
        headers = [
            (f.id, f.key, f.inputs, f.outputs, f.attribute_names, f.attribute_defaults, f.opsets)
            for f in model.functions
        ]
        guesses = [(each.scope, each.domain, each.version) for each in self.missing_imports()]
        schemas = lookup(model.metadata, METADATA_KEY)
        return model.graph.id, model.ir_version, model.opsets, schemas, headers, guesses

    def function(self, node: Node) -> Function | None:
        if not self._functions:
            return None
        return self._functions.get((plain_domain(node.domain), node.op_type, node.overload))

    def schema(self, domain: str, op_type: str, version: int) -> Schema | None:
        key = (domain, op_type, version)
        if key not in self._schemas:
            self._schemas[key] = schema_at(self.model, plain_domain(domain), op_type, version)
        return self._schemas[key]

    def find(self, scope: Scope, node: Node) -> Schema | None:
        version = self.versions(scope).get(plain_domain(node.domain), 1)
        return self.schema(node.domain, node.op_type, version)

    def is_runtime_only(self, scope: Scope, node: Node) -> bool:
        schema = self.find(scope, node)
        return schema is not None and schema.origin == Origin.RUNTIME

    def versions(self, scope: Scope) -> Mapping[str, int]:
        """The imports in force, with the best guess for those that are missing."""
        home = (scope.function or self.model.graph).id
        if home not in self._versions:
            # Of two imports of one domain, onnx and onnxruntime take the last.
            versions = {plain_domain(each.domain): each.version for each in scope.opsets}
            guessed = {m.domain: m.version for m in self.missing_imports() if m.scope == home}
            self._versions[home] = {"": 1} | versions | guessed
        return self._versions[home]

    def missing_imports(self) -> list[MissingImport]:
        if self._missing is None:
            users: dict[tuple[int, str], list[tuple[int, Node]]] = {}
            for scope in self.scopes:
                home = (scope.function or self.model.graph).id
                imported = {plain_domain(opset.domain) for opset in scope.opsets}
                if 0 < self.model.ir_version < 3:  # older than imports
                    imported.add("")
                imported |= {"ai.onnx"} if "" in imported else set()
                for node in self._of_other_domains(scope, frozenset(imported)):
                    key = (home, plain_domain(node.domain))
                    users.setdefault(key, []).append((scope.id, node))
            self._missing = [
                self._guess(home, domain, [node for _, node in found], found[0][0])
                for (home, domain), found in users.items()
            ]
        return self._missing

    def _of_other_domains(self, scope: Scope, domains: frozenset[str]) -> list[Node]:
        nodes = scope.graph.nodes
        return self.cache.select(scope, domains, nodes, lambda node: node.domain not in domains)

    def _guess(self, home: int, domain: str, nodes: list[Node], nodes_scope: int) -> MissingImport:
        everywhere = [*self.model.opsets, *(o for f in self.model.functions for o in f.opsets)]
        elsewhere = [each.version for each in everywhere if plain_domain(each.domain) == domain]
        if elsewhere:
            return MissingImport(home, domain, elsewhere[0], True, nodes, nodes_scope)
        forms = list({node_form(node): node for node in nodes}.values())
        known = [s for node in forms for s in versions_of(self.model, domain, node.op_type)]
        candidates = {1, *(schema.since_version for schema in known)}
        usual = max(candidates)
        if not domain:
            usual = _newest_opset(self.model.ir_version) or usual
            candidates.add(usual)

        def mismatches(version: int) -> int:
            schemas = [self.schema(domain, node.op_type, version) for node in forms]
            return sum(
                schema is None or schema.deprecated or any(form_problems(node, schema))
                for node, schema in zip(forms, schemas, strict=True)
            )

        ranks = {v: (mismatches(v), v > usual, abs(v - usual)) for v in candidates}
        best = min(ranks, key=ranks.__getitem__)
        # IR 7 came with opsets on both sides of the change.
        either_side = self.model.ir_version == 7 and not mismatches(_AXIS_CHANGED - 1)
        changed = any(node.is_op(*traits.SOFTMAXES) and node.get("axis") != -1 for node in nodes)
        return MissingImport(home, domain, best, not (either_side and changed), nodes, nodes_scope)

    @contextmanager
    def registered_with_onnx(self) -> Iterator[None]:
        """For the worker only, where one model at a time uses onnx's registry."""
        schemas = [each for versions in registered_table(self.model).values() for each in versions]
        with ExitStack() as stack:
            try:
                stack.enter_context(Registration(schemas, (), _arithmetic))
            except Error as error:
                self.schemas_fault = str(error)
            yield


def _newest_opset(ir_version: int) -> int | None:
    """Of the default domain, as released with that IR version."""
    if ir_version == 3:
        return 8
    opsets = range(9, NEWEST_OPSET + 1)
    return max((each for each in opsets if lowest_ir_version(each) == ir_version), default=None)


def node_form(node: Node) -> tuple[object, ...]:
    """All that a schema has to say of a node, types aside, depends on this alone."""
    inputs, outputs = node.inputs, node.outputs
    return (
        node.op_type,
        node.domain,
        node.overload,
        tuple(map(bool, inputs)) if "" in inputs else len(inputs),
        tuple(map(bool, outputs)) if "" in outputs else len(outputs),
        *[(attribute.name, attribute.kind) for attribute in node.attributes],
    )


def _arithmetic(op_type: str, a: int | str, b: int | str) -> Size:
    from onnxsmith.analysis.inference.symbolic_engine import arithmetic

    return arithmetic(op_type, a, b)
