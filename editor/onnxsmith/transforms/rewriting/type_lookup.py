"""Types and values, inferred only if somebody asks."""

from collections import defaultdict
from collections.abc import Mapping
from concurrent.futures import Future
from functools import cached_property, lru_cache
from typing import Self

from onnxsmith.analysis.findings import Findings, analyse
from onnxsmith.analysis.inference.symbols import readable
from onnxsmith.analysis.inference.values import InferredValue
from onnxsmith.model import DType, Model, Scope, Sizes, Type
from onnxsmith.transforms.rewriting.background import in_background
from onnxsmith.transforms.rewriting.recorded_shapes import reshaped, without_recorded_shapes


@lru_cache(1 << 14)
def _exact_type(value: InferredValue) -> Type | None:
    return value.to_type(lambda dim: readable(dim, {}, formulas=False))


class TypeLookup:
    """Describes the model that it was made for. Later edits are not seen.

    With `general`, it tells only what holds for every run: it ignores recorded shapes, which may be
    stale, and the calls of a function, which must stay right for calls that do not exist yet.
    """

    def __init__(self, model: Model, *, general: bool = False) -> None:
        self._model = model
        self._general = general
        self._dtypes: dict[int, dict[str, int]] = defaultdict(dict)
        self._values: dict[int, Mapping[str, InferredValue]] = {}
        self._prefetched: Future[Findings] | None = None

    def prefetch(self) -> Self:
        """Have the worker infer now, while the caller does what needs no types."""
        self._prefetched = self._prefetched or in_background("Inferring shapes", self._analysed)
        return self

    def wait(self) -> None:
        """Infer now, ahead of what is prefetched next."""
        _ = self._findings

    @cached_property
    def _findings(self) -> Findings:
        return self._prefetched.result() if self._prefetched else self._analysed()

    def _analysed(self) -> Findings:
        if not self._general:
            return analyse(self._model, checks=False, exact=True)
        model = without_recorded_shapes(self._model)
        return analyse(model, checks=False, exact=True, values=True, types=False)

    def _inferred_type(self, graph_id: int, name: str) -> Type | None:
        if not self._general:
            return self._findings.types.get(graph_id, {}).get(name)
        value = self._findings.values.get(graph_id, {}).get(name)
        return value and _exact_type(value)

    def type(self, scope: Scope, name: str) -> Type | None:
        if name and (tensor := scope.constant(name)):
            return Type.of(tensor.dtype, tensor.dims)
        if not name or (self._general and scope.function):
            return None
        each: Scope | None = scope
        while each is not None:
            if found := self._inferred_type(each.id, name):
                return found
            each = None if each.defines(name) else each.parent
        stored = scope.stored_type(name)
        return stored and reshaped(stored, None) if self._general else stored

    def value(self, scope: Scope, name: str) -> InferredValue | None:
        """For a `general` lookup: the dimensions, and the elements that inference worked out.

        Equal symbols in them are equal at run time, even those that the type shows as unknown.
        """
        return self.values(scope).get(name)

    def values(self, scope: Scope) -> Mapping[str, InferredValue]:
        """`value` for all of a scope."""
        if scope.id not in self._values:
            found = {} if scope.function else self._findings.values.get(scope.id, {})
            self._values[scope.id] = found
        return self._values[scope.id]

    def dtype(self, scope: Scope, name: str) -> int:
        known = self._dtypes[scope.id]
        if name not in known:
            found = self.type(scope, name)
            known[name] = found.dtype if found else DType.UNDEFINED
        return known[name]

    def dtypes(self, scope: Scope) -> Mapping[str, int]:
        """`dtype` for many values of an unedited scope at once. A `general` lookup adds none."""
        known = self._dtypes[scope.id]
        known |= {name: each.dtype for name, each in self._findings.types.get(scope.id, {}).items()}
        return known

    def shape(self, scope: Scope, name: str) -> Sizes | None:
        found = self.type(scope, name)
        return found.shape if found else None

    def rank(self, scope: Scope, name: str) -> int | None:
        shape = self.shape(scope, name)
        return None if shape is None else len(shape)
