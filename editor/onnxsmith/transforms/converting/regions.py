"""Finds the regions of a model that must keep their precision, each with its reason.

A rule marks the values that the narrower dtype cannot hold, and keeps their producers and
consumers. The rules read the graph's structure. Calibration adds what it measured, and ends a
region where the values are seen to fit again.
"""

from collections.abc import Callable, Iterable, Mapping, Set
from functools import cache, cached_property

import numpy as np

from onnxsmith.model import Array, DType, Tensor, dtype_name, numpy_dtype
from onnxsmith.model.literals import value_range
from onnxsmith.operators import traits
from onnxsmith.transforms.converting.calibration import ValueStatistics
from onnxsmith.transforms.converting.dataflow import Dataflow, Key, Step
from onnxsmith.transforms.converting.retyping import extremes
from onnxsmith.transforms.converting.type_groups import signature_of
from onnxsmith.transforms.rewriting import TypeLookup

_SMALLEST_NORMAL = 2.0**-14  # of float16; below it digits are lost, and some hardware gives 0
_LARGEST_EXACT_INTEGER = {DType.FLOAT16: 2048, DType.BFLOAT16: 256}
_HEADROOM = 4  # other inputs may give larger values than the samples did
_MASK_FILL = -3e4  # the sum of two such masks and a score overflows float16
_INFINITY = 1e9  # exporters write such magnitudes where they mean infinity
_FEW_ELEMENTS = 16
_WIDE_INTEGERS = (DType.INT16, DType.UINT16, DType.INT32, DType.UINT32, DType.INT64, DType.UINT64)

_LAYERS = traits.CONVOLUTIONS | traits.RECURRENT | traits.MATRIX_PRODUCTS
_COPYING = traits.DATA_MOVEMENT | {"Cast", "CastLike"}
_AVERAGING = traits.REDUCTIONS | traits.POOLS | traits.GLOBAL_POOLS
# Their results are small, however large their inputs.
_BOUNDED = (traits.NORMALIZATIONS - {"BatchNormalization", "LRN"}) | {
    *("Softmax", "Hardmax", "Sigmoid", "Tanh", "Erf", "Sin", "Cos", "Atan", "Log", "Sign"),
}
# They compute with coordinates, or runtimes lack their float16 kernels.
_FLOAT32_OPERATORS = (traits.RANDOM | traits.WINDOWS | traits.QUANTIZATION) | {
    *("Range", "RoiAlign", "EyeLike", "MeanVarianceNormalization", "MelWeightMatrix"),
}


class Regions:
    """`reasons` has the nodes to keep, by id. `wide` has the values that do not fit the target."""

    def __init__(
        self,
        flow: Dataflow,
        types: TypeLookup,
        source: int,
        target: int,
        statistics: Mapping[Key, ValueStatistics] | None = None,
    ) -> None:
        self.reasons: dict[int, str] = {}
        self.wide: set[Key] = set()
        self.flow, scopes = flow, flow.scopes
        self._scopes, self._types, self._source, self._target = scopes, types, source, target
        self._statistics = statistics or {}
        self._largest = value_range(target)[1]
        self._name = dtype_name(target)
        self._float_keys = set[Key]()
        for scope in scopes:
            dtypes = types.dtypes(scope)
            self._float_keys.update(
                key
                for name, key in flow.keys[scope.id].items()
                if name and (dtypes.get(name) or types.dtype(scope, name)) == source
            )
        if value_range(source)[1] > 2 * self._largest:
            self._keep_masks()
            self._keep_large_constants()
        if target in _LARGEST_EXACT_INTEGER:
            self._keep_operators()
            self._keep_norms()
            self._keep_positions()
            self._keep_sums_and_spectra()
            self._keep_feeders()
        if target == DType.FLOAT16:
            self._keep_small_constants()
            self._keep_variances()
            self._keep_out_of_range()
            self._avoid_optimizer_faults()
        if target in _LARGEST_EXACT_INTEGER:
            self._keep_large_integers()

    # Building blocks

    def _floats(self, keys: Iterable[Key]) -> list[Key]:
        return [key for key in keys if key in self._float_keys]

    def _tensor(self, key: Key) -> Tensor | None:
        producers = self.flow.producers.get(key)
        if not key[1] or (producers and producers[0].op != "Constant"):
            return None
        tensor = self._scopes[key[0]].tensor(key[1])
        return None if tensor is None or tensor.fault() else tensor

    def _small_array(self, key: Key) -> Array | None:
        tensor = self._tensor(key)
        return tensor.flat() if tensor and 0 < tensor.size <= _FEW_ELEMENTS else None

    def _keep(self, step: Step, reason: str) -> None:
        self.reasons.setdefault(step.node.id, reason)

    def _steps(self, *op_types: str) -> list[Step]:
        return [step for step in self.flow.steps if step.op in op_types]

    def _downstream(
        self,
        seeds: Iterable[Key],
        reason: str,
        passes: Callable[[Step, set[Key]], bool] = lambda *_: False,
        skips: Callable[[Step], bool] = lambda _: False,
    ) -> None:
        """Keep the seeds' producers and consumers, and go on from the consumers that `passes`."""

        def visit(step: Step, reached: set[Key]) -> list[Key]:
            if skips(step):
                return []
            self._keep(step, reason)
            return self._floats(step.outputs) if passes(step, reached) else []

        seeds = list(seeds)
        for step in (step for key in seeds for step in self.flow.producers.get(key, ())):
            self._keep(step, reason)
        self.wide |= self.flow.forward(seeds, visit)

    def _upstream(self, seeds: Iterable[Key], reason: str, follows: Callable[[Key], bool]) -> None:
        """Keep what computes the seeds, back to the last layer, along the values that `follows`."""

        def visit(step: Step, _: set[Key]) -> Iterable[Key]:
            if self._is_layer(step):
                return ()
            self._keep(step, reason)
            return filter(follows, self._floats(step.inputs))

        self.wide |= self.flow.backward(filter(follows, self._floats(seeds)), visit)

    def _is_layer(self, step: Step) -> bool:
        """Whether it applies weights. The outer product of a rotary embedding does not."""
        if step.op not in _LAYERS and step.op != "Gather":
            return False
        if step.op in traits.CONVOLUTIONS or step.op in traits.RECURRENT:
            return True
        weights = (self._tensor(key) for key in self._floats(step.inputs))
        return any(each and each.size > max(each.dims, default=1) for each in weights)

    def _computed_from(self, seeds: Iterable[Key], known: Set[Key] = frozenset()) -> set[Key]:
        """Beyond those `known`, which must hold all that is computed from them."""
        wanted = self._float_keys - known
        return self.flow.forward(seeds, lambda step, _: wanted.intersection(step.outputs))

    @cached_property
    def _features(self) -> set[Key]:
        """The floats that depend on a layer."""
        layers = filter(self._is_layer, self._steps(*_LAYERS, "Gather"))
        return self._computed_from(key for step in layers for key in self._floats(step.outputs))

    @cached_property
    def _activations(self) -> set[Key]:
        """The floats that depend on a layer or on a float input, and so not on sizes alone."""
        main = self._scopes.main
        inputs = ((main.id, info.name) for info in main.graph.inputs if not main.tensor(info.name))
        return self._features | self._computed_from(self._floats(inputs), self._features)

    @cached_property
    def _constant_ranges(self) -> dict[Key, tuple[float, float]]:
        """Of the float constants, and of those that are cast to float or fill a tensor."""
        tensors = {key: self._tensor(key) for key in self._floats(self.flow.consumers)}
        for step in self._steps("Cast", "CastLike", "ConstantOfShape"):
            is_fill = step.node.op_type == "ConstantOfShape"
            tensor = step.node.get("value") if is_fill else self._tensor(step.inputs[0])
            tensors |= dict.fromkeys(self._floats(step.outputs), tensor)
        extremes_of = cache(extremes)  # Constant nodes repeat
        return {
            key: extremes_of(tensor)
            for key, tensor in tensors.items()
            if tensor and tensor.dtype != DType.STRING and not tensor.fault()
        }

    def _may_stay_out_of_range(self, step: Step, _: set[Key]) -> bool:
        is_measured = all(map(self._statistics.__contains__, self._floats(step.outputs)))
        is_measured = is_measured and not step.scope.function  # a probe sees only the first call
        return not is_measured and step.op not in _BOUNDED

    # Rules on the structure

    def _keep_masks(self) -> None:
        """Samples without padding would not show a mask's values, so calibration ends none."""
        ranges, scale = self._constant_ranges, self._largest / value_range(DType.FLOAT16)[1]
        fills = [
            key
            for key, (low, high) in ranges.items()
            if low <= _MASK_FILL * scale or high >= _INFINITY * scale
        ]
        seeds = set(fills)

        def skips(step: Step) -> bool:
            slots = [slot for slot, key in enumerate(step.inputs) if key in seeds]
            if not slots:
                return step.op in _LAYERS
            return all(_is_idle_bound(step, s, ranges[step.inputs[s]]) for s in slots)

        self._downstream(
            fills,
            f"it computes with a mask or a constant too large for {self._name}",
            lambda step, _: not step.node.is_op(*_BOUNDED, "Exp"),
            skips,
        )

    def _keep_large_constants(self) -> None:
        scale = self._largest / value_range(DType.FLOAT16)[1]
        seeds = [
            key
            for key, (low, high) in self._constant_ranges.items()
            if self._largest < max(-low, high) < _INFINITY * scale
        ]
        reason = f"it computes with a constant too large for {self._name}"
        self._downstream(seeds, reason, self._may_stay_out_of_range)

    def _keep_small_constants(self) -> None:
        """An epsilon guards a division. A factor makes small values, which are scaled up later."""
        epsilons, factors = [], []
        for key, (low, high) in self._constant_ranges.items():
            values, consumers = self._small_array(key), self.flow.consumers.get(key, [])
            is_small = 0 < max(-low, high) < _SMALLEST_NORMAL
            is_partly_small = values is not None and any(
                0 < abs(each) < _SMALLEST_NORMAL for each in values.tolist()
            )
            for step in consumers if is_small or is_partly_small else ():
                if step.node.is_op("Add", "Sum", "Max", "Clip", "Where", *traits.COMPARISONS):
                    if values is not None:
                        self._keep(step, f"its epsilon underflows {self._name}")
                        epsilons += self._floats(step.outputs)
                elif step.node.is_op("Mul", "Div"):
                    factors.append(key)
                elif is_small and not (step.op == "Sub" or step.inputs.index(key) > 1):
                    factors.append(key)  # but not a bias, which is lost in the sum in any case
        for step in self._steps("Clip"):
            if 0 < (step.node.get("min") or 0) < _SMALLEST_NORMAL:
                epsilons += self._floats(step.outputs)
        self._downstream(
            epsilons,
            f"its epsilon underflows {self._name}",
            lambda step, _: step.node.is_op(*_COPYING, "Sqrt", "Pow", "Reciprocal"),
            self._is_layer,
        )
        reason = f"it computes with a constant too small for {self._name}"
        self._downstream(factors, reason, self._may_stay_out_of_range)

    def _keep_variances(self) -> None:
        for step in self._steps("BatchNormalization"):
            if len(step.inputs) < 5 or not (tensor := self._tensor(step.inputs[4])):
                continue
            variance, epsilon = tensor.flat(), step.node.get("epsilon") or 1e-5
            with np.errstate(over="ignore"):
                rounded = variance.astype(np.float16) + np.float16(epsilon)
            if not np.allclose(rounded, variance + epsilon, rtol=0.01, atol=0):
                self._keep(step, f"its variance does not fit {self._name}")

    def _keep_operators(self) -> None:
        for step in self.flow.steps:
            reduces = step.op in traits.SCATTERS and step.node.get("reduction", "none") != "none"
            if reduces or step.op in _FLOAT32_OPERATORS or step.node.domain == "ai.onnx.ml":
                self._keep(step, "its operator needs float32")

    def _keep_norms(self) -> None:
        """From a square, which overflows from 256 on, to the node that applies the statistic."""
        reason = "it is part of a decomposed norm, whose squares may overflow or underflow"

        def continues(step: Step, reached: set[Key]) -> bool:
            if step.op in _AVERAGING or step.op in _COPYING or step.op in ("Sqrt", "Reciprocal"):
                return True
            if step.op not in traits.ARITHMETIC and step.op not in ("Sum", "Max", "Clip"):
                return False
            operands = self._floats(step.inputs)
            return all(key in reached or key not in self._activations for key in operands)

        def onward(step: Step, reached: set[Key]) -> list[Key]:
            return self._floats(step.outputs) if continues(step, reached) else []

        squares = [k for s in self._steps("Pow", "Mul") if self._squares(s) for k in s.outputs]
        squared = self.flow.forward(self._floats(squares), onward)
        ends = self._steps(*_AVERAGING, "Sqrt", "Log")
        used = self.flow.backward(
            (key for step in ends for key in step.inputs[:1] if key in squared),
            lambda step, _: (key for key in step.inputs if key in squared),
        )
        seeds = [key for key in squares if key in used]
        seeds += (k for s in self._steps("ReduceSumSquare", "ReduceL2") for k in s.outputs)
        self._downstream(self._floats(seeds), reason, continues, self._is_layer)
        for square in (step for key in seeds for step in self.flow.producers.get(key, ())):
            for step in self._means(square.inputs[0]):
                self._keep(step, reason)

    def _squares(self, step: Step) -> bool:
        if step.op == "Pow" and len(step.inputs) == 2:
            exponent = self._small_array(step.inputs[1])
            return exponent is None or bool((exponent >= 2).any())
        return step.op == "Mul" and len(set(step.inputs)) == 1

    def _means(self, key: Key, depth: int = 5) -> list[Step]:
        """The nodes from a mean to this value, as in `x - mean(x)` and `mean(x²) - mean(x)²`."""
        for step in self.flow.producers.get(key, ()) if depth else ():
            if step.op in _AVERAGING:
                return [step]
            if step.node.is_op("Sub", "Mul", "Div", *traits.RESHAPING, "Expand"):
                found = [s for k in self._floats(step.inputs) for s in self._means(k, depth - 1)]
                return found and [*found, step]
        return []

    def _keep_positions(self) -> None:
        reason = f"it computes with positions, sizes or indices, which {self._name} would round"
        seeds = [key for step in self._steps("Range") for key in step.outputs]
        for step in self._steps("Cast", "CastLike"):
            if self._types.dtype(step.scope, step.node.input(0)) in _WIDE_INTEGERS:
                seeds += step.outputs

        def passes(step: Step, _: set[Key]) -> bool:
            return self._activations.isdisjoint(step.outputs) and step.op not in _BOUNDED

        self._downstream(self._floats(seeds), reason, passes, self._is_layer)
        angles = [
            step
            for step in self._steps("Sin", "Cos")
            if step.inputs and step.inputs[0] not in self._features
        ]
        for step in angles:
            self._keep(step, reason)
        self._upstream((step.inputs[0] for step in angles), reason, lambda _: True)

    def _keep_sums_and_spectra(self) -> None:
        self._downstream(
            self._floats(k for step in self._steps("DFT", "STFT", "CumSum") for k in step.outputs),
            "spectra and running sums need float32",
            lambda step, _: step.op not in _BOUNDED,
            self._is_layer,
        )

    def _keep_feeders(self) -> None:
        exact: list[Key] = []
        integers: list[Key] = []
        slots: dict[object, list[int]] = {}
        for step in self.flow.steps:
            node = step.node
            if step.op == "Cast" and node.get("to") in _WIDE_INTEGERS:
                integers += step.inputs
            elif step.op == "Range" or node.domain == "ai.onnx.ml":
                exact += step.inputs
            elif step.op in ("Resize", "RoiAlign"):
                exact += step.inputs[1:]
            elif not self._float_keys.isdisjoint(step.inputs):
                form = (step.scope.id, node.domain, node.op_type, len(node.inputs))
                if form not in slots:
                    slots[form] = _float32_slots(step)
                exact += map(step.inputs.__getitem__, slots[form])
        self._upstream(exact, "it feeds an input that must be float32", lambda _: True)
        self._upstream(integers, "its result becomes an integer", lambda _: True)

    def _avoid_optimizer_faults(self) -> None:
        for step in self._steps("Resize"):
            if step.node.get("mode") == "cubic":
                self._keep(step, "onnxruntime’s optimizer breaks a cubic Resize in float16")
        # A Transpose of batch axes crashes it when the MatMul's operands differ in rank.
        for step in self._steps("Transpose"):
            order = list(step.node.get("perm") or ())
            if len(order) > 2 and order[0] == 1 and 0 in order[-2:]:
                readers = (s for key in step.outputs for s in self.flow.consumers.get(key, ()))
                for matmul in (each for each in readers if each.op == "MatMul"):
                    ranks = {self._types.rank(matmul.scope, name) for name in matmul.node.inputs}
                    if len(ranks) > 1 or None in ranks:
                        reason = "onnxruntime’s optimizer crashes on this Transpose in float16"
                        self._keep(step, reason)

    # Rules on what calibration measured

    def _measured(self, test: Callable[[ValueStatistics], bool]) -> list[Key]:
        return [key for key, found in self._statistics.items() if test(found)]

    def _keep_large_integers(self) -> None:
        limit = _LARGEST_EXACT_INTEGER[DType(self._target)]
        seeds = self._measured(lambda found: found.integral and found.largest > limit)
        for key, (low, high) in self._constant_ranges.items():
            tensor = self._tensor(key) if limit < max(-low, high) <= self._largest else None
            if tensor and tensor.size > 1 and all(map(self._are_rounded_integers, tensor.blocks())):
                seeds.append(key)
        self._downstream(
            seeds,
            f"it holds integers above {limit:,}, which {self._name} would round",
            lambda step, _: step.op in _COPYING,
        )

    def _are_rounded_integers(self, values: Array) -> bool:
        rounded = values.astype(numpy_dtype(self._target)).astype(values.dtype)
        return bool((values == np.rint(values)).all() and (rounded != values).any())

    def _keep_out_of_range(self) -> None:
        limit = self._largest / _HEADROOM
        self._downstream(
            self._measured(lambda found: found.largest > limit),
            f"its values pass {limit:,.0f}, so they overflow {self._name} or come close",
        )
        reason = f"its values underflow {self._name}"
        self._downstream(self._measured(lambda found: 0 < found.rms < _SMALLEST_NORMAL), reason)
        # Elsewhere a few elements near 0 do no harm.
        small = set(self._measured(lambda found: found.smallest < _SMALLEST_NORMAL))
        for step in self._steps("Log", "Reciprocal", "Div"):
            if small.intersection(step.inputs[-1:]):
                self._keep(step, reason)
                self._upstream(step.inputs[-1:], reason, small.__contains__)
                for producer in self.flow.producers.get(step.inputs[-1], ()):
                    self._keep(producer, reason)


def _float32_slots(step: Step) -> list[int]:
    """The inputs that take float32, but not float16."""
    signature = signature_of(step.scope, step.node)
    slots = map(signature.input, range(len(step.inputs))) if signature else ()
    return [
        index
        for index, slot in enumerate(slots)
        if slot and DType.FLOAT in slot.dtypes and DType.FLOAT16 not in slot.dtypes
    ]


def _is_idle_bound(step: Step, slot: int, limits: tuple[float, float]) -> bool:
    """Whether a huge constant stands for “no bound” here, so that the largest float does too."""
    node, (low, high) = step.node, limits
    is_lower = node.is_op("Max") or (node.is_op("Clip") and slot == 1)
    is_upper = node.is_op("Min") or (node.is_op("Clip") and slot == 2)
    return (is_lower and high <= 0) or (is_upper and low >= 0)
