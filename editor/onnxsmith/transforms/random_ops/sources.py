"""The modes: each is one way to supply the noise that a node needs."""

import hashlib
import math
from abc import ABC, abstractmethod
from dataclasses import dataclass, field, replace
from itertools import count

from onnxsmith.builder import Value
from onnxsmith.errors import Error
from onnxsmith.model import DType, GraphEdit, Sizes, Type, ValueInfo
from onnxsmith.model.text import encode_text
from onnxsmith.transforms.opsets.ir_versions import require_ir_for_function
from onnxsmith.transforms.random_ops import function as backing
from onnxsmith.transforms.random_ops import philox
from onnxsmith.transforms.random_ops.call_tree import CallTree
from onnxsmith.transforms.random_ops.draws import Draw, RandomNode
from onnxsmith.transforms.random_ops.noise import (
    Noise,
    Seeds,
    counted_at_run_time,
    element_count,
    from_uniform,
    shaped,
)
from onnxsmith.transforms.random_ops.sampling import sampled
from onnxsmith.transforms.rewriting.derived import stem

_MOST_FROZEN = 1 << 24  # elements; a larger tensor reads from a pool


@dataclass
class Source(ABC):
    tree: CallTree
    seed: int
    notes: list[str] = field(default_factory=list, init=False)
    fixes_shapes = False  # whether the result depends on which shapes are static
    _streams: set[int] = field(default_factory=set, init=False)

    def results(self, op: RandomNode, draw: Draw) -> list[Value]:
        return draw.results(self.noise(op, draw.noise))

    @abstractmethod
    def noise(self, op: RandomNode, noise: Noise) -> Value: ...

    def seeds(self, op: RandomNode) -> Seeds:
        """A stream follows from where its node is, so that nodes which are lowered at different
        times do not share one."""
        if op.seeds:
            return op.seeds
        path = [name for node in (op.node, *self.tree.owners(op.scope)) for name in node.outputs]
        digest = hashlib.blake2b(
            encode_text("\0".join([op.scope.place.title, *path])), digest_size=8
        )
        stream = int.from_bytes(digest.digest()) >> 2 | 1
        while stream in self._streams:
            stream += 1
        self._streams.add(stream)
        return self.seed, stream

    def new_input(self, name: str, value_type: Type, meaning: str) -> str:
        main = self.tree.edit.main
        info = ValueInfo(main.edit.unique_name(name), value_type, doc_string=meaning)
        main.update(inputs=main.graph.inputs.appended(info))
        self.notes.append(f"New input “{info.name}”, {value_type}: {meaning}")
        return info.name

    def seen_from(self, op: RandomNode, name: str, dtype: int, shape: Sizes) -> Value:
        """An input of the main graph."""
        return op.b.outer(self.tree.passed(name, op.scope, self.tree.edit.main.id), dtype, shape)

    def plain_shape(self, op: RandomNode, noise: Noise) -> tuple[int, ...] | None:
        """The shape, if a single tensor of it is all the noise that the node will ever need."""
        sizes = noise.shape.ints
        return None if sizes is None or self.tree.loops(op.scope) else tuple(sizes)

    def from_pool(self, op: RandomNode, noise: Noise, pool: Value) -> Value:
        """Read the pool from its start, round and round. Each trip of a loop reads on."""
        b = op.b
        size, length = element_count(b, noise.shape), b.size(pool, 0)
        places = counted_at_run_time(b, size)
        if trip := self.tree.trip(b, op.scope):
            places = places + b.op("Mod", trip, length) * size
        return shaped(b, b.op("Gather", pool, b.op("Mod", places, length)), noise.shape)


@dataclass
class Inputs(Source):
    """Calls of a function, with the shape and the bounds as inputs."""

    def noise(self, op: RandomNode, noise: Noise) -> Value:
        op.b.require(philox.OPSET, "Philox")
        return from_uniform(op.b, noise, lambda uniform: self._call(op, uniform))

    def _call(self, op: RandomNode, noise: Noise) -> Value:
        seeds = self.seeds(op) if op.seeds or self.seed else (0, 0)
        trip = self.tree.trip(op.b, op.scope) if any(seeds) else None
        if not any(seeds):
            self.notes.append("Nodes without a seed still give other numbers in each run.")
        step = op.b.raw(
            backing.IN_LOOP if trip else backing.NAME,
            1,
            noise.shape,
            *(
                self._own(op, bound, name)
                for bound, name in zip(noise.parameters, ("min", "max"), strict=True)
            ),
            trip,
            domain=backing.DOMAIN,
            output_type=int(noise.dtype),
            global_seed=seeds[0],
            op_seed=seeds[1],
        )
        step.outputs[0].dtype = noise.dtype
        self._define(op.scope, step.op_type)
        return step.outputs[0]

    @staticmethod
    def _own(op: RandomNode, bound: Value, name: str) -> Value:
        """A constant that nothing else reads, so that editing it changes only this bound."""
        if bound.array is None:
            return bound
        return op.b.constant(bound.array, name=f"{stem(op.node)}/{name}")

    def _define(self, scope: GraphEdit, op_type: str) -> None:
        edit = scope.edit
        scope.import_opset(backing.DOMAIN, 1)
        if all(f.key != (backing.DOMAIN, op_type, "") for f in edit.model.functions):
            function = backing.random_uniform(edit.model.opset() or philox.OPSET, op_type)
            edit.update(functions=(function, *edit.model.functions))
            self.notes += require_ir_for_function(edit, function)


@dataclass
class Philox(Source):
    """The generator, written out in place."""

    seed_input: bool = False
    _input: str = field(default="", init=False)

    def noise(self, op: RandomNode, noise: Noise) -> Value:
        b = op.b
        b.require(philox.OPSET, "Philox")
        global_seed, op_seed = (b.constant(each, DType.INT64) for each in self.seeds(op))
        if self.seed_input and op.seeds:
            self.notes.append("Nodes with seeds of their own do not follow the seed input.")
        elif self.seed_input:
            meaning = "the seed of the random numbers."
            self._input = self._input or self.new_input("seed", Type.of(DType.INT64, ()), meaning)
            global_seed = self.seen_from(op, self._input, DType.INT64, ())
        trip = self.tree.trip(b, op.scope)
        return from_uniform(
            b, noise, lambda each: philox.uniform(b, each, global_seed, op_seed, trip)
        )


@dataclass
class NoiseInput(Source):
    """A graph input for each node."""

    fixes_shapes = True

    def noise(self, op: RandomNode, noise: Noise) -> Value:
        name, plain = f"{stem(op.node)}_noise", self.plain_shape(op, noise)
        first, second = (
            "?" if each.array is None else str(each.array) for each in noise.parameters
        )
        law = (
            f"normal noise with mean {first} and deviation {second}"
            if noise.is_normal
            else f"uniform noise in [{first}, {second})"
        )
        if plain is not None:
            name = self.new_input(name, Type.of(noise.dtype, plain), f"{law}.")
            return self.seen_from(op, name, noise.dtype, plain)
        length = self._new_symbol()
        meaning = f"a pool of {law}. It may have any length, and repeats if it is too short."
        name = self.new_input(name, Type.of(noise.dtype, [length]), meaning)
        return self.from_pool(op, noise, self.seen_from(op, name, noise.dtype, (None,)))

    def _new_symbol(self) -> str:
        inputs = self.tree.edit.model.graph.inputs
        taken = {size for info in inputs if info.type for size in info.type.shape or ()}
        return next(name for n in count(1) if (name := f"pool_length_{n}") not in taken)


@dataclass
class Frozen(Source):
    """Stored numbers, or none."""

    mean: bool = False
    pool_size: int = 1
    fixes_shapes = True

    def results(self, op: RandomNode, draw: Draw) -> list[Value]:
        return draw.means() if self.mean else super().results(op, draw)

    def noise(self, op: RandomNode, noise: Noise) -> Value:
        first, second = (each.array for each in noise.parameters)
        if first is None or second is None:
            raise Error("Its bounds are computed at run time, so its noise cannot be stored.")
        plain = self.plain_shape(op, noise)
        if plain is not None and math.prod(plain) > _MOST_FROZEN:
            plain = None
        dims = (self.pool_size,) if plain is None else plain
        tensor = sampled(noise, (first, second), self.seeds(op), dims)
        stored = op.b.constant(replace(tensor, name=f"{stem(op.node)}_noise"))
        if plain is not None:
            return stored
        self.notes.append(
            f"Noise whose size is open or very large comes from pools of {self.pool_size:,} "
            "values, and repeats after that many."
        )
        return self.from_pool(op, noise, stored)
