"""Changing the dimensions of a model's inputs.

For set-batch, `batch_inputs` finds the inputs with a batch axis, `propagation` follows that axis by
the operator `rules`, `repairs` rewrites the constants that fix its size, and `proof` runs the
result. For set-shape, `constant_shapes` rewrites those that fix other dimensions.
"""
