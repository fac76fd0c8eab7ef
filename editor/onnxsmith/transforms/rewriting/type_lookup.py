"""Types of values, inferred only if somebody asks."""

from functools import cached_property

from onnxsmith.analysis.shapes import infer_types
from onnxsmith.model import DType, Model, Scope, Sizes, Type


class TypeLookup:
    """Describes the model that it was made for. Later edits are not seen."""

    def __init__(self, model: Model) -> None:
        self._model = model
        self._dtypes: dict[tuple[int, str], int] = {}

    @cached_property
    def _inferred(self) -> dict[int, dict[str, Type]]:
        return infer_types(self._model, exact=True)

    def type(self, scope: Scope, name: str) -> Type | None:
        if name and (tensor := scope.constant(name)):
            return Type.of(tensor.dtype, tensor.dims)
        for each in scope.outward():
            if found := self._inferred.get(each.id, {}).get(name):
                return found
            if each.defines(name):
                break
        return scope.stored_type(name) if name else None

    def dtype(self, scope: Scope, name: str) -> int:
        key = (scope.id, name)
        if key not in self._dtypes:
            found = self.type(scope, name)
            self._dtypes[key] = found.dtype if found else DType.UNDEFINED
        return self._dtypes[key]

    def shape(self, scope: Scope, name: str) -> Sizes | None:
        found = self.type(scope, name)
        return found.shape if found else None

    def rank(self, scope: Scope, name: str) -> int | None:
        shape = self.shape(scope, name)
        return None if shape is None else len(shape)
