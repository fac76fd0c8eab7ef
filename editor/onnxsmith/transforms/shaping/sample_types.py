"""The types of a model's values at fixed input dimensions."""

from collections.abc import Mapping
from functools import cached_property

from onnxsmith.analysis.running import run_model
from onnxsmith.analysis.running.dimensions import Dimensions
from onnxsmith.analysis.running.trace import Trace
from onnxsmith.errors import Error
from onnxsmith.model import Edit, Model, Scope, Scopes, Sizes, Type
from onnxsmith.model.types import is_fixed
from onnxsmith.transforms.rewriting.type_lookup import TypeLookup
from onnxsmith.transforms.shaping.refresh import input_shapes, set_input_shapes


class SampleTypes(TypeLookup):
    """With numbers for symbols, inference can tell where a Reshape puts each axis.

    What it still cannot tell, a run can.
    """

    def __init__(self, model: Model, sizes: Mapping[str, int]) -> None:
        edit, dimensions = Edit(model), Dimensions(model)
        set_input_shapes(edit, {n: dimensions.shape(n, sizes) for n in input_shapes(model)})
        super().__init__(edit.model)
        # Run as it is: with fixed dimensions onnxruntime may reject a branch that is not taken.
        self._runnable, self.sizes = model, dict(sizes)
        self._static: dict[int, tuple[Type, Sizes | None]] = {}  # by identity; types repeat

    @cached_property
    def _trace(self) -> Trace | None:
        try:
            return run_model(self._runnable, dims=self.sizes).trace()
        except Error:
            return None

    def is_conclusive(self) -> bool:
        """Whether inference alone gives every value a fixed shape, and finds no fault.

        It cannot tell which branches run, nor whether they can.
        """
        scopes = Scopes(self._model)
        if any(scope.place.owner for scope in scopes):
            return False
        types = self._findings.types
        distinct = {id(found): found for own in types.values() for found in own.values()}
        made = ((s.id, node) for s in scopes for node in s.graph.nodes)
        return (
            not self._findings.problems
            and all(map(_is_static, distinct.values()))
            and all(n in types.get(at, ()) for at, node in made for n in node.outputs if n)
        )

    def ran(self, scope: Scope) -> bool:
        return self._trace is not None and self._trace.ran(scope)

    def shape(self, scope: Scope, name: str) -> Sizes | None:
        if found := self._findings.types.get(scope.id, {}).get(name):
            if id(found) not in self._static:
                self._static[id(found)] = found, found.shape if _is_static(found) else None
            if (shape := self._static[id(found)][1]) is not None:
                return shape
        return super().shape(scope, name)

    def type(self, scope: Scope, name: str) -> Type | None:
        found = super().type(scope, name)
        if not name or (found and _is_static(found)):
            return found
        home = scope.definer(name) or scope
        seen = self._trace.types.get(home.id, {}).get(name) if self._trace else None
        return found if seen is None or seen.shape is None else seen


def _is_static(found: Type) -> bool:
    shape = found.shape
    return shape is not None and all(map(is_fixed, shape))
