"""One sample as the inputs of a model, or of two whose names, dtypes and layouts may differ."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import Any

import numpy as np

from onnxsmith.analysis.diff.matching import paired_names
from onnxsmith.analysis.running.dimensions import Dimensions, OpenShape
from onnxsmith.analysis.running.images import Picture, layout_for, picture_for
from onnxsmith.analysis.running.inputs import complete_inputs, implied_dims, input_named
from onnxsmith.analysis.running.samples import SampleSet
from onnxsmith.errors import Error
from onnxsmith.model import Model, Scopes
from onnxsmith.model.dtypes import INTEGERS, bit_width
from onnxsmith.model.scope import required_inputs
from onnxsmith.workers.runtime import Feeds


def sample_feeds(models: Sequence[Model], samples: SampleSet, index: int) -> list[Feeds]:
    """The inputs of each model. An error names the sample."""
    sample = samples.samples[index]
    samples, seed = samples.with_dims(sample.dims), samples.seed + sample.draw
    try:
        if len(models) == 2:
            return _Pair(models[0], models[1], samples).feeds(index, seed, sample.edge_cases)
        given = samples.values(index, models[0])
        dims = _dims(models[0], samples, given)
        return [complete_inputs(models[0], given, dims, seed, edge_cases=sample.edge_cases)]
    except Error as error:
        raise Error(samples.named(index, str(error))) from None


def sample_values(models: Sequence[Model], samples: SampleSet, index: int) -> list[Feeds]:
    """What the sample and the user give each model, before the other inputs are seeded."""
    if len(models) == 2:
        return list(_Pair(models[0], models[1], samples).given(index))
    return [samples.values(index, models[0])]


def paired_inputs(a: Model, b: Model) -> dict[str, str]:
    names_b = {info.name for info in b.graph.inputs}
    shared = {info.name: info.name for info in a.graph.inputs if info.name in names_b}
    rest_a, rest_b = (
        [info.name for info in required_inputs(model) if info.name not in shared]
        for model in (a, b)
    )
    return shared | paired_names(rest_a, rest_b)


def _dims(model: Model, samples: SampleSet, given: Mapping[str, Any]) -> Mapping[str, int]:
    """Real samples may differ in shape, so each overrules the chosen sizes."""
    if not samples.real or not samples.dims:
        return samples.dims
    implied = implied_dims(model, Dimensions(model), given)
    return {name: size for name, size in samples.dims.items() if name not in implied}


def _axes(a: OpenShape, b: OpenShape) -> Sequence[int]:
    """For each axis of b, that of a. They differ if one is NCHW and the other NHWC."""
    layout_a, layout_b = layout_for(a), layout_for(b)
    only_fixes = all(isinstance(x, str) or x == y for x, y in zip(a, b, strict=False))
    if layout_a and layout_b and sorted(layout_a) == sorted(layout_b) and not only_fixes:
        channels = a[layout_a.find("C")], b[layout_b.find("C")]
        if isinstance(channels[0], int) and channels[0] == channels[1]:
            return [layout_a.index(axis) for axis in layout_b]
    return range(min(len(a), len(b)))


class _Pair:
    """The given inputs and the sizes may use the names of either model."""

    def __init__(self, a: Model, b: Model, samples: SampleSet) -> None:
        self.a, self.b = a, b
        self.to_b = paired_inputs(a, b)
        self.to_a = {name_b: name_a for name_a, name_b in self.to_b.items()}
        self.only_b = {info.name for info in b.graph.inputs} - self.to_a.keys()
        self.open_a, self.open_b = Dimensions(a), Dimensions(b)
        dims = samples.dims
        self.dims_b = {symbol: size for symbol, size in dims.items() if self.open_b.has(symbol)}
        dims_a = {s: size for s, size in dims.items() if self.open_a.has(s) or s not in self.dims_b}
        given = {self.to_a.get(name, name) for name in samples.given}
        for name_a in (name for name in self.to_b if name not in given):
            shape_a, shape_b = self._shapes(name_a)
            for axis, size in zip(_axes(shape_a, shape_b), shape_b, strict=False):
                settled = self.dims_b.get(size) if isinstance(size, str) else size
                if isinstance(symbol := shape_a[axis], str) and settled is not None:
                    dims_a.setdefault(symbol, settled)
        self.samples = replace(samples, dims=dims_a)

    def _shapes(self, name_a: str) -> tuple[OpenShape, OpenShape]:
        return self.open_a.shapes.get(name_a, ()), self.open_b.shapes.get(self.to_b[name_a], ())

    def given(self, index: int) -> tuple[Feeds, Feeds]:
        try:
            values = self.samples.values(index, self.a)
        except Error as error:
            try:  # the files may be named after the inputs of the second model
                values = replace(self.samples, dims=self.dims_b).values(index, self.b)
            except Error:
                raise error from None
        given_a = {self.to_a.get(n, n): v for n, v in values.items() if n not in self.only_b}
        given_b = {name: value for name, value in values.items() if name in self.only_b}
        for name_a, name_b in self.to_b.items():
            if isinstance(picture := given_a.get(name_a), Picture):
                given_a[name_a], given_b[name_b] = self._pictures(picture, name_a, name_b)
        return given_a, given_b

    def _pictures(self, picture: Picture, name_a: str, name_b: str) -> tuple[Picture, Picture]:
        """One image for both inputs, each in its own layout, and as raw pixels for integers."""
        infos = input_named(self.a, name_a), input_named(self.b, name_b)
        shape_a, shape_b = self._shapes(name_a)
        same_layout = layout_for(shape_a) == layout_for(shape_b)
        settings = replace(picture.settings(), layout=picture.layout if same_layout else None)
        integers = [bool(info.type and info.type.dtype in INTEGERS) for info in infos]
        chosen, raw = self.samples.images, replace(settings, mean=None, std=None)
        sides = [settings, settings]
        if integers[0] != integers[1]:
            floats = settings
            if picture.is_raw and chosen.scales:
                floats = replace(raw, preset=chosen.preset, mean=chosen.mean, std=chosen.std)
            sides = [raw if is_integer else floats for is_integer in integers]
        if chosen.preset_b:
            sides[1] = replace(raw, preset=chosen.preset_b, colours=None)
        first, second = (
            picture_for(picture.path, info, dimensions, {}, side)
            for info, dimensions, side in zip(infos, (self.open_a, self.open_b), sides, strict=True)
        )
        return replace(first, batch=picture.batch), replace(second, batch=picture.batch)

    def feeds(self, index: int, seed: int, edge_cases: bool) -> list[Feeds]:
        given_a, given_b = self.given(index)
        dims_a = _dims(self.a, self.samples, given_a)
        feeds_a = complete_inputs(self.a, given_a, dims_a, seed, edge_cases=edge_cases)
        if integers := self._integers(feeds_a, given_a, seed):
            feeds_a |= integers
        main_a = Scopes(self.a).main
        for name_a, name_b in self.to_b.items():
            if name_a in feeds_a:
                given_b.setdefault(name_b, self._laid_out(name_a, feeds_a[name_a]))
            elif name_b in self.open_b.shapes and (default := main_a.initializer(name_a)):
                given_b[name_b] = default.array()
        for name in self.only_b & self.open_b.shapes.keys() - given_b.keys():
            if weight := main_a.tensor(name):  # a weight that was made an input
                given_b[name] = weight.array()
        try:
            dims_b = _dims(self.b, replace(self.samples, dims=self.dims_b), given_b)
            return [feeds_a, complete_inputs(self.b, given_b, dims_b, seed)]
        except Error as error:
            raise Error(f"The two models cannot take the same inputs. {error}") from None

    def _laid_out(self, name_a: str, value: Any) -> Any:
        axes = _axes(*self._shapes(name_a))
        moves = isinstance(value, np.ndarray) and value.ndim == len(axes)
        return value.transpose(axes) if moves else value

    def _integers(self, feeds_a: Feeds, given_a: Feeds, seed: int) -> Feeds:
        """Seeded values for inputs that only the second model takes as integers."""
        main_b, random = Scopes(self.b).main, np.random.default_rng(seed % (1 << 64))
        found = {}
        for name_a, name_b in self.to_b.items():
            value, info = feeds_a.get(name_a), main_b.input(name_b)
            dtype = info.type.tensor.dtype if info and info.type and info.type.tensor else None
            is_float = isinstance(value, np.ndarray) and value.dtype.kind == "f"
            if is_float and dtype in INTEGERS and name_a not in given_a:
                # Bytes are pixels. Wider integers may be indices, for which 0 and 1 are safest.
                high, like = 128 if bit_width(dtype) == 8 else 2, feeds_a[name_a]
                found[name_a] = random.integers(0, high, like.shape).astype(like.dtype)
        return found
