"""Writes the QuantizeLinear and DequantizeLinear nodes for any subset of the calibrated layers."""

from collections.abc import Collection
from dataclasses import replace

import numpy as np

from onnxsmith.analysis.running.probes import Point
from onnxsmith.model import Array, Edit, GraphEdit, Model, Node, Tensor
from onnxsmith.transforms.quantizing.calibration import Calibration
from onnxsmith.transforms.quantizing.layers import Connector, Layer, find_weight, leading_to
from onnxsmith.transforms.quantizing.static_weights import QuantizedWeight, bias_of
from onnxsmith.transforms.rewriting import Rewriter
from onnxsmith.transforms.rewriting.derived import stem


def write_qdq(calibration: Calibration, quantized: Collection[Layer]) -> Model:
    edit = Edit(calibration.model)
    layers = [layer for layer in calibration.layers if layer in quantized]
    stored = _store_weights(edit, calibration, layers)
    # Inner graphs first, since replacing a node that holds one would undo the changes inside.
    for scope in reversed(list(edit)):
        if own := [layer for layer in layers if layer.scope.id == scope.id]:
            _Writer(scope, calibration, own, stored).write()
    return edit.finish()


def _store_weights(edit: Edit, calibration: Calibration, layers: list[Layer]) -> dict[Layer, str]:
    """Each goes to the graph that holds the original, once however many layers share it."""
    names: dict[QuantizedWeight, str] = {}
    added: dict[int, list[Tensor]] = {}
    for layer in layers:
        if (weight := calibration.weights[layer]) not in names:
            home, name = layer.weight.point
            names[weight] = edit.unique_name(f"{name}_quantized")
            source = layer.weight.tensor
            tensor = replace(weight.values, name=names[weight], doc_string=source.doc_string)
            added.setdefault(home, []).append(replace(tensor, metadata=source.metadata))
    for home, tensors in added.items():
        edit[home].add_constant(*tensors)
    return {layer: names[calibration.weights[layer]] for layer in layers}


class _Writer:
    """For one graph. A value that an integer node writes is quantized for all its consumers.

    Any other is quantized only for the layers and connectors that read it, so that a transformer's
    residual stream stays in float.
    """

    def __init__(
        self,
        scope: GraphEdit,
        calibration: Calibration,
        layers: list[Layer],
        stored: dict[Layer, str],
    ) -> None:
        self._rw, self._scope, self._calibration = Rewriter(scope), scope, calibration
        self._layers, self._stored = layers, stored
        self._points = {p for layer in layers for p in (layer.input, layer.output) if p}
        self._connectors = [each for each in calibration.connectors if each.scope.id == scope.id]
        reached, fed = set(self._points), []
        for connector in self._connectors:
            if reached.issuperset(connector.inputs):
                reached.add(connector.output)
                fed.append(connector)
        self._integer = leading_to(fed, self._points)
        self._points.update(connector.output for connector in self._integer)
        self._dequantized: dict[Point, str] = {}  # still divided by the equalization factors
        self._changed: dict[int, Node] = {}

    def write(self) -> None:
        writers: list[Layer | Connector] = [*self._layers, *self._integer]
        for writer in writers:
            if writer.output:
                self._quantize_output(writer, writer.output)
        for layer in self._layers:
            with self._rw.at(layer.node):
                if layer.input:
                    self._product(layer, layer.input)
                else:
                    self._embedding(layer)
        read_only = self._points - {writer.output for writer in writers}
        for connector in self._connectors:
            # One in float reads quantized values too, so that a layer's harm includes this path.
            for slot, point in enumerate(connector.inputs):
                if connector in self._integer:
                    self._set_input(connector.node, slot, self._read(point))
                elif point in read_only:
                    with self._rw.at(connector.node):
                        self._set_input(
                            connector.node, slot, self._restored(point, self._read(point))
                        )
        for node_id, node in self._changed.items():
            if old := self._scope.node(node_id):
                self._rw.replace(old, node)
        self._rw.commit()

    def _current(self, node: Node) -> Node:
        return self._changed.get(node.id, node)

    def _set_input(self, node: Node, slot: int, name: str) -> None:
        node = self._current(node)
        self._changed[node.id] = replace(
            node, inputs=(*node.inputs[:slot], name, *node.inputs[slot + 1 :])
        )

    def _rename_output(self, node: Node, suffix: str) -> str:
        name = self._scope.edit.unique_name(f"{node.outputs[0]}_{suffix}")
        self._changed[node.id] = replace(self._current(node), outputs=(name,))
        self._rw.release(node.outputs[0])
        return name

    # Activations.

    def _quantize_output(self, writer: Layer | Connector, point: Point) -> None:
        """The name stays with what the consumers see, so that it compares with the original."""
        name, is_scaled = point[1], self._calibration.activations[point].factors is not None
        if writer.activation and is_scaled:
            self._set_input(writer.activation, 0, self._rename_output(writer.node, "scaled"))
        source = self._rename_output(
            writer.activation or writer.node, "scaled" if is_scaled else "float"
        )
        with self._rw.at(name):
            self._dequantized[point] = self._pair(point, source, None if is_scaled else name)
            self._restored(point, self._dequantized[point], name)

    def _read(self, point: Point) -> str:
        if point not in self._dequantized:
            name, factors = point[1], self._calibration.activations[point].factors
            with self._rw.at(name):
                source = name if factors is None else self._divided(name, factors)
                self._dequantized[point] = self._pair(point, source)
        return self._dequantized[point]

    def _pair(self, point: Point, source: str, result: str | None = None) -> str:
        rw, name, grid = self._rw, point[1], self._calibration.activations[point].grid
        zero = np.array(grid.zero_point, self._calibration.form.activations)
        parameters = self._parameters(name, np.array(grid.scale, "f4"), zero)
        integers = self._scope.edit.unique_name(f"{name}_quantized")
        result = result or self._scope.edit.unique_name(f"{name}_dequantized")
        rw.emit("QuantizeLinear", [source, *parameters], [integers])
        rw.emit("DequantizeLinear", [integers, *parameters], [result])
        return result

    def _restored(self, point: Point, scaled: str, result: str | None = None) -> str:
        factors = self._calibration.activations[point].factors
        if factors is None:
            return scaled
        inputs = [scaled, self._rw.constant(factors, name=f"{point[1]}_factors")]
        return self._rw.emit("Mul", inputs, [result] if result else 1).outputs[0]

    def _divided(self, name: str, factors: Array) -> str:
        """A constant gain and shift before the value, as in a normalization, take the factors."""
        rw = self._rw

        def operands(value: str, op_type: str) -> tuple[str, Array] | None:
            node = rw.producer_of(value)
            if node and node.is_op(op_type) and node.id not in self._changed:
                for data, operand in (node.inputs, node.inputs[::-1]):
                    weight = find_weight(self._scope, operand)
                    if weight and weight.tensor.size in (1, factors.size):
                        fits = np.broadcast(weight.array(), factors).size == factors.size
                        return (data, weight.array()) if fits else None
            return None

        def applied(op_type: str, data: str, operand: Array) -> str:
            constant = rw.constant(operand / factors, name=f"{name}_scaled")
            return rw.emit(op_type, [data, constant]).outputs[0]

        readers = {layer.node.id for layer in self._layers if layer.node.input(0) == name}
        if not rw.is_exposed(name) and all(each.id in readers for each in rw.consumers_of(name)):
            shift = operands(name, "Add")
            gain = operands(shift[0] if shift else name, "Mul")
            if gain and (gain[1] != 0.5).any():  # runtimes fuse a decomposed Gelu only with its 0.5
                scaled = applied("Mul", *gain)
                return applied("Add", scaled, shift[1]) if shift else scaled
        return applied("Mul", name, np.ones((), "f4"))

    # Weights.

    def _parameters(self, name: str, scale: Array, zero_point: Array | None) -> list[str]:
        """Under names of their own, so that editing one leaves the others alone."""
        names = []
        for part, values in (("scale", scale), ("zero_point", zero_point)):
            if values is not None:
                names.append(self._scope.edit.unique_name(f"{name}_{part}"))
                self._rw.store(names[-1], Tensor.of(values))
        return names

    def _dequantize(
        self, values: str, name: str, scale: Array, axis: int, zeros: Array | None
    ) -> str:
        inputs = [values, *self._parameters(name, scale, zeros)]
        result = self._scope.edit.unique_name(f"{name}_dequantized")
        self._rw.emit("DequantizeLinear", inputs, [result], axis=axis if scale.ndim else None)
        return result

    def _integers(self, layer: Layer) -> str:
        """Runtimes fold a Transpose of integers when they load the model."""
        name = self._stored[layer]
        return (
            self._rw.emit("Transpose", [name], perm=[1, 0]).outputs[0]
            if layer.weight.transposed
            else name
        )

    def _product(self, layer: Layer, source: Point) -> None:
        rw, node, weight = self._rw, layer.node, self._calibration.weights[layer]
        zeros = np.zeros(weight.scales.shape, np.int8)
        self._set_input(node, 0, self._read(source))
        name = layer.weight.point[1]
        self._set_input(
            node, 1, self._dequantize(self._integers(layer), name, weight.scales, layer.axis, zeros)
        )
        found = bias_of(layer)
        reader, name = (found[0], found[1].point[1]) if found else (node, f"{stem(node)}/bias")
        values = found[1].array() if found and weight.bias is None else weight.bias
        if values is None:
            return
        scales = weight.scales * np.float32(self._calibration.activations[source].grid.scale)
        integers = np.rint(values / scales)
        if self._calibration.has_integer_bias(layer) and np.abs(integers).max() < 2**31 - 1:
            stored = rw.constant(integers.astype(np.int32), name=f"{name}_quantized")
            bias = self._dequantize(stored, name, np.asarray(scales), 0, None)
        elif weight.bias is not None:
            bias = rw.constant(values.astype("f4"), name=f"{name}_corrected")
        else:
            return
        self._set_input(
            reader, 2 if reader is node else int(reader.input(0) == node.outputs[0]), bias
        )

    def _embedding(self, layer: Layer) -> None:
        """The rows are gathered first, so that the whole table is never dequantized."""
        rw, node, scales = self._rw, layer.node, self._calibration.weights[layer].scales
        name, result = layer.weight.point[1], node.outputs[0]
        self._set_input(node, 0, self._integers(layer))
        rows = self._rename_output(node, "quantized")
        if scales.ndim:
            table = rw.constant(scales[:, None], name=f"{name}_row_scales")
            row_scales = rw.emit("Gather", [table, node.input(1)]).outputs[0]
        with rw.at(result):
            scale = np.ones((), "f4") if scales.ndim else scales
            inputs = [rows, *self._parameters(name, scale, np.zeros((), np.int8))]
            floats = rw.emit("DequantizeLinear", inputs, 1 if scales.ndim else [result]).outputs[0]
            if scales.ndim:
                rw.emit("Mul", [floats, row_scales], [result])
