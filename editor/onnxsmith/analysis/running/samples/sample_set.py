"""A sequence of samples, each read only when it is needed."""

from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any, Literal

from onnxsmith.analysis.running.dimensions import Dimensions
from onnxsmith.analysis.running.images import ImageSettings
from onnxsmith.errors import Error
from onnxsmith.model import Model
from onnxsmith.model.text import counted, listed, quoted

Kind = Literal["seeded", "arrays", "images", "audio", "text"]
SEEDED_SAMPLES = 4


@dataclass(frozen=True)
class Sample:
    name: str
    # Values for some of a model's inputs; the others are seeded. None if all are.
    read: Callable[[Model, "SampleSet"], Mapping[str, Any]] | None = None
    draw: int = 0  # added to the seed
    dims: Mapping[str, int] = field(default_factory=dict)  # beside those of the set
    edge_cases: bool = False  # for the seeded inputs


@dataclass(frozen=True, eq=False)
class SampleSet:
    """It belongs to no model: each sample is fitted to the model that it is read for."""

    samples: Sequence[Sample]
    kind: Kind
    path: Path | None = None
    tokenizer: Path | None = None
    skipped: Sequence[str] = ()  # stray files
    given: Mapping[str, Any] = field(default_factory=dict)  # the same in every sample
    dims: Mapping[str, int] = field(default_factory=dict)
    found_dims: Mapping[str, int] = field(
        default_factory=dict
    )  # those of `dims` that a search chose
    seed: int = 0
    images: ImageSettings = field(default_factory=ImageSettings)
    audio_rate: int | None = None  # to resample to

    @staticmethod
    def seeded(count: int = SEEDED_SAMPLES) -> "SampleSet":
        return SampleSet([Sample(f"draw {n + 1}", draw=n) for n in range(count)], "seeded")

    def __len__(self) -> int:
        return len(self.samples)

    @property
    def real(self) -> bool:
        return self.kind != "seeded"

    @property
    def description(self) -> str:
        """Such as “12 real samples from photos”."""
        text = counted(len(self), "real sample" if self.real else "seeded sample")
        return f"{text} from {self.path.resolve().name}" if self.path else text

    @property
    def notes(self) -> list[str]:
        stray = f"Skipped {counted(len(self.skipped), 'stray file')}: {listed([*self.skipped], 3)}."
        sizes = ", ".join(f"{name}={size}" for name, size in self.found_dims.items())
        found = f"The model did not run at the first sizes tried, so it ran with {sizes}."
        return [stray] * bool(self.skipped) + [found] * bool(sizes)

    def with_inputs(
        self, given: Mapping[str, Any], dims: Mapping[str, int], seed: int
    ) -> "SampleSet":
        return replace(self, given={**self.given, **given}, dims={**self.dims, **dims}, seed=seed)

    def with_dims(self, dims: Mapping[str, int]) -> "SampleSet":
        return replace(self, dims={**self.dims, **dims})

    def pick(self, indices: Iterable[int]) -> "SampleSet":
        return replace(self, samples=[self.samples[index] for index in indices])

    def spread(self, most: int) -> "SampleSet":
        """At most this many, evenly spaced."""
        count = min(most, len(self))
        return self.pick(n * len(self) // count for n in range(count))

    def halves(self) -> tuple["SampleSet", "SampleSet"]:
        """Alternate samples, so that a set sorted by class gives each half every class."""
        if len(self) < 2:
            raise Error("One sample cannot be split in two. Give at least two.")
        return self.pick(range(0, len(self), 2)), self.pick(range(1, len(self), 2))

    def values(self, index: int, model: Model) -> dict[str, Any]:
        """The inputs that one sample gives: arrays, images and typed text, by name."""
        read = self.samples[index].read
        own = read(model, self) if read else {}
        if own and own.keys() <= self.given.keys():
            raise Error(f"It goes unused, because {listed(list(own))} is given another value.")
        return {**own, **self.given}

    def named(self, index: int, message: str) -> str:
        """A message about one sample."""
        return f"Sample {quoted(self.samples[index].name)}: {message}" if self.real else message

    def explain(self, index: int, model: Model, failure: str) -> str:
        """A failed run, with the sample that it failed on and the sizes that might be to blame."""
        dimensions = Dimensions(model)
        implied = dimensions.implied(self.given)
        names = [n for n in dimensions.names if n not in implied and not dimensions.is_batch(n)]
        if names and self.kind != "arrays":
            failure += f" If a size is the cause, set {listed(names, 3)} with --dim NAME=N."
        return self.named(index, failure)
