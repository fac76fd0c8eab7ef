"""Recurrent layers, unrolled over a short sequence of a fixed length."""

from collections.abc import Callable

import numpy as np

from onnxsmith.builder import Builder, Value
from onnxsmith.builder.values import Step
from onnxsmith.model import Array
from onnxsmith.operators import traits
from onnxsmith.transforms.fitting.rules.table import array, fixed, require, rewrites, setting

_MOST_STEPS = 64  # each takes up to 20 nodes
_ACTIVATIONS = {"RNN": ["Tanh"], "GRU": ["Sigmoid", "Tanh"], "LSTM": ["Sigmoid", "Tanh", "Tanh"]}

# From the input's share of the gates, and the states, to the next states.
Cell = Callable[[Value, list[Value]], list[Value]]


@rewrites(*traits.RECURRENT)
def _unrolled(b: Builder, s: Step) -> list[Value]:
    weights, direction = array(s[1]), setting(s, "direction")
    activations = _ACTIVATIONS[s.op_type] * len(weights)
    require(list(s.attributes.get("activations", activations)) == activations)
    require(not any(setting(s, name) for name in ("layout", "clip", "input_forget")))
    require(s.input(7) is None)  # peepholes
    length, batch = fixed(s[0].dims[:2])
    require(0 < length <= _MOST_STEPS and (s.input(4) is None or (array(s[4]) == length).all()))
    hidden = array(s[2]).shape[2]
    biases = (
        array(s[3]) if s.input(3) else np.zeros((len(weights), 2 * weights.shape[1]), weights.dtype)
    )
    zeros = b.constant(np.zeros((1, batch, hidden), weights.dtype))
    sequences, finals = [], []
    for at in range(len(weights)):
        own_bias, recurrent_bias = np.split(biases[at], 2)
        gates = b.op("MatMul", s[0], weights[at].T.copy()) + own_bias
        cell = _cell(b, s, array(s[2])[at], recurrent_bias)
        slots = (5, 6) if s.op_type == "LSTM" else (5,)
        states = [b.slice(s[slot], 0, at, at + 1) if s.input(slot) else zeros for slot in slots]
        results = {}
        for step in range(length)[:: -1 if at or direction == "reverse" else 1]:
            states = cell(b.slice(gates, 0, step, step + 1), states)
            results[step] = states[0]
        whole = b.op("Concat", *(results[step] for step in range(length)), axis=0)
        sequences.append(b.unsqueeze(whole, [1]))
        finals.append(states)
    last = [b.op("Concat", *each, axis=0) for each in zip(*finals, strict=True)]
    return [b.op("Concat", *sequences, axis=1), *last][: len(s.outputs)]


def _cell(b: Builder, s: Step, recurrence: Array, bias: Array) -> Cell:
    size = recurrence.shape[1]

    def parts(x: Value, count: int) -> list[Value]:
        return [b.slice(x, 2, at * size, (at + 1) * size) for at in range(count)]

    def layer(rows: slice) -> Callable[[Value], Value]:
        weight, shift = b.constant(recurrence[rows].T.copy()), b.constant(bias[rows])
        return lambda h: b.op("MatMul", h, weight) + shift

    whole, first_two, third = map(layer, (slice(None), slice(2 * size), slice(2 * size, None)))

    def rnn(x: Value, states: list[Value]) -> list[Value]:
        return [b.op("Tanh", x + whole(states[0]))]

    def lstm(x: Value, states: list[Value]) -> list[Value]:
        *gates, candidate = parts(x + whole(states[0]), 4)
        entry, output, forget = (b.op("Sigmoid", each) for each in gates)
        memory = forget * states[1] + entry * b.op("Tanh", candidate)
        return [output * b.op("Tanh", memory), memory]

    def gru(x: Value, states: list[Value]) -> list[Value]:
        (h,) = states
        update, reset = parts(b.op("Sigmoid", b.slice(x, 2, 0, 2 * size) + first_two(h)), 2)
        carried = reset * third(h) if setting(s, "linear_before_reset") else third(reset * h)
        candidate = b.op("Tanh", parts(x, 3)[2] + carried)
        return [candidate + update * (h - candidate)]

    return {"RNN": rnn, "LSTM": lstm, "GRU": gru}[s.op_type]
