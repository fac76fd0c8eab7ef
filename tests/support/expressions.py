"""Models written as Python expressions, node for node, with nothing folded or skipped."""

from itertools import count

import numpy as np
from onnx import helper, numpy_helper

import onnxsmith

INT_MAX = 2**63 - 1


def _operator(op_type, *, swapped=False):
    return lambda a, b: getattr(a.graph, op_type)(*((b, a) if swapped else (a, b)))


class Expression:
    def __init__(self, graph, name):
        self.graph, self.name = graph, name

    __add__, __radd__ = _operator("Add"), _operator("Add", swapped=True)
    __sub__, __rsub__ = _operator("Sub"), _operator("Sub", swapped=True)
    __mul__, __rmul__ = _operator("Mul"), _operator("Mul", swapped=True)
    __truediv__, __rtruediv__ = _operator("Div"), _operator("Div", swapped=True)
    __pow__, __matmul__ = _operator("Pow"), _operator("MatMul")

    def __neg__(self):
        return self.graph.Neg(self)

    def reshape(self, *sizes):
        return self.graph.Reshape(self, list(sizes))

    def transpose(self, *order):
        return self.graph.Transpose(self, perm=order)

    def cut(self, start, end=INT_MAX, step=1, axis=-1):
        return self.graph.Slice(self, [start], [end], [axis], [step])

    def size(self, axis):
        return self.graph.Gather(self.graph.Shape(self), [axis])


class Graph:
    """`g.Erf(x)` adds a node. A number is a constant of the graph's dtype; a list is int64."""

    def __init__(self, opset=18, dtype=np.float32):
        self.opset, self.dtype = opset, dtype
        self.nodes, self.inputs, self.constants = [], {}, []
        self._numbers, self._random = count(), np.random.default_rng(0)

    def input(self, name, *shape, dtype=None):
        self.inputs[name] = np.dtype(dtype or self.dtype), shape
        return Expression(self, name)

    def constant(self, values):
        if not isinstance(values, np.ndarray | np.generic):
            values = np.array(values, np.int64 if isinstance(values, list) else self.dtype)
        name = f"c{next(self._numbers)}"
        self.constants.append(numpy_helper.from_array(np.asarray(values), name))
        return Expression(self, name)

    def weight(self, *shape):
        return self.constant(self._random.normal(size=shape).astype(self.dtype))

    def __getattr__(self, op_type):
        def node(*inputs, results=1, **attributes):
            names = [(x if isinstance(x, Expression) else self.constant(x)).name for x in inputs]
            outputs = [f"v{next(self._numbers)}" for _ in range(results)]
            name = f"/block/{op_type}_{len(self.nodes)}"
            self.nodes.append(helper.make_node(op_type, names, outputs, name, **attributes))
            made = [Expression(self, each) for each in outputs]
            return made if results > 1 else made[0]

        return node

    def model(self, *outputs):
        inputs = [
            helper.make_tensor_value_info(name, helper.np_dtype_to_tensor_dtype(dtype), shape)
            for name, (dtype, shape) in self.inputs.items()
        ]
        results = [helper.make_empty_tensor_value_info(each.name) for each in outputs]
        graph = helper.make_graph(self.nodes, "g", inputs, results, self.constants)
        opsets = [helper.make_opsetid("", self.opset)]
        return onnxsmith.type_outputs(
            onnxsmith.load(helper.make_model(graph, opset_imports=opsets, ir_version=8))
        )

    def feeds(self, **sizes):
        """A mask, which is any input that is not a float, has padding at each end, or only that."""
        feeds = {}
        for name, (dtype, dims) in self.inputs.items():
            values = self._random.normal(size=[sizes.get(dim, dim) for dim in dims])
            if dtype.kind != "f":
                values[...] = 1
                values[0, ..., -1], values[1:2, ..., :2], values[2:] = 0, 0, 0
            feeds[name] = values.astype(dtype)
        return feeds
