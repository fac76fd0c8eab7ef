"""The user's choices for a run. They outlive edits, so they may name what a model no longer has."""

from collections.abc import Mapping
from contextlib import suppress
from dataclasses import dataclass, field, replace
from typing import Any

from onnxsmith.analysis.running.dimensions import Dimensions
from onnxsmith.analysis.running.inputs import input_named, parse_typed
from onnxsmith.analysis.running.run import Run, run_model
from onnxsmith.errors import Error
from onnxsmith.model import Model, Scopes
from onnxsmith.workers.runtime import Settings


@dataclass(frozen=True, eq=False)
class Setup:
    given: Mapping[str, Any] = field(default_factory=dict)  # arrays, pictures and typed text
    origins: Mapping[str, str] = field(default_factory=dict)  # the file that an array is from
    dims: Mapping[str, int] = field(default_factory=dict)
    seed: int = 0
    settings: Settings = field(default_factory=Settings)

    def giving(self, values: Mapping[str, Any], origin: str = "") -> "Setup":
        origins = {**self.origins, **dict.fromkeys(values, origin)}
        return replace(self, given={**self.given, **values}, origins=origins)

    def without(self, name: str) -> "Setup":
        return replace(self, given={key: each for key, each in self.given.items() if key != name})

    def run(self, model: Model) -> Run:
        given, dims = self.inputs_for(model), self.dims_for(model)
        return run_model(model, given, dims=dims, seed=self.seed, settings=self.settings)

    def inputs_for(self, model: Model) -> dict[str, Any]:
        main = Scopes(model).main
        return {name: value for name, value in self.given.items() if main.input(name)}

    def settled_dims(self, model: Model, dimensions: Dimensions) -> dict[str, int]:
        """Those that follow from the given inputs."""
        values = self.inputs_for(model)
        for name, value in values.items():
            if isinstance(value, str):
                with suppress(Error):  # the run will say what is wrong with it
                    values[name] = parse_typed(input_named(model, name), value)
        return dimensions.implied(values)

    def dims_for(self, model: Model) -> dict[str, int]:
        """A given input overrules a size that was chosen before it."""
        if not self.dims:
            return {}
        dimensions = Dimensions(model)
        settled = self.settled_dims(model, dimensions)
        return {s: size for s, size in self.dims.items() if dimensions.has(s) and s not in settled}
