"""Finds sizes at which a model runs, for models whose open dimensions are not really free."""

import math
import re
import time
from collections.abc import Callable, Iterator, Mapping
from dataclasses import replace
from itertools import combinations, islice, product

from onnxsmith.analysis.running.dimensions import Dimensions
from onnxsmith.analysis.running.images import Picture
from onnxsmith.analysis.running.inputs import implied_dims
from onnxsmith.analysis.running.samples import SampleSet
from onnxsmith.analysis.running.samples.audio import waveform_input
from onnxsmith.model import Model
from onnxsmith.progress import advance

# In the order in which they are tried. Text recognizers take lines 48 or 32 pixels high.
_SIDES = (48, 32, 64, 256, 512, 640, 1)
_LENGTHS = (512, 1, 64, 256, 1024, 16000, 2)
_CACHE_LENGTHS = (0, 1)
_ODD_SIZES = {"H": 99, "W": 131, "time": 20011}  # a model that takes these takes any
_STRIDE = 32
_MOST_ELEMENTS = 1 << 22
_MOST_TRIALS, _MOST_SECONDS = 100, 20


def with_working_sizes(
    model: Model, samples: SampleSet, runs: Callable[[SampleSet], bool]
) -> SampleSet:
    """The set with the sizes that it needs to run. As it is if it needs none, or none are found."""
    dimensions = Dimensions(model)
    resizable = _resizable(model, dimensions, samples)
    implied = implied_dims(model, dimensions, samples.values(0, model))
    settled = {n: size for n, size in implied.items() if n not in resizable.values()}
    settled |= {n: size for n, size in samples.dims.items() if dimensions.has(n)}
    defaults = dimensions.sizes(settled)
    free = [n for n in dimensions.names if n not in settled and _is_searched(dimensions, n)]
    free += [name for name in dict.fromkeys(resizable.values()) if name not in free]
    if not free:
        return samples
    deadline = time.monotonic() + _MOST_SECONDS
    start = {name: defaults[name] for name in resizable.values()}
    for trial in islice(_trials(dimensions, defaults, free), _MOST_TRIALS):
        if trial:
            advance("Looking for sizes that run")
        if runs(samples.with_dims(start | trial)):
            fitted = _least_resizing(samples, start | trial, resizable, runs)
            found = {name: size for name, size in fitted.dims.items() if name not in samples.dims}
            return replace(fitted, found_dims=found)
        if time.monotonic() > deadline:
            break
    return samples


def _is_searched(dimensions: Dimensions, symbol: str) -> bool:
    """Not a count of items: a model that fails at one count has a fault that another would hide."""
    inputs = [name for name, shape in dimensions.shapes.items() if symbol in shape]
    is_list = all(len(dimensions.shapes[name]) == 1 for name in inputs)
    is_signal = re.search("audio|wav|signal|sampl|time", " ".join([symbol, *inputs]).lower())
    return not dimensions.is_batch(symbol) and (bool(is_signal) or not is_list)


def _resizable(model: Model, dimensions: Dimensions, samples: SampleSet) -> dict[str, str]:
    """The open dimensions that an image or a recording can be made to fit, by their roles."""
    axes: dict[str, int | str] = {}
    if samples.kind == "audio":
        info, axis = waveform_input(model, dimensions)
        axes = {"time": dimensions.shapes[info.name][axis]}
    elif samples.kind == "images" and samples.images.size is None:
        for name, value in samples.values(0, model).items():
            if isinstance(value, Picture) and name not in samples.given:
                axes = {axis: dimensions.shapes[name][value.layout.index(axis)] for axis in "HW"}
    return {
        k: size for k, size in axes.items() if isinstance(size, str) and size not in samples.dims
    }


def _trials(
    dimensions: Dimensions, defaults: Mapping[str, int], free: list[str]
) -> Iterator[dict[str, int]]:
    """The defaults; then one dimension changed, or all alike; then any two."""

    def ladder(name: str) -> tuple[int, ...]:
        if "past" in name.lower():
            return _CACHE_LENGTHS
        ranks = (len(shape) for shape in dimensions.shapes.values() if name in shape)
        return _SIDES if max(ranks) >= 4 else _LENGTHS

    def changes() -> Iterator[dict[str, int]]:
        for step in range(len(_SIDES)):
            sizes = {name: ladder(name)[step] for name in free if step < len(ladder(name))}
            yield from ({name: size} for name, size in sizes.items())
            if len(sizes) > 1:
                yield sizes
        for pair in combinations(free, 2):
            yield from (dict(zip(pair, two, strict=True)) for two in product(*map(ladder, pair)))

    yield {}
    base = {name: defaults[name] for name in dimensions.names}
    for change in changes():
        sizes = dimensions.sizes(base | change)
        elements = (math.prod(dimensions.shape(name, sizes)) for name in dimensions.shapes)
        if max(elements) <= _MOST_ELEMENTS:
            yield change


def _least_resizing(
    samples: SampleSet,
    working: dict[str, int],
    resizable: Mapping[str, str],
    runs: Callable[[SampleSet], bool],
) -> SampleSet:
    """Each sample keeps its own size if the model allows, else a near one or its proportions."""
    others = samples.with_dims({n: s for n, s in working.items() if n not in resizable.values()})
    if not resizable or runs(others.with_dims({n: _ODD_SIZES[k] for k, n in resizable.items()})):
        return others
    if samples.kind == "images":
        strided = {n: _ODD_SIZES[k] // _STRIDE * _STRIDE for k, n in resizable.items()}
        if runs(others.with_dims(strided)):
            return replace(others, images=replace(others.images, multiple=_STRIDE))
        height, width = resizable.get("H"), resizable.get("W")
        if height and width and height != width:
            lines = others.with_dims({height: working[height]})
            if runs(lines.with_dims({width: _ODD_SIZES["W"]})):
                return lines
    return samples.with_dims(working)
