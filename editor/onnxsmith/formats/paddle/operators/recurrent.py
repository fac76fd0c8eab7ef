"""LSTM, GRU and simple recurrent layers."""

import numpy as np

from onnxsmith.builder import Builder, Value
from onnxsmith.formats.paddle.call import Call, Results, converts
from onnxsmith.model import DType

# ONNX's operator, where Paddle keeps each of ONNX's gates, and the activation of a simple cell.
_CELLS: dict[str, tuple[str, list[int], str]] = {
    "LSTM": ("LSTM", [0, 3, 1, 2], ""),
    "GRU": ("GRU", [1, 0, 2], ""),
    "RNN_TANH": ("RNN", [0], "Tanh"),
    "RNN_RELU": ("RNN", [0], "Relu"),
}


@converts("rnn")
def rnn(b: Builder, op: Call) -> Results:
    op.unread.discard("input_size")
    op_type, gates, activation = op.choice("mode", _CELLS)
    layers, hidden, ways = (
        op.count("num_layers"),
        op.count("hidden_size"),
        1 + bool(op.get("is_bidirec")),
    )
    dropping, is_test = op.get("dropout_prob", 0), op.get("is_test", True)
    if dropping and layers > 1 and not is_test:
        raise op.refusal(
            "is_test", "dropout between layers is for training. Call eval() before exporting"
        )
    x, states, weights = op[0], op.tensors(1), op.tensors(2)
    lengths = b.cast(op[3], DType.INT32) if op.optional(3) else None
    rows = np.concatenate([np.arange(hidden) + gate * hidden for gate in gates])

    def stacked(first: int) -> Value:
        """One of a layer's parameters for each direction, with the gates in ONNX's order."""
        parts = (b.op("Gather", weights[first + 2 * way], rows) for way in range(ways))
        return b.op("Concat", *(b.unsqueeze(part, [0]) for part in parts), axis=0)

    finals = []
    for layer in range(layers):
        first, biases = 2 * ways * layer, 2 * ways * (layers + layer)
        y, *final = b.ops(
            op_type,
            1 + len(states),
            x,
            stacked(first),
            stacked(first + 1),
            b.op("Concat", stacked(biases), stacked(biases + 1), axis=1)
            if biases < len(weights)
            else None,
            lengths,
            *(
                b.slice(state, 0, ways * layer, ways * (layer + 1)) if layers > 1 else state
                for state in states
            ),
            hidden_size=hidden,
            direction="bidirectional" if ways == 2 else None,
            linear_before_reset=1 if op_type == "GRU" else None,
            activations=[activation] * ways if activation else None,
        )
        steps, batch = x.dims[:2]
        finals.append([each.refine([ways, batch, hidden]) for each in final])
        y.refine([steps, ways, batch, hidden])
        x = (
            b.squeeze(y, [1])
            if ways == 1
            else b.reshape(b.transpose(y, [0, 2, 1, 3]), 0, 0, 2 * hidden)
        )
    return x, None, [b.op("Concat", *parts, axis=0) for parts in zip(*finals, strict=True)]
