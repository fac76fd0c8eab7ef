"""The user's choices for a run. They outlive edits, so they may name what a model no longer has."""

from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from typing import Any

from onnxsmith.analysis.running.dimensions import Dimensions
from onnxsmith.analysis.running.images import ImageSettings, Picture
from onnxsmith.analysis.running.inputs import implied_dims
from onnxsmith.analysis.running.run import Run, run_sample
from onnxsmith.analysis.running.samples import SampleSet
from onnxsmith.model import Model, Scopes
from onnxsmith.workers.runtime import Settings


@dataclass(frozen=True, eq=False)
class Setup:
    given: Mapping[str, Any] = field(default_factory=dict)  # arrays, pictures and typed text
    origins: Mapping[str, str] = field(default_factory=dict)  # the file that an array is from
    dims: Mapping[str, int] = field(default_factory=dict)
    seed: int = 0
    settings: Settings = field(default_factory=Settings)
    samples: SampleSet = field(default_factory=SampleSet.seeded)
    sampled: frozenset[str] = frozenset()  # the inputs that the samples give
    index: int = 0  # of the sample that is run

    def giving(self, values: Mapping[str, Any], origin: str = "") -> "Setup":
        origins = {**self.origins, **dict.fromkeys(values, origin)}
        return replace(self, given={**self.given, **values}, origins=origins)

    def with_samples(self, samples: SampleSet, sampled: frozenset[str]) -> "Setup":
        given = {name: value for name, value in self.given.items() if name not in sampled}
        return replace(self, samples=samples, sampled=sampled, given=given, index=0)

    def with_images(self, images: ImageSettings) -> "Setup":
        return replace(self, samples=replace(self.samples, images=images))

    def without(self, name: str) -> "Setup":
        return replace(self, given={key: each for key, each in self.given.items() if key != name})

    @property
    def has_images(self) -> bool:
        given = any(isinstance(each, Picture) for each in self.given.values())
        return given or self.samples.kind == "images"

    def run(self, model: Model) -> Run:
        return run_sample(model, self.samples_for(model), self.index, self.settings)

    def samples_for(self, model: Model) -> SampleSet:
        return self.samples.with_inputs(self.inputs_for(model), self.dims_for(model), self.seed)

    def inputs_for(self, model: Model) -> dict[str, Any]:
        main = Scopes(model).main
        return {name: value for name, value in self.given.items() if main.input(name)}

    def settled_dims(self, model: Model, dimensions: Dimensions) -> dict[str, int]:
        """Those that follow from the given inputs."""
        return implied_dims(model, dimensions, self.inputs_for(model))

    def dims_for(self, model: Model) -> dict[str, int]:
        """A given input overrules a size that was chosen before it."""
        if not self.dims:
            return {}
        dimensions = Dimensions(model)
        settled = self.settled_dims(model, dimensions)
        return {s: size for s, size in self.dims.items() if dimensions.has(s) and s not in settled}
