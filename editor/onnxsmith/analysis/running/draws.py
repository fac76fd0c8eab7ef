"""Makes the few draws of a seeded set test as much as they can."""

from collections.abc import Callable, Sequence
from contextlib import suppress
from dataclasses import replace
from typing import Any

from onnxsmith.analysis.deviation import deviation
from onnxsmith.analysis.running.dimensions import Dimensions
from onnxsmith.analysis.running.feeds import sample_feeds
from onnxsmith.analysis.running.samples.sample_set import Sample, SampleSet
from onnxsmith.errors import Error
from onnxsmith.model import Model


def with_varied_draws(
    models: Sequence[Model], samples: SampleSet, runs: Callable[[SampleSet], bool]
) -> SampleSet:
    """One draw gets edge cases and one a batch of 2, if they run. Repeated draws are dropped."""

    def inputs(draw: Sample) -> list[Any]:
        feeds = sample_feeds(models, replace(samples, samples=[draw]), 0)
        return [value for each in feeds for value in each.values()]

    def same(a: Sample, b: Sample) -> bool:
        return deviation(inputs(a), inputs(b)).agrees

    draws = list(samples.samples)
    changes: list[tuple[str, dict[str, Any]]] = [("edge cases", {"edge_cases": True})]
    if len(models) == 2 and not samples.given:
        changes.append(("batch 2", {"dims": _larger_batch(models[0], samples)}))
    for index, (title, change) in zip(range(1, len(draws)), changes, strict=False):
        plain = draws[index]
        varied = replace(plain, name=f"{plain.name}, {title}", **change)
        with suppress(Error):  # the second model may fix what the first leaves open
            if not same(plain, varied) and runs(replace(samples, samples=[varied])):
                draws[index] = varied
    # If every input is given or constant, further draws would only inflate the count.
    return replace(samples, samples=[draws[0], *(d for d in draws[1:] if not same(draws[0], d))])


def _larger_batch(model: Model, samples: SampleSet) -> dict[str, int]:
    dimensions = Dimensions(model)
    return {n: 2 for n in dimensions.names if n not in samples.dims and dimensions.is_batch(n)}
